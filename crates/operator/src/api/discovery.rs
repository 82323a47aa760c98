//! What is asked of the cluster once, at the start.

use anyhow::{Result, ensure};
use rayward_core::{Config, json};
use serde_json::Value;

use super::{Api, JSON, complaint};
use crate::backoff::Backoff;

/// Waits for the API server, and fits the configuration to what it serves.
pub(crate) async fn adapt_to_cluster(api: &Api, config: &mut Config) -> Result<()> {
    let groups = read(api, "/apis").await;
    config.use_routes &=
        json::items(&groups, "/groups").iter().any(|group| json::text(group, "/name") == "route.openshift.io");
    if config.gates.sidecar_submitter_restart {
        let version = read(api, "/version").await;
        let version = json::text(&version, "/gitVersion");
        ensure!(
            release(version).is_none_or(|release| release >= (1, 35)),
            "--feature-gates: SidecarSubmitterRestart needs Kubernetes 1.35 or later, and this is {version}"
        );
    }
    Ok(())
}

/// Null if the operator may not look.
async fn read(api: &Api, path: &str) -> Value {
    let mut backoff = Backoff::default();
    loop {
        let response = api.get(path, JSON).await;
        if let Ok((200, body)) = &response
            && let Ok(value) = serde_json::from_str(body)
        {
            return value;
        }
        let why = complaint(&response);
        if backoff.is_news(&why) {
            tracing::warn!("cannot read {path}: {why}");
        }
        if matches!(response, Ok((403, _))) {
            return Value::Null;
        }
        backoff.wait().await;
    }
}

/// The major and minor number of a version such as `v1.35.2-eks-1`.
fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.strip_prefix('v')?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
