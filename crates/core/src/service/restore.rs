//! A service that has clusters and no status: it is back from a backup, or they are there from an earlier one of its name.
//!
//! Whichever cluster gets the requests goes on getting them.

use rayward_api::ServeClusterStatus;

use super::cluster::FULL;
use super::{Revision, Service, SpecMatch, accepted, gateway, migration, services};
use crate::pass::report::READY;
use crate::{Event, Kind, Object, Pass, keys};

/// Returns whether it has named a cluster, which must be stored before anything else, or waits to see one.
pub fn plan(pass: &mut Pass, service: &mut Service) -> bool {
    if service.stored.conditions.get(READY).is_some()
        || !(service.active_name().is_empty() && service.pending_name().is_empty())
    {
        return recall_config(pass, service);
    }
    let mut clusters = pass.owned(Kind::RayCluster);
    clusters.retain(|cluster| cluster.meta.deleted.is_none());
    let is_incremental = service.steps(pass).is_some();
    let mut shares = if is_incremental { gateway::shares(pass) } else { Vec::new() };
    if shares.is_empty() {
        shares.extend(services::found_target(pass, service).map(|cluster| (cluster, FULL)));
    }
    let is_known = |name: &str| clusters.iter().any(|cluster| cluster.meta.name == name);
    // The cache may be behind, and a new cluster would take the place of the one that serves.
    let has_a_past = !clusters.is_empty() || pass.resource.meta.label(keys::RESTORE).is_some();
    let serve_service = services::name(pass, service);
    if (shares.is_empty() && has_a_past && pass.may_have_orphan(Kind::Service, &serve_service))
        || shares.iter().any(|(name, _)| !is_known(name) && pass.may_have_orphan(Kind::RayCluster, name))
    {
        service.next.awaits_adoption = true;
        return true;
    }
    if clusters.is_empty() {
        return false;
    }
    shares.retain(|(name, _)| is_known(name));
    let spec_match = |cluster: &Object| {
        let revision = Revision::stamped_on(&cluster.meta).map(|it| migration::rehashed(it, service.desired));
        revision.zip(service.desired).map_or(SpecMatch::Differs, |(revision, desired)| desired.spec_match(&revision))
    };
    // A cluster without traffic is pending only if it matches the spec better than the active one, and is not older. A
    // restore resets every age, so then only the match counts.
    let has_share = |cluster: &Object| shares.iter().any(|(name, _)| *name == cluster.meta.name);
    let active_since = clusters.iter().filter(|it| has_share(it)).map(|it| it.meta.created).min();
    let is_retired = |it: &Object| it.meta.label(keys::RESTORE).is_none() && Some(it.meta.created) < active_since;
    let best =
        clusters.iter().filter(|it| !is_retired(it)).max_by_key(|it| (spec_match(it), has_share(it), it.meta.created));
    let successor = best.filter(|it| spec_match(it) > SpecMatch::Differs && !has_share(it));
    let mut named = shares.into_iter();
    let (active, pending) = (named.next(), named.next().or(successor.map(|it| (it.meta.name.clone(), 0))));
    let is_share_unknown = is_incremental && gateway::is_behind(pass);
    let share = pending.as_ref().map_or(0, |(_, share)| *share);
    let status = |cluster: Option<(String, i32)>, share: i32| {
        let share = cluster.is_some().then_some(share).filter(|_| is_incremental);
        let ray_cluster_name = cluster.map(|(name, _)| name).unwrap_or_default();
        ServeClusterStatus {
            ray_cluster_name,
            target_capacity: share.map(|share| if is_share_unknown { FULL } else { share }),
            traffic_routed_percent: share,
            ..Default::default()
        }
    };
    (service.next.active, service.next.pending) = (status(active, FULL - share), status(pending, share));
    let names = [&service.next.active, &service.next.pending].map(|it| it.ray_cluster_name.clone());
    for cluster in clusters.iter().filter(|cluster| names.contains(&cluster.meta.name)) {
        if let Some(digest) = accepted::oldest(pass, cluster) {
            service.entry(&cluster.meta.name).accepted = Some(digest.to_owned());
        }
        let note = format!("RayCluster {} was made for this service, and goes on", cluster.meta.name);
        service.next.events.push(Event::normal("Restored", note));
    }
    service.next.awaits_adoption = true;
    names.iter().any(|name| !name.is_empty())
}

/// A service that was restored while it was paused has named its active cluster, and has stored no record.
fn recall_config(pass: &mut Pass, service: &mut Service) -> bool {
    let name = service.active_name();
    if !service.acts || name.is_empty() || !service.record.clusters.is_empty() {
        return false;
    }
    let Some(digest) = pass.get(Kind::RayCluster, name).and_then(|it| accepted::oldest(pass, it)) else { return false };
    service.entry(name).accepted = Some(digest.to_owned());
    service.next.awaits_adoption = true;
    true
}
