//! How a command reaches a job's Ray: through the API server's proxy to the head pod, with the cluster's token.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rayward_api::RayClusterSpec;
use rayward_core::feature::auth;
use rayward_core::options::Options;
use rayward_core::ray::{Endpoint, JobInfo, RayCall, RayError, RayReply, RayRequest, Token};
use rayward_core::{Blueprint, Config, Kind, json, pod};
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
        let cluster = snapshot.cluster_of(job)?;
        let head = snapshot.head(cluster)?.member().filter(|head| head.main.running_since.is_some())?;
        let spec: RayClusterSpec = cluster.object.field("spec").unwrap_or_default();
        let (config, options) = (Config::default(), Options::default());
        let cluster = Blueprint { meta: cluster.meta(), spec: &spec, config: &config, options: &options };
        let endpoint = Endpoint {
            namespace: client.namespace.clone(),
            pod: head.name().to_owned(),
            host: cluster.head_fqdn(),
            ip: head.ip?,
            port: cluster.dashboard_port(),
            pod_port: cluster.dashboard_port(),
            token: token(client, cluster).await,
        };
        Some(Self { ray: client.ray(), endpoint })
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
        RayError::Unreachable(why) if why.contains("is forbidden") => Some(why.clone()),
        _ => None,
    }
}

/// The user's own token goes only to a cluster that asks for one.
async fn token(client: &Client, cluster: Blueprint<'_>) -> Option<Token> {
    let own = std::env::var(TOKEN_VARIABLE).ok().filter(|it| !it.is_empty()).map(|it| Token::new(it.trim()));
    let Some(secret) = auth::operators_secret(cluster) else {
        let variables = json::items(pod::ray_container(&cluster.spec.head_group_spec.template), "/env");
        return own.filter(|_| variables.iter().any(|it| it["name"] == "RAY_AUTH_MODE"));
    };
    if own.is_some() && auth::uses_kubernetes_tokens(cluster) {
        return own;
    }
    let secret = client.get(&Client::path(Kind::Secret, &client.namespace, &secret)).await.ok().flatten();
    secret.and_then(|secret| decode(&secret["data"]["auth_token"])).map(|it| Token::new(it.trim())).or(own)
}

/// One value of a Secret's `data`.
pub fn decode(value: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()
}
