//! A Kubernetes API server with one namespace. `tests/conformance.rs` holds it against a real one.

mod admission;
mod http;
mod schema;
mod stored;
mod write;

use std::collections::BTreeMap;
use std::rc::Rc;

use rayward_core::Kind;

pub use self::schema::Install;
pub use self::stored::{Stored, Uid};
pub use self::write::{Deletion, FOREGROUND_FINALIZER, ORPHAN_FINALIZER, Part};
use crate::clock::Millis;

pub const NAMESPACE: &str = "sim";

#[derive(Default)]
pub struct Server {
    pub install: Install,
    pub now: Millis,
    /// Every new pod gets a proxy.
    pub has_mesh: bool,
    /// The kinds of which no more can be created.
    pub exhausted_quotas: Vec<Kind>,
    /// The reason and message of the latest warning event about an object.
    pub warnings: BTreeMap<Uid, (&'static str, String)>,
    objects: BTreeMap<Kind, BTreeMap<String, Rc<Stored>>>,
    by_uid: BTreeMap<Uid, Rc<Stored>>,
    /// Every write so far. The one at index `i` made resource version `i + 1`.
    history: Vec<Change>,
    uids: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Operator,
    User,
    Backup,
    KubeRay,
    Kubelet,
    JobController,
    GarbageCollector,
    Autoscaler,
    /// The EndpointSlice and Gateway controllers.
    Network,
}

#[derive(Clone)]
pub struct Change {
    pub author: Author,
    pub old: Option<Rc<Stored>>,
    /// The new state, or after a removal the final one.
    pub object: Rc<Stored>,
    pub removed: bool,
}

impl Change {
    /// Whether this write asked for the object's deletion.
    pub fn is_deletion(&self) -> bool {
        self.old.as_ref().is_some_and(|old| old.deleted.is_none()) && (self.removed || self.object.deleted.is_some())
    }

    /// What a watch of `kind` shows of this change: the object, and whether it is gone.
    pub fn seen_by(&self, kind: Kind) -> Option<(&Rc<Stored>, bool)> {
        if is_selected(&self.object, kind) {
            return Some((&self.object, self.removed));
        }
        self.old.as_ref().filter(|old| is_selected(old, kind)).map(|_| (&self.object, true))
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl Refusal {
    fn new(code: u16, message: String) -> Self {
        Self { code, message }
    }

    fn not_found(kind: Kind, name: &str) -> Self {
        Self::new(404, format!("{} \"{name}\" not found", kind.api().plural))
    }

    fn conflict(object: &Stored, why: &str) -> Self {
        Self::new(409, format!("Operation cannot be fulfilled on {object}: {why}"))
    }

    fn invalid(kind: Kind, why: &str) -> Self {
        Self::new(422, format!("{kind} is invalid: {why}"))
    }
}

pub type Outcome = Result<Rc<Stored>, Refusal>;

impl Server {
    pub fn new(install: Install) -> Self {
        Self { install, ..Self::default() }
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Rc<Stored>> {
        self.objects.get(&stored_as(kind))?.get(name)
    }

    pub fn find(&self, uid: Uid) -> Option<&Rc<Stored>> {
        self.by_uid.get(&uid)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn everything(&self) -> impl Iterator<Item = &Rc<Stored>> {
        self.by_uid.values()
    }

    pub fn children(&self, owner: Uid, kind: Kind) -> impl Iterator<Item = &Rc<Stored>> {
        self.all(kind).filter(move |child| child.owner == Some(owner))
    }

    pub fn history(&self) -> &[Change] {
        &self.history
    }

    pub fn version(&self) -> usize {
        self.history.len()
    }

    /// What a list with the kind's selector gave at a resource version.
    pub fn list(&self, kind: Kind, version: usize) -> Vec<&Rc<Stored>> {
        let mut listed = BTreeMap::new();
        for (object, gone) in self.history[..version].iter().filter_map(|change| change.seen_by(kind)) {
            listed.insert(&object.name, (!gone).then_some(object));
        }
        listed.into_values().flatten().collect()
    }
}

pub(crate) fn stored_as(kind: Kind) -> Kind {
    if kind == Kind::SubmitterPod { Kind::Pod } else { kind }
}

fn is_selected(object: &Stored, kind: Kind) -> bool {
    object.kind == stored_as(kind) && kind.selector().is_none_or(|selector| object.matches(selector))
}
