//! P6: hands off. The operator changes nothing of a user's but a status, its finalizers and its record, and it deletes
//! or stops nothing without a true reason. So a restart restarts no pod.
//!
//! It assumes that a reason which held once may still be acted on, because a cache may lag for any time.

use rayward_api::{DeletionPolicy, DeploymentStatus};
use rayward_core::{Kind, keys};
use serde_json::Value;

use super::ledger::{ClusterHistory, JobHistory, is_managed_elsewhere};
use super::{Debts, Ledger, Verdict};
use crate::actors::ray::{self, Sender};
use crate::api::{Change, ORPHAN_FINALIZER, Stored, Uid};
use crate::clock::SECOND;
use crate::json::{self, Json};
use crate::world::World;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let Some(old) = &change.old else { return check_creation(world, &change.object) };
    let is_users = ledger.made_by_users.contains(&old.uid);
    let is_strangers = !old.kind.is_resource()
        && world.lineage.last_owner(old).map_or(is_users, |owner| is_users_batch_job(world, ledger, owner));
    let complaint = if is_strangers || is_managed_elsewhere(old) {
        "touches an object that is not its own"
    } else if change.is_deletion() && !may_delete(world, ledger, old) {
        "deletes with no reason"
    } else if is_users && users_part(old) != users_part(&change.object) {
        "changes what a user wrote"
    } else if is_users && old.spec()["idleSuspend"] != change.object.spec()["idleSuspend"] && !has_been_idle(world, old)
    {
        "suspends a cluster that has not been idle"
    } else {
        return Ok(());
    };
    Err(format!("the operator {complaint}: {old}"))
}

/// Orphans outlive their RayCluster, and still need what it kept in Redis.
fn check_creation(world: &World, object: &Stored) -> Verdict {
    let cluster = object.name.strip_suffix("-redis-cleanup").filter(|_| object.kind == Kind::Job);
    match cluster.and_then(|name| ray::head_of(world, name)).filter(|head| head.object.owner.is_none()) {
        // No cache showed that head.
        Some(head) if head.object.is_restored() && world.operator.latecomers.contains(&object.uid) => Ok(()),
        Some(head) => Err(format!("the operator empties Redis while pod {} runs", head.name())),
        None => Ok(()),
    }
}

fn is_users_batch_job(world: &World, ledger: &Ledger, uid: Uid) -> bool {
    ledger.made_by_users.contains(&uid) && world.api.find(uid).is_some_and(|owner| owner.kind == Kind::Job)
}

fn users_part(resource: &Stored) -> [Value; 3] {
    let (mut spec, mut annotations) = (resource.spec().clone(), resource.metadata()["annotations"].clone());
    json::take(&mut spec, "idleSuspend");
    json::take(&mut annotations, keys::RECORD);
    [spec, annotations.as_object().cloned().unwrap_or_default().into(), resource.metadata()["labels"].clone()]
}

fn may_delete(world: &World, ledger: &Ledger, object: &Stored) -> bool {
    let owner = world.lineage.last_owner(object);
    let owning_job = owner.and_then(|owner| ledger.jobs.get(&owner));
    match object.kind {
        Kind::Pod => may_delete_pod(world, ledger, object),
        // P7 judges these.
        Kind::RayCluster if owner.is_some_and(|owner| ledger.services.contains_key(&owner)) => true,
        Kind::RayCluster if super::pools::is_in_pool(ledger, object) => object.annotation(keys::COPY) == "retired",
        Kind::RayCluster => owning_job
            .map_or_else(|| has_been_idle(world, object), |job| may_delete_cluster(world, ledger, job, object)),
        Kind::RayJob => {
            let job = &ledger.jobs[&object.uid];
            // A cron job's policies may delete its jobs, and only one of them a job that runs.
            let replaces =
                |cron| world.api.find(cron).is_none_or(|it| it.annotation("rayward/concurrency-policy") == "Replace");
            let is_running = !job.has_ended() && job.phase() != DeploymentStatus::New;
            owner.is_some_and(|cron| !is_running || replaces(cron))
                || job.clean_up_due(world, world.now) == DeletionPolicy::DeleteSelf
        }
        Kind::RayCronJob | Kind::RayService => false,
        Kind::Job if let Some(job) = owning_job => !job.needs_submitter(world, object),
        // P7 judges a service's children by its traffic.
        _ => owner.and_then(|owner| ledger.clusters.get(&owner)).is_none_or(|cluster| !needs(cluster, object)),
    }
}

