//! What a check-up finds. The serialised form is the output of `-o json`.

use std::fmt;

use rayward_core::Object;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub hand_back: bool,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub verdict: Verdict,
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Remark>,
    pub checked: Vec<Remark>,
}

/// With its exit code. 1 is for a command that failed, and 2 for one that was mistyped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Verdict {
    /// There are notes at most.
    #[default]
    Clear = 0,
    Findings = 3,
    /// Nothing was found, but not everything could be read.
    Incomplete = 4,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: Severity,
    /// A stable name for scripts, such as `leak`.
    pub check: &'static str,
    pub object: Subject,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub remedy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds: Option<Holdings>,
    /// RBAC rules to add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<MissingRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Running work would be harmed, or the operator could not work.
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub kind: &'static str,
    pub name: String,
}

/// What some pods take from their nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Holdings {
    pub pods: usize,
    pub gpus: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingRule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    pub verbs: Vec<String>,
    /// What the operator cannot do without it.
    pub cost: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remark {
    pub topic: &'static str,
    pub message: String,
}

impl Report {
    pub fn did(&mut self, topic: &'static str, message: impl Into<String>) {
        self.checked.push(Remark { topic, message: message.into() });
    }

    pub fn could_not(&mut self, topic: &'static str, message: impl Into<String>) {
        let remark = Remark { topic, message: message.into() };
        if !self.unchecked.contains(&remark) {
            self.unchecked.push(remark);
        }
    }

    /// Puts the findings in order, and gives the verdict.
    pub fn conclude(&mut self) {
        let gpus = |finding: &Finding| std::cmp::Reverse(finding.holds.map_or(0, |holds| holds.gpus));
        self.findings.sort_by(|a, b| (a.severity, gpus(a), &a.object).cmp(&(b.severity, gpus(b), &b.object)));
        self.verdict = if self.findings.iter().any(|finding| finding.severity != Severity::Note) {
            Verdict::Findings
        } else if self.unchecked.is_empty() {
            Verdict::Clear
        } else {
            Verdict::Incomplete
        };
    }
}

impl Severity {
    pub fn on(self, object: impl Into<Subject>, check: &'static str, message: impl Into<String>) -> Finding {
        let (object, message) = (object.into(), message.into());
        Finding { severity: self, check, object, message, remedy: String::new(), holds: None, rules: Vec::new() }
    }
}

impl Finding {
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub fn holding<'a>(self, pods: impl IntoIterator<Item = &'a Object>) -> Self {
        Self { holds: Some(Holdings::of(pods)).filter(|it| it.pods > 0), ..self }
    }
}

impl Subject {
    pub fn new(kind: &'static str, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// A kubectl command for this object. Kubernetes names need no shell quoting.
    pub fn kubectl(&self, verb: &str) -> String {
        format!("kubectl {verb} -n {} {} {}", self.namespace, self.kind.to_lowercase(), self.name)
    }
}

impl From<&Object> for Subject {
    fn from(object: &Object) -> Self {
        Self::new(object.kind.name(), &object.meta.namespace, &object.meta.name)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl Holdings {
    /// Counts the pods that have a node, and have not ended.
    pub fn of<'a>(pods: impl IntoIterator<Item = &'a Object>) -> Self {
        let placed = pods.into_iter().filter_map(Object::pod).filter(|it| it.node.is_some() && !it.is_finished());
        placed.map(|pod| Self { pods: 1, gpus: pod.gpus.into() }).fold(Self::default(), Self::plus)
    }

    pub fn plus(self, other: Self) -> Self {
        Self { pods: self.pods + other.pods, gpus: self.gpus.saturating_add(other.gpus) }
    }
}
