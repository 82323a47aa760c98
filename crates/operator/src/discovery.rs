//! What is asked of the cluster once, at the start.

use anyhow::{Result, ensure};
use rayward_client::{Api, JSON, complaint};
use rayward_core::{Config, json};
use serde_json::Value;

use rayward_client::backoff::Backoff;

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

#[cfg(test)]
mod tests {
    use rayward_client::mock;
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn routes_are_used_only_where_served_and_wanted() {
        for (wanted, group, used) in
            [(true, "route.openshift.io", true), (false, "route.openshift.io", false), (true, "apps", false)]
        {
            let (api, mut server) = mock::server();
            let mut config = Config { use_routes: wanted, ..Config::default() };
            let serve = async {
                server.expect("GET /apis").await.reply(503, "starting");
                server.expect("GET /apis").await.reply(200, json!({"groups": [{"name": group}]}));
            };
            tokio::join!(adapt_to_cluster(&api, &mut config), serve).0.unwrap();
            assert_eq!(config.use_routes, used);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn restarting_sidecars_needs_a_recent_kubernetes() {
        for (version, is_enough) in [("v1.34.3", false), ("v1.35.0-eks-1", true)] {
            let (api, mut server) = mock::server();
            let mut config = Config { gates: "SidecarSubmitterRestart=true".parse().unwrap(), ..Config::default() };
            let serve = async {
                server.expect("GET /apis").await.reply(403, "");
                server.expect("GET /version").await.reply(200, json!({"gitVersion": version}));
            };
            assert_eq!(tokio::join!(adapt_to_cluster(&api, &mut config), serve).0.is_ok(), is_enough);
        }
    }
}
