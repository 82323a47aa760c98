//! Takes in what watches report, and queues the resources that it concerns.

use std::time::Duration;

use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object};

use super::Engine;
use crate::index::Change;
use crate::io::{WatchEvent, WatchKey};
use crate::queue::Key;
use crate::subscriptions::topic;
use crate::watches::{ListAge, Progress};

/// Wait before overwriting a cluster's status that somebody else wrote. KubeRay does, and its tests rely on it.
const STATUS_REPAIR_DELAY: Duration = Duration::from_secs(30);

impl Engine {
    /// Takes a whole list. `false` means that it is older than the cache and was ignored: list again.
    #[must_use]
    pub fn handle_list(&mut self, watch: &WatchKey, objects: Vec<Object>, version: u64, now: Timestamp) -> bool {
        let Some(state) = self.watches.state_mut(watch) else { return true };
        let age = state.judge_list(version);
        if matches!(age, ListAge::Old) {
            return false;
        }
        let before = std::mem::replace(&mut state.progress, Progress::Current);
        if matches!(age, ListAge::Restored) {
            self.replace(watch, Vec::new(), u64::MAX, now);
        }
        objects.iter().for_each(|object| self.note_writer(object, true, now));
        self.replace(watch, objects, version, now);
        self.watch_changed(watch, &before);
        true
    }

    pub fn handle_event(&mut self, watch: &WatchKey, event: WatchEvent, now: Timestamp) {
        let version = match &event {
            WatchEvent::Changed(object) | WatchEvent::Deleted(object) => object.meta.version,
            WatchEvent::Bookmark(version) => *version,
        };
        let Some(state) = self.watches.state_mut(watch).filter(|state| state.version <= version) else { return };
        state.version = version;
        let change = match event {
            WatchEvent::Changed(object) => {
                self.note_writer(&object, false, now);
                self.index.put(object, now)
            }
            WatchEvent::Deleted(object) => self.index.remove(object, now),
            WatchEvent::Bookmark(_) => None,
        };
        self.announce(change, now);
    }

    /// The watch has ended because its CRD or a permission is missing. `why` says which, for a resource's status.
    pub fn handle_unavailable(&mut self, watch: &WatchKey, why: String, now: Timestamp) {
        let Some(state) = self.watches.state_mut(watch) else { return };
        let before = state.fail(why.clone(), now);
        if before != Progress::Unavailable(why.clone()) {
            match watch.kind.is_essential() {
                true => tracing::warn!(kind = %watch.kind, "cannot watch: {why}"),
                false => tracing::info!(kind = %watch.kind, "cannot watch: {why}"),
            }
        }
        if watch.kind.is_essential() || watch.kind.is_resource() {
            self.watches.retry(watch.kind, watch.namespace.as_deref().unwrap_or_default());
        } else {
            self.replace(watch, Vec::new(), u64::MAX, now);
            // Those that need the kind ask for the next try.
            self.watch_changed(watch, &before);
        }
    }

    /// Takes an object from the reply to one of our own requests, if the watch has yet to show it.
    pub(super) fn learn(&mut self, object: Object, now: Timestamp) {
        let state = self.watches.state(object.kind, &object.meta.namespace);
        if state.is_some_and(|state| state.progress == Progress::Current && state.version < object.meta.version) {
            let change = self.index.put(object, now);
            self.announce(change, now);
        }
    }

    /// Keeps a resource without its last finalizer until the watch shows it gone, unless it has already.
    pub(super) fn learn_released(&mut self, object: Object, now: Timestamp) {
        let meta = &object.meta;
        if self.index.get(&meta.namespace, object.kind, &meta.name).is_some_and(|known| known.meta.uid == meta.uid) {
            let change = self.index.put(object, now);
            self.announce(change, now);
        }
    }

    pub(super) fn wake_readers(&mut self, topic: u64) {
        for reader in self.subscriptions.readers(topic) {
            self.queue.push(reader.clone());
        }
    }

    fn replace(&mut self, watch: &WatchKey, objects: Vec<Object>, version: u64, now: Timestamp) {
        for change in self.index.replace(watch.kind, watch.namespace.as_deref(), objects, version, now) {
            self.announce(Some(change), now);
        }
    }

    pub(super) fn watch_changed(&mut self, watch: &WatchKey, before: &Progress) {
        let namespace = watch.namespace.as_deref();
        let state = self.watches.state(watch.kind, namespace.unwrap_or_default());
        match (before, state.is_some_and(|state| state.progress == Progress::Current)) {
            (Progress::Current, true) => {}
            (Progress::Loading, _) => self.enqueue_all(namespace, |state| state.is_none_or(|it| it.awaits_watch)),
            (Progress::Unavailable(_), false) => {
                self.enqueue_all(namespace, |state| state.is_some_and(|it| it.misses_watch));
            }
            _ => self.enqueue_all(namespace, |_| true),
        }
    }

    pub(super) fn announce(&mut self, change: Option<Change>, now: Timestamp) {
        let Some(Change { old, kind, namespace, name }) = change.filter(|_| self.leading) else { return };
        let (old, new) = (old.as_deref(), self.index.get(&namespace, kind, &name));
        if let Some(metrics) = self.metrics.as_mut().filter(|_| kind == Kind::Pod) {
            metrics.pod_changed((&namespace, &name), [old, new], now);
        }
        let parents = [old, new].map(|object| {
            let (parent_kind, parent) = object?.parent()?;
            Some(topic(&namespace, kind, Some(parent_kind), parent))
        });
        if kind.is_resource() {
            let key = Key::new(kind, &namespace, &name);
            let may_be_ours = self.states.get(&key).is_some_and(|state| state.doubts_status(now));
            if kind == Kind::RayCluster
                && !may_be_ours
                && old.zip(new).is_some_and(|(old, new)| only_status_differs(old, new))
            {
                self.wake_ups.set_no_later_than(&key, time::after(now, STATUS_REPAIR_DELAY));
            } else if old.is_none() && new.is_some_and(|new| new.parent().is_none()) {
                self.queue.push_new(key);
            } else {
                self.queue.push(key);
            }
        }
        for topic in parents.into_iter().flatten().chain([topic(&namespace, kind, None, &name)]) {
            self.wake_readers(topic);
        }
    }
}

fn only_status_differs(old: &Object, new: &Object) -> bool {
    rayward_core::Meta { version: old.meta.version, ..new.meta.clone() } == old.meta
}
