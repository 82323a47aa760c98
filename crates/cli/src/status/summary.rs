//! What `status` says about one resource. `-o json` prints exactly this.

use rayward_api::{AttemptStatus, Conditions};
use rayward_core::time::{self, Timestamp};
use rayward_core::{Cause, Kind, keys};
use serde::Serialize;

use super::timeline::Span;
use super::{advice, cluster, cron, job, plain, service};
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
    /// The end of a failed driver's log.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log_tail: String,
    /// The command that prints the token of its running cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub token_command: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Workers {
    pub ready: usize,
    pub desired: usize,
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

/// What every part of a summary is made from.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    pub hints: &'a Hints,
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
    pub fn summarise(self, item: &Item) -> Summary {
        let meta = item.meta();
        let (kind, namespace, name) = (item.kind().name(), meta.namespace.clone(), meta.name.clone());
        let mut summary = Summary { kind, namespace, name, created: meta.created, ..Summary::default() };
        match item.kind() {
            Kind::RayJob => job::describe(self, item, &mut summary),
            Kind::RayService => service::describe(self, item, &mut summary),
            Kind::RayCronJob => cron::describe(self, item, &mut summary),
            _ => cluster::describe(self, item, &mut summary),
        }
        summary.token_command = cluster::token_command(self, item).unwrap_or_default();
        self.check_operator(item, &mut summary);
        summary.findings.sort_by_key(|finding| finding.health);
        for finding in &mut summary.findings {
            finding.message = plain::message(self.snapshot, item, &finding.message);
        }
        match summary.findings.first().map(|finding| finding.health) {
            _ if meta.deleted.is_some() => summary.set(Health::Working, "Deleting", ""),
            Some(Health::Blocked) if summary.health == Health::Healthy => summary.set(Health::Blocked, "Blocked", ""),
            Some(Health::Blocked) if summary.health > Health::Failed => summary.state = "Blocked".into(),
            _ => {}
        }
        summary.health = summary.findings.iter().map(|finding| finding.health).fold(summary.health, Health::min);
        summary
    }

    pub fn finding(self, health: Health, cause: Cause) -> Finding {
        let (headline, advice) = advice::on(&cause, self.hints);
        Finding { health, headline, advice, reason: cause.reason, message: cause.message }
    }

    /// Adds a finding for each of these conditions that holds.
    pub fn flags(self, conditions: &Conditions, kinds: &[&str], health: Health, summary: &mut Summary) {
        for condition in conditions.iter().filter(|it| kinds.contains(&&*it.type_) && conditions.is_true(&it.type_)) {
            summary.add(self.finding(health, Cause::new(&condition.reason, &condition.message)));
        }
    }

    pub fn seconds_since(self, time: Timestamp) -> u64 {
        time::between(time, self.snapshot.now).as_secs()
    }

    pub fn since(self, time: Timestamp) -> String {
        words::duration(time::between(time, self.snapshot.now))
    }

    pub fn operator_is_silent(self, message: String) -> Finding {
        self.finding(Health::Blocked, Cause::new("OperatorSilent", message))
    }

    /// What the operator cannot report, because it is not there.
    fn check_operator(self, item: &Item, summary: &mut Summary) {
        let (meta, manager) = (item.meta(), item.text("/spec/managedBy"));
        let is_late = |time| self.seconds_since(time) > OPERATOR_PATIENCE;
        // KubeRay gives a cron job no status before its first tick.
        let is_new = item.json["status"].as_object().is_none_or(|it| it.is_empty()) && item.kind() != Kind::RayCronJob;
        if !matches!(manager, "" | keys::MANAGED_BY_VALUE) {
            summary.detail = format!("managed by {manager}");
        } else if let Some(deleted) = meta.deleted.filter(|time| is_late(*time)) {
            let message = format!("deleted {} ago, and held by {}", self.since(deleted), meta.finalizers.join(", "));
            summary.add(self.finding(Health::Warning, Cause::new("FinalizerPending", message)));
        } else if is_new && is_late(meta.created) && summary.findings.is_empty() {
            summary.add(match self.snapshot.warning(meta) {
                Some((warning, _)) => self.finding(Health::Blocked, warning),
                None => self.operator_is_silent(format!("no operator has given this {} a status", item.kind())),
            });
        }
    }
}
