//! How a command reaches a job's Ray: through the API server's proxy to the head pod, with the cluster's token.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rayward_api::RayClusterSpec;
use rayward_core::addons::auth;
use rayward_core::build::ClusterConfig;
use rayward_core::options::Options;
use rayward_core::pass::Key;
use rayward_core::ray::{Endpoint, JobInfo, RayCall, RayError, RayReply, RayRequest, Token};
use rayward_core::{Config, Kind};
use serde_json::Value;

use crate::Client;
use crate::snapshot::{Item, Snapshot};

/// Where Ray's own tools look for a token.
const TOKEN_VARIABLE: &str = "RAY_AUTH_TOKEN";

pub struct Dashboard {
    pub ray: rayward_ray::Client,
    pub endpoint: Endpoint,
}

impl Dashboard {
    /// `None` while the job has no running head.
    pub async fn of(client: &Client, snapshot: &Snapshot, job: &Item) -> Option<Self> {
        Self::of_cluster(client, snapshot, snapshot.cluster_of(job)?).await
    }

    /// For a cluster that the user has named, which may therefore get their own token.
    pub async fn of_cluster(client: &Client, snapshot: &Snapshot, cluster: &Item) -> Option<Self> {
        let own = std::env::var(TOKEN_VARIABLE).ok().filter(|it| !it.is_empty()).map(|it| Token::new(it.trim()));
        Self::with_token(client, snapshot, cluster, own).await
    }

    pub async fn with_token(client: &Client, snapshot: &Snapshot, cluster: &Item, own: Option<Token>) -> Option<Self> {
        let pod = snapshot.head(cluster)?;
        let head = pod.ray_pod().filter(|head| head.main.running_since.is_some())?;
        let spec: RayClusterSpec = cluster.object.field("spec").unwrap_or_default();
        let (config, options) = (Config::default(), Options::default());
        let cluster = ClusterConfig { meta: cluster.meta(), spec: &spec, config: &config, options: &options };
        let endpoint = Endpoint {
            namespace: cluster.meta.namespace.clone(),
            pod: head.name().to_owned(),
            host: cluster.head_fqdn(),
            ip: head.ip?,
            port: cluster.dashboard_port(),
            pod_port: cluster.dashboard_port(),
            token: None,
        };
        let mut dashboard = Self { ray: client.ray(), endpoint };
        if own.is_none() || !auth::uses_kubernetes_tokens(cluster) {
            dashboard.endpoint.token = clusters_token(client, cluster, &pod.json).await;
        }
        // The user's own token goes only to a cluster that asks for one.
        if dashboard.endpoint.token.is_none()
            && own.is_some()
            && (auth::operators_secret(cluster).is_some()
                || dashboard.call(RayCall::Session).await.is_err_and(|it| it.is_denial()))
        {
            dashboard.endpoint.token = own;
        }
        Some(dashboard)
    }

    pub async fn call(&self, call: RayCall) -> Result<RayReply, RayError> {
        self.ray.call(&RayRequest { endpoint: self.endpoint.clone(), call }).await
    }

    /// `None` if Ray does not have the job.
    pub async fn job(&self, id: &str) -> Result<Option<JobInfo>, RayError> {
        match self.call(RayCall::Job { id: id.to_owned() }).await? {
            RayReply::Job(info) => Ok(Some(info)),
            _ => Ok(None),
        }
    }
}

/// What to tell the user, if asking again cannot help.
pub fn denial(error: &RayError) -> Option<String> {
    match error {
        RayError::Refused { status: 401 | 403, message } => Some(format!(
            "Ray wants a valid token ({message}); you need the right to read the cluster's Secret, or {TOKEN_VARIABLE}"
        )),
        RayError::Unreachable(why) if rayward_client::is_proxy_denial(why) => Some(why.clone()),
        _ => None,
    }
}

/// The token that the head runs with, if the user may read it.
async fn clusters_token(client: &Client, cluster: ClusterConfig<'_>, head: &Value) -> Option<Token> {
    let read = async |key: &Key| {
        key.read(&client.get(&Client::path(key.kind, &cluster.meta.namespace, &key.object)).await.ok()??)
    };
    if let Some(secret) = auth::operators_secret(cluster) {
        return read(&Key { kind: Kind::Secret, object: secret, key: auth::TOKEN_KEY.into() }).await;
    }
    let mut known: Vec<(Key, Option<Token>)> = Vec::new();
    loop {
        let recall = |key: Key| known.iter().find(|(it, _)| *it == key).map(|(_, value)| value.clone()).ok_or(key);
        let key = match auth::find_token(head, recall) {
            Ok(token) => return token,
            Err(unknown) => unknown,
        };
        let value = read(&key).await;
        known.push((key, value));
    }
}

/// One value of a Secret's `data`.
pub fn decode(value: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()
}
