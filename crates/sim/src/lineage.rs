//! Who came from whom, across a restore or a deletion that leaves orphans. No object says so any more.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::api::{Server, Stored, Uid};

#[derive(Default)]
pub struct Lineage {
    /// The last owner of each object that has lost its owner reference.
    former_owners: BTreeMap<Uid, Rc<Stored>>,
    /// What each restored or re-created object was, when it was saved.
    predecessors: BTreeMap<Uid, Rc<Stored>>,
}

impl Lineage {
    pub fn note_orphan(&mut self, orphan: Uid, owner: Rc<Stored>) {
        self.former_owners.insert(orphan, owner);
    }

    pub fn note_successor(&mut self, successor: Uid, predecessor: Rc<Stored>) {
        self.predecessors.insert(successor, predecessor);
    }

    pub fn predecessor(&self, uid: Uid) -> Option<&Rc<Stored>> {
        self.predecessors.get(&uid)
    }

    /// Whether `other` is that object, or what it was before.
    pub fn is_or_was(&self, uid: Uid, other: Option<Uid>) -> bool {
        other.is_some_and(|other| other == uid || self.predecessor(uid).is_some_and(|it| it.uid == other))
    }

    /// `None` unless it is an orphan now.
    pub fn former_owner(&self, object: &Stored) -> Option<&Rc<Stored>> {
        self.former_owners.get(&object.uid).filter(|_| object.owner.is_none())
    }

    /// Its owner, or an orphan's last one.
    pub fn last_owner(&self, object: &Stored) -> Option<Uid> {
        object.owner.or_else(|| Some(self.former_owner(object)?.uid))
    }

    /// The resource that is to adopt an orphan, if it exists.
    pub fn heir<'a>(&self, api: &'a Server, orphan: &Stored) -> Option<&'a Rc<Stored>> {
        self.former_owner(orphan).and_then(|owner| api.get(owner.kind, &owner.name))
    }

    /// Whether an object is a resource's child, or an orphan of one with that kind and name.
    pub fn belongs_to(&self, object: &Stored, resource: &Stored) -> bool {
        object.owner == Some(resource.uid)
            || self.former_owner(object).is_some_and(|it| it.kind == resource.kind && it.name == resource.name)
    }
}
