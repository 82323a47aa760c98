//! The record of a run: one start of a job's driver, with the wait for it. An attempt that never gets as far as a
//! driver is a run too.
//!
//! This is a stored format, which `docs/history-format.md` describes: add fields with defaults, and rename none.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage::{self, Figures, Span};
use crate::time::{self, Timestamp};

pub const FORMAT: u32 = 1;
const MOST_PODS: usize = 1000;
const MOST_NOTES: usize = 100;
/// A run is looked at far more often. After a longer gap, it is not known when its pods came or went.
const LONGEST_GAP: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    #[serde(flatten)]
    pub run: Run,
    /// What it held when it was last seen.
    pub holds: Figures,
    pub pods: Vec<PodRecord>,
    pub events: Vec<Note>,
    pub log_tail: String,
    pub log_end: LogEnd,
    /// The RayJob as it was first seen, without its status.
    pub manifest: Value,
}

/// The part of a record that lists need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    pub version: u32,
    pub id: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The number of its start, as in `status.attempts`.
    pub attempt: u32,
    pub user: String,
    pub labels: BTreeMap<String, String>,
    pub state: State,
    /// Why it began.
    pub cause: String,
    /// Why it failed or was interrupted.
    pub reason: String,
    pub message: String,
    pub exit_code: Option<i32>,
    pub job_id: String,
    pub cluster: String,
    /// The pool that it asked for a cluster, and whether it got one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pool: String,
    #[serde(rename = "warm", skip_serializing_if = "std::ops::Not::not")]
    pub is_warm: bool,
    pub timeline: Timeline,
    pub usage: Vec<Span>,
    /// When it was last seen.
    pub updated: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Starting,
    Running,
    Succeeded,
    Failed,
    Stopped,
    Suspended,
    /// Its head was lost, or Kubernetes took a pod away, and the job starts again.
    Interrupted,
    Deleted,
    #[default]
    #[serde(other)]
    Unknown,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeline {
    /// Of the RayJob.
    pub created: Timestamp,
    pub began: Timestamp,
    pub head_started: Option<Timestamp>,
    pub cluster_ready: Option<Timestamp>,
    pub driver_started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodRecord {
    pub name: String,
    pub role: String,
    pub group: String,
    pub node: String,
    pub created: Timestamp,
    /// These tell how it died, and are empty if it did not.
    pub reason: String,
    pub message: String,
    pub last_words: String,
}

/// Something that went wrong on the way, such as a stall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// When it was first seen.
    pub time: Option<Timestamp>,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum LogEnd {
    /// It was read to its end.
    Whole,
    /// Its head went first, so its last lines may be missing.
    Cut,
    /// More may come.
    #[default]
    #[serde(other)]
    Open,
}

impl State {
    pub const ALL: [Self; 9] = [
        Self::Starting,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::Stopped,
        Self::Suspended,
        Self::Interrupted,
        Self::Deleted,
        Self::Unknown,
    ];

    pub fn is_over(self) -> bool {
        !matches!(self, Self::Starting | Self::Running | Self::Unknown)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, formatter)
    }
}

impl Run {
    /// It is no run, but what the copies of a pool have held on one day.
    pub fn is_of_pool(&self) -> bool {
        self.attempt == 0 && !self.pool.is_empty()
    }

    pub fn seconds(&self) -> Figures {
        let mut sum = Figures::default();
        self.usage.iter().for_each(|span| sum += span.seconds);
        sum
    }

    pub fn length(&self) -> Duration {
        time::between(self.timeline.began, self.timeline.ended.unwrap_or(self.updated))
    }
}

impl Record {
    /// Gives what has no time of its own the time at which it was seen.
    pub fn seen_at(mut self, now: Timestamp) -> Self {
        self.run.updated = now;
        self.events.iter_mut().for_each(|note| _ = note.time.get_or_insert(now));
        if self.run.state.is_over() {
            self.run.timeline.ended.get_or_insert(now);
        }
        self
    }

    /// Adds what was seen later. Nothing is forgotten: pods go, and a status moves on to the next attempt.
    pub fn absorb(&mut self, later: Self) {
        let Self { run, holds, pods, events, log_tail, log_end, manifest } = later;
        let until = run.usage.first().map_or(run.updated, |span| span.start);
        let is_long = time::between(self.run.updated, until) > LONGEST_GAP;
        let held = if is_long { self.holds.zip(holds, f64::min) } else { self.holds };
        let (mut spans, earlier) = (std::mem::take(&mut self.run.usage), self.run.timeline.clone());
        usage::charge(&mut spans, held, self.run.updated, until);
        run.usage.iter().for_each(|span| usage::append(&mut spans, span.clone()));
        let (updated, seen) = (self.run.updated.max(run.updated), run.timeline.clone());
        // Ray may tell of a success only while the attempt is cleared away.
        if !self.run.state.is_over() || (run.state == State::Succeeded && self.run.state != State::Succeeded) {
            (self.run, self.log_tail) = (run, log_tail);
        }
        (self.run.usage, self.run.updated, self.holds) = (spans, updated, holds);
        self.run.timeline = Timeline {
            head_started: earlier.head_started.or(seen.head_started),
            cluster_ready: earlier.cluster_ready.or(seen.cluster_ready),
            driver_started: earlier.driver_started.or(seen.driver_started),
            ended: earlier.ended.or(seen.ended),
            ..earlier
        };
        pods.into_iter().for_each(|pod| self.add_pod(pod));
        for note in events {
            let is_known = self.events.iter().any(|it| (&it.reason, &it.message) == (&note.reason, &note.message));
            if !is_known && self.events.len() < MOST_NOTES {
                self.events.push(note);
            }
        }
        if self.log_end == LogEnd::Open {
            self.log_end = log_end;
        }
        if self.manifest.is_null() {
            self.manifest = manifest;
        }
    }

    /// The pods stay in order of name.
    fn add_pod(&mut self, pod: PodRecord) {
        match self.pods.binary_search_by(|it| it.name.cmp(&pod.name)) {
            Ok(at) if self.pods[at].reason.is_empty() => self.pods[at] = pod,
            Ok(at) if self.pods[at].last_words.is_empty() => self.pods[at].last_words = pod.last_words,
            Err(at) if self.pods.len() < MOST_PODS => self.pods.insert(at, pod),
            _ => {}
        }
    }
}
