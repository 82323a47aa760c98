//! `Initializing` and `Waiting`: gets a cluster whose dashboard answers, and authorises the driver's start.

use rayward_api::{DeploymentStatus, SubmissionMode};
use serde_json::Value;

use super::driver::{self, Reachability};
use super::ending::{self, Failure};
use super::record::{Attempt, HeadMark};
use super::site::{self, Site};
use super::{Job, head_loss};
use crate::member::{Member, STARTING};
use crate::pass::Pass;
use crate::ray::RayReply;
use crate::{Cause, dashboard, json, keys, report, start_gate};

pub fn plan(pass: &mut Pass, job: &mut Job, attempt: &Attempt) {
    let site = Site::find(pass, attempt);
    job.mirror(site.as_ref());
    if attempt.mode == SubmissionMode::Sidecar {
        return await_sidecar(pass, job, attempt, site.as_ref());
    }
    if job.wants_suspension() {
        return ending::suspend(pass, job);
    }
    let is_waiting = job.stored.job_deployment_status == DeploymentStatus::Waiting;
    if let Some(id) = is_waiting.then(|| users_id(pass)).flatten() {
        // The user's driver may be running already, or even done, so Ray is asked before any deadline counts.
        job.status.job_id = id;
        return match attempt.start {
            Some(_) => enter_running(pass, job, attempt, site.as_ref()),
            None => job.authorise(pass, attempt.cause.clone(), site.and_then(|site| site.head), None),
        };
    }
    if let Some(failure) = ending::missed_deadline(pass, job, true) {
        return ending::fail(pass, job, attempt, None, failure);
    }
    if attempt.start.is_some() && !is_waiting {
        return enter_running(pass, job, attempt, site.as_ref());
    }
    let Some(site) = site else {
        let waiting = site::create(pass, job, attempt);
        return job.wait_for(pass, waiting);
    };
    if !site.is_ready() {
        let refusal = report::refused_status(pass, &attempt.cluster);
        return job.wait_for(pass, refusal.unwrap_or_else(|| site.waiting()));
    }
    if attempt.mode == SubmissionMode::Interactive {
        job.status.dashboard_url = dashboard::url(pass, site.blueprint(pass, job));
        job.enter(DeploymentStatus::Waiting, "", "");
        return job.wait_for(pass, Cause::new(STARTING, "submit a job to the dashboard, and set spec.jobId to its id"));
    }
    if let Some(invalid) = job.invalid.clone() {
        return job.wait_for(pass, invalid);
    }
    authorise_when_reachable(pass, job, attempt, &site, attempt.cause.clone());
}

/// It counts even if the rest of the spec cannot be read, because the user's driver runs all the same.
fn users_id(pass: &Pass) -> Option<String> {
    let spec: Value = pass.resource.field("spec").ok()?;
    Some(json::text(&spec, "/jobId").to_owned()).filter(|id| !id.is_empty())
}

/// No submitter is made before the dashboard answers, so a late dashboard fails none.
pub fn authorise_when_reachable(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: &Site, cause: String) {
    if attempt.shared && !pass.resource.meta.has_finalizer(keys::JOB_FINALIZER) {
        let waiting = "waiting for its finalizer, without which a deletion would leave the driver running";
        return job.wait_for(pass, Cause::new(STARTING, waiting));
    }
    let session = match driver::session(pass, job, site) {
        Reachability::Answered(session) => session,
        Reachability::Unreachable(cause) => return ending::endure_silence(pass, job, attempt, cause),
        Reachability::Pending => return,
    };
    // Ray takes an id once, so the result of an earlier job would pass for this one's.
    let may_be_taken = job.record.starts == 0 && job.spec.is_some_and(|spec| !spec.job_id.is_empty());
    match may_be_taken.then(|| driver::look(pass, job, attempt, site, 0)) {
        Some(Reachability::Answered(RayReply::Job(_))) => {
            let message = format!(
                "spec.jobId: RayCluster {} has had a job of this id, and Ray runs each id only once; choose another",
                attempt.cluster
            );
            ending::fail(pass, job, attempt, None, Failure::submission(message));
        }
        None | Some(Reachability::Answered(_)) if job.stored.job_deployment_status == DeploymentStatus::Running => {
            job.authorise(pass, cause, site.head, Some(session.clone()));
        }
        None | Some(Reachability::Answered(_)) => {
            let record = job.authorised(pass, cause, site.head, Some(session.clone()));
            crate::record::write_with_status(pass, &record);
            enter_running(pass, job, record.attempt.as_ref().unwrap_or(attempt), Some(site));
        }
        Some(Reachability::Unreachable(cause)) => ending::endure_silence(pass, job, attempt, cause),
        Some(Reachability::Pending) => {}
    }
}

