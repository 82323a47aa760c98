//! P4: no leak. Every way of ending stops the driver and runs the clean-up that the user asked for, an attempt's pods
//! are gone before the next one's come and before `Suspended` frees their quota, and every finalizer has a deadline.
//!
//! It assumes that a driver can be stopped only while Ray answers and its RayJob exists, and that a pod which is still
//! there 30 s after its grace period is on a dead node. A job that is deleted with `--cascade=orphan` may leave its
//! driver on its own cluster. Times count only while the operator is healthy. With a history store, a head that is hard
//! to reach is kept for the stated wait for its log.

use rayward_api::{DeletionPolicy, DeploymentStatus};
use rayward_core::{Kind, keys};

use super::ledger::{JobHistory, is_tended};
use super::{Debts, Ledger, Verdict};
use crate::actors::archive;
use crate::actors::kubelet::{Pod, Role};
use crate::actors::policy::Access::{Delete, Update, UpdateStatus};
use crate::actors::ray::{self, Sender};
use crate::api::{Change, Stored};
use crate::clock::{self, Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const POD_GIVEN_UP_AFTER: Millis = 30 * SECOND;
const JOB_FINALIZER_WITHIN: Millis = 31 * SECOND;
const REDIS_FINALIZER_WITHIN: Millis = 301 * SECOND;
/// Stopping a driver by deleting its cluster takes the pods' grace period as well.
const STOP_WITHIN: Millis = 20 * SECOND;
/// An operator that has just started gives a silent Ray 15 s to tell of a success.
const DEADLINE_WITHIN: Millis = 20 * SECOND;
const ACT_WITHIN: Millis = 10 * SECOND;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let object = &change.object;
    // A repeated create of a Redis clean-up can land at any time. The garbage collector takes it.
    let holding = |job| {
        pods_holding_quota(world, job).filter(|pod| !pod.object.owner.is_some_and(|it| ledger.posthumous.contains(&it)))
    };
    if let Some(job) = ledger.jobs.get(&object.uid)
        && object.status()["jobDeploymentStatus"] == "Suspended"
        && job.phase() != DeploymentStatus::Suspended
        && let Some(pod) = holding(job).find(|pod| !is_stillborn(world, pod))
    {
        return Err(format!("{object} is Suspended while pod {} remains", pod.name()));
    }
    if object.kind == Kind::Pod
        && change.old.is_none()
        && let Some(job) = object.owner.and_then(|cluster| ledger.jobs.get(&world.api.find(cluster)?.owner?))
        && let Some(old) = holding(job).find(|pod| pod.role != Role::Submitter && is_earlier(&pod.object, object))
    {
        return Err(format!("{object} is made while pod {} of an earlier attempt remains", old.name()));
    }
    Ok(())
}

fn is_earlier(pod: &Stored, new: &Stored) -> bool {
    pod.owner < new.owner && (pod.owner.is_some() || pod.label(keys::CLUSTER) != new.label(keys::CLUSTER))
}

/// The Job controller may make a pod just as its Job is deleted. No cache shows it yet, and the garbage collector takes it.
fn is_stillborn(world: &World, pod: &Pod) -> bool {
    let has_lost_its_job = pod.object.owner.is_some_and(|job| world.api.find(job).is_none());
    let created = clock::parse(pod.object.metadata()["creationTimestamp"].text()).unwrap_or(0);
    let is_unseen =
        world.now <= (created + SECOND + world.faults.longest_lag(world.now)).max(world.operator.healthy_from());
    pod.role == Role::Submitter && has_lost_its_job && is_unseen
}

