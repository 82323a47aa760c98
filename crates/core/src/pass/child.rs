//! Keeps a named child in existence, and in step with the spec that it comes from.

mod immutable;

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Action, Pass, Verb, Write};
use crate::{Cause, CauseKind, Kind, Object, hash, json, keys};

#[derive(Clone, Debug)]
pub struct Child {
    pub kind: Kind,
    /// See [`Action::noun`].
    pub noun: &'static str,
    /// With a name, and without type or namespace. The resource becomes its controller, unless it lists
    /// `metadata.ownerReferences` itself.
    pub object: Value,
    pub on_change: OnChange,
}

/// What happens when the wanted object differs from the one last written. Other people's edits to a child are left
/// alone until then, unless it is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    Keep,
    Update,
    /// Like `Update`, and other people's edits are undone.
    Enforce,
    /// For objects that cannot be changed in place.
    Recreate,
}

#[derive(Clone, Debug)]
pub enum Presence<'a> {
    Present(&'a Object),
    /// An object of that name exists, and belongs to somebody else. It is never changed.
    Foreign(&'a Object),
    /// It is being created or replaced.
    Pending,
    Blocked(Cause),
}

impl Child {
    /// Its events are named after its kind.
    pub fn new(kind: Kind, object: Value, on_change: OnChange) -> Self {
        Self { kind, noun: kind.name(), object, on_change }
    }
}

impl<'a> Presence<'a> {
    pub fn object(&self) -> Option<&'a Object> {
        match self {
            Presence::Present(object) | Presence::Foreign(object) => Some(object),
            Presence::Pending | Presence::Blocked(_) => None,
        }
    }

    /// What stands in the way, for a child that must be the resource's own.
    pub fn problem(&self) -> Option<Cause> {
        match self {
            Presence::Blocked(cause) => Some(cause.clone()),
            Presence::Foreign(Object { kind, meta, .. }) => Some(Cause::new(
                CauseKind::NameTaken,
                format!("{kind} {} exists and belongs to something else", meta.name),
            )),
            Presence::Present(_) | Presence::Pending => None,
        }
    }
}

impl<'a> Pass<'a> {
    pub fn ensure(&mut self, child: Child) -> Presence<'a> {
        let Child { kind, noun, mut object, on_change } = child;
        let name = json::text(&object, "/metadata/name").to_owned();
        let live = self.get(kind, &name);
        if let Err(missing) = self.require(kind) {
            let message = format!("cannot make {kind} {name}: {missing}");
            return Presence::Blocked(Cause::new(CauseKind::FeatureUnavailable, message));
        }
        let hash = format!("{:016x}", hash::of_json(&object));
        // These have no label by which to tell them from a user's after a restore.
        if on_change != OnChange::Keep || matches!(kind, Kind::Secret | Kind::VolcanoPodGroup) {
            stamp(&mut object, &hash);
        }
        let Some(live) = live else {
            self.create(kind, object, "it does not exist").event(noun);
            return self.refused(Verb::Create, kind, &name).map_or(Presence::Pending, Presence::Blocked);
        };
        if is_orphan_of(live, &object) && self.resource.meta.deleted.is_none() {
            // A child that lists another owner is that one's to adopt.
            if object.pointer("/metadata/ownerReferences").is_none() {
                self.note_orphan(live);
            }
        } else if !self.controls(live, &object) {
            return Presence::Foreign(live);
        }
        if live.meta.deleted.is_some() {
            return Presence::Pending;
        }
        if on_change != OnChange::Keep && !changes_cluster_ip(live, &object) {
            for field in immutable::carry_over(live, &mut object) {
                let note = format!("{kind} {name} keeps its spec.{field}, which Kubernetes cannot change");
                self.warn(CauseKind::ImmutableField, format!("{note}. To apply the new value, delete the {kind}"));
            }
        }
        let outdated = match live.meta.annotation(keys::CONTENT_HASH) {
            Some(written) => written != hash || (on_change == OnChange::Enforce && !holds(live, &object)),
            None => !holds(live, &object) || lacks_users_metadata(live, &object),
        };
        if on_change == OnChange::Keep || !outdated {
            return Presence::Present(live);
        }
        let can_wait = selects_the_same(live, &object);
        if on_change == OnChange::Recreate || changes_cluster_ip(live, &object) {
            self.delete(live, "it must change, and cannot in place").event(noun).can_wait = can_wait;
            return self.refused(Verb::Delete, kind, &name).map_or(Presence::Pending, Presence::Blocked);
        }
        self.replace(live, object, "the spec has changed").event(noun).can_wait = can_wait;
        self.refused(Verb::Update, kind, &name).map_or(Presence::Present(live), Presence::Blocked)
    }

    /// Deletes the resource's own children of a kind that are not `wanted`.
    pub fn prune(&mut self, kind: Kind, noun: &'static str, wanted: impl Fn(&Object) -> bool) {
        for child in self.owned(kind) {
            if child.meta.deleted.is_none() && !wanted(child) {
                self.delete(child, "the spec no longer asks for it").event(noun).can_wait = true;
            }
        }
    }

    /// Writes `object` over `live`, keeping the labels, annotations and finalizers that others gave it. This is a PUT
    /// because KubeRay's role may not patch most kinds.
    pub fn replace(&mut self, live: &Object, mut object: Value, why: &str) -> &mut Action {
        self.claim(live.kind, &mut object);
        let written = live.meta.annotation(keys::CONTENT_KEYS).unwrap_or_default();
        let was_ours = |key: &str| key == keys::CONTENT_KEYS || written.split(',').any(|ours| ours == key);
        for (field, entries) in [("labels", &live.meta.labels), ("annotations", &live.meta.annotations)] {
            let wanted = json::object_at(&mut object, &["metadata", field]);
            for (key, value) in entries.iter().filter(|(key, _)| !was_ours(key)) {
                wanted.entry(key).or_insert_with(|| value.as_str().into());
            }
        }
        json::set(&mut object, &["metadata", "finalizers"], live.meta.finalizers.clone().into());
        json::set(&mut object, &["metadata", "resourceVersion"], live.meta.version.to_string().into());
        self.act(Action::new(live.kind, &live.meta.name, Write::Replace(object), why))
    }

    fn controls(&self, live: &Object, wanted: &Value) -> bool {
        let controller = live.meta.owner.as_ref().map_or("", |owner| owner.uid.as_str());
        controller == self.resource.meta.uid
            || (!controller.is_empty() && controller == json::text(wanted, "/metadata/ownerReferences/0/uid"))
    }
}

