//! What stops and starts a cluster's pods: `rayClusterConfig.suspend`, by which Kueue evicts and admits a service.
//!
//! An edit of that field is copied to the live clusters. Its value is not enforced, because Kueue may manage the
//! RayCluster instead, and then owns the cluster's field.

use serde_json::{Value, json};

use super::{ServeCluster, Service, SpecMatch, deadline, in_place};
use crate::{Pass, json};

/// On a cluster: what `rayClusterConfig.suspend` was when it last reached it.
const ASKED: &str = "state.rayward/suspend";
/// Kueue adds this label to the templates of the resource that it admits.
const POD_SET: &str = "/metadata/labels/kueue.x-k8s.io~1podset";

/// Returns whether the cluster is being written to.
pub fn plan(pass: &mut Pass, service: &mut Service, cluster: &ServeCluster) -> bool {
    let Some(desired) = service.desired else { return false };
    let (asks, asked) = (service.spec.ray_cluster_config.suspend, asked(cluster));
    if asked.is_none() && !asks {
        service.entry(cluster.name()).never_suspended = true;
    }
    let mut patch = json!({});
    // An outdated cluster may not match the nodes that Kueue admitted. If a new cluster can start, keep this one
    // suspended.
    let has_successor = cluster.spec_match == SpecMatch::Differs
        && is_admitted(service)
        && service.record.held_edit.is_none()
        && !deadline::is_abandoned(service);
    if is_released(service, cluster) && !has_successor || asks && asked == Some(false) {
        patch["spec"] = json!({"suspend": asks});
        stamp(service, &mut patch);
    } else if asked != Some(asks)
        && !is_released(service, cluster)
        && (asked.is_some() || desired.spec["suspend"].is_boolean())
    {
        stamp(service, &mut patch);
    } else if cluster.spec.idle_termination_options.is_some() {
        // Ray's autoscaler takes a cluster that serves for idle.
        patch["spec"] = json!({"idleTerminationOptions": null, "idleSuspend": null});
        in_place::write(pass, service, cluster, patch, "a cluster that serves is never idle");
        return true;
    } else {
        return false;
    }
    in_place::write(pass, service, cluster, patch, &format!("spec.rayClusterConfig.suspend is {asks}"));
    true
}

pub fn stamp(service: &Service, cluster: &mut Value) {
    json::set(cluster, &["metadata", "annotations", ASKED], service.spec.ray_cluster_config.suspend.to_string().into());
}

/// The service and its cluster are suspended, or the cluster is about to be.
pub fn is_stopped(service: &Service, cluster: &ServeCluster) -> bool {
    service.spec.ray_cluster_config.suspend && (cluster.spec.suspend || asked(cluster) == Some(false))
}

/// The cluster is suspended, and the service no longer is. Kueue suspends an evicted service's clusters itself, and
/// never resumes them, so its admission counts even if the eviction was not seen.
pub fn is_released(service: &Service, cluster: &ServeCluster) -> bool {
    let is_wanted = !service.spec.ray_cluster_config.suspend;
    cluster.spec.suspend && is_wanted && (asked(cluster) == Some(true) || is_admitted(service))
}

pub fn is_admitted(service: &Service) -> bool {
    service.spec.ray_cluster_config.head_group_spec.template.pointer(POD_SET).is_some()
}

fn asked(cluster: &ServeCluster) -> Option<bool> {
    let recorded = cluster.entry.never_suspended.then_some(false);
    cluster.object.meta.annotation(ASKED).and_then(|asked| asked.parse().ok()).or(recorded)
}
