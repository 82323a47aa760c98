//! P7: serving never drops. Traffic leaves a cluster that serves only for one that is ready for it, no cluster loses
//! its life or its capacity while traffic leads to it, an outgoing cluster never gets the new configuration, and a
//! revert builds no cluster.
//!
//! It assumes that a cluster which was ready may still be taken for ready during the few seconds that probes and polls
//! need to show otherwise. They count only while the operator is healthy.

use std::rc::Rc;

use rayward_core::Kind;

use super::ledger::{ServiceHistory, image_of};
use super::{Ledger, Verdict};
use crate::actors::serve::{self, Deployment, FULL};
use crate::actors::{endpoints, gateway};
use crate::api::{Change, Stored};
use crate::clock::{self, Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const SEEN_WITHIN: Millis = 6 * SECOND;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let new = &change.object;
    let Some(service) = world.lineage.last_owner(new).and_then(|owner| ledger.services.get(&owner)) else {
        return Ok(());
    };
    match (new.kind, &change.old) {
        (Kind::RayCluster, None) => check_creation(world, service, new),
        (Kind::RayCluster, Some(_)) if change.is_deletion() => check_deletion(world, service, new),
        (Kind::Service, Some(old)) if endpoints::is_for_serve(new) => {
            check_move(world, service, endpoints::selected(old), endpoints::selected(new), FULL)
        }
        (Kind::HttpRoute, Some(old)) => {
            let gainer = gateway::backends(new).find(|(name, weight)| *weight > gateway::weight(old, name));
            let loser = gateway::backends(old).find(|(name, weight)| *weight > gateway::weight(new, name));
            loser.zip(gainer).map_or(Ok(()), |((from, _), (to, share))| check_move(world, service, from, to, share))
        }
        _ => Ok(()),
    }
}

fn check_move(world: &World, service: &ServiceHistory, from: &str, to: &str, share: u64) -> Verdict {
    let cluster = |name| world.api.get(Kind::RayCluster, name).map(|cluster| cluster.uid);
    let loser = cluster(from).filter(|uid| world.api.find(*uid).is_some_and(|it| it.deleted.is_none()));
    if from == to || !loser.is_some_and(|loser| serve::serves(world, loser)) {
        return Ok(());
    }
    let was_ready = service.ready_at.iter().any(|((uid, capacity), time)| {
        let is_recent = world.now <= world.operator.healthy_from().max(*time) + SEEN_WITHIN;
        // Somebody may have just deleted it.
        is_recent && *capacity >= share && cluster(to).is_none_or(|gainer| gainer == *uid) && Some(*uid) != loser
    });
    if was_ready {
        return Ok(());
    }
    Err(format!("traffic moves from RayCluster {from}, which serves, to {to}, which is not ready for {share}% of it"))
}

fn check_deletion(world: &World, service: &ServiceHistory, cluster: &Stored) -> Verdict {
    if service.gives_up_its_clusters() || service.given_up.contains(&cluster.uid) || !service.leads_to(world, cluster) {
        return Ok(());
    }
    let is_unseen = |front: &Rc<Stored>| {
        let created = clock::parse(front.metadata()["creationTimestamp"].text()).unwrap_or(0);
        let seen = (created + SECOND + world.faults.longest_lag(world.now)).max(world.operator.healthy_from());
        world.operator.latecomers.contains(&front.uid) && world.now <= seen
    };
    // The first serve Service may land late, while the deletion is on its way.
    if service.active(world).is_none() && service.fronts(world).map(is_unseen).eq([true]) {
        return Ok(());
    }
    Err(format!("{cluster} is deleted while traffic leads to it"))
}

fn check_creation(world: &World, service: &ServiceHistory, cluster: &Stored) -> Verdict {
    // A service that was restored has no status, and only its traffic tells which cluster is active.
    let mut inherited = service.with_orphans(world, Kind::RayCluster).filter(|it| it.deleted.is_none());
    let inherited = inherited.find(|it| it.uid < service.object.uid && service.leads_to(world, it));
    // A repeated create can land after the cluster has served and gone, and then has the active one's name.
    let active = service.active(world).or(inherited).filter(|active| active.uid != cluster.uid);
    match active.filter(|active| image_of(active.spec()) == image_of(cluster.spec())) {
        Some(active) => Err(format!("{cluster} is built, though the active {active} is just like it")),
        None => Ok(()),
    }
}

pub fn check_deployment(world: &World, ledger: &Ledger, deployment: &Deployment) -> Verdict {
    let Deployment { cluster, session, path, capacity } = deployment;
    let cluster = &ledger.clusters[cluster].object;
    let Some(service) = cluster.owner.and_then(|owner| ledger.services.get(&owner)) else { return Ok(()) };
    let version = (image_of(cluster.spec()).to_owned(), path.clone());
    if service.replaces_clusters() && !service.versions.contains(&version) {
        return Err(format!("{cluster} is sent the application {path}, which was meant for another cluster"));
    }
    let share = gateway::share(world, &cluster.name);
    // The capacity of an earlier session went with its head.
    let earlier = world.serve.deployments.iter().rev().filter(|it| it.session == *session).nth(1);
    if *capacity < share && earlier.is_some_and(|earlier| earlier.capacity > *capacity) {
        return Err(format!("{cluster} is cut to {capacity}% of its capacity while it gets {share}% of the traffic"));
    }
    Ok(())
}
