//! What a cluster was made from, and how that compares with the spec.
//!
//! A cluster spec has a *shape*, which only a new cluster can change, and a *tuning*, which changes in place. The live
//! spec is no guide to either, because the autoscaler, Kueue and admission webhooks write to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::build::proxies::Proxies;
use crate::build::{children, pod};
use crate::{Meta, Object, hash, json, keys, options};

pub const SHAPE_HASH: &str = "ray.io/hash-without-replicas-and-workers-to-delete";
const GROUP_COUNT: &str = "ray.io/num-worker-groups";
const TUNING: &str = "state.rayward/tuning";

/// The tuning of a group.
pub const COUNTS: [&str; 3] = ["minReplicas", "maxReplicas", "replicas"];
/// The tuning of a pod spec.
pub const LISTS: [&str; 2] = ["tolerations", "schedulingGates"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub shape: String,
    pub groups: usize,
    pub tuning: Tuning,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    pub head: Map<String, Value>,
    pub workers: BTreeMap<String, Map<String, Value>>,
    /// The `rayward/…` annotations that the cluster takes from the service.
    pub options: BTreeMap<String, String>,
}

/// The cluster that the spec asks for.
pub struct Desired {
    pub spec: Value,
    pub revision: Revision,
    /// `None` while `serveConfigV2` is invalid.
    pub proxies: Option<Proxies>,
}

/// How well a cluster matches the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpecMatch {
    Differs,
    /// The spec only adds worker groups at the end.
    Extends,
    Same,
}

impl Desired {
    pub fn of(service: &Object) -> Self {
        let mut fields = service.field::<Map<String, Value>>("spec").unwrap_or_default();
        let spec = fields.remove("rayClusterConfig").unwrap_or_default();
        let proxies = fields.get("serveConfigV2").and_then(Value::as_str).and_then(Proxies::asked_by);
        Self { revision: Revision::of(&spec, &service.meta), spec, proxies }
    }

    pub fn spec_match(&self, cluster: &Revision) -> SpecMatch {
        if cluster.shape == self.revision.shape {
            SpecMatch::Same
        } else if cluster.groups < self.revision.groups && cluster.shape == shape_hash(&self.spec, cluster.groups) {
            SpecMatch::Extends
        } else {
            SpecMatch::Differs
        }
    }

    /// Whether a live spec has everything that is desired, whatever others have added to it.
    pub fn is_met_by(&self, live: &Value) -> bool {
        json::contains(&shape(live, usize::MAX), &shape(&self.spec, usize::MAX))
    }
}

impl Revision {
    pub fn of(spec: &Value, service: &Meta) -> Self {
        let groups = json::items(spec, "/workerGroupSpecs");
        let autoscales = spec.get("enableInTreeAutoscaling") == Some(&Value::Bool(true));
        let named = |group| (json::text(group, "/groupName").to_owned(), tuning_of(group, autoscales));
        let mut options = service.annotations.clone();
        options.retain(|key, _| key.starts_with(options::PREFIX) && children::is_inherited(key));
        let head = spec.get("headGroupSpec").map(|head| tuning_of(head, autoscales)).unwrap_or_default();
        let tuning = Tuning { head, workers: groups.iter().map(named).collect(), options };
        Self { shape: shape_hash(spec, groups.len()), groups: groups.len(), tuning }
    }

    /// `None` unless Rayward was the last to stamp the cluster.
    pub fn stamped_on(cluster: &Meta) -> Option<Self> {
        cluster.annotation(keys::KUBERAY_VERSION).filter(|version| *version == keys::KUBERAY_VERSION_VALUE)?;
        Some(Self {
            shape: cluster.annotation(SHAPE_HASH)?.to_owned(),
            groups: cluster.annotation(GROUP_COUNT)?.parse().ok()?,
            tuning: serde_json::from_str(cluster.annotation(TUNING)?).ok()?,
        })
    }

    pub fn stamp(&self, cluster: &mut Value) {
        let annotations = json::object_at(cluster, &["metadata", "annotations"]);
        annotations.insert(keys::KUBERAY_VERSION.into(), keys::KUBERAY_VERSION_VALUE.into());
        annotations.insert(SHAPE_HASH.into(), self.shape.as_str().into());
        annotations.insert(GROUP_COUNT.into(), self.groups.to_string().into());
        annotations.insert(TUNING.into(), json!(self.tuning).to_string().into());
    }
}

fn tuning_of(group: &Value, autoscales: bool) -> Map<String, Value> {
    let counts = COUNTS.into_iter().filter(|field| !(autoscales && *field == "replicas"));
    let counts = counts.map(|field| (field, group.get(field)));
    let lists = LISTS.map(|field| (field, group["template"]["spec"].get(field)));
    counts.chain(lists).filter_map(|(field, value)| Some((field.to_owned(), value?.clone()))).collect()
}

pub fn shape_hash(spec: &Value, groups: usize) -> String {
    format!("{:016x}", hash::of_json(&shape(spec, groups)))
}

/// Typed clients and CRD defaults rewrite a spec without changing its meaning, which must not start an upgrade.
fn shape(spec: &Value, groups: usize) -> Value {
    pod::canonical(&without_tuning(spec, groups))
}

/// The spec with its first `groups` worker groups and no tuning.
pub fn without_tuning(spec: &Value, groups: usize) -> Value {
    let mut spec = spec.clone();
    let top = json::object_at(&mut spec, &[]);
    top.retain(|key, value| !matches!(key.as_str(), "suspend" | "idleSuspend" | "upgradeStrategy") && *value != false);
    strip(top.entry("headGroupSpec").or_insert(Value::Null));
    let workers = json::array_at(&mut spec, &["workerGroupSpecs"]);
    workers.truncate(groups);
    workers.iter_mut().for_each(strip);
    spec
}

fn strip(group: &mut Value) {
    json::remove(group, &["template", "spec"], &LISTS);
    json::object_at(group, &[]).retain(|key, value| match key.as_str() {
        "scaleStrategy" => false,
        "numOfHosts" => *value != 1,
        "priority" => *value != 0,
        key => !COUNTS.contains(&key) && *value != false,
    });
}