/// Whether a cluster that goes on cannot do without a child.
fn needs(cluster: &ClusterHistory, child: &Stored) -> bool {
    let is_needed = match child.kind {
        Kind::Secret => !child.name.contains("-serve-config-"),
        Kind::Service => !child.name.ends_with("-headless"),
        Kind::ServiceAccount | Kind::Role | Kind::RoleBinding => {
            cluster.object.spec()["enableInTreeAutoscaling"].is_true()
        }
        _ => false,
    };
    is_needed && !cluster.is_gone && !cluster.may_lose_all
}

fn may_delete_pod(world: &World, ledger: &Ledger, pod: &Stored) -> bool {
    let has_leave = |cluster: &ClusterHistory| {
        cluster.may_lose_all
            || (cluster.is_gone && !cluster.leaves_orphans)
            // One that was made too late to become an orphan goes with its owner.
            || (cluster.leaves_orphans && pod.owner == Some(cluster.object.uid) && !cluster.object.has_finalizer(ORPHAN_FINALIZER))
            || [pod.label(keys::GROUP), &pod.name].into_iter().any(|name| cluster.may_lose.contains(name))
    };
    let heir = world.lineage.heir(&world.api, pod).and_then(|heir| ledger.clusters.get(&heir.uid));
    world.lineage.last_owner(pod).and_then(|owner| ledger.clusters.get(&owner)).is_none_or(has_leave)
        || heir.is_some_and(has_leave)
        || world.pods.get(&pod.uid).is_none_or(|pod| !pod.is_viable())
}

fn may_delete_cluster(world: &World, ledger: &Ledger, job: &JobHistory, cluster: &Stored) -> bool {
    if job.is_gone || job.object.deleted.is_some() || job.object.status()["rayClusterName"] != *cluster.name {
        return true;
    }
    match job.phase() {
        _ if job.has_ended() => job.clean_up_due(world, world.now) >= DeletionPolicy::DeleteCluster,
        DeploymentStatus::Suspending => job.suspensions > 0,
        // P1 and P2 judge whether the attempt is truly over.
        DeploymentStatus::Retrying => true,
        _ if !world.is_whole(cluster.uid) => true,
        // A head that was lost before the driver started may have been replaced by now.
        _ => job.driver(world).map_or(ledger.clusters[&cluster.uid].has_lost_a_head, |driver| driver.end.is_some()),
    }
}

fn has_been_idle(world: &World, cluster: &Stored) -> bool {
    let Some(timeout) = cluster.spec()["idleTerminationOptions"]["timeoutSeconds"].as_u64() else { return false };
    // A driver may start, and a write may land, while the decision is on its way.
    let decided =
        world.now.saturating_sub(if world.now <= world.operator.healthy_from() { 20 * SECOND } else { 3 * SECOND });
    let drivers = world
        .ray
        .drivers
        .iter()
        .filter(|it| world.lineage.is_or_was(cluster.uid, it.cluster) && it.submitted < decided);
    drivers.map(|driver| driver.end).all(|end| end.is_some_and(|end| end.time + timeout * SECOND <= world.now + SECOND))
}

pub fn audit(world: &World, ledger: &Ledger, _: &mut Debts) -> Verdict {
    for driver in
        world.ray.drivers.iter().filter(|driver| driver.stopped_by == Some(Sender::Operator) && driver.end.is_none())
    {
        let job = &ledger.jobs[&driver.job];
        let is_current = job.driver(world).is_some_and(|current| std::ptr::eq(current, driver));
        let is_wanted = job.phase() == DeploymentStatus::Running && !job.is_gone && job.object.deleted.is_none();
        if is_current && is_wanted && job.suspensions == 0 && !job.object.spec()["suspend"].is_true() {
            return Err(format!("the operator stops the driver of {}, which is to go on", job.object));
        }
    }
    Ok(())
}
