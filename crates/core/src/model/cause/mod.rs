//! Why something is not as it should be. To add a cause, add a row to `table.rs` and pass its name to [`Cause::new`].

mod table;
#[cfg(test)]
mod tests;

use std::fmt;

use rayward_api::{Condition, Termination};

pub use self::table::{CauseKind, CauseRow, CauseTopic};
use crate::exception;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub kind: CauseKind,
    /// As statuses, events and metrics show it.
    pub reason: String,
    pub message: String,
    /// The lines after the message, such as a container's last words. They may hold a user's values, so they go into a
    /// status only, and never into an event or our log.
    pub output: Box<str>,
    /// The name of the pod or cluster that it is about, or empty.
    pub object: Box<str>,
    /// The container in that pod, or empty.
    pub container: Box<str>,
}

impl Cause {
    pub fn new(kind: CauseKind, message: impl Into<String>) -> Self {
        Self { kind, ..Self::plain(kind.reason(), message) }
    }

    /// An ordinary wait, with nothing wrong.
    pub fn starting(message: impl Into<String>) -> Self {
        Self::new(CauseKind::Starting, message)
    }

    /// For a condition that tells of no fault, and so needs no row.
    pub fn plain(reason: impl Into<String>, message: impl Into<String>) -> Self {
        let (output, object, container) = Default::default();
        Self { kind: CauseKind::Unknown, reason: reason.into(), message: message.into(), output, object, container }
    }

    /// Classifies words from Kubernetes or Ray, when they arrive or when they are read back from a status. The reason
    /// stays as it is, known or not.
    pub fn classify(reason: impl Into<String>, words: impl AsRef<str>) -> Self {
        let (message, output) = exception::split_output(words.as_ref());
        let cause = Self { output: output.into(), ..Self::plain(reason, message) };
        // An exception is the program's own text, and says better than the rest of its output how it ended.
        let (exception, message) = exception::split(message);
        Self { kind: kind_of(&cause.reason, message, exception.unwrap_or(output)), ..cause }
    }

    pub fn about(self, object: &str) -> Self {
        Self { object: object.into(), ..self }
    }

    /// The same cause, with its message put into a longer one.
    pub fn reword(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// Takes the output and the subject of the cause that its message quotes.
    pub fn quoting(self, inner: &Self) -> Self {
        Self { kind: self.kind, reason: self.reason, message: self.message, ..inner.clone() }
    }

    pub fn is_starting(&self) -> bool {
        self.kind == CauseKind::Starting
    }

    /// The message and the output, as a status stores them.
    pub fn text(&self) -> String {
        if self.output.is_empty() { self.message.clone() } else { format!("{}\n{}", self.message, self.output) }
    }
}

fn kind_of(reason: &str, message: &str, output: &str) -> CauseKind {
    // A log may hold any word. Only its last line and its last exception say how the program ended.
    let is_exception = |line: &&str| {
        let name = line.split(':').next().unwrap_or_default();
        !name.contains(' ') && (name.ends_with("Error") || name.ends_with("Exception"))
    };
    let endings = [output.lines().rfind(|line| !line.trim().is_empty()), output.lines().rfind(is_exception)];
    let shows = |text: &str, sign: &str| sign.split('*').all(|part| text.contains(part));
    let has_sign = |row: &CauseRow, reason: &str| {
        (row.says.is_empty() && row.ends.is_empty())
            || row.says.iter().any(|sign| shows(message, sign) || sign.split(' ').next() == Some(reason))
            || row.ends.iter().any(|sign| endings.iter().flatten().any(|line| shows(line, sign)))
    };
    let find = |reason: &str| CauseKind::ALL.iter().find(|row| row.has_reason(reason) && has_sign(row, reason));
    let own = find(reason).map_or(CauseKind::Unknown, |row| row.kind);
    // KubeRay's CRDs keep a job's message, and no reason for it.
    if !own.row().quotes && !reason.is_empty() {
        return own;
    }
    // A quote has the form `Reason: message` or `Reason)`, and opens after a bracket or a colon.
    let starts = message.match_indices('(').chain(message.match_indices(": ")).map(|(at, mark)| at + mark.len());
    let quotes = starts.filter_map(|at| Some((at, message[at..].split_once([':', ')'])?)));
    let kinds = quotes.filter(|(_, (reason, _))| find(reason).is_some_and(|row| row.topic == CauseTopic::Pod));
    // After Ray's own words comes the driver's log, which says nothing of the pod.
    let output = if own.row().says.is_empty() { output } else { "" };
    let quoted = kinds.min_by_key(|(at, _)| *at).map(|(_, (reason, rest))| kind_of(reason, rest, output));
    // The API server's refusals are quoted without a reason.
    let refusal = || find("FailedCreate").filter(|row| !row.says.is_empty()).map(|row| row.kind);
    quoted.or_else(refusal).unwrap_or(own)
}

impl CauseKind {
    pub fn row(self) -> &'static CauseRow {
        &Self::ALL[self as usize]
    }

    pub fn reason(self) -> &'static str {
        self.row().reasons[0]
    }
}

impl CauseRow {
    fn has_reason(&self, reason: &str) -> bool {
        self.reasons.iter().any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => reason.starts_with(start) && reason.ends_with(end),
            None => reason == *pattern,
        })
    }
}

impl From<&Condition> for Cause {
    fn from(condition: &Condition) -> Self {
        Self::classify(&condition.reason, &condition.message)
    }
}

impl From<&Termination> for Cause {
    fn from(end: &Termination) -> Self {
        Self::classify(&end.reason, &end.message).about(&end.pod)
    }
}

/// Leaves out the output.
impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => formatter.write_str(&self.reason),
            message => write!(formatter, "{}: {message}", self.reason),
        }
    }
}
