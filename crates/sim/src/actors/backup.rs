//! A backup tool that works as Velero does, and the disaster that it is for.
//!
//! The backup selects Ray's resources and whatever has a `ray.io/` label.

use std::rc::Rc;

use rayward_core::{Kind, keys};
use serde_json::json;

use super::user;
use crate::api::{Author, Server, Stored};
use crate::clock::{Millis, SECOND};
use crate::json::{self, Json};
use crate::operator;
use crate::trace::note;
use crate::world::World;

pub const RESTORE_LABEL: &str = "velero.io/restore-name";

const RESTORED_FIRST: [Kind; 4] = [Kind::ServiceAccount, Kind::Secret, Kind::Pod, Kind::Service];

struct Item {
    object: Rc<Stored>,
    /// The resource that it belongs to. For a submitter's pod that is its Job's owner.
    owner: Option<Rc<Stored>>,
}

/// Takes a snapshot now. After `age`, everything is lost and the snapshot is restored.
pub fn save_and_restore(world: &mut World, age: Millis) {
    let saved = world.api.everything().filter(|object| is_saved(&world.api, object));
    let mut items: Vec<Item> =
        saved.map(|object| Item { object: object.clone(), owner: resource_of(&world.api, object) }).collect();
    items.sort_by_key(|item| {
        let kind = item.object.kind;
        (RESTORED_FIRST.iter().position(|first| *first == kind).unwrap_or(usize::MAX), kind.api().plural)
    });
    world.faults.last_until(world.now + age);
    world.after(age, move |world| {
        lose_everything(world);
        restore(world, items.into_iter());
    });
}

fn is_saved(api: &Server, object: &Stored) -> bool {
    let mut labels = object.metadata()["labels"].as_object().into_iter().flatten();
    let is_selected = object.kind.is_resource() || labels.any(|(key, _)| key.starts_with("ray.io/"));
    let is_skipped = match object.kind {
        Kind::Pod => matches!(object.status()["phase"].text(), "Succeeded" | "Failed"),
        Kind::Job => !object.status()["conditions"].item_with("type", "Complete").is_null(),
        kind => kind == Kind::EndpointSlice,
    };
    // A clean-up that has no owner is for a cluster that is going.
    let is_clean_up = object.label(keys::NODE_TYPE) == "redis-cleanup";
    is_selected && !is_skipped && !is_clean_up && !is_going(api, object)
}

fn is_going(api: &Server, object: &Stored) -> bool {
    object.deleted.is_some() || object.owner.is_some_and(|owner| api.find(owner).is_none_or(|it| is_going(api, it)))
}

fn resource_of(api: &Server, object: &Stored) -> Option<Rc<Stored>> {
    let owner = api.find(object.owner?)?;
    if owner.kind.is_resource() { Some(owner.clone()) } else { resource_of(api, owner) }
}

/// The operator starts again in the new cluster, before the restore or in the middle of it.
fn lose_everything(world: &mut World) {
    note!(world, "backup", "everything is lost");
    let downtime = world.rng.u64(1..=2 * SECOND);
    operator::lose_cluster(world, downtime);
    world.api.remove_everything(Author::User);
    world.ray.lose_storage();
    world.serve.applications.clear();
}

fn restore(world: &mut World, mut items: std::vec::IntoIter<Item>) {
    let longest = if world.chance(15) { 4 * SECOND } else { 200 };
    world.faults.last_until(world.now + longest);
    world.within(1..=longest, move |world| match items.next() {
        Some(item) => {
            create(world, item);
            restore(world, items);
        }
        None if world.faults.stopped => user::stop_schedules(world),
        None => {}
    });
}

/// An object whose name has been taken in the meantime is left out.
fn create(world: &mut World, Item { object, owner }: Item) {
    let (mut manifest, saved) = (object.json.clone(), object.metadata());
    manifest["metadata"] = json!({
        "name": object.name,
        "labels": saved["labels"],
        "annotations": saved["annotations"],
        "finalizers": saved["finalizers"],
    });
    manifest["metadata"]["labels"][RESTORE_LABEL] = "nightly".into();
    match object.kind {
        Kind::Pod => drop(json::take(&mut manifest["spec"], "nodeName")),
        Kind::Service if object.spec()["clusterIP"] != "None" => drop(json::take(&mut manifest["spec"], "clusterIP")),
        _ => {}
    }
    let Ok(restored) = world.api.create(Author::Backup, object.kind, manifest) else { return };
    world.lineage.note_successor(restored.uid, object);
    if let Some(owner) = owner {
        world.lineage.note_orphan(restored.uid, owner);
    }
}