fn enter_running(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: Option<&Site>) {
    if let Some(site) = site {
        job.status.dashboard_url = dashboard::url(pass, site.blueprint(pass, job));
    }
    job.open_history(attempt);
    job.enter(DeploymentStatus::Running, "", "");
}

/// A sidecar submits as soon as its own head is up, so making the cluster is the start.
fn await_sidecar(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: Option<&Site>) {
    let deadline = ending::missed_deadline(pass, job, true);
    let is_ending = deadline.is_some() || job.wants_suspension();
    let head = site.and_then(|site| site.head);
    let sidecar = head.and_then(|head| head.pod().submitter.as_deref()).filter(|_| attempt.start.is_some());
    let has_finished = sidecar
        .and_then(|sidecar| sidecar.exit.as_ref())
        .is_some_and(|exit| exit.code == 0 || head.is_some_and(|head| head.is_live()));
    let has_started = sidecar.is_some_and(|sidecar| sidecar.running_since.is_some());
    // It stays known even if the head dies before this state is stored.
    let has_ended = driver::reported_end(pass, attempt).is_some();
    // Each of these may end the attempt, so each needs a newer answer.
    let occasion = u64::from(is_ending) | u64::from(head.is_some_and(|head| !head.is_live())) << 1;
    let reply = site.filter(|_| has_started && !has_ended).map(|site| driver::look(pass, job, attempt, site, occasion));
    let is_submitted = has_ended || matches!(reply, Some(Reachability::Answered(RayReply::Job(_))));
    if is_submitted || has_finished || (attempt.start.is_some() && site.is_some_and(Site::is_ready)) {
        return enter_running(pass, job, attempt, site);
    }
    match deadline {
        _ if occasion != 0 && matches!(reply, Some(Reachability::Pending)) => return,
        _ if job.wants_suspension() => return ending::suspend(pass, job),
        Some(failure) => return ending::fail(pass, job, attempt, None, failure),
        None if attempt.start.is_none() => return job.authorise(pass, attempt.cause.clone(), None, None),
        None => job.open_history(attempt),
    }
    let mark = attempt.head();
    let had_head = mark.is_some() || site.is_some_and(|site| !site.status.head.pod_name.is_empty());
    // KubeRay stores an empty status for a cluster that it has yet to make.
    let had_cluster = job.stored.ray_cluster_status.as_ref().is_some_and(|status| !status.conditions.is_empty());
    let own_head = head.filter(|head| head.is_live() && mark.is_none_or(|mark| mark.uid == head.meta().uid));
    let waiting = match (site, own_head) {
        (None, _) if !had_cluster && !had_head => site::create(pass, job, attempt),
        (Some(site), Some(head)) => let_start(pass, job, attempt, head).unwrap_or_else(|| site.waiting()),
        (Some(site), None) if !had_head => site.waiting(),
        _ => {
            let loss = head_loss::describe(pass, attempt, site);
            return head_loss::decide(pass, job, attempt, loss);
        }
    };
    match reply {
        // Workers wait for a head that has gone silent, and look as if they were starting.
        Some(Reachability::Unreachable(silence)) if waiting.reason == STARTING && head.is_some_and(|it| it.is_up()) => {
            job.wait_for(pass, silence)
        }
        _ => job.wait_for(pass, waiting),
    }
}

/// Records a gated head, and only then opens its gate. Returns what keeps that shut.
fn let_start(pass: &mut Pass, job: &Job, attempt: &Attempt, head: Member) -> Option<Cause> {
    if head.gated_with.is_some() && attempt.head().is_none() {
        job.amend_attempt(pass, "note the driver's head", |attempt| {
            attempt.start.get_or_insert_default().head = Some(HeadMark::of(head));
        });
        return None;
    }
    start_gate::open(pass, head, "its start is recorded")
}
