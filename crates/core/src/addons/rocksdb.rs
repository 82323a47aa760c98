//! GCS fault tolerance with the cluster's state on a volume.

use rayward_api::{GcsBackend, GcsStorage, GcsStorageDeletionPolicy, Quantity};
use serde_json::{Value, json};

use super::addon::{Addon, Outcome, ensure_unless_provided};
use crate::build::pod::container::{default_env, literal, mount};
use crate::build::pod::{self, PodBuilder};
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, Object, OnChange, Pass, json, keys};

const VOLUME: &str = "gcs-storage";
const PATH: &str = "/data/gcs";

pub(super) struct RocksDb;

impl Addon for RocksDb {
    fn decorate(&self, cluster: ClusterConfig, builder: &mut PodBuilder) {
        let Some(storage) = storage(cluster).filter(|_| builder.group.is_head()) else { return };
        default_env(builder.ray(), [literal("RAY_gcs_storage", "rocksdb"), literal("RAY_gcs_storage_path", PATH)]);
        let mut place = json!({"name": VOLUME, "mountPath": PATH});
        if !storage.sub_path.is_empty() {
            json::set(&mut place, &["subPath"], storage.sub_path.as_str().into());
        }
        mount(builder.ray(), place);
        let claim = json!({"claimName": claim_name(cluster, &storage)});
        pod::add_volume(&mut builder.pod, json!({"name": VOLUME, "persistentVolumeClaim": claim}));
    }

    /// A claim is never pruned, because it holds data. If a user's own is missing, the head's status says so.
    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, _: &[&Object], outcome: &mut Outcome) {
        let Some(storage) = storage(cluster).filter(|storage| storage.claim_name.is_empty()) else { return };
        let is_retained = storage.deletion_policy == Some(GcsStorageDeletionPolicy::Retain);
        let owners = if is_retained { json!([]) } else { json!([pass.resource.as_controller()]) };
        let name = claim_name(cluster, &storage);
        let object = json!({
            "metadata": {"name": name, "labels": {keys::CLUSTER: cluster.meta.name}, "ownerReferences": owners},
            "spec": claim_spec(&storage),
        });
        let child = Child { kind: Kind::PersistentVolumeClaim, noun: "PVC", object, on_change: OnChange::Keep };
        let presence = ensure_unless_provided(pass, child);
        if pass.get(Kind::PersistentVolumeClaim, &name).is_some_and(|claim| claim.meta.deleted.is_some()) {
            let message = format!("PersistentVolumeClaim {name} is being deleted");
            return outcome.block(Cause::new(CauseKind::ClaimTerminating, message));
        }
        let is_usable = |claim: &&Object| claim.meta.owner.is_none() || claim.meta.is_owned_by(cluster.meta);
        let Some(claim) = presence.object().filter(is_usable) else {
            outcome.wait_for(&presence);
            return;
        };
        // A claim without the label was not made for a cluster of this name: it is used, and never adopted.
        let was_made_for_us = claim.meta.label(keys::CLUSTER) == Some(&cluster.meta.name);
        if was_made_for_us && claim.meta.owner.is_some() == is_retained {
            pass.patch(claim, json!({"metadata": {"ownerReferences": owners}}), "its deletionPolicy says so");
        }
        if let Some(field) = drift(claim, &storage) {
            let note = format!(
                "PersistentVolumeClaim {name} exists, so gcsFaultToleranceOptions.storage.{field} has no effect"
            );
            pass.warn(CauseKind::StorageDrift, note);
        }
    }
}

fn storage(cluster: ClusterConfig) -> Option<GcsStorage> {
    let options = cluster.spec.gcs_fault_tolerance_options.as_ref()?;
    (options.backend == Some(GcsBackend::RocksDb)).then(|| options.storage.clone().unwrap_or_default())
}

fn claim_name(cluster: ClusterConfig, storage: &GcsStorage) -> String {
    if storage.claim_name.is_empty() { format!("{}-gcs-pvc", cluster.meta.name) } else { storage.claim_name.clone() }
}

fn claim_spec(storage: &GcsStorage) -> Value {
    let size = storage.size.map_or_else(|| "1Gi".into(), |size| size.to_string());
    let modes = if storage.access_modes.is_empty() { json!(["ReadWriteOnce"]) } else { json!(storage.access_modes) };
    let mut spec = json!({"accessModes": modes, "resources": {"requests": {"storage": size}}});
    pod::container::copy_fields(&json!(storage), &mut spec, &["storageClassName"]);
    spec
}

/// The first setting that the user has made and the claim does not have.
fn drift(claim: &Object, storage: &GcsStorage) -> Option<&'static str> {
    let spec = claim.spec();
    let size = Quantity::from_json(&spec["resources"]["requests"]["storage"]).ok();
    let lacks_mode = |mode: &String| !json::items(&spec, "/accessModes").iter().any(|other| other == mode);
    let lacks_class = |class: &String| class != json::text(&spec, "/storageClassName");
    let settings = [
        ("size", storage.size.is_some() && storage.size != size),
        ("storageClassName", storage.storage_class_name.iter().any(lacks_class)),
        ("accessModes", storage.access_modes.iter().any(lacks_mode)),
    ];
    settings.into_iter().find_map(|(field, differs)| differs.then_some(field))
}
