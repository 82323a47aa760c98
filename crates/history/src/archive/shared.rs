//! What the work on all runs shares: the store, the limits and the counters.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use rayward_core::text;
use tokio::sync::Semaphore;

use crate::Store;

const REQUESTS_AT_ONCE: usize = 32;
/// So many logs at a time may have a large buffer.
const LARGE_BUFFERS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub retention: Duration,
    /// Of the whole store, in bytes.
    pub size: Option<u64>,
    /// Of one log. Half is for its beginning, and half for its end.
    pub log: u64,
}

#[derive(Debug, Default)]
pub struct Counters {
    /// The runs whose last write has failed, or is slow.
    pub behind: AtomicU64,
    pub errors: AtomicU64,
    /// What has been added to the store.
    pub bytes: AtomicU64,
    /// At the last sweep.
    pub size: AtomicU64,
}

pub(super) struct Shared {
    pub store: Store,
    pub ray: rayward_ray::Client,
    pub limits: Limits,
    pub counters: Arc<Counters>,
    pub requests: Semaphore,
    pub large_buffers: Arc<Semaphore>,
}

impl Shared {
    pub fn new(store: Store, ray: rayward_ray::Client, limits: Limits, counters: Arc<Counters>) -> Self {
        Self {
            store,
            ray,
            limits,
            counters,
            requests: Semaphore::new(REQUESTS_AT_ONCE),
            large_buffers: Arc::new(Semaphore::new(LARGE_BUFFERS)),
        }
    }
}

/// An error for a status. `object_store` says how long it has tried, which would make each failure a new write.
pub(super) fn steady(error: &anyhow::Error) -> String {
    let words = format!("{error:#}");
    let is_duration =
        |word: &&str| word.starts_with(|it: char| it.is_ascii_digit()) && word.trim_end_matches(',').ends_with('s');
    text::head(&Vec::from_iter(words.split_whitespace().filter(|word| !is_duration(word))).join(" "), 400)
}
