//! Hashes of what the user wrote. They stay on pods for as long as those run, across releases of the operator.

use std::collections::BTreeMap;
use std::fmt;

use rayward_api::{RayClusterSpec, WorkerGroupSpec};
use serde_json::{Map, Value, json};

use super::canonical::{self, canonical_hash};
use super::group::Group;
use crate::json::{fields, remove};
use crate::{hash, json, names};

const VERSION: &str = "1:";
const DIGITS: usize = 6;
/// Kueue edits these in the templates of running clusters.
pub(super) const UNHASHED_POD_FIELDS: [&str; 2] = ["tolerations", "schedulingGates"];
const PART_NAMES: [&str; 10] = [
    "image",
    "command",
    "env",
    "resources",
    "volumes",
    "scheduling",
    "rayStartParams",
    "metadata",
    "cluster options",
    "other",
];

/// The part that a field of a pod's spec or of a container belongs to.
pub(super) fn part_name(field: &str) -> &'static str {
    match field {
        "image" | "imagePullPolicy" | "imagePullSecrets" => "image",
        "command" | "args" | "workingDir" => "command",
        "env" | "envFrom" => "env",
        "resources" | "resourceClaims" | "overhead" => "resources",
        "volumes" | "volumeMounts" | "volumeDevices" => "volumes",
        "affinity" | "nodeName" | "nodeSelector" | "topologySpreadConstraints" => "scheduling",
        "priority" | "priorityClassName" | "preemptionPolicy" | "schedulerName" => "scheduling",
        _ => "other",
    }
}

/// One short hash for each part of a group's spec, so that a status can say which part has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TemplateHash([u32; PART_NAMES.len()]);

impl TemplateHash {
    pub fn of_head(spec: &RayClusterSpec) -> Self {
        let mut autoscaler = json!(spec.autoscaler_options.as_ref().filter(|_| spec.enable_in_tree_autoscaling));
        // The autoscaler reads these from the resource as it runs.
        remove(&mut autoscaler, &[], &["idleTimeoutSeconds", "upscalingMode"]);
        let mut storage = json!(spec.gcs_fault_tolerance_options);
        remove(&mut storage, &["storage"], &["size", "storageClassName", "accessModes", "deletionPolicy"]);
        let options = json!({
            "autoscaling": spec.enable_in_tree_autoscaling,
            "autoscaler": autoscaler,
            "storage": storage,
        });
        Self::new(spec, Group::head(spec), &options)
    }

    pub fn of_group(spec: &RayClusterSpec, group: &WorkerGroupSpec) -> Self {
        let autoscaler = spec.autoscaler_options.as_ref().filter(|_| spec.enable_in_tree_autoscaling);
        let options = json!({
            "autoscaler": autoscaler.and_then(|options| options.version),
            "gcsPort": spec.head_group_spec.ray_start_params.get("port"),
            "headService": names::custom_head_service(spec),
        });
        Self::new(spec, Group::workers(group), &options)
    }

    /// The parts in which a pod with this stamp is outdated. None if this release cannot read the stamp.
    pub fn differences(&self, stamped: &str) -> Vec<&'static str> {
        let Some(stamped) = Self::parse(stamped) else { return Vec::new() };
        let pairs = PART_NAMES.into_iter().zip(self.0.into_iter().zip(stamped.0));
        pairs.filter(|(_, (wanted, stamped))| wanted != stamped).map(|(name, _)| name).collect()
    }

    fn new(spec: &RayClusterSpec, group: Group, role_options: &Value) -> Self {
        let mut parts: BTreeMap<&str, Map<String, Value>> = BTreeMap::new();
        let mut add = |part: &'static str, place: &str, name: &str, value: &Value| {
            if let Some(value) = canonical::field(name, value) {
                parts.entry(part).or_default().insert(format!("{place}{name}"), value);
            }
        };
        for (name, value) in fields(&group.template["spec"]) {
            if matches!(name, "containers" | "initContainers") {
                for (index, container) in json::items(value, "").iter().enumerate() {
                    let place = format!("{name}.{index}.");
                    fields(container).for_each(|(name, value)| add(part_name(name), &place, name, value));
                }
            } else if !UNHASHED_POD_FIELDS.contains(&name) {
                add(part_name(name), "", name, value);
            }
        }
        for name in ["labels", "annotations", "finalizers"] {
            add("metadata", "", name, &group.template["metadata"][name]);
        }
        add("metadata", "group.", "labels", &json!(group.labels));
        add("resources", "group.", "resources", &json!(group.resources));
        add("rayStartParams", "", "rayStartParams", &json!(group.params));
        let shared = json!({
            "rayVersion": spec.ray_version,
            "auth": spec.auth_options,
            "tls": spec.tls_options,
            "history": spec.history_server_options,
            "faultTolerant": spec.gcs_fault_tolerance_options.is_some(),
        });
        fields(&shared).chain(fields(role_options)).for_each(|(name, value)| add("cluster options", "", name, value));
        let parts = PART_NAMES.map(|name| Value::Object(parts.remove(name).unwrap_or_default()));
        Self(parts.map(|part| (hash::of_json(&part) >> (64 - 4 * DIGITS)) as u32))
    }

    fn parse(stamp: &str) -> Option<Self> {
        let digits = stamp.strip_prefix(VERSION).filter(|digits| digits.len() == DIGITS * PART_NAMES.len())?;
        let mut parts = [0; PART_NAMES.len()];
        for (part, digits) in parts.iter_mut().zip(digits.as_bytes().chunks(DIGITS)) {
            *part = u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        }
        Some(Self(parts))
    }
}

impl fmt::Display for TemplateHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(VERSION)?;
        self.0.iter().try_for_each(|part| write!(formatter, "{part:0DIGITS$x}"))
    }
}

/// The hash of a whole cluster, apart from its size, its suspension and who manages it.
pub fn recreate_hash(spec: &RayClusterSpec) -> String {
    let mut spec = json!(spec);
    remove(&mut spec, &[], &["upgradeStrategy", "suspend", "idleSuspend", "idleTerminationOptions", "managedBy"]);
    remove(&mut spec, &["headGroupSpec", "template", "spec"], &UNHASHED_POD_FIELDS);
    for group in json::array_at(&mut spec, &["workerGroupSpecs"]) {
        remove(group, &[], &["replicas", "minReplicas", "maxReplicas", "scaleStrategy", "suspend"]);
        remove(group, &["template", "spec"], &UNHASHED_POD_FIELDS);
    }
    canonical_hash(&spec)
}
