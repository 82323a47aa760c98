//! One run in memory: what the planner has told of it, and how far the store has it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use rayward_core::history::{Figures, Keep, Kept, LogEnd, LogSource, Record};
use rayward_core::ray::Endpoint;
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, keys};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep, timeout};

use super::shared::{Shared, steady};
use crate::redact::Redactor;

/// The longest that a clean-up waits for the store.
pub(super) const LAST_WAIT: Duration = Duration::from_secs(20);
/// A last call is answered this late, unless the run is settled sooner.
const ANSWER_WITHIN: Duration = Duration::from_secs(1);
const SLOW: Duration = Duration::from_secs(5);

pub(super) struct Job {
    pub shared: Arc<Shared>,
    pub namespace: String,
    pub id: String,
    /// It knows the secrets of the spec.
    pub redactor: Redactor,
    /// See [`Keep::hidden_lines`].
    pub hidden_lines: usize,
    pub state: watch::Sender<State>,
    pub buffer: watch::Sender<Buffer>,
}

pub(super) struct State {
    /// Redacted only as it is written.
    pub record: Record,
    /// Counts the changes of the record that are worth a write at once.
    pub revision: u64,
    pub stored_revision: u64,
    /// The store has the log's end, and a record that says so. Later changes, such as pods that go, hold nothing up.
    pub is_closed: bool,
    pub source: LogSource,
    /// When the planner said that the log has all that it will get.
    pub last_call: Option<Instant>,
    seen: Instant,
    /// Of the record, and of the log.
    trouble: [Option<String>; 2],
}

/// The end of the log, as far as it has been read and is not in a finished segment.
#[derive(Default)]
pub(super) struct Buffer {
    pub start: u64,
    pub bytes: Vec<u8>,
    /// No more will be read, unless it is open.
    pub end: LogEnd,
    pub leave_to_grow: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy)]
pub(super) enum Part {
    Record,
    Log,
}

impl State {
    fn trouble(&self) -> Option<&String> {
        self.trouble.iter().flatten().next()
    }
}

impl Job {
    pub fn new(shared: Arc<Shared>, keep: &Keep) -> Self {
        let (run, mut redactor) = (&keep.record.run, Redactor::default());
        let names = [&run.namespace, &run.name, &run.cluster, &run.user].into_iter().chain(run.labels.values());
        names.for_each(|name| redactor.keep(name));
        let annotations = keep.annotations.iter().filter(|(key, _)| !key.starts_with(keys::STATE_PREFIX));
        let annotations = Value::from_iter(annotations.map(|(key, value)| (key.as_str(), value.as_str())));
        let manifest = json!({
            "apiVersion": Kind::RayJob.api().version,
            "kind": Kind::RayJob.name(),
            "metadata": {"labels": run.labels, "annotations": annotations},
            "spec": serde_json::from_str::<Value>(&keep.spec).unwrap_or_default(),
        });
        redactor.learn(&manifest);
        redactor.learn(&serde_json::from_str(keep.cluster_spec.as_deref().unwrap_or_default()).unwrap_or_default());
        // As text, it takes a tenth of the memory.
        let manifest = Value::String(redactor.object(manifest).to_string());
        let record = Record { manifest, ..keep.record.clone() }.seen_at(time::whole_seconds(Timestamp::now()));
        let (source, trouble) = (LogSource::Unknown, Default::default());
        let state = State {
            record,
            revision: 1,
            stored_revision: 0,
            is_closed: false,
            source,
            last_call: None,
            seen: Instant::now(),
            trouble,
        };
        let (namespace, id) = (run.namespace.clone(), run.id.clone());
        Self {
            shared,
            namespace,
            id,
            redactor,
            hidden_lines: keep.hidden_lines,
            state: watch::Sender::new(state),
            buffer: watch::Sender::default(),
        }
    }

