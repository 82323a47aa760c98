//! An object's metadata.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::time::Timestamp;
use crate::{Kind, keys};

/// It repeats the whole object, and describes only the object that it is on.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    /// The `resourceVersion`. Within one kind, a later write has a higher one.
    pub version: u64,
    pub generation: i64,
    pub created: Timestamp,
    /// The `deletionTimestamp`: for a pod, the end of its grace period.
    pub deleted: Option<Timestamp>,
    /// The controller.
    pub owner: Option<Owner>,
    pub orphan: Option<Box<Orphan>>,
    /// Empty for pods, whose record holds what planners need from their labels and annotations.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    /// The text of a resource's [record](crate::pass::record), from its status.
    pub record: Option<Box<str>>,
    /// When KubeRay last changed it, as far as `managedFields` tells.
    pub kuberay_write: Option<Timestamp>,
    /// The same for Rayward, leaving out the status: a change of that alone must leave a `Meta` equal.
    pub rayward_write: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    /// `None` for a kind that the operator does not know.
    pub kind: Option<Kind>,
    pub name: String,
    pub uid: String,
}

/// An object that an operator made, and that nothing controls.
#[derive(Clone, Debug, PartialEq)]
pub struct Orphan {
    /// The resource that it was made for, if its labels and its name agree on that. Others are found by their name.
    pub parent: Option<(Kind, String)>,
    /// Its parent would delete it as left over.
    pub is_disposable: bool,
}

impl Meta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// An orphan counts as owned before its adoption is written, so that nothing waits for that write. A cluster that
    /// KubeRay leaked does not count.
    pub fn is_owned_by(&self, owner: &Meta) -> bool {
        let is_its = |orphan: &Orphan| {
            orphan.parent.as_ref().is_some_and(|(_, name)| *name == owner.name)
                && owner.deleted.is_none()
                && !(orphan.is_disposable && owner.was_run_by_kuberay())
        };
        self.owner.as_ref().is_some_and(|controller| controller.uid == owner.uid)
            || self.orphan.as_deref().is_some_and(is_its)
    }

    /// A restore brings back the `managedFields` of the original, with their times.
    fn was_run_by_kuberay(&self) -> bool {
        self.kuberay_write.is_some_and(|time| time >= self.created)
    }

    pub fn for_validation(&self) -> rayward_api::validate::Metadata<'_> {
        rayward_api::validate::Metadata { name: &self.name, labels: &self.labels, annotations: &self.annotations }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Wire {
    pub name: String,
    pub namespace: String,
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
    owner_references: Vec<OwnerReference>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    finalizers: Vec<String>,
    managed_fields: Vec<ManagedFields>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields {
    manager: String,
    subresource: String,
    time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnerReference {
    kind: String,
    name: String,
    uid: String,
    controller: Option<bool>,
}

impl Wire {
    /// Whether it has a controller, or any owner among Ray's resources.
    pub fn has_owner(&self) -> bool {
        let is_resource = |owner: &OwnerReference| owner_kind(&owner.kind).is_some_and(Kind::is_resource);
        self.owner_references.iter().any(|owner| owner.controller == Some(true) || is_resource(owner))
    }

    pub fn is_written_by(&self, manager: &str) -> bool {
        self.managed_fields.iter().any(|entry| entry.manager == manager)
    }
}

impl From<Wire> for Meta {
    fn from(mut wire: Wire) -> Self {
        wire.annotations.remove(LAST_APPLIED);
        let controller = wire.owner_references.into_iter().find(|owner| owner.controller == Some(true));
        let by = |manager: &'static str| wire.managed_fields.iter().filter(move |entry| entry.manager == manager);
        let kuberay_write = by(keys::KUBERAY_FIELD_MANAGER).filter_map(|entry| entry.time).max();
        let own = by(keys::FIELD_MANAGER).filter(|entry| entry.subresource.is_empty());
        let rayward_write = own.filter_map(|entry| entry.time).max();
        Self {
            name: wire.name,
            namespace: wire.namespace,
            uid: wire.uid,
            version: wire.resource_version.parse().unwrap_or(0),
            generation: wire.generation,
            created: wire.creation_timestamp.unwrap_or_default(),
            deleted: wire.deletion_timestamp,
            owner: controller.map(|owner| Owner { kind: owner_kind(&owner.kind), name: owner.name, uid: owner.uid }),
            orphan: None,
            labels: wire.labels,
            // An emptied map would keep its allocation.
            annotations: if wire.annotations.is_empty() { BTreeMap::new() } else { wire.annotations },
            finalizers: wire.finalizers,
            record: None,
            kuberay_write,
            rayward_write,
        }
    }
}

fn owner_kind(name: &str) -> Option<Kind> {
    Kind::RESOURCES.into_iter().chain([Kind::Job, Kind::Service, Kind::Certificate]).find(|kind| kind.name() == name)
}
