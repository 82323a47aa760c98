//! The parts of a status that every kind shares.

use rayward_api::{Condition, ConditionStatus, Conditions, FieldError};
use serde::Serialize;
use serde_json::json;

use crate::options::Options;
use crate::pass::{EARLY_REPLACEMENT, Event, Pass, Refusal, STATUS, StatusWrite, Urgency, record};
use crate::{Cause, CauseKind, Kind, text};

pub const READY: &str = "Ready";
pub const SPEC_INVALID: &str = "SpecInvalid";
pub const OPTIONS_INVALID: &str = "OptionsInvalid";
pub const PAUSED: &str = "Paused";
pub const WRITE_REFUSED: &str = "WriteRefused";

/// Room for Ray's traceback of a failed job, and little enough for an object that is written often.
pub const MESSAGE_LIMIT: usize = 4096;

/// Sets a condition that is always present.
pub fn set(pass: &Pass, conditions: &mut Conditions, kind: &str, status: impl Into<ConditionStatus>, cause: &Cause) {
    conditions.set(Condition {
        type_: kind.to_owned(),
        status: status.into(),
        reason: reason(&cause.reason),
        message: text::head(&cause.text(), MESSAGE_LIMIT),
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

/// Like [`flag`], with a warning event.
pub fn alert(pass: &mut Pass, conditions: &mut Conditions, kind: &str, cause: Option<&Cause>) {
    cause.inspect(|cause| pass.warn_of(cause));
    flag(pass, conditions, kind, cause);
}

/// Reads the resource's options. Reports those that are wrong, a pause, and a write that is refused.
pub fn options(pass: &mut Pass, conditions: &mut Conditions) -> Options {
    let (mut options, problems) = Options::read(&pass.config.default_options, &pass.resource.meta.annotations);
    let problem = (!problems.is_empty()).then(|| Cause::new(CauseKind::InvalidOption, problems.join("; ")));
    alert(pass, conditions, OPTIONS_INVALID, problem.as_ref());
    let is_unreadable = record::later_format(&pass.resource.meta).is_some();
    // Every finalizer has a deadline.
    options.paused = (options.paused || is_unreadable) && pass.resource.meta.deleted.is_none();
    let pause = options.paused.then(|| paused(pass));
    if let Some(pause) = pause.as_ref().filter(|_| is_unreadable) {
        pass.warn_of(pause);
    }
    flag(pass, conditions, PAUSED, pause.as_ref());
    let refusal = refused(pass);
    flag(pass, conditions, WRITE_REFUSED, refusal.as_ref());
    options
}

pub fn paused(pass: &Pass) -> Cause {
    let Some(format) = record::later_format(&pass.resource.meta) else {
        let message = "the operator takes no action until the annotation rayward/paused is removed";
        return Cause::new(CauseKind::Paused, message);
    };
    let message =
        format!("its record has format version {format}, so the operator takes no action until it is upgraded");
    Cause::new(CauseKind::RecordTooNew, message)
}

/// The resource's refused writes, and those that its clusters cannot report themselves.
fn refused(pass: &mut Pass) -> Option<Cause> {
    let describe = |Refusal { verb, kind, subject, is_name, words }| {
        let what = if is_name { format!("{kind} {subject}") } else { subject.to_owned() };
        format!("cannot {} {what}: {words}", verb.as_str())
    };
    let own = pass
        .refusals(pass.resource)
        .into_iter()
        .filter(|refusal| ![STATUS, EARLY_REPLACEMENT].contains(&refusal.subject));
    let mut all: Vec<String> = own.map(describe).collect();
    if matches!(pass.resource.kind, Kind::RayJob | Kind::RayService) {
        for cluster in pass.owned(Kind::RayCluster) {
            all.extend(refused_status(pass, &cluster.meta.name).map(|cause| cause.text()));
        }
    }
    all.sort();
    (!all.is_empty()).then(|| Cause::classify("RefusedByAPIServer", all.join("; ")))
}

pub fn refused_status(pass: &mut Pass, cluster: &str) -> Option<Cause> {
    let object = pass.get(Kind::RayCluster, cluster)?;
    let Refusal { words, .. } = pass.refusals(object).into_iter().find(|refusal| refusal.subject == STATUS)?;
    Some(Cause::classify("RefusedByAPIServer", format!("cannot update the status of RayCluster {cluster}: {words}")))
}

/// Whether a resource that is being deleted has a refusal to report or to clear.
pub fn concerns_refusal(stored: &Conditions, conditions: &Conditions) -> bool {
    stored.is_true(WRITE_REFUSED) || conditions.is_true(WRITE_REFUSED)
}

/// Reports an invalid spec in a condition and an event, or clears that. Returns the cause.
pub fn validity(pass: &mut Pass, conditions: &mut Conditions, error: Option<&FieldError>) -> Option<Cause> {
    let cause = error.map(|error| {
        let part = if error.is_metadata() { "Metadata" } else { "Spec" };
        Cause::classify(format!("Invalid{}{part}", pass.resource.kind), error.to_string())
    });
    alert(pass, conditions, SPEC_INVALID, cause.as_ref());
    cause
}

/// Tells metrics of a pause, an invalid spec, or the first of the `others` that holds. Returns whether any does.
pub fn note_blockage(pass: &mut Pass, conditions: &Conditions, others: &[&str]) -> bool {
    let holding =
        [PAUSED, SPEC_INVALID].iter().chain(others).chain(&[WRITE_REFUSED]).find(|kind| conditions.is_true(kind));
    holding.and_then(|kind| conditions.get(kind)).inspect(|condition| pass.note_blocked(&condition.reason)).is_some()
}

pub fn write(pass: &mut Pass, status: &impl Serialize, urgency: Urgency, summary: Option<String>, events: Vec<Event>) {
    let record = pass.next_record.as_deref().or(pass.resource.meta.record.as_deref());
    let status = pass.resource.status_with(json!(status), record);
    let urgency = if pass.next_record.is_some() { Urgency::Now } else { urgency };
    pass.set_status(StatusWrite { status, urgency, events, summary });
}

/// The API server rejects a whole status for one reason that is not an identifier.
fn reason(text: &str) -> String {
    let word = text.trim_start_matches(|it: char| !it.is_ascii_alphabetic()).chars();
    let word: String = word.filter(char::is_ascii_alphanumeric).take(128).collect();
    if word.is_empty() { "Unknown".into() } else { word }
}
