//! Finds the API server, and sets up TLS and authentication.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::header::USER_AGENT;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tower::{BoxError, Service, ServiceBuilder};

use super::Api;

const AGENT: &str = concat!("rayward/", env!("CARGO_PKG_VERSION"));
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A connection keeps the largest buffer that it ever needed.
const LARGEST_BUFFER: usize = 64 << 10;

pub(crate) async fn load_config(kubeconfig: Option<&Path>) -> Result<Config> {
    load_context(kubeconfig, None).await
}

/// A source that is named but broken is an error: falling back to the next could mean another cluster.
pub async fn load_context(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    if let Some(path) = kubeconfig {
        let context = || format!("--kubeconfig: cannot use {}", path.display());
        let file = Kubeconfig::read_from(path).map_err(without_excerpt).with_context(context)?;
        Config::from_custom_kubeconfig(file, &options).await.with_context(context)
    } else if is_set("KUBECONFIG") {
        Config::from_kubeconfig(&options).await.map_err(without_excerpt).context("KUBECONFIG: cannot use it")
    } else if is_set("KUBERNETES_SERVICE_HOST") && context.is_none() {
        Config::incluster().context("cannot use the pod's service account")
    } else {
        let config = Config::from_kubeconfig(&options).await.map_err(without_excerpt);
        config.context("no cluster found: set KUBECONFIG, pass --kubeconfig, or run in a pod")
    }
}

/// A YAML error goes on to quote the lines around the fault, which may hold credentials.
fn without_excerpt(error: kube::config::KubeconfigError) -> anyhow::Error {
    anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
}

impl Api {
    pub fn new(config: &Config) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_DEADLINE));
        // A quiet watch whose server has vanished is noticed in half a minute.
        connector.set_keepalive(Some(Duration::from_secs(15)));
        connector.set_keepalive_interval(Some(Duration::from_secs(5)));
        connector.set_keepalive_retries(Some(3));
        match config.proxy_url.as_ref().filter(|_| !is_loopback(&config.cluster_url)) {
            None => Self::over(connector, config),
            Some(proxy) if proxy.scheme_str() == Some("http") && !proxy.to_string().contains('@') => {
                Self::over(Tunnel::new(proxy.clone(), connector), config)
            }
            Some(_) => bail!("the API server's proxy (proxy-url or HTTPS_PROXY) must be http:// with no password"),
        }
    }

    /// kube's own stack would retry writes, log each failure, and leave Nagle's algorithm on.
    fn over<C>(connector: C, config: &Config) -> Result<Self>
    where
        C: Service<Uri> + Clone + Send + Sync + 'static,
        C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
        C::Future: Send + 'static,
        C::Error: Into<BoxError>,
    {
        let tls = config.rustls_https_connector_with_connector(connector).context("cannot set up TLS")?;
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .http1_max_buf_size(LARGEST_BUFFER)
            .build::<_, Body>(tls);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer().context("cannot load the credentials for the API server")?)
            .layer(config.extra_headers_layer()?)
            .map_request(|mut request: http::Request<Body>| {
                request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
                request
            })
            .map_err(BoxError::from)
            .service(client);
        Ok(Self(kube::Client::new(service, &config.default_namespace)))
    }
}

/// As in Go, a proxy is never asked for this machine.
fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
