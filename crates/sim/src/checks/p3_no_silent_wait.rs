//! P3: no silent wait. Whatever is held up names the object and the cause in its own status within 10 s, and stops
//! doing so within 10 s of recovery.
//!
//! The 10 s count only while the operator is up and its caches and the API server are healthy. Of several causes at
//! once, any one will do. With KubeRay's role, a cause that only an event tells of need not be named, but its pod must.
//! A job that shows its driver's result may wait, for a bounded time, for its submitter or its cluster without a word.

use rayward_api::{DeploymentStatus, JobStatus, SubmissionMode};
use rayward_core::{Kind, keys};
use serde_json::Value;

use super::ledger::{ClusterHistory, JobHistory, is_tended, messages, record_of, wanted_pods};
use super::{Debts, Ledger, Verdict};
use crate::actors::dashboard;
use crate::actors::kubelet::{Obstacle, Pod, Role};
use crate::actors::policy::{Access, REFUSAL};
use crate::api::{Install, Stored};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const WITHIN: Millis = 10 * SECOND;
const QUOTA: &str = "exceeded quota";

/// The words that a status must hold to name a cause.
type Cause<'a> = [&'a str; 2];

const INVALID: Cause = ["spec.", ""];

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for cluster in ledger.tended_clusters().filter(|it| it.object.deleted.is_none()) {
        judge(world, &cluster.object, &causes_in(world, cluster), debts)?;
    }
    for job in ledger.tended_jobs().filter(|job| job.object.deleted.is_none() && !job.has_ended()) {
        let message = &job.object.status()["message"];
        let is_under_way = matches!(job.phase(), DeploymentStatus::Initializing | DeploymentStatus::Running);
        let has_result = job
            .driver(world)
            .is_some_and(|it| it.record.is_terminal() && job.object.status()["jobStatus"] == it.record.as_str());
        let causes = if is_under_way && !has_result && !job.wants_suspension() {
            causes_for(world, ledger, job)
        } else {
            Vec::new()
        };
        // While it waits to be retried, the message tells why the last attempt failed.
        if job.phase() != DeploymentStatus::Retrying {
            judge(world, &job.object, &causes, debts)?;
        }
        let is_idle = job.driver(world).is_none_or(|driver| driver.end.is_some());
        if is_idle
            && message.text().is_empty()
            && !matches!(job.phase(), DeploymentStatus::Suspended | DeploymentStatus::Waiting)
        {
            debts.owe(&job.object, "has no driver and no message", 0, WITHIN)?;
        }
    }
    world.api.all(Kind::RayCronJob).try_for_each(|cron| audit_schedule(world, ledger, cron, debts))
}

/// A schedule that nothing holds back makes a job in every period.
fn audit_schedule(world: &World, ledger: &Ledger, cron: &Stored, debts: &mut Debts) -> Verdict {
    let seconds = match cron.spec()["schedule"].text() {
        "* * * * *" => Some(60),
        other => other.strip_prefix("@every ").and_then(|period| period.strip_suffix('s')?.parse().ok()),
    };
    let is_free = cron.annotation("rayward/concurrency-policy") == "Allow"
        && cron.annotation("rayward/starting-deadline").is_empty();
    match seconds.filter(|_| is_free && is_tended(cron) && cron.deleted.is_none() && !cron.spec()["suspend"].is_true())
    {
        Some(seconds) => {
            let made = ledger.scheduled.get(&cron.uid).map_or(0, Vec::len);
            let claim = (Access::Update, Kind::RayJob);
            // More jobs could not start either, and would all start at once when the refusal ends.
            let is_held = world.admission.refuses_until(&[claim]) > 0
                && world.api.children(cron.uid, Kind::RayJob).any(|job| !job.annotation(keys::UNCLAIMED).is_empty());
            let needs = [(Access::Create, Kind::RayJob), (Access::UpdateStatus, Kind::RayCronJob), claim];
            let (needs, instance) = (&needs[..if is_held { 3 } else { 2 }], 2 * made as u64 + u64::from(is_held));
            debts.owe_write(needs, cron, "has made no job", instance, seconds * SECOND + WITHIN)
        }
        None => Ok(()),
    }
}

