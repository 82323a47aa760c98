//! P8: it settles. Once the faults have stopped, every resource reaches its spec in bounded time, and after that the
//! operator sends the API server nothing at all.
//!
//! It assumes that a resource has gone as far as it can if it is paused or invalid, if its head is unready because of
//! a sidecar that will not restart, if it waits for such a cluster, or if its head is gated for a job that is over.
//! The operator has a few seconds to report each last thing that somebody else does.

use rayward_api::{DeploymentStatus, SubmissionMode};
use rayward_core::{Kind, keys};
use serde_json::Value;

use super::ledger::{ClusterHistory, JobHistory, is_tended, record_of, wanted_pods};
use super::{Ledger, Verdict, bad_nodes, clusters, p4_no_leak, services};
use crate::actors::kubelet::{self, Role};
use crate::actors::ray::{Driver, Ending};
use crate::actors::{dashboard, mesh};
use crate::api::{Author, Change, Stored, Uid};
use crate::clock::{self, Millis, SECOND};
use crate::json::Json;
use crate::world::World;

/// Long enough for three attempts of the longest driver, after a dead node's pods have been given up.
const SETTLES_WITHIN: Millis = 400 * SECOND;
const LAST_WORDS_WITHIN: Millis = 12 * SECOND;
/// How long a job that ends with no result from Ray goes on looking for a driver to stop.
const LATE_SUBMISSION_SECONDS: i32 = 30;
/// How long a service waits to repeat a configuration that an unanswered request may overwrite.
const LATE_DEPLOYMENT: Millis = 30 * SECOND;
/// Longer than the engine's longest delay before a retry.
const SILENCE: Millis = 150 * SECOND;

#[derive(Default)]
pub struct Settling {
    /// When something was last unfinished, or was changed by somebody other than the operator.
    restless_at: Millis,
    written_at: Millis,
    unfinished: String,
}

impl Settling {
    pub fn note(&mut self, world: &World, change: &Change) {
        self.written_at = world.now;
        if change.author != Author::Operator {
            self.restless_at = world.now;
        }
    }

    /// Whether everything has been as it should for so long that only a write can change that.
    pub fn is_undisturbed(&self, world: &World) -> bool {
        world.now > self.restless_at.max(self.written_at) + LAST_WORDS_WITHIN
    }

    pub fn is_over(&self, world: &World) -> bool {
        world.now > self.restless_at + SILENCE
    }

    pub fn audit(&mut self, world: &World, ledger: &Ledger) -> Verdict {
        let calm_from = world.faults.last_end.max(world.operator.healthy_from());
        if !world.faults.stopped || world.now <= calm_from {
            self.restless_at = world.now;
        } else if !self.is_undisturbed(world)
            && let Err(unfinished) = check_all(world, ledger)
        {
            (self.restless_at, self.unfinished) = (world.now, unfinished);
        }
        // A service may wait out one Redis clean-up to resume, and another when it then times out.
        let within = SETTLES_WITHIN * (1 + u64::from(ledger.services.values().any(|it| it.has_timed_out())));
        if self.restless_at > calm_from + within {
            return Err(format!("{} s after the last fault, {}", within / SECOND, self.unfinished));
        }
        if world.operator.last_request > self.restless_at + LAST_WORDS_WITHIN
            && !world.api.all(Kind::RayCluster).any(|it| is_locked_out(world, it) && has_lost_secret(world, it))
        {
            return Err("everything has settled, and the operator still sends requests".into());
        }
        Ok(())
    }
}

fn check_all(world: &World, ledger: &Ledger) -> Verdict {
    for object in world.api.everything() {
        if object.deleted.is_some() || object.owner.is_some_and(|owner| world.api.find(owner).is_none()) {
            return Err(format!("{object} has not gone"));
        }
        // `restores` judges the orphans.
        if world.lineage.last_owner(object).is_none() && !ledger.made_by_users.contains(&object.uid) {
            return Err(format!("{object} has no owner"));
        }
    }
    if let Some(pod) = world.pods.values().find(|pod| pod.lost) {
        return Err(format!("pod {} is on a dead node", pod.name()));
    }
    for service in ledger.tended_services() {
        if is_in_doubt(world, &service.object) {
            return Err(format!("{} has a request to Serve that may yet land", service.object));
        }
        services::check_settled(world, service).map_err(|why| format!("{} {why}", service.object))?;
    }
    if let Some(cluster) =
        ledger.clusters.values().find(|it| !it.is_gone && !bad_nodes::condition(&it.object).is_empty())
    {
        return Err(format!("{} still avoids a node", cluster.object));
    }
    for cluster in ledger.tended_clusters().filter(|cluster| cluster.is_valid) {
        check_cluster(world, ledger, cluster).map_err(|why| format!("{} {why}", cluster.object))?;
    }
    ledger
        .tended_jobs()
        .try_for_each(|job| check_job(world, ledger, job).map_err(|why| format!("{} {why}", job.object)))
}

