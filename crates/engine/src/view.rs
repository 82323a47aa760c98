//! One resource's view of the engine's state, for its planner.

use std::collections::BTreeMap;

use rayward_core::pass::{Answer, Departed, Facts, Query, Refusal};
use rayward_core::time::Timestamp;
use rayward_core::{Kind, Object};

use crate::index::Index;
use crate::queue::Key;
use crate::reconcile_state::ReconcileState;
use crate::watches::{Progress, Watches};

pub(crate) struct View<'a> {
    pub namespace: &'a str,
    pub resource: (Kind, &'a str),
    pub state: &'a ReconcileState,
    pub index: &'a Index,
    pub watches: &'a Watches,
    pub states: &'a BTreeMap<Key, Box<ReconcileState>>,
}

impl View<'_> {
    fn state_of(&self, kind: Kind, name: &str) -> Option<&ReconcileState> {
        self.states.get(&Key::new(kind, self.namespace, name)).map(Box::as_ref)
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
        match &self.watches.state(kind, self.namespace)?.progress {
            Progress::Unavailable(why) => Some(why),
            Progress::Loading | Progress::Current => None,
        }
    }

    fn is_writing(&self, kind: Kind, name: &str) -> bool {
        self.state_of(kind, name).is_some_and(|state| state.outstanding > 0)
    }

    fn refusals(&self, kind: Kind, name: &str) -> Vec<Refusal<'_>> {
        let is_own = (kind, name) == self.resource;
        let state = if is_own { Some(self.state) } else { self.state_of(kind, name) };
        state.map(|state| state.refusals.shown().collect()).unwrap_or_default()
    }

    fn answer(&self, topic: &str) -> Option<(&Query, &Answer)> {
        self.state.probes.answer(topic)
    }

    fn is_asking(&self, topic: &str) -> bool {
        self.state.probes.is_asking(topic)
    }

    fn last_reply_before_failure(&self) -> Option<Timestamp> {
        self.state.probes.last_reply_before_failure()
    }

    fn known_since(&self) -> Timestamp {
        self.state.since
    }

    fn name_seed(&self) -> u64 {
        self.state.names.seed()
    }
}
