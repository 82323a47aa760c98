//! Makes the resource the owner of its [orphans](crate::model::object::Orphan).

use std::time::Duration;

use serde_json::{Value, json};

use super::{Action, Found, Lookup, Pass, Verb, Write};
use crate::{Kind, Object, hash, json, keys};

/// The [noun](Action::noun) of an adoption.
pub const OWNER: &str = "Owner";
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// The kinds of a cluster's children whose orphans can be recognised by their labels and names.
pub const CLUSTER_CHILDREN: [Kind; 7] = [
    Kind::Pod,
    Kind::Service,
    Kind::Secret,
    Kind::ServiceAccount,
    Kind::Role,
    Kind::RoleBinding,
    Kind::PodDisruptionBudget,
];

impl<'a> Pass<'a> {
    /// Adopts the orphans that planners find by their labels. [`Pass::ensure`] adopts the rest, by their names.
    /// `takes_leaks` also adopts what KubeRay had left behind, which the planner will then delete. Returns
    /// the clusters that stay without an owner.
    pub fn claim_orphans(&mut self, takes_leaks: bool) -> Vec<&'a Object> {
        let mut leaked = Vec::new();
        let Object { kind: own_kind, meta, .. } = self.resource;
        let kinds: &[Kind] = match own_kind {
            Kind::RayCluster => &CLUSTER_CHILDREN,
            Kind::RayJob => &[Kind::RayCluster, Kind::Service, Kind::Job, Kind::SubmitterPod],
            Kind::RayService => &[Kind::RayCluster, Kind::Service, Kind::Gateway, Kind::HttpRoute],
            _ => &[Kind::RayJob],
        };
        for child in kinds.iter().flat_map(|kind| self.children_of(*kind, *own_kind, &meta.name)).collect::<Vec<_>>() {
            if self.is_selected(child) {
                continue;
            }
            if child.meta.is_owned_by(meta) || takes_leaks {
                self.note_orphan(child);
            } else if child.kind == Kind::RayCluster && child.meta.orphan.is_some() {
                leaked.push(child);
            }
        }
        if *own_kind == Kind::RayCluster {
            // A pool's copies.
            self.owned(Kind::RayCluster).into_iter().for_each(|it| self.note_orphan(it));
            // In an incremental upgrade, a cluster owns a Service that has the labels of a RayService's.
            let backend = self.get(Kind::Service, &format!("{}-serve-svc", meta.name));
            backend.into_iter().filter(|it| it.meta.is_owned_by(meta)).for_each(|it| self.note_orphan(it));
        }
        leaked
    }

    /// A user may keep a job's cluster, and run the next job of that name on it.
    pub(super) fn is_selected(&self, child: &Object) -> bool {
        let is_orphan = child.kind == Kind::RayCluster && child.meta.orphan.is_some();
        is_orphan && self.resource.spec()["clusterSelector"][keys::CLUSTER] == *child.meta.name
    }

    /// Whether an adoption is under way. Deleting the resource now would leave that child behind.
    pub fn is_adopting(&self) -> bool {
        self.orphans.iter().any(|orphan| self.refusal(Verb::Update, orphan.kind, &subject(orphan.kind)).is_none())
    }

    /// For a resource that is being deleted: whether its children go with it, or `None` until that is known.
    ///
    /// The garbage collector removes the `orphan` finalizer once every child has lost its owner. A cache may show that
    /// before it shows the children, so one of them is read afresh.
    pub fn deletes_children(&mut self, child: &Object) -> Option<bool> {
        let (owner, itself) = (&self.resource.meta, Lookup::Object { kind: child.kind, name: child.meta.name.clone() });
        match self.look_up(&format!("owner {}", child.meta.uid), itself, |_| None)? {
            Found::Object(now) => Some(now.meta.uid != child.meta.uid || now.meta.is_owned_by(owner)),
            Found::Error(_) => None,
            _ => Some(true),
        }
    }

    /// Whether an orphan with that name may exist, although the cache does not show it.
    pub fn may_have_orphan(&mut self, kind: Kind, name: &str) -> bool {
        let owner = &self.resource.meta;
        self.may_hold(&format!("orphan {kind} {name}"), (kind, name), Some(LOOK_AGAIN), |object| {
            object.is_some_and(|it| it.meta.is_owned_by(owner) && it.meta.deleted.is_none())
        })
    }

    pub(super) fn note_orphan(&mut self, child: &'a Object) {
        let is_new = self.orphans.iter().all(|known| known.meta.uid != child.meta.uid);
        if child.meta.orphan.is_some() && child.meta.deleted.is_none() && self.resource.meta.deleted.is_none() && is_new
        {
            self.orphans.push(child);
        }
    }

    /// A cache may show the children orphaned before it shows the resource deleted. Taking them back would then have
    /// them deleted with it, so the resource is read afresh first.
    pub(super) fn adopt_orphans(&mut self) {
        if self.orphans.is_empty() {
            return;
        }
        let (resource, orphans) = (self.resource, std::mem::take(&mut self.orphans));
        let uids: Vec<&[u8]> = orphans.iter().map(|orphan| orphan.meta.uid.as_bytes()).collect();
        let itself = Lookup::Object { kind: resource.kind, name: resource.meta.name.clone() };
        match self.look_up(&format!("adoption {:x}", hash::of(&uids)), itself, |_| None) {
            Some(Found::Object(now)) if now.meta.uid == resource.meta.uid && now.meta.deleted.is_none() => {}
            // A parent takes a cluster's first status to mean that it owns its children.
            None => return self.plan.status = None,
            Some(_) => return,
        }
        for orphan in orphans {
            let write = Write::Adopt(adoption(resource, orphan));
            let action =
                Action::new(orphan.kind, &orphan.meta.name, write, "it was made for this resource, and had no owner");
            self.act(action).subject(subject(orphan.kind)).event(OWNER);
        }
    }
}

fn adoption(resource: &Object, orphan: &Object) -> Value {
    let (mut owner, mut metadata) = (resource.as_controller(), json!({"uid": orphan.meta.uid}));
    if orphan.meta.annotation(keys::OWNER).is_some() {
        // cert-manager may want to be the controller of a TLS Secret.
        json::object_at(&mut owner, &[]).remove("controller");
        metadata["annotations"] = json!({keys::OWNER: resource.meta.uid});
    }
    metadata["ownerReferences"] = json!([owner]);
    json!({"metadata": metadata})
}

fn subject(kind: Kind) -> String {
    format!("the owner of an orphaned {kind}")
}
