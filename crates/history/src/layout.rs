//! Where everything is in the store. This is a stored format, which `docs/history-format.md` describes.

use anyhow::Result;
use object_store::path::Path;
use rayward_core::history::Run;
use rayward_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Store;

pub(crate) const ROOT: &str = "v1";
pub(crate) const RUNS: &str = "runs";
pub(crate) const LOGS: &str = "logs";
pub(crate) const FOLDERS: &str = "folders";

/// Where a run's record is. Keys sort by time, and tell enough that a search by name reads no record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    pub hour: String,
    pub file: String,
    pub namespace: String,
}

/// A part of a log, which begins at byte `start` of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub start: u64,
    pub size: u64,
}

impl Key {
    pub fn of(run: &Run) -> Self {
        let file = format!("{}_{:04}_{}_{}.json", run.timeline.began.strftime("%M%S"), run.attempt, run.name, run.id);
        Self { hour: hour(run.timeline.began), file, namespace: run.namespace.clone() }
    }
}

impl Segment {
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.size)
    }
}

pub(crate) fn hour(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H").to_string()
}

/// The job's name and the run's id, from the name of a record's file.
pub(crate) fn name_and_id(file: &str) -> Option<(&str, &str)> {
    file.strip_suffix(".json")?.splitn(3, '_').nth(2)?.rsplit_once('_')
}

pub fn folder_hash(zip: &[u8]) -> String {
    hex(Sha256::new_with_prefix(zip))
}

/// The first half of a SHA-256.
pub(crate) fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

impl Store {
    pub(crate) fn record_path(&self, key: &Key) -> Path {
        self.path(&[ROOT, &key.namespace, RUNS, &key.hour, &key.file])
    }

    pub(crate) fn segment_path(&self, namespace: &str, id: &str, start: u64) -> Path {
        self.path(&[ROOT, namespace, LOGS, id, &format!("{start:015}.log")])
    }

    pub(crate) fn folder_path(&self, namespace: &str, hash: &str) -> Path {
        self.path(&[ROOT, namespace, FOLDERS, &format!("{hash}.zip")])
    }

    /// Retention counts from this, since an object's time cannot be set.
    pub(crate) async fn note_use(&self, namespace: &str, hash: &str) -> Result<()> {
        self.put(&self.path(&[ROOT, namespace, FOLDERS, &format!("{hash}.used")]), "".into()).await
    }

    /// In order.
    pub(crate) async fn segments(&self, namespace: &str, id: &str) -> Result<Vec<Segment>> {
        let objects = self.children(&self.path(&[ROOT, namespace, LOGS, id])).await?.objects;
        let start = |path: &Path| path.filename()?.strip_suffix(".log")?.parse().ok();
        let mut segments: Vec<_> =
            objects.iter().filter_map(|it| Some(Segment { start: start(&it.location)?, size: it.size })).collect();
        segments.sort();
        Ok(segments)
    }
}
