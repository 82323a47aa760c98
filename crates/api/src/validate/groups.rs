//! Rules for the head group and the worker groups.

use std::collections::HashSet;

use super::faults::{Checked, Place, reject};
use super::names;
use super::scope::{Cluster, Group};
use crate::error::quoted;
use crate::{Violation, WorkerGroupSpec};

const LABEL_SYNTAX: &str = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

pub(super) fn check(cluster: &Cluster) -> Checked {
    for group in cluster.groups() {
        let is_empty = group.containers().items.is_empty();
        reject!(is_empty, group.path, "template.spec.containers", "needs at least one container, to run Ray");
        resources(group)?;
        labels(group)?;
    }
    let service_type = cluster.spec.head_group_spec.service_type.as_str();
    if !matches!(service_type, "" | "ClusterIP" | "NodePort" | "LoadBalancer" | "ExternalName") {
        let message = format!("{} is not ClusterIP, NodePort or LoadBalancer", quoted(service_type));
        cluster.path.fault("headGroupSpec.serviceType", Violation::Other, message)?;
    }
    let mut names = HashSet::new();
    for (group, worker) in &cluster.workers {
        let name = &worker.group_name;
        reject!(!names.insert(name), group.path, "groupName", "{} is also the name of an earlier group", quoted(name));
        size(&group.path, worker)?;
        if worker.suspend {
            group.path.needs_gate("suspend", "RayJobDeletionPolicy", cluster.gates.ray_job_deletion_policy)?;
        }
    }
    Ok(())
}

fn size(path: &Place, worker: &WorkerGroupSpec) -> Checked {
    let (min, max) = (worker.min_replicas, worker.max_replicas);
    for (field, count) in [("minReplicas", min), ("maxReplicas", max), ("numOfHosts", worker.num_of_hosts)] {
        reject!(count < 0, path, field, Negative, "must not be negative, but is {count}");
    }
    reject!(min > max, path, "minReplicas", AboveMaxReplicas, "is {min}, which is more than maxReplicas ({max})");
    Ok(())
}

fn resources(group: &Group) -> Checked {
    for param in ["num-cpus", "num-gpus", "memory", "resources"] {
        let has_both = !group.resources.is_empty() && group.has_param(param);
        let why = "together with the group's resources field; use one of the two";
        group.path.forbid(format_args!("rayStartParams.{param}"), has_both, why)?;
    }
    Ok(())
}

fn labels(group: &Group) -> Checked {
    let has_param = group.params.contains_key("labels");
    if has_param {
        let message = "is not supported; use the group's labels field";
        group.path.fault("rayStartParams.labels", Violation::Forbidden, message)?;
    }
    for (key, value) in group.labels {
        if !names::is_label_key(key) {
            let message = format!("the key {} must be an optional DNS name and '/', then {LABEL_SYNTAX}", quoted(key));
            group.path.fault("labels", Violation::Other, message)?;
        }
        reject!(!names::is_label_value(value), group.path, format_args!("labels[{key}]"), "must be {LABEL_SYNTAX}");
    }
    Ok(())
}
