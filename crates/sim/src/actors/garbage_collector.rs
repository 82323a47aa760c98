//! Deletes the objects whose owner is gone, or is being deleted in the foreground, and makes the orphans.

use rayward_core::json::array_at;

use crate::api::{Author, Change, Deletion, FOREGROUND_FINALIZER, ORPHAN_FINALIZER, Part, Uid};
use crate::json;
use crate::world::World;

pub fn on_change(world: &mut World, change: &Change) {
    let object = &change.object;
    if change.is_deletion() && object.has_finalizer(ORPHAN_FINALIZER) {
        let owner = object.uid;
        world.within(5..=200, move |world| orphan_next(world, owner));
    }
    let own = Some(object.uid).filter(|_| change.removed || change.is_deletion());
    let owners =
        object.owner.filter(|_| change.removed || change.old.as_ref().is_none_or(|old| old.owner != object.owner));
    for owner in own.into_iter().chain(owners) {
        if is_leaving(world, owner) {
            let longest = if world.chance(15) { 4000 } else { 200 };
            world.within(5..=longest, move |world| collect(world, owner));
        }
    }
}

fn orphan_next(world: &mut World, uid: Uid) {
    let Some(owner) = world.api.find(uid).filter(|owner| owner.has_finalizer(ORPHAN_FINALIZER)).cloned() else {
        return;
    };
    let Some(child) = world.api.everything().find(|it| it.owner == Some(uid)).map(|it| it.uid) else {
        return release(world, uid, ORPHAN_FINALIZER);
    };
    world.lineage.note_orphan(child, owner);
    world.api.edit(Author::GarbageCollector, child, Part::Main, |child| {
        json::take(&mut child["metadata"], "ownerReferences");
    });
    world.within(1..=30, move |world| orphan_next(world, uid));
}

fn is_leaving(world: &World, owner: Uid) -> bool {
    world.api.find(owner).is_none_or(|owner| owner.has_finalizer(FOREGROUND_FINALIZER))
}

fn collect(world: &mut World, owner: Uid) {
    let dependents = |world: &World, owner| -> Vec<Uid> {
        world.api.everything().filter(|it| it.owner == Some(owner)).map(|it| it.uid).collect()
    };
    let (children, is_waiting) = (dependents(world, owner), world.api.find(owner).is_some());
    for child in &children {
        let waits_too = is_waiting && !dependents(world, *child).is_empty();
        let how = if waits_too { Deletion::Foreground } else { Deletion::Background };
        world.api.delete(Author::GarbageCollector, *child, how);
    }
    if is_waiting && children.is_empty() {
        release(world, owner, FOREGROUND_FINALIZER);
    }
}

fn release(world: &mut World, owner: Uid, finalizer: &str) {
    world.api.edit(Author::GarbageCollector, owner, Part::Main, |owner| {
        array_at(owner, &["metadata", "finalizers"]).retain(|other| other != finalizer);
    });
}
