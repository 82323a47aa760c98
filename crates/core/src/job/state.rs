//! One RayJob during one pass, and the phase that its stored status and record put it in.

use std::time::Duration;

use rayward_api::{DeploymentStatus, JobStatus, RayJobSpec, RayJobStatus};

use super::{Attempt, Record, RunPolicy};
use crate::pass::record;
use crate::{Cause, Event, Options, Pass, time};

pub struct Job<'a> {
    /// `None` if it cannot be decoded.
    pub spec: Option<&'a RayJobSpec>,
    pub invalid: Option<Cause>,
    pub options: &'a Options,
    pub stored: &'a RayJobStatus,
    pub record: &'a Record,
    /// Of the attempt in the record.
    pub starter: Starter,
    /// The status to store.
    pub status: RayJobStatus,
    pub events: Vec<Event>,
    /// The fields of a runtime environment that is slow to install.
    pub installing: Option<String>,
}

/// Who decides when the driver starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Starter {
    /// On the head that it has authorised. It can do so again on the next one.
    Operator,
    /// As soon as it is up. Another start needs another cluster.
    Head,
    /// On any head, and under an id of their own. Nobody else can start it again.
    User,
}

pub enum Phase<'a> {
    /// `New`, `ValidationFailed` or `Suspended`: nothing runs.
    AtRest,
    /// The status has an attempt and the record does not, as after a take-over.
    Unrecorded,
    /// `Initializing`, `Waiting` or `Running`.
    UnderWay(&'a Attempt),
    /// `Suspending`, `Retrying`, or `Initializing` on the way to another cluster.
    TearingDown,
    /// `Complete` or `Failed`.
    Ended,
}

impl<'a> Job<'a> {
    pub fn state(&self) -> DeploymentStatus {
        self.stored.job_deployment_status
    }

    pub fn phase(&self) -> Phase<'a> {
        use DeploymentStatus as State;
        match self.state() {
            State::New | State::ValidationFailed | State::Suspended => Phase::AtRest,
            State::Suspending | State::Retrying => Phase::TearingDown,
            State::Initializing if self.is_changing_cluster() => Phase::TearingDown,
            State::Initializing | State::Waiting | State::Running => {
                self.attempt().map_or(Phase::Unrecorded, Phase::UnderWay)
            }
            State::Complete | State::Failed => Phase::Ended,
        }
    }

    pub fn valid_spec(&self) -> Option<&'a RayJobSpec> {
        self.spec.filter(|_| self.invalid.is_none())
    }

    /// The run policy of the last valid spec.
    pub fn run_policy(&self) -> RunPolicy {
        self.record.run_policy.clone().unwrap_or_default()
    }

    /// Suspension frees quota, so it does not wait for the rest of the spec to be valid. A job on a shared cluster
    /// cannot begin suspended, as in KubeRay, but once it runs it can be stopped this way.
    pub fn wants_suspension(&self) -> bool {
        let may_suspend = |spec: &RayJobSpec| spec.shutdown_after_job_finishes || !spec.cluster_selector.is_empty();
        self.spec.is_some_and(|spec| spec.suspend && may_suspend(spec))
    }

    /// Whether Ray has reported the driver's end. A `jobStatus` of `FAILED` may also be our verdict on a lost head.
    pub fn has_driver_ended(&self) -> bool {
        self.stored.job_status.is_terminal() && self.stored.ray_job_info.end_time.is_some()
    }

    /// Whether `rayward/stop` ended it before Ray had told of a driver.
    pub fn was_stopped_unseen(&self) -> bool {
        self.options.stop
            && self.stored.job_status == JobStatus::Stopped
            && self.stored.ray_job_info == Default::default()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state(), DeploymentStatus::Complete | DeploymentStatus::Failed)
    }

    /// The attempt that the stored status describes.
    pub fn attempt(&self) -> Option<&'a Attempt> {
        self.record.attempt.as_ref().filter(|attempt| attempt.cluster == self.stored.ray_cluster_name)
    }

    /// The attempt that follows it, once that is prepared.
    pub fn next_attempt(&self) -> Option<&'a Attempt> {
        let follows = |next: &&Attempt| next.replaces == self.stored.ray_cluster_name && next.cluster != next.replaces;
        self.record.attempt.as_ref().filter(follows).filter(|next| next.start.is_none())
    }

    /// Whether the cluster is being exchanged without a failure.
    pub fn is_changing_cluster(&self) -> bool {
        self.next_attempt().is_some() || self.attempt().and_then(|it| it.loss.as_ref()).is_some_and(|it| it.new_cluster)
    }

    /// Stores a changed record. What it permits waits for the next pass.
    pub fn amend(&self, pass: &mut Pass, why: impl Into<String>, change: impl FnOnce(&mut Record)) {
        let mut record = self.record.clone();
        change(&mut record);
        record::write(pass, &record, why);
    }

    pub fn amend_attempt(&self, pass: &mut Pass, why: impl Into<String>, change: impl FnOnce(&mut Attempt)) {
        self.amend(pass, why, |record| change(record.attempt.get_or_insert_default()));
    }

    /// Whether a failed attempt can be followed by another.
    pub fn can_repeat(&self, attempt: &Attempt) -> bool {
        !attempt.shared && self.starter != Starter::User
    }

    /// The wait between the failed attempt and the next.
    pub fn retry_delay(&self) -> Duration {
        let failures = self.stored.failed.try_into().unwrap_or(0);
        time::doubling(self.options.retry_delay, self.options.retry_delay_max, failures)
    }

    /// Follows valid edits to a job that has begun. Returns whether the record is being written.
    pub fn refresh_record(&self, pass: &mut Pass) -> bool {
        if record::needs_moving(&pass.resource.meta) && *self.record != Record::default() {
            self.amend(pass, "move its record to its status", |_| {});
            return true;
        }
        let (Some(recorded), Some(spec)) = (&self.record.run_policy, self.valid_spec()) else { return false };
        let run_policy = RunPolicy::of(pass, spec);
        let is_outdated = run_policy != *recorded;
        if is_outdated {
            self.amend(pass, "its limits or its clean-up have changed", |record| record.run_policy = Some(run_policy));
        }
        is_outdated
    }
}
