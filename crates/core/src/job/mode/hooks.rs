//! What a submission mode may do its own way.

use rayward_api::{RayClusterSpec, RayJobSpec};
use serde_json::Value;

use crate::job::{Attempt, Job, JobCluster, Observed, Start, Starter, Submitter, Verdict};
use crate::{Cause, ClusterConfig, Pass, RayPod, Timestamp};

/// An authorised start that Ray has yet to see.
pub struct Unsubmitted<'a> {
    pub start: &'a Start,
    pub cluster: &'a JobCluster<'a>,
    pub submitter: &'a Submitter<'a>,
}

pub trait Mode {
    fn starter(&self) -> Starter;

    /// The template of the pod that submits, which a batch scheduler counts.
    fn submitter_template(&self, _: &RayJobSpec, _: &RayClusterSpec) -> Option<Value> {
        None
    }

    /// Edits the RayCluster that is about to be made.
    fn prepare_cluster(&self, _: &Job, _: ClusterConfig, _cluster: &mut Value) -> Result<(), Cause> {
        Ok(())
    }

    /// Before `Running`: notices a start that the operator did not make. It comes before every deadline.
    fn notice_start(&self, _: &mut Pass, _: &mut Job, _: &Observed) -> Option<Verdict> {
        None
    }

    /// Before `Running`: takes the place of the usual steps towards a start.
    fn provision(&self, _: &mut Pass, _: &mut Job, _: &Observed) -> Option<Verdict> {
        None
    }

    fn submitter<'a, 'p: 'a>(&self, _: &mut Pass<'p>, _: &Attempt, _head: Option<RayPod<'a>>) -> Submitter<'a> {
        Submitter::default()
    }

    /// Gets the job to Ray.
    fn submit(&self, pass: &mut Pass, job: &mut Job, unsubmitted: Unsubmitted) -> Verdict;

    /// While the driver runs. Returns the submitter's trouble, if it has any.
    fn follow(&self, _: &mut Pass, _: &Job, _: &JobCluster, _: &Submitter) -> Option<Cause> {
        None
    }

    /// Whether the job's end waits for its cluster, after the driver has ended.
    fn delays_end(&self, _: &mut Pass, _: &JobCluster, _ended: Timestamp) -> bool {
        false
    }
}
