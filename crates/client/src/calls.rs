//! Counts requests to the API server. As in client-go, all of a process's clients count together.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use http::{Method, StatusCode};
use rayward_engine::metrics::Histogram;

const BOUNDS: &[f64] = &[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0];

static CALLS: Mutex<Calls> = Mutex::new(Calls { by_method: BTreeMap::new(), latest_failed: false });

pub struct Calls {
    /// How long they took, and how many got each status.
    pub by_method: BTreeMap<String, (Histogram, BTreeMap<Option<StatusCode>, u64>)>,
    /// Whether the latest one went unanswered, or was not let in.
    pub latest_failed: bool,
}

/// A request that waits for the head of its response. It counts when dropped, so one that times out counts too.
pub(crate) struct Call {
    pub method: Method,
    pub sent: Instant,
    pub status: Option<StatusCode>,
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut calls = calls();
        calls.latest_failed = self.status.is_none_or(|status| status == StatusCode::UNAUTHORIZED);
        let entry = calls.by_method.entry(self.method.to_string());
        let (durations, statuses) = entry.or_insert_with(|| (Histogram::new(BOUNDS), BTreeMap::new()));
        durations.observe(self.sent.elapsed());
        *statuses.entry(self.status).or_default() += 1;
    }
}

pub fn calls() -> MutexGuard<'static, Calls> {
    CALLS.lock().unwrap_or_else(PoisonError::into_inner)
}