fn judge(world: &World, object: &Stored, causes: &[Cause], debts: &mut Debts) -> Verdict {
    let says = |cause: &Cause| messages(object).any(|message| cause.iter().all(|words| message.contains(words)));
    if !causes.is_empty() && !causes.iter().any(says) {
        let fingerprint = rayward_core::hash::of(&causes.iter().flatten().map(|it| it.as_bytes()).collect::<Vec<_>>());
        debts
            .owe(object, "does not say what holds it up", fingerprint, WITHIN)
            .map_err(|it| format!("{it}: {causes:?}"))?;
    }
    for obstacle in [Obstacle::Unschedulable, Obstacle::Mount, Obstacle::Image, Obstacle::MissingSecret] {
        // Nobody can see that a pod on a dead node has recovered.
        if says(&[obstacle.reason(), ""]) && !world.pods.values().any(|pod| pod.obstacle == Some(obstacle) || pod.lost)
        {
            debts.owe(object, "still tells of a pod's trouble that is over", obstacle as u64, WITHIN)?;
        }
    }
    if says(&[QUOTA, ""]) && world.api.exhausted_quotas.is_empty() {
        debts.owe(object, "still tells of a quota that has been raised", 0, WITHIN)?;
    }
    Ok(())
}

fn cause_of<'a>(world: &World, pod: &'a Pod) -> Option<Cause<'a>> {
    let is_past_grace = pod.object.deleted.is_some_and(|grace_end| grace_end < world.now);
    let is_its_twin = |it: &Pod| it.role == Role::Head && it.is_beside(pod) && it.object.deleted.is_none();
    match pod.obstacle {
        _ if is_past_grace => {
            (pod.role == Role::Head && !world.pods.values().any(is_its_twin)).then_some([pod.name(), ""])
        }
        _ if pod.object.deleted.is_some() => None,
        Some(Obstacle::Mount) if world.api.install == Install::KubeRay => Some([pod.name(), ""]),
        obstacle => Some([pod.name(), obstacle?.reason()]),
    }
}

fn causes_in<'a>(world: &'a World, cluster: &'a ClusterHistory) -> Vec<Cause<'a>> {
    if cluster.is_suspended() {
        return Vec::new();
    }
    let pods = world.pods.values().filter(|pod| pod.object.owner == Some(cluster.object.uid));
    let mut causes: Vec<Cause> = pods.clone().filter_map(|pod| cause_of(world, pod)).collect();
    if !causes.is_empty() {
        // Nothing starts without the head, so whatever is said of one that is down will do, unless its cause is known.
        let mut heads = pods.clone().filter(|pod| pod.role == Role::Head);
        causes.extend(heads.all(|head| !head.is_serving() && head.obstacle.is_none()).then_some(["head pod", ""]));
        let is_locked_out =
            |pod: &Pod| world.ray.heads.get(&pod.object.uid).is_some_and(|it| !dashboard::is_open(world, it.session));
        causes.extend(pods.clone().filter(|pod| is_locked_out(pod)).map(|head| [head.name(), "token"]));
        causes.extend(pods.clone().filter(|pod| pod.has_dead_sidecar()).map(|pod| [pod.name(), "OOMKilled"]));
        causes.extend(
            pods.clone()
                .filter(|pod| !pod.is_serving())
                .map(|pod| [pod.name(), "CrashLoopBackOff: container ray ended"]),
        );
    }
    causes.extend((!cluster.is_valid).then_some(INVALID));
    let is_short = |group: &Value| cluster.pods(world, group["groupName"].text()).count() < wanted_pods(group);
    let lacks = |kind: &Kind| match kind {
        _ if !cluster.is_valid => false,
        Kind::Pod if cluster.pods(world, keys::HEAD_GROUP).next().is_none() => {
            cluster.object.annotation(keys::DISABLE_HEAD_RESTART).is_empty()
        }
        Kind::Pod => cluster.groups().iter().any(is_short),
        Kind::Service => !cluster.has_head_service(world),
        _ => false,
    };
    causes.extend(world.api.exhausted_quotas.iter().any(lacks).then_some([QUOTA, ""]));
    let is_refused = world.is_refused(cluster.object.uid);
    let is_lacking = |kind| world.admission.refuses_until(&[(Access::Create, kind)]) > world.now && lacks(&kind);
    if is_refused && (!causes.is_empty() || is_lacking(Kind::Pod) || is_lacking(Kind::Service)) {
        causes.push([REFUSAL, ""]);
    }
    if causes.iter().any(|cause| *cause != INVALID) {
        // A pod on a dead node may be named, though nobody can know yet what is wrong with it.
        causes.extend(pods.filter(|pod| pod.lost).map(|pod| [pod.name(), ""]));
    }
    causes
}

