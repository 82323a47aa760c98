//! When to look at the work that waits, and when what the looks find is a stall.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Subject;
use super::head::{Head, POLL, QUICK_POLL, Unanswered, hash_of, pause, rest};
use super::look::{Finding, Look};
use crate::model::stall::{Suspect, Waits};
use crate::{Cause, CauseKind, Pass, Timestamp, time};

/// How long the same thing must be seen.
const CONFIRMED_AFTER: Duration = Duration::from_secs(30);
/// Ray Train gives up a placement group after a while, and asks for it again. That gap does not end a stall.
const GAP: Duration = Duration::from_secs(7);
/// Nor does a call that fails now and then.
const OUTAGE: Duration = Duration::from_secs(30);
/// However dear a look is, a stalled cluster whose demand has changed gets one after this long.
const RECOVERY_LOOK: Duration = Duration::from_secs(30);
/// A head that fails may be overloaded.
const AFTER_FAILURE: Duration = Duration::from_secs(30);

/// Returns the cause of a stall, and when it was last seen. `is_known` says that the status tells of one.
pub fn watch(
    pass: &mut Pass,
    subject: &Subject,
    head: Result<&Head, Unanswered>,
    waits: &mut Waits,
    is_known: bool,
) -> Option<(Cause, Timestamp)> {
    let is_at_stake = waits.suspect.is_some() || (is_known && !waits.is_refuted);
    let outcome = if is_at_stake && have_pods_recovered(pass, subject, waits) {
        waits.demand = 0;
        Ok(None)
    } else {
        look_if_due(pass, subject, head, waits, is_at_stake)
    };
    match outcome {
        Ok(Some(finding)) => suspect(pass.now(), waits, finding),
        Ok(None) if is_at_stake => doubt(waits, time::after(pass.now(), GAP)),
        Err(Unanswered::Unsure) if is_at_stake => doubt(waits, time::after(pass.now(), OUTAGE)),
        _ => {}
    }
    if waits.doubted_until.is_some_and(|until| pass.reached(until)) {
        (waits.suspect, waits.doubted_until, waits.is_refuted) = (None, None, true);
    }
    let suspect = waits.suspect.as_ref().filter(|suspect| is_confirmed(suspect))?;
    waits.is_refuted = false;
    Some((suspect.cause.clone(), suspect.last_seen))
}

/// Kubernetes tells of that long before Ray does.
fn have_pods_recovered(pass: &mut Pass, subject: &Subject, waits: &Waits) -> bool {
    let cause = waits.suspect.as_ref().map(|it| &it.cause).or(subject.known.as_ref().map(|it| &it.cause));
    cause.is_some_and(|cause| cause.kind == CauseKind::WorkersMissing)
        && pass.pods_of(&subject.cluster.meta.name).iter().all(|pod| !pod.is_live() || pod.trouble.is_none())
}

fn is_confirmed(suspect: &Suspect) -> bool {
    time::between(suspect.first_seen, suspect.last_seen) >= CONFIRMED_AFTER
}

fn look_if_due(
    pass: &mut Pass,
    subject: &Subject,
    head: Result<&Head, Unanswered>,
    waits: &mut Waits,
    is_at_stake: bool,
) -> Result<Option<Finding>, Unanswered> {
    let reached = head.and_then(|head| Ok((head, head.load.ok_or(Unanswered::Unsure)?)));
    let (head, load) = reached.inspect_err(|why| {
        if *why == Unanswered::Unsure {
            waits.demand = 0;
        }
    })?;
    if load.demand.is_empty() {
        waits.demand = 0;
        return Ok(None);
    }
    let demand = hash_of(load.demand.iter().map(|demand| demand.ask.to_string()).collect::<BTreeSet<_>>());
    let is_stalled = waits.suspect.as_ref().is_some_and(is_confirmed);
    let is_due = pass.reached(waits.next_look)
        || subject.deadline.is_some_and(|deadline| waits.last_look < deadline && pass.reached(deadline))
        || (demand != waits.demand && time::between(waits.last_look, waits.next_look) <= POLL)
        || (is_stalled && demand != waits.demand && pass.elapsed(waits.last_look, RECOVERY_LOOK))
        // The demand is back after a gap, or the head after an outage.
        || (waits.demand == 0 && waits.doubted_until.is_some());
    if !is_due {
        return Err(Unanswered::Pending);
    }
    let may_scan = is_at_stake || pass.now() >= waits.next_scan;
    let suspect = waits.suspect.as_ref().map(|suspect| suspect.evidence);
    let mut look = Look { subject, head, load, number: waits.looks, suspect, rows: 0, may_scan, scan: None };
    let outcome = look.run(pass);
    let pause = match &outcome {
        Err(Unanswered::Pending) => return outcome,
        Ok(Some(_)) if waits.suspect.is_none() => CONFIRMED_AFTER,
        Ok(None) if is_at_stake => QUICK_POLL,
        Err(Unanswered::Unsure) if !is_at_stake => pause(AFTER_FAILURE, look.rows),
        _ => pause(POLL, look.rows),
    };
    if let Some(scan) = look.scan {
        // One slow answer may be chance.
        waits.next_scan = time::after(pass.now(), rest(scan.min(std::mem::replace(&mut waits.last_scan, scan))));
    }
    (waits.looks, waits.demand) = (waits.looks.wrapping_add(1), demand);
    (waits.last_look, waits.next_look) = (pass.now(), time::after(pass.now(), pause));
    pass.reached(waits.next_look);
    outcome
}

fn suspect(now: Timestamp, waits: &mut Waits, Finding { cause, evidence }: Finding) {
    let same = waits.suspect.as_ref().filter(|earlier| earlier.evidence == evidence);
    waits.is_refuted |= waits.suspect.is_some() && same.is_none();
    let first_seen = same.map_or(now, |earlier| earlier.first_seen);
    (waits.suspect, waits.doubted_until) = (Some(Suspect { cause, evidence, first_seen, last_seen: now }), None);
}

fn doubt(waits: &mut Waits, until: Timestamp) {
    waits.doubted_until = Some(waits.doubted_until.map_or(until, |earlier| earlier.min(until)));
}
