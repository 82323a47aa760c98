//! What `status` says about one resource. `-o json` prints exactly this.

use std::time::Duration;

use rayward_api::{AttemptStatus, Conditions, DeploymentStatus as State, RayJobStatus};
use rayward_core::history::{Figures, Note};
use rayward_core::time::{self, Timestamp};
use rayward_core::{Cause, CauseKind, Kind};
use serde::Serialize;

use super::advice;
use crate::Tone;
use crate::snapshot::{Item, Snapshot};
use crate::words::{self, Hints};

/// How long an operator may be behind before that is worth a word.
pub const OPERATOR_PATIENCE: u64 = 20;

/// Worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Health {
    Blocked,
    Failed,
    Warning,
    #[default]
    Working,
    Healthy,
    Done,
    Idle,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// Who submitted it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub user: String,
    pub created: Timestamp,
    pub state: String,
    pub health: Health,
    /// What it is doing, or how it went.
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<Workers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Span>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptStatus>,
    /// What ended a failed driver.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub exception: String,
    /// The end of a failed driver's log.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log_tail: String,
    /// The command that prints the token of its running cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub token_command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolFigures>,
    #[serde(flatten)]
    pub past: Option<Past>,
}

/// What only a run from the history has.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Past {
    pub run: String,
    pub attempt: u32,
    pub seconds: Figures,
    pub events: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Workers {
    pub ready: usize,
    pub desired: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PoolFigures {
    pub size: usize,
    pub ready: usize,
    /// What the pods of its copies hold now.
    pub gpus: f64,
    pub cpus: f64,
    /// Of the latest attempts of the RayJobs that exist.
    pub hits: u64,
    pub misses: u64,
}

/// Something that is wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub health: Health,
    /// The operator's, or Kubernetes'.
    pub reason: String,
    pub headline: String,
    pub message: String,
    pub advice: String,
    #[serde(skip)]
    pub cause: Cause,
}

/// One line of the tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Node {
    /// A kind, or what a pod is for.
    pub role: String,
    pub name: String,
    pub state: String,
    pub health: Health,
    pub detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

/// One phase of the timeline.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub phase: &'static str,
    pub start: Timestamp,
    pub end: Timestamp,
    /// It goes on, and `end` is now.
    pub open: bool,
}

/// What every part of a summary is made from.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    pub hints: &'a Hints,
}

pub fn has_ended(status: &RayJobStatus) -> bool {
    matches!(status.job_deployment_status, State::Complete | State::Failed | State::ValidationFailed)
}

impl Past {
    pub fn held(&self) -> String {
        let Figures { gpus_held, gpus_idle, cpus_held, cpus_idle } = self.seconds.times(1.0 / 3600.0);
        let [gpus, idle_gpus, cpus, idle_cpus] = [gpus_held, gpus_idle, cpus_held, cpus_idle].map(words::hours);
        format!("It held {gpus} GPU-hours ({idle_gpus} idle) and {cpus} CPU-hours ({idle_cpus} idle).")
    }
}

impl Span {
    pub fn length(&self) -> Duration {
        time::between(self.start, self.end)
    }
}

impl Health {
    pub fn is_troubled(self) -> bool {
        self <= Self::Warning
    }

    pub fn mark(self) -> &'static str {
        match self {
            Self::Blocked | Self::Failed => "✗",
            Self::Warning => "!",
            Self::Working => "◌",
            Self::Healthy => "●",
            Self::Done => "✓",
            Self::Idle => "·",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Blocked | Self::Failed => Tone::Bad,
            Self::Warning => Tone::Warning,
            Self::Working => Tone::Accent,
            Self::Healthy | Self::Done => Tone::Good,
            Self::Idle => Tone::Dim,
        }
    }
}

impl Summary {
    pub fn reference(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }

    pub fn set(&mut self, health: Health, state: impl Into<String>, detail: impl Into<String>) {
        (self.health, self.state, self.detail) = (health, state.into(), detail.into());
    }

    /// A finding that another one already quotes is left out.
    pub fn add(&mut self, finding: Finding) {
        if !self.findings.iter().any(|known| known.message.contains(&finding.message)) {
            self.findings.push(finding);
        }
    }
}

impl Scene<'_> {
    pub fn finding(self, health: Health, cause: Cause) -> Finding {
        let (headline, advice) = (advice::headline(&cause), advice::advice(&cause, self.hints));
        Finding { health, headline, advice, reason: cause.reason.clone(), message: cause.text(), cause }
    }

    /// A status stores no subject for a cause. It is taken to be the first pod that the message names.
    pub fn with_pod(self, beside: &Item, cause: Cause) -> Cause {
        let find =
            |name| [Kind::Pod, Kind::SubmitterPod].into_iter().find_map(|it| self.snapshot.get(beside, it, name));
        let Some(pod) = words::names(&cause.message).find_map(find).and_then(Item::ray_pod) else { return cause };
        let container = pod.trouble.as_ref().map(|it| it.container.clone()).unwrap_or_default();
        Cause { container, ..cause }.about(pod.name())
    }

    /// Without the right to read pods, the status is all that there is.
    pub fn sees_pods(self) -> bool {
        !self.snapshot.unread.contains(&Kind::Pod.api().plural)
    }

    /// Adds a finding for each of these conditions that holds.
    pub fn flags(self, of: &Item, conditions: &Conditions, kinds: &[&str], health: Health, summary: &mut Summary) {
        for condition in conditions.iter().filter(|it| kinds.contains(&&*it.type_) && conditions.is_true(&it.type_)) {
            summary.add(self.finding(health, self.with_pod(of, condition.into())));
        }
    }

    pub fn seconds_since(self, time: Timestamp) -> u64 {
        time::between(time, self.snapshot.now).as_secs()
    }

    pub fn since(self, time: Timestamp) -> String {
        words::duration(time::between(time, self.snapshot.now))
    }

    pub fn operator_is_silent(self, message: String) -> Finding {
        self.finding(Health::Blocked, Cause::new(CauseKind::OperatorSilent, message))
    }
}
