//! Rules for the history server's collector.

use serde_json::Value;

use super::faults::{Checked, Place, reject};
use super::scope::{Cluster, List};
use crate::Violation;

const OPTIONS: &str = "historyServerOptions.collectorOptions";
const ENV: &str = "historyServerOptions.collectorOptions.env";
const INJECTED_VARIABLES: [&str; 8] = [
    "POD_IP",
    "FQ_RAY_IP",
    "RAY_CLUSTER_NAME",
    "RAY_CLUSTER_NAMESPACE",
    "RAY_ROLE",
    "OWNER_KIND",
    "OWNER_NAME",
    "EVENTS_PORT",
];
const AZURE_CONNECTION: &str = "AZURE_STORAGE_CONNECTION_STRING";
const AZURE_ACCOUNT: &str = "AZURE_STORAGE_ACCOUNT_URL";

pub(super) fn check(cluster: &Cluster) -> Checked {
    let Some(options) = &cluster.spec.history_server_options else { return Ok(()) };
    let path = cluster.path;
    path.needs_gate("historyServerOptions", "RayClusterHistoryServer", cluster.gates.ray_cluster_history_server)?;
    let Some(collector) = &options.collector_options else {
        return path.fault(OPTIONS, Violation::Required, "is required");
    };
    reject!(collector.image.is_empty(), path, format_args!("{OPTIONS}.image"), Required, "is required");
    for group in cluster.groups() {
        group.containers().forbid_names(&["ray-history-collector"], "because the operator adds that container")?;
    }
    let env = List { parent: path, field: ENV, items: &collector.env };
    env.forbid_names(&INJECTED_VARIABLES, "because the operator sets it")?;
    storage_backend(path, &collector.env)
}

fn storage_backend(path: &Place, env: &[Value]) -> Checked {
    // As in a container, the last definition of a name counts.
    let variable = |name: &str| env.iter().rfind(|variable| variable["name"] == name).unwrap_or(&Value::Null);
    let literal = |name: &str| variable(name)["value"].as_str().unwrap_or_default();
    let is_set = |name: &&str| !literal(name).is_empty() || !variable(name)["valueFrom"].is_null();

    let backend = literal("STORAGE_BACKEND").to_uppercase();
    reject!(backend.is_empty(), path, ENV, "needs STORAGE_BACKEND, with a literal value");
    // Each inner list is one requirement, which any of its variables meets.
    let requirements: &[&[&str]] = match backend.as_str() {
        "GCS" => &[&["GCS_BUCKET"]],
        "S3" => &[&["S3_REGION"]],
        "ALIYUNOSS" => &[&["OSS_BUCKET"], &["OSS_ENDPOINT"], &["OSS_REGION"]],
        "AZUREBLOB" => match literal("AZURE_STORAGE_AUTH_MODE").trim().to_lowercase().as_str() {
            "connection_string" => &[&[AZURE_CONNECTION]],
            "workload_identity" | "default" => &[&[AZURE_ACCOUNT]],
            _ => &[&[AZURE_CONNECTION, AZURE_ACCOUNT]],
        },
        _ => &[],
    };
    for names in requirements {
        reject!(!names.iter().any(is_set), path, ENV, "needs {} for the {backend} backend", names.join(" or "));
    }
    Ok(())
}