/// Whether an orphan that has a child's name also has Ray's labels for it.
fn is_orphan_of(live: &Object, wanted: &Value) -> bool {
    let mut labels = json::fields(&wanted["metadata"]["labels"]);
    live.meta.orphan.is_some()
        && labels.all(|(key, value)| !key.starts_with("ray.io/") || live.meta.label(key) == value.as_str())
}

/// Notes what is being written, so that a later write can tell our labels and annotations from other people's.
fn stamp(object: &mut Value, hash: &str) {
    let entries = ["labels", "annotations"].into_iter().flat_map(|field| json::fields(&object["metadata"][field]));
    let is_always_set = |key: &str| key.starts_with("ray.io/") || [keys::APP_NAME, keys::CREATED_BY].contains(&key);
    let written = entries.map(|(key, _)| key).filter(|key| !is_always_set(key)).collect::<Vec<_>>().join(",");
    let annotations = json::object_at(object, &["metadata", "annotations"]);
    annotations.insert(keys::CONTENT_HASH.into(), hash.into());
    if !written.is_empty() {
        annotations.insert(keys::CONTENT_KEYS.into(), written.into());
    }
}

/// Whether a child has all that is wanted of it, besides the API server's defaults.
fn holds(live: &Object, wanted: &Value) -> bool {
    json::fields(wanted).filter(|(field, _)| *field != "metadata").all(|(field, wanted)| {
        live.field(field).is_ok_and(|live| json::contains(&with_sorted_ports(live), &with_sorted_ports(wanted.clone())))
    })
}

/// KubeRay lists a Service's ports in a random order.
fn with_sorted_ports(mut spec: Value) -> Value {
    if let Some(Value::Array(ports)) = spec.get_mut("ports") {
        ports.sort_by(|one, other| one["name"].as_str().cmp(&other["name"].as_str()));
    }
    spec
}

/// For a Service from KubeRay, which has no hash to show that its labels or annotations were edited in the spec.
fn lacks_users_metadata(live: &Object, wanted: &Value) -> bool {
    let lacks = |field: &str, present: &BTreeMap<String, String>| {
        let mut entries =
            json::fields(&wanted["metadata"][field]).filter(|(key, _)| !key.starts_with(keys::STATE_PREFIX));
        entries.any(|(key, value)| present.get(key).map(String::as_str) != value.as_str())
    };
    live.kind == Kind::Service && (lacks("labels", &live.meta.labels) || lacks("annotations", &live.meta.annotations))
}

/// False for a Service that leads to the wrong pods.
fn selects_the_same(live: &Object, wanted: &Value) -> bool {
    live.kind != Kind::Service || json::contains(&live.spec()["selector"], &wanted["spec"]["selector"])
}

fn changes_cluster_ip(live: &Object, wanted: &Value) -> bool {
    if live.kind != Kind::Service {
        return false;
    }
    match (json::text(&live.spec(), "/clusterIP"), json::text(wanted, "/spec/clusterIP")) {
        (current, "") => current == "None",
        (current, wanted) => current != wanted,
    }
}
