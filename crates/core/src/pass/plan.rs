//! What a planner returns.

use std::time::Duration;

use serde_json::Value;

use crate::Kind;
use crate::model::stall::Notes;
use crate::pass::Query;
use crate::time::Timestamp;

/// The result of one pass over one resource.
///
/// Actions run side by side, in no order. A planner that needs one write before another returns the first alone: its
/// result is visible to the next pass, which follows at once. Of the writes to the resource itself, only the first runs.
/// The status is written when no action is left to run.
#[derive(Debug, Default)]
pub struct Plan {
    pub actions: Vec<Action>,
    pub status: Option<StatusWrite>,
    /// Questions to keep asking. One that a plan leaves out is dropped, with its answer.
    pub questions: Vec<Question>,
    /// Warnings that hold now. Each becomes an event when it first appears.
    pub warnings: Vec<Event>,
    pub wake_at: Option<Timestamp>,
    /// What the planner looked at. A change to any of it causes another pass.
    pub reads: Vec<Read>,
    /// Kinds without which this resource cannot get what it asks for.
    pub needs: Vec<Kind>,
    /// The reason why the resource is held up. Metrics take it from here, because KubeRay's CRDs prune conditions.
    pub blocked: Option<String>,
    /// The same for a stall.
    pub stalled: Option<String>,
    /// A cluster's GPUs that Ray has and nothing reserves, if it has any and Ray tells.
    pub idle_gpus: Option<f64>,
    pub milestones: Vec<Milestone>,
    /// For the next pass, by topic. Those that a plan leaves out are dropped.
    pub notes: Vec<(String, Notes)>,
}

/// Something for metrics to count, if this pass's write of it succeeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Milestone {
    /// For the first time since it was created or resumed.
    Ready {
        since: Timestamp,
    },
    Ended {
        outcome: &'static str,
    },
    /// An attempt has failed.
    Failed(Setback),
    /// The driver will start again without a failed attempt.
    Restarted(Setback),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setback {
    pub cause: &'static str,
    pub lost_gpu_seconds: f64,
}

impl Milestone {
    /// If not, it is in the record.
    pub fn is_in_status(&self) -> bool {
        !matches!(self, Milestone::Restarted(_))
    }
}

/// The [subject](Action::subject) of a write to the status.
pub const STATUS: &str = "its status";
/// The subject of a create or a delete of a cluster's head.
pub const HEAD_POD: &str = "the head pod";

/// The subject of a create of a worker whose predecessor still drains. A quota may well refuse that, which is no fault.
pub const EARLY_REPLACEMENT: &str = "the replacement of a draining worker";

/// One write to Kubernetes, in the resource's namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub kind: Kind,
    pub name: String,
    pub write: Write,
    /// Actions with one verb, kind and subject fail and back off together. It is the name, or a phrase such as
    /// "the head pod".
    pub subject: String,
    /// Makes the event's reason, as in `CreatedHeadPod` and `FailedToCreateHeadPod`. Without it there is no event.
    pub noun: Option<&'static str>,
    /// The reason, for a person.
    pub why: String,
    /// The child works as it is, and this only brings it in step with the spec. A take-over may hold it back.
    pub can_wait: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create(Value),
    /// The whole object, with the `resourceVersion` that it replaces.
    Replace(Value),
    /// A JSON merge patch, with the `uid` or `resourceVersion` that it applies to.
    Patch(Value),
    /// The resource's own whole status.
    Status(Value),
    /// A merge patch with the `uid` of an orphan, whose `ownerReferences` are added to those that it has.
    Adopt(Value),
    Delete {
        uid: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Delete => "delete",
        }
    }
}

impl Write {
    pub fn verb(&self) -> Verb {
        match self {
            Write::Create(_) => Verb::Create,
            Write::Replace(_) | Write::Patch(_) | Write::Status(_) | Write::Adopt(_) => Verb::Update,
            Write::Delete { .. } => Verb::Delete,
        }
    }
}

impl Action {
    pub fn new(kind: Kind, name: &str, write: Write, why: impl Into<String>) -> Self {
        let (name, subject) = (name.to_owned(), name.to_owned());
        Self { kind, name, write, subject, noun: None, why: why.into(), can_wait: false }
    }

    pub fn subject(&mut self, subject: impl Into<String>) -> &mut Self {
        self.subject = subject.into();
        self
    }

    pub fn event(&mut self, noun: &'static str) -> &mut Self {
        self.noun = Some(noun);
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StatusWrite {
    /// The whole status.
    pub status: Value,
    pub urgency: Urgency,
    /// Emitted once the status is stored.
    pub events: Vec<Event>,
    /// One line for the log, if the change is worth one.
    pub summary: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Something waits for this change.
    Now,
    /// It may wait a moment, so that several changes share one write.
    Soon,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

impl Event {
    pub fn normal(reason: impl Into<String>, note: impl Into<String>) -> Self {
        Self { warning: false, reason: reason.into(), note: note.into() }
    }

    pub fn warning(reason: impl Into<String>, note: impl Into<String>) -> Self {
        Self { warning: true, reason: reason.into(), note: note.into() }
    }
}

/// A request that runs beside the planners. A changed answer causes a pass, and is not replaced before one has seen it.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// Names the question among those of its resource.
    pub topic: String,
    /// `None` keeps the last answer and asks nothing.
    pub query: Option<Query>,
    /// `None` asks once.
    pub every: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub kind: Kind,
    /// With it, `name` is the parent's, and all of its children of `kind` were read.
    pub parent_kind: Option<Kind>,
    pub name: String,
}
