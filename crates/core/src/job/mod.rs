//! The RayJob planner.
//!
//! A pass acts only on the state that is *stored*, in the status and in the [record](record). A transition is written
//! first, and the next pass does what it permits.
//!
//! An *attempt* is one cluster's life, and counts against `backoffLimit`. Within it the driver has one *start*, or
//! more if the head is lost.

mod adopt;
mod begin;
mod cleanup;
mod disruption;
mod driver;
mod ending;
mod finalize;
mod head_loss;
mod provision;
mod record;
mod recovery;
mod restore;
mod run;
mod site;
mod status;
mod submitter;
mod teardown;
#[cfg(test)]
mod tests;

use rayward_api::{DeploymentStatus, RayJobSpec, RayJobStatus, validate};

use self::record::{Record, Terms};
pub use self::submitter::{has_own_command, submission};
use crate::options::Options;
use crate::pass::{Event, Pass};
use crate::{Cause, keys, report};

/// One RayJob during one pass.
struct Job<'a> {
    /// `None` if it cannot be decoded.
    spec: Option<&'a RayJobSpec>,
    invalid: Option<Cause>,
    options: &'a Options,
    stored: &'a RayJobStatus,
    record: Record,
    /// The status to store.
    status: RayJobStatus,
    events: Vec<Event>,
}

pub fn plan(pass: &mut Pass) {
    if report::is_managed_elsewhere(pass) {
        return;
    }
    let meta = &pass.resource.meta;
    let stored: RayJobStatus = match pass.resource.field("status") {
        Ok(stored) => stored,
        Err(error) => {
            // Taking it for a new job would run it again.
            pass.warn("InvalidRayJobStatus", error.to_string());
            if meta.deleted.is_some() {
                pass.release_finalizer(keys::JOB_FINALIZER, "the status cannot be read");
            }
            return;
        }
    };
    let mut status = stored.clone();
    status.message = status::without_warnings(&stored).to_owned();
    let options = report::options(pass, &mut status.added.conditions);
    let decoded = pass.resource.field::<RayJobSpec>("spec");
    let error = match &decoded {
        Ok(spec) => validate::job(&meta.for_validation(), spec, &pass.config.gates).err(),
        Err(error) => Some(error.clone()),
    };
    let mut job = Job {
        spec: decoded.as_ref().ok(),
        invalid: report::validity(pass, &mut status.added.conditions, error.as_ref()),
        options: &options,
        stored: &stored,
        record: crate::record::read(meta).unwrap_or_default(),
        status,
        events: Vec::new(),
    };
    if meta.deleted.is_some() {
        finalize::plan(pass, &job);
        return job.write_refusal(pass);
    }
    if options.paused {
        if !job.has_ended() {
            job.status.message = report::paused(pass).message;
        }
        // A result that is on its way must outlast the pause, which its head may not.
        job.attempt().and_then(|attempt| driver::reported_end(pass, attempt));
    } else if !record::refresh(pass, &job) {
        pass.claim_orphans(options.adopt);
        restore::keep_note(pass, &job);
        restore::remove_orphans(pass, &job);
        advance(pass, &mut job);
    }
    job.write_status(pass);
}

fn advance(pass: &mut Pass, job: &mut Job) {
    use DeploymentStatus as State;
    if job.stored.job_deployment_status == State::New && restore::plan(pass, job) {
        return;
    }
    teardown::remove_strays(pass, job);
    match job.stored.job_deployment_status {
        State::New | State::ValidationFailed | State::Suspended => begin::from_rest(pass, job),
        State::Suspending | State::Retrying => teardown::plan(pass, job),
        State::Complete | State::Failed => cleanup::plan(pass, job),
        State::Initializing if job.is_restarting() => teardown::plan(pass, job),
        state @ (State::Initializing | State::Waiting | State::Running) => match job.attempt().cloned() {
            None => adopt::attempt(pass, job),
            Some(attempt) if state == State::Running => run::plan(pass, job, &attempt),
            Some(attempt) => provision::plan(pass, job, &attempt),
        },
    }
}

impl<'a> Job<'a> {
    fn valid_spec(&self) -> Option<&'a RayJobSpec> {
        self.spec.filter(|_| self.invalid.is_none())
    }

    /// The terms of the last valid spec.
    fn terms(&self) -> Terms {
        self.record.terms.clone().unwrap_or_default()
    }

    /// Suspension frees quota, so it does not wait for the rest of the spec to be valid. A job on a shared cluster
    /// cannot begin suspended, as in KubeRay, but once it runs it can be stopped this way.
    fn wants_suspension(&self) -> bool {
        let may_suspend = |spec: &RayJobSpec| spec.shutdown_after_job_finishes || !spec.cluster_selector.is_empty();
        self.spec.is_some_and(|spec| spec.suspend && may_suspend(spec))
    }

    /// Whether Ray has reported the driver's end. A `jobStatus` of `FAILED` may also be our verdict on a lost head.
    fn has_driver_ended(&self) -> bool {
        self.stored.job_status.is_terminal() && self.stored.ray_job_info.end_time.is_some()
    }

    fn has_ended(&self) -> bool {
        matches!(self.stored.job_deployment_status, DeploymentStatus::Complete | DeploymentStatus::Failed)
    }
}
