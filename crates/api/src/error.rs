//! Errors that name the field at fault, and decoding that produces them.

use serde::de::DeserializeOwned;

pub(crate) const NOT_A_QUANTITY: &str = "is not a quantity such as 2, 500m, 1.5Gi or 1e3";

/// What is wrong with one field of a resource.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct FieldError {
    /// From the resource's root, such as `spec.workerGroupSpecs[0].minReplicas`.
    pub path: String,
    pub message: String,
    pub kind: Violation,
}

/// The kind of rule that a field breaks. Callers choose their advice by this, and never by the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    Required,
    /// The path is that of the object which lacks a field.
    MissingField,
    Forbidden,
    /// The job's submission mode does not allow the field.
    ForbiddenByMode,
    /// The list must not have the item that the field belongs to.
    ForbiddenItem,
    Negative,
    NotPositive,
    AboveMaxReplicas,
    /// Too long, too large or too many.
    OverLimit,
    NotAQuantity,
    /// The word that was found, and then the known ones.
    UnknownVariant(Vec<String>),
    NeedsGate(&'static str),
    NeedsNewerRay,
    NeedsShutdown,
    Other,
}

impl FieldError {
    pub fn new(path: impl ToString, message: impl Into<String>) -> Self {
        Self { path: path.to_string(), message: message.into(), kind: Violation::Other }
    }

    pub fn of_kind(self, kind: Violation) -> Self {
        Self { kind, ..self }
    }

    /// Whether the fault is in the resource's own metadata, such as its name, and not in its spec.
    pub fn is_metadata(&self) -> bool {
        self.path.starts_with("metadata.")
    }
}

/// Decodes the part of a resource that is found at `root_path`, such as `spec`.
pub fn decode<T: DeserializeOwned>(json: &str, root_path: &str) -> Result<T, FieldError> {
    serde_json::from_str(json).map_err(|error| {
        // Tracking the path slows decoding, so it is done only once decoding is known to fail.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let inner = tracked.err().map(|error| error.path().to_string()).filter(|path| path != ".");
        let path = match inner {
            Some(inner) if root_path.is_empty() || inner.starts_with('[') => format!("{root_path}{inner}"),
            Some(inner) => format!("{root_path}.{inner}"),
            None => root_path.to_owned(),
        };
        // The position is in JSON that the user never saw.
        let message = error.to_string();
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = without_value(message.strip_suffix(&position).unwrap_or(&message));
        FieldError { path, kind: classify(&message), message }
    })
}

/// serde's errors are only text, even those of our own types.
fn classify(message: &str) -> Violation {
    match message {
        _ if message.contains("unknown variant") => {
            Violation::UnknownVariant(message.split('`').skip(1).step_by(2).map(Into::into).collect())
        }
        _ if message.contains(NOT_A_QUANTITY) => Violation::NotAQuantity,
        _ if message.contains("missing field") => Violation::MissingField,
        _ => Violation::Other,
    }
}

/// serde quotes a value of the wrong type. It may be a password, and the message goes into an event.
fn without_value(message: &str) -> String {
    let parts = message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "));
    let Some((found, expected)) = parts else { return message.to_owned() };
    format!("invalid type: {}, expected {expected}", found.split(['`', '"']).next().unwrap_or_default().trim_end())
}

/// A user's text for a message: quoted, on one line and short.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_BYTES: usize = 80;
    let (shown, rest) = text.split_at(text.floor_char_boundary(MAX_BYTES));
    format!("{shown:?}{}", if rest.is_empty() { "" } else { "..." })
}
