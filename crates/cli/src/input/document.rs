//! What reading a file gives: documents, or errors.

use rayward_api::yaml::{Outline, Position};
use serde_json::Value;

/// One object of any kind. It has an `apiVersion` and a `kind`, and is not a list.
#[derive(Clone, Debug)]
pub struct Document {
    pub file: String,
    pub value: Value,
    /// Keys that have no effect, because the same key or a `<<` follows them.
    pub lost_keys: Vec<(String, Position)>,
    pub(super) outline: Outline,
    /// Where in the file the text begins that `outline` counts from.
    pub(super) origin: Position,
}

impl Document {
    /// Where a field such as `spec.workerGroupSpecs[0].replicas` is written, or else its nearest ancestor.
    pub fn position(&self, field: &str) -> Position {
        shifted(self.outline.nearest(field).at, self.origin)
    }
}

/// Why a file, or one document in it, could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {problem}", at.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default())]
pub struct ReadError {
    pub file: String,
    pub at: Option<Position>,
    pub problem: String,
    pub advice: Advice,
}

/// What to do about a [`ReadError`]. Where two apply, the earlier one is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Advice {
    #[error("split the file, or write it more plainly")]
    TooLarge,
    #[error("split the file")]
    TooManyDocuments,
    #[error("check the path, or the command that wrote it")]
    Empty,
    #[error("lint what helm template prints")]
    Template,
    #[error("use plain spaces")]
    OddSpace,
    #[error("remove the line")]
    StrayLine,
    #[error("save the file with LF or CRLF line ends, and put --- between documents")]
    LineEnds,
    #[error("check the path")]
    Path,
    #[error("save the file as UTF-8, without them")]
    ControlCharacters,
    #[error("give each object an apiVersion and a kind, or leave this file out")]
    NotAnObject,
    #[error("check the indentation, quotes and brackets here and on the lines above")]
    Syntax,
}

impl ReadError {
    /// For a whole file or folder.
    pub fn in_file(file: &str, advice: Advice, problem: impl ToString) -> Self {
        Self { file: file.to_owned(), at: None, problem: problem.to_string(), advice }
    }

    /// The caller that knows the file fills that in.
    pub(super) fn at(at: Position, advice: Advice, problem: impl ToString) -> Self {
        Self { at: Some(at), ..Self::in_file("", advice, problem) }
    }
}

/// A position that counts from `origin`, as one in the whole file.
pub(super) fn shifted(at: Position, origin: Position) -> Position {
    match at.line {
        0 => origin,
        1 => Position { line: origin.line, column: origin.column + at.column - 1 },
        line => Position { line: origin.line + line - 1, column: at.column },
    }
}
