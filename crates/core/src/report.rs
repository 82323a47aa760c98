//! The parts of a status that every kind shares.

use rayward_api::{Condition, ConditionStatus, Conditions, FieldError};
use serde::Serialize;
use serde_json::json;

use crate::options::Options;
use crate::pass::{Event, Pass, StatusWrite, Urgency};
use crate::{Cause, text};

pub const SPEC_INVALID: &str = "SpecInvalid";
pub const OPTIONS_INVALID: &str = "OptionsInvalid";
pub const PAUSED: &str = "Paused";

/// Room for Ray's traceback of a failed job, and little enough for an object that is written often.
pub const MESSAGE_LIMIT: usize = 4096;

/// Sets a condition that is always present.
pub fn set(pass: &Pass, conditions: &mut Conditions, kind: &str, status: impl Into<ConditionStatus>, cause: &Cause) {
    conditions.set(Condition {
        type_: kind.to_owned(),
        status: status.into(),
        reason: reason(&cause.reason),
        message: text::head(&cause.message, MESSAGE_LIMIT),
        last_transition_time: pass.now(),
        observed_generation: Some(pass.resource.meta.generation),
    });
}

/// Sets a condition that is present only while it holds.
pub fn flag(pass: &Pass, conditions: &mut Conditions, kind: &str, cause: Option<&Cause>) {
    match cause {
        Some(cause) => set(pass, conditions, kind, true, cause),
        None => conditions.remove(kind),
    }
}

/// Reads the resource's options, and reports those that are wrong and a pause.
pub fn options(pass: &mut Pass, conditions: &mut Conditions) -> Options {
    let (mut options, problems) = Options::read(&pass.config.default_options, &pass.resource.meta.annotations);
    let problem = (!problems.is_empty()).then(|| Cause::new("InvalidOption", problems.join("; ")));
    if let Some(problem) = &problem {
        pass.warn(&problem.reason, &problem.message);
    }
    flag(pass, conditions, OPTIONS_INVALID, problem.as_ref());
    // Every finalizer has a deadline.
    options.paused &= pass.resource.meta.deleted.is_none();
    flag(pass, conditions, PAUSED, options.paused.then(paused).as_ref());
    options
}

pub fn paused() -> Cause {
    Cause::new(PAUSED, "the operator takes no action until the annotation rayward/paused is removed")
}

/// Reports an invalid spec in a condition and an event, or clears that. Returns the cause.
pub fn validity(pass: &mut Pass, conditions: &mut Conditions, error: Option<&FieldError>) -> Option<Cause> {
    let cause = error.map(|error| {
        let part = if error.is_metadata() { "Metadata" } else { "Spec" };
        Cause::new(format!("Invalid{}{part}", pass.resource.kind), error.to_string())
    });
    if let Some(cause) = &cause {
        pass.warn(&cause.reason, &cause.message);
    }
    flag(pass, conditions, SPEC_INVALID, cause.as_ref());
    cause
}

/// Tells metrics of a pause, an invalid spec, or the first of the `others` that holds. Returns whether any does.
pub fn note_blockage(pass: &mut Pass, conditions: &Conditions, others: &[&str]) -> bool {
    let holding = [PAUSED, SPEC_INVALID].iter().chain(others).find(|kind| conditions.is_true(kind));
    holding.and_then(|kind| conditions.get(kind)).inspect(|condition| pass.note_blocked(&condition.reason)).is_some()
}

/// Whether another controller, such as MultiKueue, runs this resource. It is read apart from the rest of the spec,
/// which may be undecodable.
pub fn is_managed_elsewhere(pass: &Pass) -> bool {
    #[derive(serde::Deserialize)]
    struct Spec {
        #[serde(default, rename = "managedBy")]
        managed_by: String,
    }
    let spec = pass.resource.field::<Spec>("spec");
    spec.is_ok_and(|spec| !spec.managed_by.is_empty() && spec.managed_by != crate::keys::MANAGED_BY_VALUE)
}

/// A status with fields that KubeRay's CRDs lack.
pub trait Extended: Clone + PartialEq + Serialize {
    /// The status as those CRDs would store it.
    fn pruned(self) -> Self;
}

/// Whether `wanted` is worth a write. A stored status with none of our added fields may have had them pruned, so they
/// alone never cause one. Every status therefore sets at least one of them.
pub fn differs<S: Extended>(stored: &S, wanted: &S) -> bool {
    stored != wanted && *stored != wanted.clone().pruned()
}

pub fn write(pass: &mut Pass, status: &impl Serialize, urgency: Urgency, summary: Option<String>, events: Vec<Event>) {
    pass.set_status(StatusWrite { status: json!(status), urgency, events, summary });
}

/// The API server rejects a whole status for one reason that is not an identifier.
fn reason(text: &str) -> String {
    let word = text.trim_start_matches(|it: char| !it.is_ascii_alphabetic()).chars();
    let word: String = word.filter(char::is_ascii_alphanumeric).take(128).collect();
    if word.is_empty() { "Unknown".into() } else { word }
}
