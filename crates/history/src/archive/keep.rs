//! Keeps a run's record in the store.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use rayward_core::history::{FORMAT, Figures, LogEnd, Record};
use serde_json::Value;
use tokio::time::timeout;

use super::job::{Job, Part, gist};
use crate::layout::Key;
use crate::redact::Redactor;

/// A cluster that starts changes many times a second.
const LEAST_PAUSE: Duration = Duration::from_secs(2);
/// For the resource-seconds, and so that readers can tell a run that goes on from one that was lost sight of.
const REFRESH: Duration = Duration::from_secs(60);

pub(super) async fn run(job: &Job) {
    let (store, mut changes) = (&job.shared.store, job.state.subscribe());
    let path = store.record_path(&Key::of(&job.state.borrow().record.run));
    if let Some(stored) = job.persist(Part::Record, || store.get(&path)).await {
        resume(job, &stored);
    }
    loop {
        let is_due = timeout(REFRESH, changes.wait_for(|it| it.revision != it.stored_revision)).await.is_ok();
        let (json, revision, is_closed) = {
            let state = job.state.borrow();
            if !is_due && state.record.run.state.is_over() && state.record.holds == Figures::default() {
                continue;
            }
            (encode(&state.record, &job.redactor), state.revision, state.record.log_end != LogEnd::Open)
        };
        job.persist(Part::Record, || store.put(&path, json.clone())).await;
        job.shared.counters.bytes.fetch_add(if is_closed { json.len() as u64 } else { 0 }, Relaxed);
        job.state.send_modify(|state| (state.stored_revision, state.is_closed) = (revision, is_closed));
        // The clean-up waits for the write that closes it.
        let _ = timeout(LEAST_PAUSE, changes.wait_for(|it| !is_closed && it.record.log_end != LogEnd::Open)).await;
    }
}

/// Goes on from what an earlier process has stored.
fn resume(job: &Job, stored: &[u8]) {
    let Some(mut stored) = serde_json::from_slice::<Record>(stored).ok().filter(|it| it.run.version <= FORMAT) else {
        return;
    };
    let (end, before, has_let_go) = (stored.log_end, gist(&stored), stored.holds == Figures::default());
    stored.manifest = Value::String(stored.manifest.to_string());
    job.state.send_modify(|state| {
        stored.absorb(std::mem::take(&mut state.record));
        let is_same = gist(&stored) == before && has_let_go;
        (state.record, state.is_closed) = (stored, end != LogEnd::Open);
        if is_same {
            state.stored_revision = state.revision;
        }
    });
    if end != LogEnd::Open {
        job.buffer.send_modify(|buffer| buffer.end = end);
    }
}

fn encode(record: &Record, redactor: &Redactor) -> Bytes {
    let mut record = record.clone();
    record.manifest = serde_json::from_str(record.manifest.as_str().unwrap_or_default()).unwrap_or_default();
    let labels = serde_json::from_value(redactor.clone().object(serde_json::json!(record.run.labels)));
    record.run.labels = labels.unwrap_or_default();
    let of_pods = record.pods.iter_mut().flat_map(|pod| [&mut pod.message, &mut pod.last_words]);
    let of_events = record.events.iter_mut().map(|note| &mut note.message);
    let texts = [&mut record.run.message, &mut record.run.cause, &mut record.log_tail];
    for text in texts.into_iter().chain(of_pods).chain(of_events).filter(|text| !text.is_empty()) {
        *text = redactor.text(text);
    }
    serde_json::to_vec(&record).unwrap_or_default().into()
}
