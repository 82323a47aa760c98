//! Which resources read what in their latest pass.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rayward_core::Kind;
use rayward_core::pass::Read;

use crate::queue::Key;

/// Reads are kept as hashes. A collision costs one needless pass.
#[derive(Default)]
pub(crate) struct Subscriptions(BTreeMap<u64, Vec<Key>>);

pub(crate) fn topic(namespace: &str, kind: Kind, parent_kind: Option<Kind>, name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (namespace, kind, parent_kind, name).hash(&mut hasher);
    hasher.finish()
}

impl Subscriptions {
    pub fn readers(&self, topic: u64) -> &[Key] {
        self.0.get(&topic).map_or(&[], Vec::as_slice)
    }

    /// Replaces a reader's `current` topics with those of `reads`.
    pub fn update(&mut self, reader: &Key, current: &mut Vec<u64>, reads: &[Read]) {
        let topic = |read: &Read| topic(read.kind.scope(reader.namespace()), read.kind, read.parent_kind, &read.name);
        let mut topics: Vec<u64> = reads.iter().map(topic).collect();
        topics.sort_unstable();
        topics.dedup();
        topics.shrink_to_fit();
        for dropped in current.iter().filter(|old| topics.binary_search(old).is_err()) {
            if let Some(readers) = self.0.get_mut(dropped) {
                readers.retain(|other| other != reader);
                if readers.is_empty() {
                    self.0.remove(dropped);
                }
            }
        }
        for added in topics.iter().filter(|new| current.binary_search(new).is_err()) {
            self.0.entry(*added).or_insert_with(|| Vec::with_capacity(1)).push(reader.clone());
        }
        *current = topics;
    }
}
