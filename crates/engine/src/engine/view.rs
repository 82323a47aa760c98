//! One resource's view of the engine's state, for its planner.

use rayward_core::pass::{Answer, Departed, Facts, Notes, Query, Refusal};
use rayward_core::time::Timestamp;
use rayward_core::{Kind, Object};

use super::Engine;
use crate::queue::Key;
use crate::reconcile_state::ReconcileState;

pub(super) struct View<'a> {
    pub engine: &'a Engine,
    pub key: &'a Key,
    pub state: &'a ReconcileState,
}

impl View<'_> {
    fn state_of(&self, kind: Kind, name: &str) -> Option<&ReconcileState> {
        self.engine.states.get(&Key::new(kind, self.key.namespace(), name)).map(Box::as_ref)
    }
}

impl Facts for View<'_> {
    fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.engine.index.get(kind.scope(self.key.namespace()), kind, name)
    }

    fn children(&self, kind: Kind, parent_kind: Kind, parent: &str) -> Vec<&Object> {
        self.engine.index.children(self.key.namespace(), kind, parent_kind, parent)
    }

    fn departed(&self, cluster: &str) -> &[Departed] {
        self.engine.index.departed(self.key.namespace(), cluster)
    }

    fn unavailable(&self, kind: Kind) -> Option<&str> {
        self.engine.watches.unavailable(kind, self.key.namespace())
    }

    fn is_writing(&self, kind: Kind, name: &str) -> bool {
        self.state_of(kind, name).is_some_and(|state| state.outstanding > 0)
    }

    fn refusals(&self, kind: Kind, name: &str) -> Vec<Refusal<'_>> {
        let is_own = (kind, name) == (self.key.kind(), self.key.name());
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

    fn notes(&self, topic: &str) -> Option<&Notes> {
        self.state.notes.iter().find(|(own, _)| own == topic).map(|(_, notes)| notes)
    }

    fn known_since(&self) -> Timestamp {
        self.state.since
    }

    fn name_seed(&self) -> u64 {
        self.state.names.seed
    }
}
