//! Finds the work that waits inside Ray for something that will not come.
//!
//! One cheap question, the [load](Load), is asked all the time. Only while it shows work that waits is there a *look*,
//! which asks the dearer ones, each only if the answers so far leave a stall possible. A stall is reported once two
//! looks, half a minute apart, find the same thing. Whatever is unsure is no stall.

mod capacity;
mod fit;
mod head;
mod installs;
mod look;
mod restarts;
mod subject;
#[cfg(test)]
mod tests;
mod waits;
mod words;

use rayward_api::Conditions;

use self::head::{POLL, QUICK_POLL, hash_of, reach};
pub use self::subject::{Scope, Subject};
pub use self::words::SUPERVISOR;
use crate::model::stall::Notes;
use crate::ray_state::Load;
use crate::{CauseKind, ClusterConfig, Pass, RayPod, STALLED, Stall, Timestamp, report};

#[derive(Default)]
pub struct Seen<'a> {
    pub stall: Option<Stall>,
    /// When this process last saw that the stall holds.
    pub confirmed: Option<Timestamp>,
    /// The fields of a runtime environment that is slow to install.
    pub installing: Option<String>,
    pub load: Option<&'a Load>,
}

pub fn watch<'a>(pass: &mut Pass<'a>, subject: Subject) -> Seen<'a> {
    let whose = if let Scope::Job { whose, .. } = &subject.scope { Some(whose) } else { None };
    let topic = format!("{} {} {:x}", subject.head.meta().uid, subject.head.main.restarts, hash_of(whose));
    let mut notes = pass.notes(&topic).cloned().unwrap_or_else(|| Notes { began: pass.now(), ..Notes::default() });
    let every = if notes.waits.doubted_until.is_some() { QUICK_POLL } else { POLL };
    let head = reach(pass, subject.cluster, subject.head, every);
    let head = head.as_ref().map_err(|why| *why);
    let (restarting, waiting) =
        subject.known.iter().partition::<Vec<_>, _>(|known| known.cause.kind == CauseKind::ActorRestarting);
    let waits = waits::watch(pass, &subject, head, &mut notes.waits, !waiting.is_empty());
    let restarts = restarts::watch(pass, &subject, head.ok(), &mut notes, !restarting.is_empty());
    let installing = installs::watch(pass, &subject, head.ok(), &mut notes.installs);
    let stands = if restarting.is_empty() { !notes.waits.is_refuted } else { !restarts::has_had_time(pass, &notes) };
    pass.keep_notes(topic, notes);
    let (stall, confirmed) = match waits.or(restarts) {
        Some((cause, confirmed)) => {
            (Some(Stall { cause, since: subject.known.map_or(pass.now(), |known| known.since) }), Some(confirmed))
        }
        None => (subject.known.filter(|_| stands), None),
    };
    Seen { stall, confirmed, installing, load: head.ok().and_then(|head| head.load) }
}

/// For a cluster whose job or service watches it for stalls.
pub fn load<'a>(pass: &mut Pass<'a>, cluster: ClusterConfig, head: RayPod) -> Option<&'a Load> {
    reach(pass, cluster, head, POLL).ok()?.load
}

/// Sets or clears the condition, and tells events and metrics.
pub fn report(pass: &mut Pass, conditions: &mut Conditions, stall: Option<&Stall>) {
    let cause = stall.map(|stall| &stall.cause);
    cause.inspect(|cause| pass.note_stalled(&cause.reason));
    report::alert(pass, conditions, STALLED, cause);
    if let Some((condition, stall)) = conditions.0.iter_mut().find(|it| it.type_ == STALLED).zip(stall) {
        condition.last_transition_time = stall.since;
    }
}
