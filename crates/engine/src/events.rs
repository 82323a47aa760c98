//! Kubernetes events. They are best effort: the backlog is bounded, and normal ones yield to real work.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rayward_core::pass::Event;
use rayward_core::text;
use rayward_core::time::{self, Timestamp};
use serde_json::json;

use crate::io::{ApiRequest, Method, Target};
use crate::queue::Key;
use crate::throttle::Throttle;

const BACKLOG_LIMIT: usize = 4096;
const IN_FLIGHT_LIMIT: usize = 4;
/// The API server's limit.
const NOTE_LIMIT: usize = 1024;
/// More creations than this, at once and then per second, are a flood.
const CALM_BURST: u32 = 50;
const CALM_RATE: f64 = 5.0;
/// A flood is over after this long without a creation.
const EBB: Duration = Duration::from_secs(2);
const LONGEST_HOLD: Duration = Duration::from_secs(60);

pub(crate) struct Events {
    calm: Throttle,
    flood: Option<Flood>,
    warnings: VecDeque<Pending>,
    normal: VecDeque<Pending>,
    in_flight: usize,
    sent: u64,
}

struct Pending {
    about: Key,
    uid: Box<str>,
    event: Event,
    time: Timestamp,
}

impl Pending {
    fn new(about: &Key, uid: &str, event: Event, time: Timestamp) -> Self {
        let event = Event { note: text::head(&event.note, NOTE_LIMIT), ..event };
        Self { about: about.clone(), uid: uid.into(), event, time }
    }
}

/// During a flood, each resource's creations are held back and merged into one event.
struct Flood {
    began: Timestamp,
    latest: Timestamp,
    held: BTreeMap<Key, Pending>,
}

impl Default for Events {
    fn default() -> Self {
        let calm = Throttle::new(CALM_RATE, CALM_BURST);
        Self { calm, flood: None, warnings: VecDeque::new(), normal: VecDeque::new(), in_flight: 0, sent: 0 }
    }
}

impl Events {
    pub fn push(&mut self, about: &Key, uid: &str, event: Event, now: Timestamp) {
        self.queue(Pending::new(about, uid, event, now));
    }

    /// For an event that says that something was created. In a flood, these are merged.
    pub fn push_creation(&mut self, about: &Key, uid: &str, event: Event, now: Timestamp) {
        if self.flood.is_some() || self.calm.open_at() > now {
            return self.hold(Pending::new(about, uid, event, now));
        }
        self.calm.spend(now);
        self.push(about, uid, event, now);
    }

    /// When held events are let go, unless more come.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.flood.as_ref().map(|flood| time::after(flood.latest, EBB).min(time::after(flood.began, LONGEST_HOLD)))
    }

    pub fn release_due(&mut self, now: Timestamp) {
        if self.next_due().is_some_and(|due| due <= now) {
            self.flood.take().into_iter().flat_map(|flood| flood.held.into_values()).for_each(|it| self.queue(it));
        }
    }

    fn hold(&mut self, new: Pending) {
        let flood = self.flood.get_or_insert(Flood { began: new.time, latest: new.time, held: BTreeMap::new() });
        flood.latest = new.time;
        let fits =
            |old: &&mut Pending| old.uid == new.uid && old.event.note.len() + new.event.note.len() + 2 <= NOTE_LIMIT;
        if let Some(old) = flood.held.get_mut(&new.about).filter(fits) {
            old.event.note.extend(["; ", &new.event.note]);
        } else if let Some(old) = flood.held.insert(new.about.clone(), new) {
            self.queue(old);
        }
    }

    fn queue(&mut self, pending: Pending) {
        let backlog = if pending.event.warning { &mut self.warnings } else { &mut self.normal };
        if backlog.len() == BACKLOG_LIMIT {
            backlog.pop_front();
        }
        backlog.push_back(pending);
    }

    /// While there is other work, only warnings go, one at a time.
    pub fn has_next(&self, idle: bool) -> bool {
        if idle {
            self.in_flight < IN_FLIGHT_LIMIT && !(self.warnings.is_empty() && self.normal.is_empty())
        } else {
            self.in_flight == 0 && !self.warnings.is_empty()
        }
    }

    pub fn next(&mut self, instance: &str) -> Option<ApiRequest> {
        let Pending { about, uid, event, time } = self.warnings.pop_front().or_else(|| self.normal.pop_front())?;
        self.in_flight += 1;
        self.sent += 1;
        let name = about.name();
        let name = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let body = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{name}.{:x}{:x}", time.as_microsecond(), self.sent)},
            "eventTime": format!("{time:.6}"),
            "reportingController": "ray.io/rayward",
            "reportingInstance": instance,
            "action": "Reconcile",
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "note": event.note,
            "regarding": {
                "apiVersion": about.kind().api().version,
                "kind": about.kind().name(),
                "namespace": about.namespace(),
                "name": about.name(),
                "uid": uid,
            },
        });
        let namespace = about.namespace().into();
        Some(ApiRequest { method: Method::Post, namespace, target: Target::Events, body: Some(body) })
    }

    pub fn finish_one(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }
}