fn pods_holding_quota<'a>(world: &'a World, job: &JobHistory) -> impl Iterator<Item = &'a Pod> {
    world.pods.values().filter(move |pod| {
        let is_given_up = pod.object.deleted.is_some_and(|grace_end| grace_end + POD_GIVEN_UP_AFTER <= world.now);
        job.has(world, pod) && !is_given_up && !matches!(pod.object.status()["phase"].text(), "Succeeded" | "Failed")
    })
}

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for driver in world.ray.drivers.iter().filter(|driver| driver.end.is_none()) {
        let job = &ledger.jobs[&driver.job];
        let is_over = job.is_gone || job.object.deleted.is_some() || job.has_ended() || job.wants_suspension();
        let is_to_stay = job.leaves_orphans && job.shared_cluster().is_none();
        let is_excused =
            is_to_stay || ledger.waiting == Some(driver.job) || job.left_without_a_chance || job.was_rerun_by_user;
        if job.shared_cluster().is_some() && !job.was_held && driver.sender != Sender::User {
            return Err(format!("{} starts a driver on a shared cluster, and has no finalizer", job.object));
        }
        if is_over && !is_excused && is_tended(&job.object) && job.can_ask_about(world, driver) {
            // Only a suspension has to be stored first.
            let needs = [(UpdateStatus, Kind::RayJob)];
            let needs = &needs[..usize::from(job.object.deleted.is_none() && !job.has_ended())];
            debts.owe_write(needs, &job.object, "is over, and its driver runs on", driver.submitted, STOP_WITHIN)?;
        }
    }
    for job in ledger.tended_jobs() {
        let is_active = matches!(
            job.phase(),
            DeploymentStatus::Initializing | DeploymentStatus::Waiting | DeploymentStatus::Running
        );
        let is_running = job.driver(world).is_none_or(|driver| driver.end.is_none());
        if job.object.deleted.is_some() {
            if job.object.has_finalizer(keys::JOB_FINALIZER) {
                debts.owe_write(
                    &[(Update, Kind::RayJob)],
                    &job.object,
                    "keeps its finalizer",
                    0,
                    JOB_FINALIZER_WITHIN,
                )?;
            }
        } else if is_active && is_running && job.deadline().is_some_and(|deadline| deadline <= world.now) {
            debts.owe(&job.object, "goes on past its deadline", 0, DEADLINE_WITHIN)?;
        } else if !is_cleaned_up(world, job, world.now) {
            let due = job.clean_up_due(world, world.now);
            let needs: &[_] = match due {
                DeletionPolicy::DeleteSelf => &[(Delete, Kind::RayJob)],
                DeletionPolicy::DeleteCluster => &[(Delete, Kind::RayCluster)],
                _ => &[(Update, Kind::RayCluster), (Delete, Kind::Pod)],
            };
            let awaits_log = world.operator.config.history && job.ray_troubled_at.is_some();
            let within = ACT_WITHIN + if awaits_log { archive::LAST_WAIT } else { 0 };
            debts.owe_write(needs, &job.object, "is not cleaned up", due as u64, within)?;
        }
        if is_active && job.was_held && job.object.deleted.is_none() && !job.object.has_finalizer(keys::JOB_FINALIZER) {
            let needs = [(Update, Kind::RayJob)];
            debts.owe_write(&needs, &job.object, "does not get its finalizer back", job.object.version, ACT_WITHIN)?;
        }
    }
    for cluster in ledger.tended_clusters().map(|cluster| &cluster.object) {
        if cluster.deleted.is_some()
            && cluster.finalizers().iter().any(|finalizer| finalizer.text().starts_with("ray.io/"))
        {
            debts.owe_write(
                &[(Update, Kind::RayCluster)],
                cluster,
                "keeps its finalizer",
                0,
                REDIS_FINALIZER_WITHIN,
            )?;
            if ledger.clusters[&cluster.uid].leaves_orphans
                && ray::head_of(world, &cluster.name).is_some_and(|head| head.object.deleted.is_none())
            {
                debts.owe_write(
                    &[(Update, Kind::RayCluster)],
                    cluster,
                    "waits for a head that is to stay",
                    0,
                    ACT_WITHIN,
                )?;
            }
            // A mesh's proxy keeps the pod, and so its Job, from ever completing.
            let is_its = |pod: &&Pod| pod.role == Role::RedisCleanup && pod.object.label(keys::CLUSTER) == cluster.name;
            if world
                .pods
                .values()
                .filter(is_its)
                .any(|pod| pod.has_succeeded() && !pod.lost && pod.object.uid > cluster.uid)
            {
                debts.owe_write(
                    &[(Update, Kind::RayCluster)],
                    cluster,
                    "stays after its keys have left Redis",
                    0,
                    ACT_WITHIN,
                )?;
            }
        }
    }
    Ok(())
}

/// Whether every deletion that is due by `time` has been asked for.
pub fn is_cleaned_up(world: &World, job: &JobHistory, time: Millis) -> bool {
    let mut remaining =
        world.api.children(job.object.uid, Kind::RayCluster).filter(|cluster| cluster.deleted.is_none());
    match job.clean_up_due(world, time) {
        DeletionPolicy::DeleteNone => true,
        DeletionPolicy::DeleteWorkers => remaining.all(|cluster| {
            world
                .api
                .children(cluster.uid, Kind::Pod)
                .all(|pod| pod.deleted.is_some() || pod.label(keys::NODE_TYPE) != "worker")
        }),
        DeletionPolicy::DeleteCluster => remaining.next().is_none(),
        DeletionPolicy::DeleteSelf => job.object.deleted.is_some(),
    }
}
