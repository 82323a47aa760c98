//! What a RayJob's planner must not forget. This is a stored format: add fields with defaults, and rename none.

use rayward_api::{RayJobSpec, SubmissionMode};
use serde::{Deserialize, Serialize};

use super::Job;
use super::cleanup::{self, Rule};
use crate::member::Member;
use crate::pass::Pass;
use crate::time::Timestamp;

/// KubeRay's default for `submitterConfig.backoffLimit`.
pub const DEFAULT_RESUBMISSIONS: i32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// `None` until Rayward has begun or adopted the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    /// The attempt under way, or the next one once it is prepared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// The starts of the driver that have been authorised, over all attempts.
    pub starts: u32,
    /// The attempts that disruptions have ended at no cost to `backoffLimit`.
    pub disruptions: u32,
    /// The job was begun with [`Entrypoint::Auto`](crate::options::Entrypoint) as the default. Others keep the shell.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole_entrypoint: bool,
    /// KubeRay left something undone, which waits while the part of the spec that it is about has this hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<String>,
    /// From a restore until the next attempt: the clusters that came back with the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored: Option<Vec<String>>,
    /// The same clusters, for good. Their children may come back, or into view, after they have gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_clusters: Vec<String>,
}

/// What the last valid spec said about the job's end. It holds while the spec is invalid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    pub backoff_limit: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_deadline: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pre_running_deadline: Option<i32>,
    pub cleanup: Vec<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    pub cluster: String,
    /// The cluster was chosen by `clusterSelector`, and is not ours.
    pub shared: bool,
    pub mode: SubmissionMode,
    /// Why there is this attempt.
    pub cause: String,
    /// The cluster of the attempt before.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub replaces: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// The lost heads that have been made up for since the last failure or resumption.
    pub resubmissions: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    /// Set from the loss of the driver until its next start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
    /// The latest disruption of a worker, which may explain the driver's failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disruption: Option<Disruption>,
}

/// The permission to start the driver once, on one head.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Start {
    pub number: u32,
    pub cause: String,
    pub time: Timestamp,
    /// See [`RayCall`](crate::ray::RayCall). Unknown where somebody else decides when to submit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<HeadMark>,
    /// The UIDs of the submitter Jobs that failed, and were replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_submitters: Vec<String>,
}

/// One life of a head's Ray container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeadMark {
    pub pod: String,
    pub uid: String,
    pub restarts: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Loss {
    pub message: String,
    pub time: Timestamp,
    /// The driver starts again on a new cluster, rather than on the next head of this one.
    pub new_cluster: bool,
    /// It counts against `rayward/disruption-retries`, and not as a resubmission.
    pub disruption: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Disruption {
    pub pod: String,
    pub message: String,
    pub time: Timestamp,
}

impl Terms {
    pub fn of(pass: &Pass, spec: &RayJobSpec) -> Self {
        Self {
            backoff_limit: spec.backoff_limit,
            active_deadline: spec.active_deadline_seconds,
            pre_running_deadline: spec.pre_running_deadline_seconds,
            cleanup: cleanup::rules(spec, pass.config),
        }
    }
}

impl Attempt {
    /// The head that the driver has started on, or may start on.
    pub fn head(&self) -> Option<&HeadMark> {
        self.start.as_ref()?.head.as_ref()
    }
}

impl HeadMark {
    pub fn of(head: Member) -> Self {
        Self { pod: head.name().to_owned(), uid: head.meta().uid.clone(), restarts: head.main.restarts }
    }
}

impl Loss {
    /// As the cause of the next start.
    pub fn cause(&self) -> String {
        format!("{}: {}", self.outcome(), self.message)
    }

    pub fn outcome(&self) -> &'static str {
        if self.disruption { "Disrupted" } else { "HeadLost" }
    }
}

impl Job<'_> {
    /// The attempt that the stored status describes.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.record.attempt.as_ref().filter(|attempt| attempt.cluster == self.stored.ray_cluster_name)
    }

    /// The attempt that follows it, once that is prepared.
    pub fn next_attempt(&self) -> Option<&Attempt> {
        let follows = |next: &&Attempt| next.replaces == self.stored.ray_cluster_name && next.cluster != next.replaces;
        self.record.attempt.as_ref().filter(follows).filter(|next| next.start.is_none())
    }

    /// Whether the cluster is being exchanged without a failure.
    pub fn is_restarting(&self) -> bool {
        self.next_attempt().is_some() || self.attempt().and_then(|it| it.loss.as_ref()).is_some_and(|it| it.new_cluster)
    }

    /// Stores a changed record. What it permits waits for the next pass.
    pub fn amend(&self, pass: &mut Pass, why: impl Into<String>, change: impl FnOnce(&mut Record)) {
        let mut record = self.record.clone();
        change(&mut record);
        crate::record::write(pass, &record, why);
    }

    pub fn amend_attempt(&self, pass: &mut Pass, why: impl Into<String>, change: impl FnOnce(&mut Attempt)) {
        self.amend(pass, why, |record| change(record.attempt.get_or_insert_default()));
    }

    pub fn authorise(&self, pass: &mut Pass, cause: String, head: Option<Member>, session: Option<String>) {
        let why = format!("authorise start {} of the driver ({cause})", self.record.starts.saturating_add(1));
        crate::record::write(pass, &self.authorised(pass, cause, head, session), why);
    }

    /// The one place where a start of the driver is authorised.
    pub fn authorised(&self, pass: &Pass, cause: String, head: Option<Member>, session: Option<String>) -> Record {
        let mut record = self.record.clone();
        record.starts = record.starts.saturating_add(1);
        let (number, head) = (record.starts, head.map(HeadMark::of));
        let start = Start { number, cause, time: pass.now(), session, head, failed_submitters: Vec::new() };
        if let Some(attempt) = &mut record.attempt {
            (attempt.start, attempt.loss, attempt.disruption) = (Some(start), None, None);
        }
        record
    }
}

/// Follows valid edits to a job that has begun. Returns whether the record is being written.
pub fn refresh(pass: &mut Pass, job: &Job) -> bool {
    if crate::record::needs_moving(&pass.resource.meta) && job.record != Record::default() {
        job.amend(pass, "move its record to its status", |_| {});
        return true;
    }
    let (Some(recorded), Some(spec)) = (&job.record.terms, job.valid_spec()) else { return false };
    let terms = Terms::of(pass, spec);
    let is_outdated = terms != *recorded;
    if is_outdated {
        job.amend(pass, "its limits or its clean-up have changed", |record| record.terms = Some(terms));
    }
    is_outdated
}
