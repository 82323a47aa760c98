//! `rayward/protect-workers`: labels the workers that hold work, so that the cluster's disruption budget covers them.
//!
//! A worker on a cordoned node is marked, Ray is told to drain it, and it is deleted once it is idle. A drain
//! cannot be undone, so that goes on after the node is uncordoned or the option is removed.

use std::time::Duration;

use rayward_api::JobStatus;
use serde_json::{Value, json};

use super::{Pods, Report, drain, launch};
use crate::build::pod;
use crate::dashboard::Dashboard;
use crate::ray::{RayCall, RayReply, Running, Worker};
use crate::{
    Cause, CauseKind, ClusterConfig, Kind, Options, Pass, Protection, RayPod, Role, Timestamp, hash, json, keys,
};

const JOB_POLL: Duration = Duration::from_secs(1);

struct Seen<'a> {
    cluster: ClusterConfig<'a>,
    /// `None` while Ray does not say.
    ray: Option<&'a [Worker]>,
    sees_cordons: bool,
    /// The job that has just ended: when its workers were marked, and whether it has told Ray.
    told: Option<(Timestamp, bool)>,
}

pub fn plan(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, report: &mut Report) {
    let is_on = cluster.options.protect_workers;
    let is_concerned = |pod: &RayPod| pod.is_live() && ((is_on && pod.ip.is_some()) || pod.protection.is_some());
    let mut workers: Vec<RayPod> = pods.with_role(Role::Worker).filter(is_concerned).collect();
    if workers.is_empty() {
        return;
    }
    let mut advise = |why: String| {
        report.advice.push(Cause::new(CauseKind::ProtectionLimited, format!("rayward/protect-workers {why}")));
    };
    let ray = drain::ray_workers(pass, cluster, pods);
    if let Some(Err(cause)) = ray.as_ref().filter(|_| pods.live_head().is_some_and(|head| head.is_up())) {
        advise(format!("cannot tell which workers are busy: {}", cause.message));
    }
    if let Some(pod) = workers.iter().find(|pod| pod.protection.as_ref().is_some_and(|it| it.told == Some(false))) {
        advise(format!("cannot keep new work off {}: Ray's job rayward-drain-… has failed", pod.title()));
    }
    let no_nodes = is_on.then(|| pass.require(Kind::Node).err()).flatten();
    if let Some(why) = no_nodes {
        advise(format!("sees no cordon, so its limit counts from when a worker became busy: {why}"));
    }
    let told = tell_ray(pass, cluster, pods, &workers);
    let seen = Seen { cluster, ray: ray.and_then(Result::ok), sees_cordons: no_nodes.is_none(), told };
    // The hosts of a replica live and die together.
    workers.sort_by_key(|pod| pod.pod().replica_name.as_deref());
    for replica in workers.chunk_by(|one, other| one.replica_name.is_some() && one.replica_name == other.replica_name) {
        // It would otherwise stay for as long as an actor does, and take no work.
        let cordons =
            replica.iter().filter(|it| it.is_drained_in_place()).filter_map(|it| it.protection.as_ref()?.cordoned);
        let is_overdue = cordons.min().is_some_and(|since| pass.elapsed(since, cluster.options.protect_workers_limit));
        if is_overdue || seen.has_drained(replica) {
            let why = if is_overdue {
                "it has drained for as long as it may"
            } else {
                "its node is cordoned, and it has drained"
            };
            replica.iter().for_each(|pod| launch::delete(pass, *pod, why, report));
            continue;
        }
        let nodes = replica.iter().filter_map(|pod| pod.pod().node.as_deref()).filter(|_| is_on);
        let is_cordoned = nodes.filter(|node| pass.get(Kind::Node, node).is_some()).count() > 0;
        let is_busy = is_on && replica.iter().any(|pod| seen.is_busy(*pod));
        for pod in replica {
            let next = seen.next(pass, *pod, is_busy, is_cordoned);
            store(pass, *pod, &next);
        }
    }
}

/// Enforces the limit on a cluster that is paused or invalid, which must not block a node's upgrade for ever.
pub fn expire(pass: &mut Pass, options: &Options, pods: &Pods) {
    for pod in pods.with_role(Role::Worker).filter(RayPod::is_live) {
        let Some(mut next) = pod.protection.as_deref().filter(|it| it.is_labelled).cloned() else { continue };
        let sees_cordons = pass.require(Kind::Node).is_ok();
        if pod.pod().node.as_deref().is_some_and(|node| pass.get(Kind::Node, node).is_some()) {
            next.cordoned.get_or_insert(pass.now());
        } else if next.node.is_none() {
            next.cordoned = None;
        }
        next.is_labelled = !is_past_limit(pass, options, &next, sees_cordons);
        store(pass, pod, &next);
    }
}

fn is_past_limit(pass: &mut Pass, options: &Options, protection: &Protection, sees_cordons: bool) -> bool {
    let since = protection.cordoned.or(protection.busy_since.filter(|_| !sees_cordons));
    since.is_some_and(|since| pass.elapsed(since, options.protect_workers_limit))
}

