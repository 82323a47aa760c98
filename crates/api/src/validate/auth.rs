//! Rules for token authentication.

use super::faults::{Checked, reject};
use super::scope::Cluster;
use crate::{AuthMode, RayVersion};

const K8S_TOKENS: &str = "authOptions.enableK8sTokenAuth";

pub(super) fn check(cluster: &Cluster) -> Checked {
    let Some(auth) = &cluster.spec.auth_options else { return Ok(()) };
    let uses_tokens = auth.mode == Some(AuthMode::Token);
    if uses_tokens {
        cluster.needs_ray(RayVersion::new(2, 52, 0), cluster.path, "authOptions.mode")?;
    }
    if auth.enable_k8s_token_auth {
        reject!(!uses_tokens, cluster.path, K8S_TOKENS, "needs authOptions.mode: token");
        cluster.needs_ray(RayVersion::new(2, 55, 0), cluster.path, K8S_TOKENS)?;
        let has_secret = !auth.secret_name.is_empty();
        cluster.path.forbid("authOptions.secretName", has_secret, "with enableK8sTokenAuth")?;
    }
    Ok(())
}

/// The operator has to call the clusters of jobs and services, and does so with the shared token.
pub(super) fn no_k8s_tokens(cluster: &Cluster, owner: &str) -> Checked {
    let is_set = cluster.spec.auth_options.as_ref().is_some_and(|auth| auth.enable_k8s_token_auth);
    reject!(is_set, cluster.path, K8S_TOKENS, Forbidden, "is not supported on the cluster of a {owner}");
    Ok(())
}
