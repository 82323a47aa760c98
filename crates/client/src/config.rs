//! Finds the API server, in a kubeconfig or from the pod's service account.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use http::Uri;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::proxy::{Environment, Proxy};

pub struct Config {
    pub(crate) kube: kube::Config,
    pub(crate) proxy: Option<Proxy>,
}

impl Config {
    /// A source that is named but broken is an error: falling back to the next could mean another cluster.
    pub async fn load(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let environment = |name: &str| std::env::var(name).ok();
        let (file, failure) = if let Some(path) = kubeconfig {
            (Kubeconfig::read_from(path), format!("--kubeconfig: cannot use {}", path.display()))
        } else if is_set("KUBECONFIG") {
            (Kubeconfig::read(), "KUBECONFIG: cannot use it".into())
        } else if is_set("KUBERNETES_SERVICE_HOST") && context.is_none() {
            let kube = kube::Config::incluster().context("cannot use the pod's service account")?;
            return Self::new(kube, None, &environment);
        } else {
            (Kubeconfig::read(), "no cluster found: set KUBECONFIG, pass --kubeconfig, or run in a pod".into())
        };
        let read = async { select(file?, context).await };
        let (kube, proxy_url) = read.await.map_err(without_excerpt).context(failure)?;
        Self::new(kube, proxy_url.as_deref(), &environment)
    }

    pub(crate) fn new(kube: kube::Config, proxy_url: Option<&str>, environment: Environment) -> Result<Self> {
        ensure!(
            !kube.accept_invalid_certs || kube.root_cert.as_ref().is_none_or(Vec::is_empty),
            "the kubeconfig's cluster has both certificate-authority and insecure-skip-tls-verify; remove one"
        );
        Ok(Self { proxy: Proxy::choose(&kube.cluster_url, proxy_url, environment)?, kube })
    }

    pub fn server(&self) -> &Uri {
        &self.kube.cluster_url
    }

    /// The context's namespace, or the pod's.
    pub fn namespace(&self) -> &str {
        &self.kube.default_namespace
    }
}

/// The context's settings, and its cluster's `proxy-url`.
pub(crate) async fn select(
    mut file: Kubeconfig,
    context: Option<&str>,
) -> Result<(kube::Config, Option<String>), KubeconfigError> {
    let context = context.map(str::to_owned).or_else(|| file.current_context.clone());
    let chosen = file.contexts.iter().find(|it| Some(&it.name) == context.as_ref()).and_then(|it| it.context.as_ref());
    let cluster = file.clusters.iter_mut().find(|it| chosen.is_some_and(|chosen| chosen.cluster == it.name));
    // With no proxy-url, kube would parse HTTPS_PROXY by rules of its own. So it gets one that is never used.
    let proxy_url = cluster.and_then(|it| it.cluster.as_mut()?.proxy_url.replace("unused".into()));
    let mut kube = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions { context, ..<_>::default() }).await?;
    if let Some(told_to_plugin) = kube.auth_info.exec.as_mut().and_then(|exec| exec.cluster.as_mut()) {
        told_to_plugin.proxy_url.clone_from(&proxy_url);
    }
    Ok((kube, proxy_url))
}

/// A YAML error goes on to quote the lines around the fault, which may hold credentials.
fn without_excerpt(error: KubeconfigError) -> anyhow::Error {
    anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
}
