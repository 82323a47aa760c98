//! Tools that write a resource back with no change of meaning.

use std::rc::Rc;

use rayward_core::keys;
use serde_json::{Value, json};

use crate::api::{Author, Deletion, Part, Stored};
use crate::clock::SECOND;
use crate::coverage::Rare;
use crate::json::{self, Json};
use crate::world::World;

use super::user;

/// What its user keeps in Git.
fn manifest_of(resource: &Stored) -> Value {
    let (mut manifest, stored) = (resource.json.clone(), resource.metadata());
    let mut annotations = stored["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !key.starts_with(keys::STATE_PREFIX));
    manifest["metadata"] = json!({"name": resource.name, "labels": stored["labels"], "annotations": annotations});
    json::take(&mut manifest, "status");
    manifest
}

/// As `kubectl replace` and Argo CD's `Replace=true` do.
pub fn replace(world: &mut World, resource: &Stored) {
    if resource.status()["jobStatus"].text() == "RUNNING" {
        world.reach(Rare::RunningJobReplaced);
    }
    world.api.edit(Author::User, resource.uid, Part::Main, |object| *object = manifest_of(resource));
}

/// As a Go client does when it reads a resource and updates it.
pub fn rewrite(world: &mut World, resource: &Stored) {
    let spec = as_go_writes(resource.spec());
    if spec != *resource.spec() && !resource.status().is_null() {
        world.reach(Rare::RewrittenByGoClient);
    }
    world.api.edit(Author::User, resource.uid, Part::Main, |object| object["spec"] = spec);
}

pub fn as_go_writes(value: &Value) -> Value {
    let is_omitted = |key: &str, value: &Value| match key {
        "readOnly" | "hostNetwork" => *value == false,
        "initialDelaySeconds" => *value == 0,
        "serviceAccountName" => *value == "",
        _ => false,
    };
    match value {
        Value::Array(items) => items.iter().map(as_go_writes).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, value)| !is_omitted(key, value));
            let mut written: Value = kept.map(|(key, value)| (key.clone(), as_go_writes(value))).collect();
            if let Some(reference) = written.get_mut("resourceFieldRef") {
                reference["divisor"] = "0".into();
            }
            written
        }
        other => other.clone(),
    }
}

/// `kubectl delete --cascade=orphan`, and then `kubectl create`.
pub fn recreate_over_orphans(world: &mut World, resource: Rc<Stored>) {
    if resource.deleted.is_none() {
        world.api.delete(Author::User, resource.uid, Deletion::Orphan);
        create_once_gone(world, resource);
    }
}

fn create_once_gone(world: &mut World, old: Rc<Stored>) {
    let longest = if world.chance(15) { 6 * SECOND } else { 400 };
    world.faults.last_until(world.now + longest);
    world.within(1..=longest, move |world| {
        if world.api.find(old.uid).is_some() {
            return create_once_gone(world, old);
        }
        let mut manifest = manifest_of(&old);
        // An edit may have garbled the mode.
        let spec = &manifest["spec"];
        if spec["submissionMode"] == "InteractiveMode" || spec["jobId"].text().starts_with("manual-") {
            // Whoever submitted the job wrote this, and to keep it would be to ask for that very run.
            json::take(&mut manifest["spec"], "jobId");
        }
        if let Ok(new) = world.api.create(Author::User, old.kind, manifest) {
            world.lineage.note_successor(new.uid, old);
        }
        if world.faults.stopped {
            user::stop_schedules(world);
        }
    });
}