impl Seen<'_> {
    fn node_of(&self, pod: RayPod) -> Option<&Worker> {
        drain::node_of(pod, self.ray?)
    }

    fn has_drained(&self, replica: &[RayPod]) -> bool {
        let marked = |pod: &RayPod| pod.protection.as_ref().and_then(|it| it.node.clone());
        let is_done = |pod: &RayPod| match self.node_of(*pod) {
            // Ray has started anew in that pod, and does not drain.
            Some(live) if marked(pod).is_some_and(|node| node != live.node) => true,
            Some(_) => pod.is_drained_in_place() && !self.is_busy(*pod),
            None => true,
        };
        self.ray.is_some() && replica.iter().any(|pod| marked(pod).is_some()) && replica.iter().all(is_done)
    }

    fn is_busy(&self, pod: RayPod) -> bool {
        match self.ray {
            Some(_) => self.node_of(pod).is_some_and(|worker| worker.running != Some(Running::default())),
            None => pod.protection.as_ref().is_some_and(|it| it.busy_since.is_some()),
        }
    }

    fn next(&self, pass: &mut Pass, pod: RayPod, is_busy: bool, is_cordoned: bool) -> Protection {
        let mut next = pod.protection.as_deref().cloned().unwrap_or_default();
        next.busy_since = is_busy.then(|| next.busy_since.unwrap_or(pass.now()));
        if let Some((_, told)) = self.told.filter(|(marked, _)| awaits_job(&next) == Some(*marked)) {
            next.told = Some(told);
        }
        if is_cordoned {
            next.cordoned.get_or_insert(pass.now());
            if next.node.is_none() && !ignores_cordons(self.cluster, pod) {
                next.node = self.node_of(pod).map(|worker| worker.node.clone());
            }
        } else if next.node.is_none() || next.told == Some(false) {
            (next.cordoned, next.node, next.told) = (None, None, None);
        }
        next.is_labelled = is_busy && !is_past_limit(pass, self.cluster.options, &next, self.sees_cordons);
        next
    }
}

/// When it was marked, if Ray has yet to be told.
fn awaits_job(protection: &Protection) -> Option<Timestamp> {
    protection.cordoned.filter(|_| protection.node.is_some() && protection.told.is_none())
}

/// Ray has no route for a drain, so a job does it. One runs at a time, for the workers that were marked first: a whole
/// pool may be cordoned at once.
fn tell_ray(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, workers: &[RayPod]) -> Option<(Timestamp, bool)> {
    let marks = || workers.iter().filter_map(|pod| pod.protection.as_deref());
    let first = marks().filter_map(awaits_job).min()?;
    let nodes: Vec<String> =
        marks().filter(|it| awaits_job(it) == Some(first)).flat_map(|it| it.node.clone()).collect();
    let id = format!("rayward-drain-{}-{:x}", first.as_second(), hash::of(&[nodes.concat().as_bytes()]));
    let dashboard = Dashboard::of(pass, cluster, pods.live_head()).ok()?;
    match dashboard.ask(pass, "drain job", RayCall::Job { id: id.clone() }, (), Some(JOB_POLL))? {
        Ok(RayReply::Job(job)) if job.status.is_terminal() => return Some((first, job.status == JobStatus::Succeeded)),
        Ok(RayReply::NoJob { session }) => {
            let entrypoint = pod::drain_entrypoint(&nodes, cluster.options.protect_workers_limit.as_secs());
            let body = json!({"submission_id": id, "entrypoint": entrypoint}).to_string().into();
            dashboard.ask(pass, "drain", RayCall::Submit { session: session.clone(), body }, (), Some(JOB_POLL));
        }
        _ => {}
    }
    None
}

/// Its replacement could land on the same node, and be drained in turn.
fn ignores_cordons(cluster: ClusterConfig, pod: RayPod) -> bool {
    let tolerates = |toleration: &Value| {
        let key = json::text(toleration, "/key");
        matches!(json::text(toleration, "/effect"), "" | "NoSchedule") && (key.is_empty() || key == keys::CORDON_TAINT)
    };
    let group = cluster.spec.worker_group_specs.iter().find(|group| *group.group_name == *pod.group);
    group.is_some_and(|group| {
        !json::text(&group.template, "/spec/nodeName").is_empty()
            || json::items(&group.template, "/spec/tolerations").iter().any(tolerates)
    })
}

fn store(pass: &mut Pass, pod: RayPod, next: &Protection) {
    let is_empty = *next == Protection::default();
    if pod.protection.as_deref().map_or(is_empty, |stored| stored == next) {
        return;
    }
    let metadata = json!({
        "labels": {keys::PROTECTED: next.is_labelled.then_some("true")},
        "annotations": {keys::PROTECTION: (!is_empty).then(|| json!(next).to_string())},
    });
    let why = if next.is_labelled { "its eviction is refused" } else { "it may be evicted" };
    pass.patch(pod.object, json!({"metadata": metadata}), why).subject("the protection of a worker pod");
}