    pub async fn observe(&self, keep: &Keep) -> Kept {
        self.state.send_modify(|state| {
            let before = gist(&state.record);
            state.record.absorb(keep.record.clone().seen_at(time::whole_seconds(Timestamp::now())));
            state.revision += u64::from(gist(&state.record) != before);
            state.seen = Instant::now();
            if keep.log != LogSource::Unknown {
                state.source = keep.log.clone();
            }
            if keep.is_last {
                state.last_call.get_or_insert_with(Instant::now);
            }
        });
        if keep.is_last {
            let _ = timeout(ANSWER_WITHIN, self.state.subscribe().wait_for(|state| self.is_settled(state))).await;
        }
        let state = self.state.borrow();
        Kept { is_settled: self.is_settled(&state), trouble: state.trouble().cloned() }
    }

    fn is_settled(&self, state: &State) -> bool {
        // What has been read waits here, so the head need not wait for a store in trouble.
        let is_in_memory = state.trouble().is_some() && self.buffer.borrow().end != LogEnd::Open;
        state.is_closed || state.last_call.is_some_and(|time| is_in_memory || time.elapsed() >= LAST_WAIT)
    }

    /// How long the planner has not called.
    pub fn silence(&self) -> Duration {
        self.state.borrow().seen.elapsed()
    }

    pub fn is_done(&self) -> bool {
        let state = self.state.borrow();
        state.is_closed && state.stored_revision == state.revision
    }

    /// The planner has lost sight of the run, so what is known of it is all.
    pub fn abandon(&self) {
        self.state.send_modify(|state| _ = state.last_call.get_or_insert_with(Instant::now));
    }

    /// Where the log is, and under which id.
    pub fn head(&self) -> Option<(Endpoint, String)> {
        let state = self.state.borrow();
        let LogSource::Head(endpoint) = &state.source else { return None };
        Some((endpoint.clone(), state.record.run.job_id.clone()))
    }

    /// Repeats a request to the store until it works. Meanwhile the run is in trouble.
    pub async fn persist<T, F: Future<Output = Result<T>>>(&self, part: Part, request: impl Fn() -> F) -> T {
        for failures in 1.. {
            let mut attempt = std::pin::pin!(async {
                let _turn = self.shared.requests.acquire().await;
                request().await
            });
            let outcome = match timeout(SLOW, &mut attempt).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    self.set_trouble(
                        part,
                        Some(format!("the store has not answered within {} s", SLOW.as_secs())),
                        false,
                    );
                    attempt.await
                }
            };
            match outcome {
                Ok(value) => {
                    self.set_trouble(part, None, true);
                    return value;
                }
                Err(error) => {
                    self.shared.counters.errors.fetch_add(1, Relaxed);
                    self.set_trouble(part, Some(steady(&error)), failures == 1);
                }
            }
            sleep(time::doubling(Duration::from_millis(250), SLOW, failures)).await;
        }
        std::future::pending().await
    }

    fn set_trouble(&self, part: Part, why: Option<String>, replaces: bool) {
        self.state.send_if_modified(|state| {
            let (was_behind, own) = (state.trouble().is_some(), &mut state.trouble[part as usize]);
            let is_news = *own != why && (replaces || own.is_none());
            if is_news {
                *own = why;
            }
            let behind = &self.shared.counters.behind;
            match (was_behind, state.trouble().is_some()) {
                (false, true) => _ = behind.fetch_add(1, Relaxed),
                (true, false) => _ = behind.fetch_sub(1, Relaxed),
                _ => {}
            }
            is_news
        });
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.shared.counters.behind.fetch_sub(self.state.borrow().trouble().is_some().into(), Relaxed);
    }
}

/// A hash of all but what changes with the mere passing of time.
pub(super) fn gist(record: &Record) -> u64 {
    let Record { run, pods, events, holds, log_end, .. } = record;
    let has_let_go = *holds == Figures::default();
    let parts =
        json!([run.state, run.message, run.job_id, run.labels, run.timeline, pods, events, has_let_go, log_end]);
    rayward_core::hash::of_json(&parts)
}
