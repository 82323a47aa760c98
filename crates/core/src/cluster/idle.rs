//! `idleTerminationOptions`: suspends or deletes a cluster on which no driver has run for a while.
//!
//! Ray's autoscaler does the same from 2.61 on. Doing it here serves older Ray, and clusters without an autoscaler.

use std::time::Duration;

use rayward_api::{DeploymentStatus, IdleTerminationPolicy, RayJobStatus};
use serde_json::json;

use super::Report;
use super::findings::PROVISIONED;
use crate::build::children;
use crate::dashboard::{Dashboard, Unreached};
use crate::ray::{RayCall, RayError, RayReply};
use crate::{Cause, CauseKind, ClusterConfig, Kind, Object, Pass, RayPod, time};

/// Ray adds it before it deletes an idle cluster, and never removes it.
const RAYS_FINALIZER: &str = "ray.io/idle-termination-cleanup-finalizer";
const TOPIC: &str = "activity";
const SHORTEST_POLL: Duration = Duration::from_secs(2);
const LONGEST_POLL: Duration = Duration::from_secs(30);
/// After an operator restart, RayJobs get this long to read their results or to start, before the cluster goes.
const GRACE_AFTER_RESTART: Duration = Duration::from_secs(10);

pub fn plan(pass: &mut Pass, cluster: ClusterConfig, head: Option<RayPod>, report: &mut Report) {
    let from_job = || serde_json::from_str(cluster.meta.annotation(children::IDLE_TERMINATION)?).ok();
    let Some(options) = cluster.spec.idle_termination_options.clone().or_else(from_job) else { return };
    let Some(timeout) = options.timeout_seconds.map(time::seconds) else { return };
    let conditions = &report.stored.conditions;
    // Ray does not count Serve's actors as activity.
    if cluster.origin() == Kind::RayService || !conditions.is_true(PROVISIONED) || is_needed_by_job(pass) {
        return;
    }
    let Some(head) = head.filter(RayPod::is_up) else { return };
    let dashboard = match Dashboard::of(pass, cluster, Some(head)) {
        Ok(dashboard) => dashboard,
        Err(Unreached::Pending) => return,
        Err(Unreached::Because(cause)) => {
            let cause = cause.reword(|message| format!("idleTerminationOptions has no effect: {message}"));
            return report.advice.push(cause);
        }
    };
    let provisioned = conditions.get(PROVISIONED).map(|condition| condition.last_transition_time);
    let started = provisioned.max(head.main.running_since).unwrap_or(head.meta().created);
    let idle_since = |reply: Option<&Result<RayReply, _>>| match reply {
        Some(Ok(RayReply::Activity(activity))) if !activity.busy => {
            Some(activity.last_active.unwrap_or(started).max(started))
        }
        _ => None,
    };
    // Act only on an answer that Ray gave after the deadline. Without an answer, do nothing.
    let due = idle_since(pass.recall_ray(TOPIC)).filter(|since| pass.elapsed(*since, timeout));
    let every = (timeout / 4).clamp(SHORTEST_POLL, LONGEST_POLL);
    let reply = dashboard.ask(pass, TOPIC, RayCall::Activity, due.is_some(), Some(every));
    if let Some(Err(refusal @ RayError::Refused { status: 401 | 403, .. })) = reply {
        let message = format!("idleTerminationOptions has no effect: {} refuses the token: {refusal}", head.title());
        report.advice.push(Cause::new(CauseKind::AuthTokenRejected, message));
    }
    if due.is_none() || idle_since(reply) != due || !pass.has_watched_for(timeout.min(GRACE_AFTER_RESTART)) {
        return;
    }
    if may_have_restarted(pass, head) {
        return;
    }
    let why = format!("no driver has run for {}s", timeout.as_secs());
    match options.policy {
        IdleTerminationPolicy::Suspend => pass.patch(pass.resource, json!({"spec": {"idleSuspend": true}}), why),
        IdleTerminationPolicy::Delete => pass.delete(pass.resource, why),
    }
    .event("IdleRayCluster");
}

/// A restarted Ray has forgotten its drivers, and looks idle. A stalled watch would hide the restart, so read the head
/// again.
fn may_have_restarted(pass: &mut Pass, head: RayPod) -> bool {
    pass.may_hold("idle head", (Kind::Pod, head.name()), Some(SHORTEST_POLL), |now| {
        now.and_then(Object::pod).is_none_or(|pod| pod.main.running_since != head.main.running_since)
    })
}

/// Ray looks idle while a job's submitter starts, and until the RayJob has read the result.
fn is_needed_by_job(pass: &mut Pass) -> bool {
    let owner = pass.resource.meta.owner.as_ref().filter(|owner| owner.kind == Some(Kind::RayJob));
    let status = owner.and_then(|owner| pass.get(Kind::RayJob, &owner.name)?.field::<RayJobStatus>("status").ok());
    status.is_some_and(|it| {
        matches!(it.job_deployment_status, DeploymentStatus::Initializing | DeploymentStatus::Running)
    })
}

pub fn release(pass: &mut Pass) {
    pass.release_finalizer(RAYS_FINALIZER, "Ray deleted the cluster because it was idle");
}
