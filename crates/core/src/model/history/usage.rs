//! Resource-seconds, held and idle.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::time::{self, Timestamp};

const DAY: i64 = 86_400;

/// Amounts at one moment, or their sums over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Figures {
    pub gpus_held: f64,
    pub gpus_idle: f64,
    pub cpus_held: f64,
    pub cpus_idle: f64,
}

/// A run's part of one day, in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Span {
    pub start: Timestamp,
    pub end: Timestamp,
    pub seconds: Figures,
}

impl Figures {
    pub fn times(self, factor: f64) -> Self {
        self.zip(self, |own, _| own * factor)
    }

    pub(super) fn zip(self, other: Self, join: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            gpus_held: join(self.gpus_held, other.gpus_held),
            gpus_idle: join(self.gpus_idle, other.gpus_idle),
            cpus_held: join(self.cpus_held, other.cpus_held),
            cpus_idle: join(self.cpus_idle, other.cpus_idle),
        }
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip(other, |own, other| own + other);
    }
}

impl Span {
    /// What falls into a period, if the use was even.
    pub fn within(&self, since: Timestamp, until: Timestamp) -> Figures {
        let (part, whole) =
            (time::between(self.start.max(since), self.end.min(until)), time::between(self.start, self.end));
        if part.is_zero() { Figures::default() } else { self.seconds.times(part.div_duration_f64(whole)) }
    }
}

/// Adds the time for which `amounts` were held.
pub(super) fn charge(spans: &mut Vec<Span>, amounts: Figures, mut start: Timestamp, until: Timestamp) {
    while start < until && amounts != Figures::default() {
        let end = Timestamp::from_second((day(start) + 1) * DAY).map_or(until, |midnight| midnight.min(until));
        append(spans, Span { start, end, seconds: amounts.times(time::between(start, end).as_secs_f64()) });
        start = end;
    }
}

pub(super) fn append(spans: &mut Vec<Span>, span: Span) {
    match spans.last_mut().filter(|last| day(last.start) == day(span.start)) {
        Some(last) => {
            last.end = last.end.max(span.end);
            last.seconds += span.seconds;
        }
        None => spans.push(span),
    }
}

fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(DAY)
}
