//! The writes that planners return. Each carries a precondition or a chosen name, so it is safe to repeat.

use serde_json::{Value, json};

use super::{Action, Pass, Write};
use crate::{Kind, Object, json};

impl Pass<'_> {
    /// Creates an object that the resource controls. `object` has a name, and needs no type or namespace.
    pub fn create(&mut self, kind: Kind, mut object: Value, why: impl Into<String>) -> &mut Action {
        self.claim(kind, &mut object);
        let name = json::text(&object, "/metadata/name").to_owned();
        self.act(Action::new(kind, &name, Write::Create(object), why))
    }

    /// Deletes exactly this object, and never a later one of the same name. Its dependents follow in the background.
    pub fn delete(&mut self, object: &Object, why: impl Into<String>) -> &mut Action {
        self.act(Action::new(object.kind, &object.meta.name, Write::Delete { uid: object.meta.uid.clone() }, why))
    }

    /// Merges `patch` into an object, only if it has not changed since it was observed.
    pub fn patch(&mut self, object: &Object, mut patch: Value, why: impl Into<String>) -> &mut Action {
        json::set(&mut patch, &["metadata", "resourceVersion"], object.meta.version.to_string().into());
        self.act(Action::new(object.kind, &object.meta.name, Write::Patch(patch), why))
    }

    /// Whether the resource has the finalizer already. If not, it is added.
    pub fn hold_finalizer(&mut self, finalizer: &str) -> bool {
        let meta = &self.resource.meta;
        let held = meta.has_finalizer(finalizer);
        if !held {
            let finalizers: Vec<&str> = meta.finalizers.iter().map(String::as_str).chain([finalizer]).collect();
            self.patch(self.resource, json!({"metadata": {"finalizers": finalizers}}), format!("add {finalizer}"));
        }
        held
    }

    pub fn release_finalizer(&mut self, finalizer: &str, why: &str) {
        self.remove_finalizer(self.resource, finalizer, format!("remove {finalizer}: {why}"));
    }

    pub fn remove_finalizer(&mut self, object: &Object, finalizer: &str, why: impl Into<String>) {
        if object.meta.has_finalizer(finalizer) {
            let others: Vec<&String> = object.meta.finalizers.iter().filter(|other| *other != finalizer).collect();
            self.patch(object, json!({"metadata": {"finalizers": others}}), why);
        }
    }

    pub fn act(&mut self, action: Action) -> &mut Action {
        self.plan.actions.push_mut(action)
    }

    /// Takes out of the plan the actions that [can wait](Action::can_wait) and whose object `is_held` picks.
    pub fn hold_back(&mut self, is_held: impl Fn(&Object) -> bool) -> Vec<Action> {
        let facts = self.facts;
        let waits =
            |action: &mut Action| action.can_wait && facts.object(action.kind, &action.name).is_some_and(&is_held);
        self.plan.actions.extract_if(.., waits).collect()
    }

    /// Gives an object its type and the resource's namespace, and the resource as controller unless it lists owners.
    pub(super) fn claim(&self, kind: Kind, object: &mut Value) {
        let (api, owner) = (kind.api(), self.resource);
        json::set(object, &["apiVersion"], api.version.into());
        json::set(object, &["kind"], api.kind.into());
        json::set(object, &["metadata", "namespace"], owner.meta.namespace.as_str().into());
        if object.pointer("/metadata/ownerReferences").is_none() {
            json::set(object, &["metadata", "ownerReferences"], json!([owner.as_controller()]));
        }
    }
}

impl Object {
    /// An owner reference that names this object as the controller.
    pub fn as_controller(&self) -> Value {
        json!({
            "apiVersion": self.kind.api().version,
            "kind": self.kind.name(),
            "name": self.meta.name,
            "uid": self.meta.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }
}