fn is_in_doubt(world: &World, service: &Stored) -> bool {
    let record: Value = serde_json::from_str(record_of(service)).unwrap_or_default();
    let entries = record["clusters"].as_object().into_iter().flat_map(|clusters| clusters.values());
    let mut times = entries.filter_map(|entry| clock::parse(entry["unanswered"]["time"].as_str()?));
    times.any(|time| world.now < time + LATE_DEPLOYMENT)
}

fn check_cluster(world: &World, ledger: &Ledger, cluster: &ClusterHistory) -> Result<(), &'static str> {
    let (object, spec) = (&cluster.object, cluster.object.spec());
    let pods = || world.pods.values().filter(|pod| pod.object.owner == Some(object.uid));
    demand(object.status()["conditions"].item_with("type", "Stalled").is_null(), "is stalled")?;
    if cluster.is_suspended() {
        super::pools::check_settled(world, object)?;
        return demand(pods().next().is_none() && object.status()["state"] == "suspended", "is not suspended");
    }
    let heads = pods().filter(|pod| pod.role == Role::Head && pod.is_viable()).count();
    // A job that is paused may have yet to remove the cluster of an attempt that is over.
    let is_unused = |job: &JobHistory| {
        let is_ending = matches!(job.phase(), DeploymentStatus::Suspending | DeploymentStatus::Retrying);
        !is_tended(&job.object) && (is_ending || job.object.status()["rayClusterName"] != *object.name)
    };
    let is_unused = world
        .lineage
        .heir(&world.api, object)
        .map(|job| job.uid)
        .or(object.owner)
        .and_then(|it| ledger.jobs.get(&it))
        .is_some_and(is_unused);
    if heads == 0 && (is_unused || object.annotation(keys::DISABLE_HEAD_RESTART) == "true") {
        return Ok(());
    }
    demand(heads == 1, "does not have exactly one head")?;
    let has_no_job_to_run = |job: &JobHistory| job.has_ended() || !is_tended(&job.object);
    let is_spared = pods().any(|pod| pod.is_gated())
        && object.owner.and_then(|it| ledger.jobs.get(&it)).is_some_and(has_no_job_to_run);
    if is_spared || services::is_held_up(world, ledger, object) {
        return Ok(());
    }
    demand(pods().all(|pod| pod.is_serving() && !pod.lacks_proxy()), "has a pod that is not ready")?;
    if has_dead_sidecar(world, object.uid) {
        return Ok(());
    }
    demand(object.status()["state"] == "ready", "does not say that it is ready")?;
    demand(cluster.has_head_service(world), "has no head Service")?;
    // Ray goes on listing a dead driver as running until somebody asks, and its RayJob may be gone.
    let is_abandoned = |driver: &Driver| {
        !driver.record.is_terminal() && ledger.jobs[&driver.job].is_gone && world.ray.head_in(driver.session).is_some()
    };
    demand(
        spec.get("idleTerminationOptions").is_none()
            || world.ray.drivers.iter().any(is_abandoned)
            || is_locked_out(world, object),
        "is idle, and still runs",
    )?;
    let is_autoscaling = spec["enableInTreeAutoscaling"].is_true();
    let keeps_surplus = is_autoscaling && !world.operator.config.delete_surplus_when_autoscaling;
    let is_updated = spec["upgradeStrategy"]["type"] == "Recreate"
        || (cluster.rolls() && (!is_autoscaling || spec["autoscalerOptions"]["version"] == "v2"));
    let mut specified = heads;
    for group in cluster.groups() {
        let workers: Vec<_> = cluster.pods(world, group["groupName"].text()).collect();
        specified += workers.len();
        demand(workers.len() >= wanted_pods(group), "has too few workers")?;
        demand(workers.len() == wanted_pods(group) || keeps_surplus, "has too many workers")?;
        let listed = group["scaleStrategy"]["workersToDelete"].items();
        demand(workers.iter().all(|pod| !listed.iter().any(|name| *name == *pod.name)), "keeps a listed worker")?;
        let image = mesh::image(&group["template"]["spec"]);
        demand(!is_updated || workers.iter().all(|it| mesh::image(it.spec()) == image), "has outdated pods")?;
    }
    demand(specified == pods().count(), "has pods of a group that is gone")?;
    clusters::check_settled(world, cluster)
}

