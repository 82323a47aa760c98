//! RayServices. KubeRay cannot compare our hashes with its own: it overwrites the spec of an active cluster that we
//! have stamped, and takes a pending one for outdated.

use rayward_api::{RayServiceSpec, RayServiceStatus, ServeClusterStatus};
use rayward_core::{Kind, Object, keys};
use serde_json::Value;

use crate::doctor::dry_run::Prediction;
use crate::doctor::inventory::Inventory;
use crate::doctor::report::Finding;
use crate::doctor::report::Severity::{Error, Warning};
use crate::words;

pub fn findings(inventory: &Inventory, service: &Object, prediction: &Prediction) -> Vec<Finding> {
    let mut findings = Vec::new();
    if service.meta.deleted.is_some() {
        return findings;
    }
    let name = |cluster: Option<ServeClusterStatus>| cluster.map(|it| it.ray_cluster_name).filter(|it| !it.is_empty());
    let (stored, next) = (service.field::<RayServiceStatus>("status").unwrap_or_default(), prediction.status());
    let RayServiceStatus { pending_service_status: next_pending, .. } = next;
    let active = name(stored.active_service_status).and_then(|it| inventory.beside(service, Kind::RayCluster, &it));
    match (name(stored.pending_service_status).or(name(next_pending)), active) {
        (Some(pending), Some(_)) => {
            let message = "KubeRay would give it up and start over, or roll the upgrade back";
            let finding = Error.on(service, "upgrade", format!("it is upgrading to RayCluster {pending}. {message}"));
            findings.push(finding.remedy("wait until the upgrade is over, or revert it"));
        }
        (Some(pending), None) => {
            let message = format!("RayCluster {pending} is starting. KubeRay would give it up and make another");
            findings.push(Warning.on(service, "upgrade", message).remedy("wait until the service is ready"));
        }
        (None, Some(active)) => findings.extend(overwrite(service, active, prediction)),
        (None, None) => {}
    }
    if let Some(rejection) = prediction.holds("ServeConfigInvalid") {
        let message = format!("{}. KubeRay would keep sending it, and stop updating the status", rejection.message);
        findings.push(Error.on(service, "invalid", message).remedy("correct or revert spec.serveConfigV2"));
    }
    let spec = service.field::<RayServiceSpec>("spec").ok();
    findings.extend(spec.and_then(|spec| super::cluster::idle_termination(service, &spec.ray_cluster_config)));
    findings
}

fn overwrite(service: &Object, active: &Object, prediction: &Prediction) -> Option<Finding> {
    let name = &active.meta.name;
    if active.meta.annotation(keys::KUBERAY_VERSION) == Some("v1.7.0") {
        // KubeRay compares its own hash, which still matches unless an edit has not been applied yet.
        let abandoned = prediction.holds("UpgradeAbandoned")?;
        let message = format!("{}. KubeRay would try that upgrade again", abandoned.message);
        return Some(Error.on(service, "upgrade", message).remedy("correct or revert spec.rayClusterConfig"));
    }
    let (live, spec) = (active.field::<Value>("spec").ok()?, service.field::<Value>("spec").ok()?);
    let mut fields = Vec::new();
    differences("", &live, &spec["rayClusterConfig"], &mut fields);
    let message = format!(
        "KubeRay would overwrite the spec of RayCluster {name}, which serves, with spec.rayClusterConfig. That changes {}",
        words::some(&fields)
    );
    let remedy = "give spec.rayClusterConfig the cluster's values";
    (!fields.is_empty()).then(|| Error.on(service, "overwrite", message).remedy(remedy))
}

/// The paths at which two cluster specs differ, in what an overwrite would change.
fn differences(path: &str, live: &Value, wanted: &Value, found: &mut Vec<String>) {
    match (live, wanted) {
        (Value::Array(live), Value::Array(wanted)) if live.len() == wanted.len() => {
            for (index, (live, wanted)) in live.iter().zip(wanted).enumerate() {
                differences(&format!("{path}[{index}]"), live, wanted, found);
            }
        }
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let keys = [live, wanted].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
            for key in keys.collect::<std::collections::BTreeSet<_>>() {
                if key != "scaleStrategy" && !(path.is_empty() && key == "suspend") {
                    let dot = if path.is_empty() { "" } else { "." };
                    differences(&format!("{path}{dot}{key}"), &live[key], &wanted[key], found);
                }
            }
        }
        _ if is_same(live, wanted) => {}
        (Value::Number(live), Value::Number(wanted)) => found.push(format!("{path} from {live} to {wanted}")),
        _ => found.push(path.to_owned()),
    }
}

/// Typed clients drop empty values and rewrite quantities.
fn is_same(one: &Value, other: &Value) -> bool {
    let is_empty = |it: &Value| it.is_null() || *it == false || *it == "" || it.as_array().is_some_and(Vec::is_empty);
    let amount = |it| rayward_api::Quantity::from_json(it).ok();
    one == other || (is_empty(one) && is_empty(other)) || amount(one).is_some_and(|one| amount(other) == Some(one))
}