#[cfg(test)]
mod tests {
    use rayward_core::Kind;

    use super::*;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn push(events: &mut Events, name: &str, reason: &str, note: &str, now: Timestamp) {
        let push = if reason.starts_with("Created") { Events::push_creation } else { Events::push };
        push(events, &Key::new(Kind::RayCluster, "ml", name), name, Event::normal(reason, note), now);
    }

    /// The reason and note of each event that would be sent now.
    fn drain(events: &mut Events, now: Timestamp) -> Vec<String> {
        events.release_due(now);
        let ready = events.warnings.drain(..).chain(events.normal.drain(..));
        ready.map(|it| format!("{}: {}", it.event.reason, it.event.note)).collect()
    }

    fn at_the_limit_of_calm() -> Events {
        let mut events = Events::default();
        (0..CALM_BURST).for_each(|_| push(&mut events, "other", "CreatedService", "", START));
        assert_eq!(drain(&mut events, START).len(), CALM_BURST as usize);
        events
    }

    #[test]
    fn in_a_flood_a_resources_creations_wait_and_become_one_event() {
        let mut events = at_the_limit_of_calm();
        push(&mut events, "a", "CreatedService", "service", START);
        push(&mut events, "b", "CreatedHeadPod", "another head", START);
        push(&mut events, "a", "DeletedHeadPod", "evicted", START);
        push(&mut events, "a", "CreatedHeadPod", "head", START);
        assert_eq!(drain(&mut events, START), ["DeletedHeadPod: evicted"]);

        let later = events.next_due().unwrap();
        assert_eq!(drain(&mut events, later), ["CreatedService: service; head", "CreatedHeadPod: another head"]);
        push(&mut events, "a", "CreatedWorkerPod", "worker", later);
        assert_eq!(drain(&mut events, later), ["CreatedWorkerPod: worker"]);
    }

    #[test]
    fn merging_cuts_no_note_short() {
        let (mut events, long) = (at_the_limit_of_calm(), "x".repeat(NOTE_LIMIT / 2));
        push(&mut events, "a", "CreatedWorkerPod", &long, START);
        push(&mut events, "a", "CreatedWorkerPod", &long, START);
        assert_eq!(drain(&mut events, time::after(START, EBB)), vec![format!("CreatedWorkerPod: {long}"); 2]);
    }

    #[test]
    fn a_flood_that_goes_on_holds_nothing_for_ever() {
        let mut events = at_the_limit_of_calm();
        for second in 0..=LONGEST_HOLD.as_secs() {
            let now = time::after(START, Duration::from_secs(second));
            push(&mut events, "a", "CreatedWorkerPod", "worker", now);
            assert_eq!(drain(&mut events, now).len(), usize::from(second == LONGEST_HOLD.as_secs()));
        }
    }
}
