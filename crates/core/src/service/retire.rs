//! Deletes the clusters that are neither active nor pending, once their requests have had time to finish.

use std::time::Duration;

use super::{Clusters, Service, UpgradePhase, accepted, endpoints, gateway, services};
use crate::{Kind, Object, Pass, Verb, time};

const DEFAULT_DELAY_SECONDS: i32 = 60;
/// Nodes and gateways follow a change of endpoints a moment later, whatever the delay is set to.
const LEAST_DELAY: Duration = Duration::from_secs(5);
/// The last request must get the whole delay. It arrives after the switch, whose time is stored rounded down.
const LAST_ARRIVAL: Duration = Duration::from_secs(3);

pub fn plan(pass: &mut Pass, service: &mut Service, clusters: &Clusters, phase: UpgradePhase) {
    if !service.acts {
        return;
    }
    let owned = pass.owned(Kind::RayCluster);
    let named = [service.active_name(), service.pending_name()];
    let exists = |name: &str| owned.iter().any(|object| object.meta.name == name);
    service.next.record.clusters.retain(|name, _| named.contains(&name.as_str()) || exists(name));
    if phase != UpgradePhase::RollBack {
        clusters.iter().for_each(|cluster| service.entry(cluster.name()).unused = false);
    }
    for object in owned.iter().filter(|it| !named.contains(&it.meta.name.as_str()) && it.meta.deleted.is_none()) {
        retire(pass, service, object);
    }
}

fn retire(pass: &mut Pass, service: &mut Service, cluster: &Object) {
    let name = &cluster.meta.name;
    // A write of the serve Service that timed out can land after its cluster was given up.
    if !service.has_timed_out() && services::leads_to(pass, name) {
        service.entry(name).unused = false;
        if service.next.active.ray_cluster_name.is_empty() && service.steps(pass).is_none() {
            service.next.active.ray_cluster_name.clone_from(name);
            let entry = service.entry(name);
            (entry.accepted, entry.retired) = (accepted::oldest(pass, cluster).map(str::to_owned), None);
            return;
        }
    }
    let is_reached = !service.has_timed_out() && takes_requests(pass, service, name);
    let delay = time::seconds(service.spec.ray_cluster_deletion_delay_seconds.unwrap_or(DEFAULT_DELAY_SECONDS));
    let delay = (LAST_ARRIVAL + delay).max(LEAST_DELAY);
    let stored = service.record.clusters.get(name).cloned().unwrap_or_default();
    let entry = service.entry(name);
    (entry.accepted, entry.rejected) = (None, None);
    entry.retired = (!is_reached).then(|| stored.retired.unwrap_or(pass.now()));
    let why = match stored.retired {
        _ if is_reached => return,
        _ if stored.unused => "it is no longer wanted, and never took a request",
        Some(since) if pass.elapsed(since, delay) => "it no longer serves, and its delay is over",
        _ => return,
    };
    if !stored.unused && !service.has_timed_out() && endpoints::may_lead_to(pass, name) {
        return;
    }
    pass.delete(cluster, why).event("RayCluster");
    service.next.health.note(pass.refused(Verb::Delete, Kind::RayCluster, name));
}

/// A selector and its endpoints change one after the other, so both are checked.
fn takes_requests(pass: &mut Pass, service: &Service, cluster: &str) -> bool {
    let endpoints = endpoints::of_own_services(pass);
    services::leads_to(pass, cluster)
        || gateway::leads_to(pass, service, cluster)
        || pass.children_of(Kind::Pod, Kind::RayCluster, cluster).iter().any(|pod| endpoints.contains(&pod.meta.uid))
}
