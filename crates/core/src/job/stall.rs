//! A driver whose work is stalled inside Ray. The stall is in the record, which KubeRay's CRDs keep too.

use std::time::Duration;

use rayward_api::JobStatus;

use super::record::RecordedStall;
use super::{Failure, Job, JobCluster, Mode, Observed, Reply, Stage, Start, Starter, Verdict, driver};
use crate::ray::{JobInfo, RayReply};
use crate::ray_state::{CPU, GPU, Placed, Whose, Work, WorkKind};
use crate::stall::{self, Scope, Seen, Subject};
use crate::{Cause, CauseKind, Pass, Stall, time};

/// A short job is spared the questions.
const FIRST_LOOK: Duration = Duration::from_secs(10);

/// Keeps the record in step with what Ray shows, and fails an attempt that has been stalled for too long.
pub fn has_stalled(pass: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Running { start, ray: Reply::Answered(RayReply::Job(info)), .. } = seen.stage else { return None };
    let Seen { stall, confirmed, installing, .. } = watch(pass, job, seen.cluster.as_ref()?, start, info)?;
    job.installing = installing;
    let recorded = stall.as_ref().map(RecordedStall::of);
    if recorded != start.stall {
        let why = if recorded.is_some() { "its work is stalled" } else { "its work is no longer stalled" };
        job.amend_attempt(pass, why, |attempt| attempt.start.get_or_insert_default().stall = recorded);
        return None;
    }
    // Only what Ray has shown after the deadline counts.
    let (stall, timeout) = stall.zip(job.options.stall_timeout)?;
    confirmed.filter(|confirmed| *confirmed >= time::after(stall.since, timeout))?;
    let message =
        format!("the job was stalled for rayward/stall-timeout, {}s: {}", timeout.as_secs(), stall.cause.text());
    let log = driver::log_tail(pass, job, seen.cluster.as_ref());
    Some(log.map_or(Verdict::Stay, |log| Verdict::Fail(Failure { log, ..Failure::new(stall.cause.kind, message) })))
}

fn watch<'a>(pass: &mut Pass<'a>, job: &Job, cluster: &JobCluster, start: &Start, info: &JobInfo) -> Option<Seen<'a>> {
    let whose = match (info.status, &info.driver_id) {
        (JobStatus::Pending, _) => Whose::Supervisor(job.stored.job_id.clone()),
        (_, Some(id)) => Whose::Driver(id.clone()),
        // A driver that has not connected to Ray has no work there.
        (_, None) => return Some(Seen::default()),
    };
    let head = cluster.head.filter(|_| pass.elapsed(start.time, FIRST_LOOK))?;
    let known = start.stall.as_ref().map(RecordedStall::read);
    let deadline = known.as_ref().zip(job.options.stall_timeout).map(|(known, limit)| time::after(known.since, limit));
    let scope = Scope::Job { whose, is_shared: cluster.attempt.shared, entrypoint: entrypoint(job, info) };
    Some(stall::watch(pass, Subject { cluster: cluster.config(pass, job), head, scope, known, deadline }))
}

fn entrypoint(job: &Job, info: &JobInfo) -> Option<Placed> {
    let spec = job.spec.filter(|_| job.starter != Starter::User && info.status == JobStatus::Running)?;
    Some(Placed {
        work: Work { kind: WorkKind::Actor, class: stall::SUPERVISOR.into(), name: String::new() },
        node: info.driver_node.clone()?,
        holds: [(CPU, spec.entrypoint_num_cpus.unwrap_or(0.0)), (GPU, spec.entrypoint_num_gpus.unwrap_or(0.0))].into(),
    })
}

/// Puts a stall, or else a slow installation, in the message of a job that runs. `trouble` is what else is wrong.
pub fn tell(job: &mut Job, start: &Start, trouble: Option<&Cause>) {
    if let Some(Stall { cause, .. }) = start.stall.as_ref().map(RecordedStall::read) {
        let other = trouble.filter(|_| cause.kind != CauseKind::WorkersMissing);
        let also = other.map(|other| format!("; also, {}", other.message)).unwrap_or_default();
        job.report_progress(cause.reword(|message| format!("stalled: {message}{also}")).text());
    } else if let Some(fields) = job.installing.take().filter(|_| trouble.is_none()) {
        job.report_progress(format!("Ray is installing a runtime environment ({fields})"));
    }
}

/// Sets the condition, from the status that is about to be stored.
pub fn report(pass: &mut Pass, job: &mut Job) {
    let stall = job.attempt().filter(|_| !job.options.paused).and_then(|attempt| attempt.stall(&job.status));
    stall::report(pass, &mut job.status.added.conditions, stall.as_ref());
}
