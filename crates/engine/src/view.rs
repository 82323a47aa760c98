//! One resource's view of the engine's state, for its planner.

use std::collections::BTreeMap;

use rayward_core::pass::{Answer, Departed, Facts, Query, Refusal};
use rayward_core::time::Timestamp;
use rayward_core::{Kind, Object};

use crate::feeds::{Feeds, Progress};
use crate::index::Index;
use crate::queue::Key;
use crate::worker::Worker;

pub(crate) struct View<'a> {
    pub namespace: &'a str,
    pub resource: (Kind, &'a str),
    pub worker: &'a Worker,
    pub index: &'a Index,
    pub feeds: &'a Feeds,
    pub workers: &'a BTreeMap<Key, Box<Worker>>,
}

impl View<'_> {
    fn worker_of(&self, kind: Kind, name: &str) -> Option<&Worker> {
        self.workers.get(&Key::new(kind, self.namespace, name)).map(Box::as_ref)
    }
}

impl Facts for View<'_> {
    fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.index.get(self.namespace, kind, name)
    }

    fn children(&self, kind: Kind, parent_kind: Kind, parent: &str) -> Vec<&Object> {
        self.index.children(self.namespace, kind, parent_kind, parent)
    }

    fn departed(&self, cluster: &str) -> &[Departed] {
        self.index.departed(self.namespace, cluster)
    }

    fn unavailable(&self, kind: Kind) -> Option<&str> {
        match &self.feeds.state(kind, self.namespace)?.progress {
            Progress::Unavailable(why) => Some(why),
            Progress::Loading | Progress::Current => None,
        }
    }

    fn is_writing(&self, kind: Kind, name: &str) -> bool {
        self.worker_of(kind, name).is_some_and(|worker| worker.outstanding > 0)
    }

    fn refusals(&self, kind: Kind, name: &str) -> Vec<Refusal<'_>> {
        let is_own = (kind, name) == self.resource;
        let worker = if is_own { Some(self.worker) } else { self.worker_of(kind, name) };
        worker.map(|worker| worker.refusals.shown().collect()).unwrap_or_default()
    }

    fn answer(&self, topic: &str) -> Option<(&Query, &Answer)> {
        self.worker.probes.answer(topic)
    }

    fn is_asking(&self, topic: &str) -> bool {
        self.worker.probes.is_asking(topic)
    }

    fn last_reply_before_failure(&self) -> Option<Timestamp> {
        self.worker.probes.last_reply_before_failure()
    }

    fn known_since(&self) -> Timestamp {
        self.worker.since
    }

    fn name_seed(&self) -> u64 {
        self.worker.names.seed()
    }
}
