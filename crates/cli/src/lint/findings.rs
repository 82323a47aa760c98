//! What the checks find, and its place in the files.

use rayward_api::yaml::Position;
use rayward_core::{json, text};
use serde::Serialize;

use crate::input::{Document, ReadError};

/// The limit for each severity, in one resource.
const MAX_NOTES: usize = 200;
/// The limit for each severity, in all files. Later ones are only counted.
const MAX_FINDINGS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// Its texts may hold whatever the file does, control codes too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub severity: Severity,
    /// For an error, who would reject it. For a warning, the name of the trap.
    pub rule: &'static str,
    /// As `RayJob/train`. Empty, like `field`, for what could not be read.
    pub resource: String,
    pub field: String,
    pub message: String,
    pub suggestion: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub errors: usize,
    pub warnings: usize,
    /// Ray's resources.
    pub checked: usize,
    /// Objects of other kinds.
    pub skipped: usize,
}

/// Who would reject something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judge {
    ApiServer,
    Operator,
    /// The API server, when the operator creates a child.
    Child,
}

#[derive(Clone, Debug)]
pub struct Note {
    pub severity: Severity,
    pub rule: &'static str,
    pub field: String,
    pub message: String,
    pub suggestion: String,
}

/// The findings about one object, before they have a position.
#[derive(Debug, Default)]
pub struct Notes(pub Vec<Note>);

impl Notes {
    /// Only the first rejection of a field is kept: on a cluster, the later checks would never run.
    pub fn reject(&mut self, judge: Judge, field: &str, message: impl Into<String>, suggestion: impl Into<String>) {
        let rule = match judge {
            Judge::ApiServer => "api-server",
            Judge::Operator => "operator",
            Judge::Child => "child",
        };
        let (field, message, suggestion) = (field.to_owned(), message.into(), suggestion.into());
        self.add(Note { severity: Severity::Error, rule, field, message, suggestion });
    }

    pub fn warn(&mut self, rule: &'static str, field: &str, message: impl Into<String>, suggestion: impl Into<String>) {
        let (field, message, suggestion) = (field.to_owned(), message.into(), suggestion.into());
        self.add(Note { severity: Severity::Warning, rule, field, message, suggestion });
    }

    pub fn add(&mut self, note: Note) {
        let mut peers = self.0.iter().filter(|other| other.severity == note.severity);
        let is_full = peers.clone().count() >= MAX_NOTES;
        let is_overruled = |other: &Note| note.severity == Severity::Error && other.rule != note.rule;
        let is_repeat = peers.any(|it| it.field == note.field && (it.message == note.message || is_overruled(it)));
        if !is_full && !is_repeat {
            self.0.push(note);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|note| note.severity == Severity::Error)
    }
}

impl Report {
    pub(super) fn add(&mut self, document: &Document, notes: Notes) {
        let names = ["/metadata/name", "/metadata/generateName"].map(|at| json::text(&document.value, at));
        let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
        let resource = text::head(&format!("{}/{name}", json::text(&document.value, "/kind")), 120);
        let lost = document.lost_keys.iter().take(MAX_NOTES).map(|(key, at)| (*at, lost_key(key)));
        let mut placed: Vec<_> = notes.0.into_iter().map(|it| (document.position(&it.field), it)).chain(lost).collect();
        placed.sort_by_key(|(at, _)| *at);
        self.checked += 1;
        for (at, note) in placed {
            self.push(&document.file, Some(at), &resource, note);
        }
    }

    pub(super) fn add_unreadable(&mut self, ReadError { file, at, problem, advice }: ReadError) {
        let suggestion = advice.to_string();
        let note = Note { severity: Severity::Error, rule: "file", field: String::new(), message: problem, suggestion };
        self.push(&file, at, "", note);
    }

    fn push(&mut self, file: &str, at: Option<Position>, resource: &str, note: Note) {
        let Note { severity, rule, field, message, suggestion } = note;
        let count = if severity == Severity::Error { &mut self.errors } else { &mut self.warnings };
        *count += 1;
        if *count > MAX_FINDINGS {
            return;
        }
        let (file, resource) = (file.to_owned(), resource.to_owned());
        let (line, column) = at.map(|at| (at.line, at.column)).unzip();
        self.findings.push(Finding { file, line, column, severity, rule, resource, field, message, suggestion });
    }
}

fn lost_key(key: &str) -> Note {
    Note {
        severity: Severity::Warning,
        rule: "lost-key",
        field: text::head(key, 80),
        message: "has no effect, because the same key, or a << that brings it, comes later".into(),
        suggestion: "keep one of the two, and put << above the keys that override it".into(),
    }
}