fn check_job(world: &World, ledger: &Ledger, job: &JobHistory) -> Result<(), &'static str> {
    let own_clusters = world.api.children(job.object.uid, Kind::RayCluster).count();
    demand(own_clusters <= 1, "has two clusters")?;
    demand(world.ray.drivers_of(job.object.uid).all(|driver| driver.end.is_some()), "has a running driver")?;
    match job.phase() {
        _ if job.has_ended() => {
            let has_result = job.object.status()["rayJobInfo"].get("endTime").is_some();
            let is_watching = !has_result && job.time_after("endTime", Some(LATE_SUBMISSION_SECONDS)) > Some(world.now);
            demand(!is_watching, "has only just ended")?;
            demand(p4_no_leak::is_cleaned_up(world, job, Millis::MAX), "is not cleaned up")
        }
        DeploymentStatus::Suspended => {
            demand(job.object.spec()["suspend"].is_true() || !job.is_valid, "does not resume")?;
            demand(own_clusters == 0, "is suspended, and has a cluster")
        }
        DeploymentStatus::ValidationFailed => demand(!job.is_valid && own_clusters == 0, "is ValidationFailed"),
        _ => demand(can_only_wait(world, ledger, job), "has not ended"),
    }
}

fn can_only_wait(world: &World, ledger: &Ledger, job: &JobHistory) -> bool {
    let is_usable = |uid| {
        let cluster: &ClusterHistory = &ledger.clusters[&uid];
        is_tended(&cluster.object) && cluster.is_valid && !cluster.is_suspended() && !has_dead_sidecar(world, uid)
    };
    let has_cluster = job.clusters(world).next().is_some() || job.shared_cluster().is_some();
    let is_initializing = job.phase() == DeploymentStatus::Initializing;
    let lacks_cluster = is_initializing && has_cluster && !job.clusters(world).any(|cluster| is_usable(cluster.uid));
    let is_lost = |driver: &Driver| driver.end.is_some_and(|end| end.how == Ending::Lost);
    // A user who submits by hand needs no spec, and has only so long.
    let awaits_user =
        job.spec.submission_mode == SubmissionMode::Interactive && job.phase() == DeploymentStatus::Running;
    let lacks_spec = !job.is_valid
        && !awaits_user
        && (job.phase() != DeploymentStatus::Running
            || job.has_unused_start()
            || job.driver(world).is_none_or(is_lost));
    let has_run = job.object.status().get("dashboardURL").is_some();
    let has_deadline = job.deadline().is_some()
        || job.awaits_restart()
        || (is_initializing && !has_run && job.spec.pre_running_deadline_seconds.is_some());
    (lacks_cluster || lacks_spec) && !has_deadline
}

/// The user may put the Secret back without our label, and no watch would show that.
fn has_lost_secret(world: &World, cluster: &Stored) -> bool {
    let mut heads = world.pods.values().filter(|pod| pod.role == Role::Head && pod.object.owner == Some(cluster.uid));
    heads.any(|head| kubelet::token(world, head, head.main).is_none())
}

/// Nobody can tell whether a cluster is idle once its Secret no longer holds its head's token.
fn is_locked_out(world: &World, cluster: &Stored) -> bool {
    let mut heads = world.ray.heads.iter().filter(|(pod, _)| world.pods[pod].object.owner == Some(cluster.uid));
    cluster.spec().get("idleTerminationOptions").is_some()
        && heads.any(|(_, head)| !dashboard::is_open(world, head.session))
}

pub fn has_dead_sidecar(world: &World, cluster: Uid) -> bool {
    world.pods.values().any(|pod| pod.object.owner == Some(cluster) && pod.has_dead_sidecar())
}

pub fn demand(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