fn causes_for<'a>(world: &'a World, ledger: &'a Ledger, job: &'a JobHistory) -> Vec<Cause<'a>> {
    let uid = job.object.uid;
    let clusters = job.clusters(world).filter(|cluster| cluster.deleted.is_none() && is_tended(cluster));
    let mut causes: Vec<Cause> =
        clusters.flat_map(|cluster| causes_in(world, &ledger.clusters[&cluster.uid])).collect();
    let submitters = world.pods.values().filter(|pod| pod.role == Role::Submitter && pod.job == Some(uid));
    causes.extend(submitters.clone().filter_map(|pod| cause_of(world, pod)));
    let is_exhausted = |kind| world.api.exhausted_quotas.contains(&kind);
    if job.clusters(world).next().is_none() {
        causes.extend(job.shared_cluster().map(|name| [name, ""]));
        causes.extend(is_exhausted(Kind::RayCluster).then_some([QUOTA, ""]));
    }
    let is_ready = job.clusters(world).any(|it| world.is_whole(it.uid) && it.status()["state"] == "ready");
    // A cluster that is up serves its jobs, whatever its spec says.
    let is_running = job.driver(world).is_some_and(|it| it.end.is_none() && it.record == JobStatus::Running);
    if (is_ready || is_running) && causes.iter().all(|cause| *cause == INVALID) {
        causes.clear();
    }
    let may_need_submitter = is_ready || !causes.is_empty();
    if job.spec.submission_mode == SubmissionMode::K8sJob && may_need_submitter && job.driver(world).is_none() {
        match world.api.get(Kind::Job, &job.object.name) {
            None => causes.extend(is_exhausted(Kind::Job).then_some([QUOTA, ""])),
            Some(other) if world.lineage.last_owner(other).is_none() => causes.push(["Job", &job.object.name]),
            Some(_) => {}
        }
    }
    let failure = world.ray.contacts.get(&uid).and_then(|contact| contact.failure);
    if failure.is_some_and(|(time, _)| world.now < time + 4 * SECOND) {
        causes.push(["dashboard", ""]);
        let heads =
            world.pods.values().filter(|pod| pod.role == Role::Head && pod.job == Some(uid) && !pod.is_serving());
        causes.extend(heads.map(|head| [head.name(), ""]));
    }
    // These need not hold the job up, but may.
    let is_silent = world.now < world.faults.ray.until
        || world.ray.heads.values().any(|head| world.now < head.hung_until || !dashboard::is_open(world, head.session));
    if is_silent && !causes.is_empty() {
        causes.push(["dashboard", ""]);
    }
    if !causes.is_empty() && record_of(&job.object).contains("\"loss\"") {
        causes.extend(world.pods.values().map(|pod| [pod.name(), "the last driver may still run"]));
    }
    // The next start waits for the last one's submitter, and a new cluster for the pods of the old one.
    let is_in_the_way = |pod: &&Pod| match pod.role {
        Role::Submitter => record_of(&job.object).contains("\"loss\""),
        _ => job.clusters(world).next().is_none(),
    };
    if !causes.is_empty() {
        let leaving = world.pods.values().filter(|pod| pod.job == Some(uid) && pod.object.deleted.is_some());
        causes.extend(leaving.filter(is_in_the_way).map(|pod| [pod.name(), " to go"]));
    }
    if !causes.is_empty() && job.driver(world).is_none() {
        let failed = submitters.filter(|pod| pod.has_ended() && !pod.has_succeeded());
        causes.extend(failed.map(|pod| [pod.name(), "exit code"]));
    }
    if !causes.is_empty() {
        let suspended = job.clusters(world).filter(|it| ledger.clusters[&it.uid].is_suspended());
        causes.extend(suspended.map(|cluster| [&cluster.name, "suspended"]));
    }
    // Its cluster cannot tell it more while that one's status is refused.
    let is_cluster_mute = world.admission.refuses_until(&[(Access::UpdateStatus, Kind::RayCluster)]) > world.now;
    if (world.is_refused(uid) || is_cluster_mute) && !causes.is_empty() {
        causes.push([REFUSAL, ""]);
    }
    if !job.is_valid && !causes.is_empty() {
        causes.push(INVALID);
    }
    causes
}
