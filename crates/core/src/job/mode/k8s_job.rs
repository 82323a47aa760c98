//! `K8sJobMode`: the pod of a batch Job submits, and then shows the driver's log.

use rayward_api::{RayClusterSpec, RayJobSpec};
use serde_json::Value;

use super::Unsubmitted;
use crate::job::{Attempt, Job, JobCluster, Mode, Starter, Submitter, Verdict, submitter};
use crate::{Cause, Pass, RayPod};

pub struct K8sJob;

impl Mode for K8sJob {
    fn starter(&self) -> Starter {
        Starter::Operator
    }

    fn submitter_template(&self, spec: &RayJobSpec, cluster: &RayClusterSpec) -> Option<Value> {
        submitter::pod_template(spec, cluster)
    }

    fn submitter<'a, 'p: 'a>(&self, pass: &mut Pass<'p>, attempt: &Attempt, _: Option<RayPod<'a>>) -> Submitter<'a> {
        Submitter::of_start(pass, attempt)
    }

    fn submit(&self, pass: &mut Pass, job: &mut Job, it: Unsubmitted) -> Verdict {
        let invalid = job.invalid.clone().filter(|_| !it.submitter.exists());
        Verdict::Wait(invalid.unwrap_or_else(|| it.submitter.ensure(pass, job, it.cluster)))
    }

    /// A submitter of ours that is lost is replaced, so that `kubectl logs` goes on working. The new one finds the job in
    /// Ray, and only reattaches.
    fn follow(&self, pass: &mut Pass, job: &Job, cluster: &JobCluster, submitter: &Submitter) -> Option<Cause> {
        if !submitter::runs_our_script(job) || job.invalid.is_some() {
            return None;
        }
        let Some(end) = submitter.end() else { return Some(submitter.ensure(pass, job, cluster)) };
        if end.failure.is_some() {
            submitter.replace(pass, job, cluster.attempt);
        }
        None
    }
}
