//! Creating, updating and deleting.

use std::rc::Rc;

use rayward_core::Kind;
use serde_json::Value;

use super::{Author, Change, NAMESPACE, Outcome, Refusal, Server, Stored, Uid, admission, stored_as};
use crate::clock::{self, SECOND};
use crate::json::{self, Json};

pub const FOREGROUND_FINALIZER: &str = "foregroundDeletion";
pub const ORPHAN_FINALIZER: &str = "orphan";

const SERVER_FIELDS: [&str; 5] = ["uid", "generation", "creationTimestamp", "deletionTimestamp", "namespace"];

/// An update changes the status or all the rest, never both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Deletion {
    #[default]
    Background,
    Foreground,
    /// Its children stay.
    Orphan,
    /// With no grace period.
    Forced,
}

impl Server {
    pub fn create(&mut self, author: Author, kind: Kind, mut object: Value) -> Outcome {
        let kind = stored_as(kind);
        self.admit_new(kind, &mut object)?;
        if let Some(taken) = self.get(kind, object["metadata"]["name"].text()) {
            return Err(Refusal::new(409, format!("{} \"{}\" already exists", kind.api().plural, taken.name)));
        }
        self.uids += 1;
        let uid = Uid(self.uids);
        let metadata = &mut object["metadata"];
        admission::tidy(metadata);
        metadata["uid"] = uid.to_string().into();
        metadata["namespace"] = NAMESPACE.into();
        metadata["creationTimestamp"] = clock::format(self.now).into();
        if kind.is_resource() || matches!(kind, Kind::Job | Kind::Pod | Kind::Gateway | Kind::HttpRoute) {
            metadata["generation"] = 1.into();
        }
        Ok(self.store(author, kind, uid, object))
    }

    /// Applies `edit` to the current object. A `resourceVersion` that it leaves there is a precondition.
    pub fn update(
        &mut self,
        author: Author,
        uid: Uid,
        part: Part,
        edit: impl FnOnce(&mut Value) -> Result<(), String>,
    ) -> Outcome {
        let old = self.find(uid).cloned().ok_or_else(|| Refusal::new(404, format!("{uid} not found")))?;
        let mut new = old.json.clone();
        edit(&mut new).map_err(|why| Refusal::invalid(old.kind, &why))?;
        let differs = |field| new["metadata"].get(field).is_some_and(|given| *given != old.metadata()[field]);
        if differs("resourceVersion") {
            let why = "the object has been modified; please apply your changes to the latest version and try again";
            return Err(Refusal::conflict(&old, why));
        }
        if differs("uid") {
            return Err(Refusal::invalid(old.kind, "metadata.uid: field is immutable"));
        }
        match part {
            Part::Main => self.finish_main(&old, &mut new)?,
            Part::Status => self.finish_status(&old, &mut new)?,
        }
        if new == old.json {
            return Ok(old);
        }
        if old.deleted.is_some() && old.kind != Kind::Pod && new["metadata"]["finalizers"].is_null() {
            // The update itself is never stored: the reply has the old version, and the watch shows the old state.
            self.remove(author, &old);
            return Ok(Stored::new(old.kind, uid, old.version, new).into());
        }
        Ok(self.store(author, old.kind, uid, new))
    }

    /// An update that cannot conflict. Returns whether it was accepted.
    pub fn edit(&mut self, author: Author, uid: Uid, part: Part, edit: impl FnOnce(&mut Value)) -> bool {
        let infallible = |object: &mut Value| {
            edit(object);
            Ok(())
        };
        self.update(author, uid, part, infallible).is_ok()
    }

    /// Returns the object's latest state, if there was one.
    pub fn delete(&mut self, author: Author, uid: Uid, how: Deletion) -> Option<Rc<Stored>> {
        let old = self.find(uid)?.clone();
        let is_running = old.kind == Kind::Pod
            && !old.spec()["nodeName"].is_null()
            && !matches!(old.status()["phase"].text(), "Succeeded" | "Failed");
        let grace = match how {
            Deletion::Background | Deletion::Foreground if is_running => {
                old.spec()["terminationGracePeriodSeconds"].count() * SECOND
            }
            _ => 0,
        };
        let finalizer = match how {
            Deletion::Foreground => Some(FOREGROUND_FINALIZER),
            Deletion::Orphan => Some(ORPHAN_FINALIZER),
            Deletion::Background | Deletion::Forced => None,
        };
        let stays = grace > 0 || finalizer.is_some() || !old.finalizers().is_empty();
        if stays && old.deleted.is_some() {
            return Some(old);
        }
        if !stays && old.kind != Kind::Pod {
            return Some(self.remove(author, &old));
        }
        // A pod is marked first even if it goes at once.
        let mut new = old.json.clone();
        let metadata = &mut new["metadata"];
        metadata["deletionTimestamp"] = clock::format(self.now + grace).into();
        metadata["deletionGracePeriodSeconds"] = (grace / SECOND).into();
        if old.deleted.is_none() {
            raise_generation(metadata);
        }
        if let Some(finalizer) = finalizer {
            rayward_core::json::array_at(metadata, &["finalizers"]).push(finalizer.into());
        }
        let marked = self.store(author, old.kind, uid, new);
        Some(if stays { marked } else { self.remove(author, &marked) })
    }

    /// As if the cluster had burnt down: no finalizer runs.
    pub fn remove_everything(&mut self, author: Author) {
        for object in self.everything().cloned().collect::<Vec<_>>() {
            self.remove(author, &object);
        }
    }

    fn finish_main(&self, old: &Stored, new: &mut Value) -> Result<(), Refusal> {
        json::put(new, "status", old.status().clone());
        self.admit_change(old, new)?;
        let has_new_spec = new.get("spec") != old.json.get("spec");
        let metadata = &mut new["metadata"];
        for field in SERVER_FIELDS.into_iter().chain(["resourceVersion"]) {
            json::put(metadata, field, old.metadata()[field].clone());
        }
        admission::tidy(metadata);
        if has_new_spec && old.kind != Kind::Pod {
            raise_generation(metadata);
        }
        Ok(())
    }

    fn finish_status(&self, old: &Stored, new: &mut Value) -> Result<(), Refusal> {
        for field in ["metadata", "spec"] {
            if new.get(field) != old.json.get(field) {
                json::put(new, field, old.json[field].clone());
            }
        }
        self.admit_part(old.kind, new, "status")
    }

    fn store(&mut self, author: Author, kind: Kind, uid: Uid, json: Value) -> Rc<Stored> {
        let object = Rc::new(Stored::new(kind, uid, self.version() as u64 + 1, json));
        self.objects.entry(kind).or_default().insert(object.name.clone(), object.clone());
        let old = self.by_uid.insert(uid, object.clone());
        self.history.push(Change { author, old, object: object.clone(), removed: false });
        object
    }

    fn remove(&mut self, author: Author, old: &Stored) -> Rc<Stored> {
        let object = Rc::new(Stored::new(old.kind, old.uid, self.version() as u64 + 1, old.json.clone()));
        self.objects.entry(old.kind).or_default().remove(&old.name);
        let old = self.by_uid.remove(&old.uid);
        self.history.push(Change { author, old, object: object.clone(), removed: true });
        object
    }
}

fn raise_generation(metadata: &mut Value) {
    if let Some(generation) = metadata.get_mut("generation") {
        *generation = (generation.count() + 1).into();
    }
}
