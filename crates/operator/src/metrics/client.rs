//! Requests to the API server, under client-go's names. As there, all of a process's clients count together.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use http::{Method, StatusCode};
use rayward_engine::metrics::Histogram;

use super::Text;

const BOUNDS: &[f64] = &[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0];

static CALLS: Mutex<Calls> = Mutex::new(Calls { by_method: BTreeMap::new(), latest_failed: false });

struct Calls {
    by_method: BTreeMap<String, (Histogram, BTreeMap<Option<StatusCode>, u64>)>,
    latest_failed: bool,
}

/// A request that waits for the head of its response. It counts when dropped, so one that times out counts too.
pub(crate) struct Call {
    method: Method,
    sent: Instant,
    status: Option<StatusCode>,
}

impl Call {
    pub fn start(method: &Method) -> Self {
        Self { method: method.clone(), sent: Instant::now(), status: None }
    }

    pub fn answered(mut self, status: StatusCode) {
        self.status = Some(status);
    }

    /// Whether the latest one went unanswered, or was not let in.
    pub fn is_failing() -> bool {
        calls().latest_failed
    }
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

fn calls() -> MutexGuard<'static, Calls> {
    CALLS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn write(text: &mut Text, host: &str) {
    let calls = calls();
    let mut family = text.counter("rest_client_requests_total", "Requests to the API server.");
    for (method, (_, statuses)) in &calls.by_method {
        for (status, count) in statuses {
            let code = status.as_ref().map_or("<error>", StatusCode::as_str);
            family.sample(&[("code", code), ("host", host), ("method", method)], count);
        }
    }
    let mut family = text.histogram("rest_client_request_duration_seconds", "Until the API server began its answer.");
    for (method, (durations, _)) in &calls.by_method {
        family.distribution(&[("host", host), ("verb", method)], durations);
    }
}
