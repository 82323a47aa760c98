//! What the engine remembers about one resource. All of it may be lost at any time.

use std::time::Duration;

use rayward_core::pass::{Event, Notes, Verb};
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Meta, hash};

use crate::probes::Probes;
use crate::refusals::Refusals;

/// The API server gives up on a request after a minute.
const LATEST_LANDING: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct ReconcileState {
    pub uid: String,
    pub since: Timestamp,
    pub generation: i64,
    pub passes: u64,
    /// The writes of its latest pass that have not finished. It is not planned again before they have.
    pub outstanding: usize,
    /// Its latest pass read a kind that was still loading.
    pub awaits_watch: bool,
    /// Its latest pass needed a kind that is unavailable.
    pub misses_watch: bool,
    pub subscriptions: Vec<u64>,
    pub probes: Probes,
    pub notes: Vec<(String, Notes)>,
    pub refusals: Refusals,
    pub names: Names,
    pub warnings: Vec<Event>,
    /// Since when the planner has wanted another status than the stored one, and whether there has been a backlog since.
    pub status_wanted_since: Option<(Timestamp, bool)>,
    /// The hash of a status whose write changed nothing, and the version that it was tried on.
    pub futile_status: Option<(u64, u64)>,
    /// Until when a status write that got no answer, perhaps an earlier process's, may still land.
    status_doubted_until: Timestamp,
    /// The latest pass's successes, to be merged into one event for each reason.
    pub done: Vec<Done>,
}

pub(crate) struct Done {
    pub verb: Verb,
    pub kind: Kind,
    pub noun: &'static str,
    pub why: String,
    pub names: Vec<String>,
}

impl ReconcileState {
    /// `started` is when this process began to plan.
    pub fn new(resource: &Meta, started: Timestamp, now: Timestamp) -> Self {
        let is_inherited = resource.created < time::whole_seconds(started);
        let seed = hash::of(&[resource.uid.as_bytes(), &resource.version.to_be_bytes()]);
        Self {
            uid: resource.uid.clone(),
            since: now,
            generation: resource.generation,
            names: Names { seed, ..Names::default() },
            status_doubted_until: if is_inherited { time::after(now, LATEST_LANDING) } else { Timestamp::MIN },
            ..Self::default()
        }
    }

    pub fn doubt_status(&mut self, now: Timestamp) {
        self.status_doubted_until = time::after(now, LATEST_LANDING);
    }

    pub fn doubts_status(&self, now: Timestamp) -> bool {
        now < self.status_doubted_until
    }

    pub fn note_done(&mut self, verb: Verb, kind: Kind, noun: &'static str, name: String, why: String) {
        match self.done.iter_mut().find(|done| (done.verb, done.noun, &done.why) == (verb, noun, &why)) {
            Some(done) => done.names.push(name),
            None => self.done.push(Done { verb, kind, noun, why, names: vec![name] }),
        }
    }
}

impl Done {
    pub fn into_event(self) -> Event {
        let note = format!("{:?}d {} {}: {}", self.verb, self.kind, self.names.join(", "), self.why);
        Event::normal(format!("{:?}d{}", self.verb, self.noun), note)
    }
}

/// The seed of generated names. It moves on once names from it exist, so that none is ever used again, but not while
/// a create that got no answer could still land: its repeat must have the same name.
#[derive(Default)]
pub(crate) struct Names {
    pub seed: u64,
    unconfirmed: Vec<(String, Timestamp)>,
    spent: bool,
}

impl Names {
    pub fn doubt(&mut self, name: &str, now: Timestamp) {
        self.unconfirmed.retain(|(other, _)| other != name);
        self.unconfirmed.push((name.to_owned(), now));
    }

    pub fn confirm(&mut self, name: &str) {
        self.unconfirmed.retain(|(other, _)| other != name);
        self.spent = true;
    }

    pub fn advance(&mut self, now: Timestamp) {
        self.unconfirmed.retain(|(_, sent)| time::between(*sent, now) < LATEST_LANDING);
        if self.spent && self.unconfirmed.is_empty() {
            self.seed = hash::of(&[&self.seed.to_be_bytes()]);
            self.spent = false;
        }
    }
}
