//! `InteractiveMode`: the user submits to the dashboard, and then sets `spec.jobId`.

use rayward_api::DeploymentStatus;
use serde_json::Value;

use super::Unsubmitted;
use crate::job::{Failure, Job, JobCluster, Mode, Observed, Starter, Verdict, provision};
use crate::{Pass, json};

pub struct Interactive;

impl Mode for Interactive {
    fn starter(&self) -> Starter {
        Starter::User
    }

    /// The user's driver may be running already, or even done, so Ray is asked before any deadline counts.
    fn notice_start(&self, pass: &mut Pass, job: &mut Job, seen: &Observed) -> Option<Verdict> {
        if job.state() != DeploymentStatus::Waiting || job.wants_suspension() {
            return None;
        }
        // The id counts even if the rest of the spec cannot be read, because the driver runs all the same.
        let spec: Value = pass.resource.field("spec").ok()?;
        job.status.job_id = Some(json::text(&spec, "/jobId")).filter(|id| !id.is_empty())?.to_owned();
        Some(if seen.attempt.start.is_some() { Verdict::Run } else { provision::authorise_unseen(seen) })
    }

    fn provision(&self, pass: &mut Pass, job: &mut Job, seen: &Observed) -> Option<Verdict> {
        if seen.attempt.start.is_some() && job.state() != DeploymentStatus::Waiting {
            return None;
        }
        let is_ready = seen.cluster.as_ref().is_some_and(JobCluster::is_ready);
        Some(if is_ready { Verdict::AwaitUser } else { provision::await_cluster(pass, job, self, seen) })
    }

    /// `kubectl ray job submit` sets the id first, and may upload for a while.
    fn submit(&self, pass: &mut Pass, job: &mut Job, it: Unsubmitted) -> Verdict {
        let (id, patience) = (&job.stored.job_id, pass.config.status_check_timeout);
        if pass.elapsed(it.start.time, patience) {
            let message = format!("Ray has no job {id:?}, {}s after spec.jobId was set", patience.as_secs());
            return Verdict::Fail(Failure::submission(message));
        }
        Verdict::starting(format!("waiting for a job {id:?} to be submitted to Ray"))
    }
}
