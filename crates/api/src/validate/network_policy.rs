//! Rules for network isolation.

use serde_json::Value;

use super::faults::{Checked, Place, reject};
use super::names;
use super::scope::Cluster;
use crate::error::quoted;
use crate::{NetworkPolicyMode, Violation};

pub(super) fn check(cluster: &Cluster) -> Checked {
    let Some(policy) = &cluster.spec.network_policy else { return Ok(()) };
    cluster.path.needs_gate("networkPolicy", "RayClusterNetworkPolicy", cluster.gates.ray_cluster_network_policy)?;
    for (group, worker) in &cluster.workers {
        if !names::is_dns_label(&worker.group_name) {
            let message = "becomes part of a NetworkPolicy's name, so it must be at most 63 lower-case letters, digits and inner '-'";
            group.path.fault("groupName", Violation::Other, message)?;
        }
    }
    for (field, rules) in [("head", &policy.head), ("worker", &policy.worker)] {
        if let Some(rules) = rules {
            let path = cluster.path.at(format_args!("networkPolicy.{field}"));
            only_denied_directions(&path, policy.mode, &rules.ingress_rules, &rules.egress_rules)?;
        }
    }
    for (index, rules) in policy.worker_groups.iter().enumerate() {
        let path = cluster.path.at(format_args!("networkPolicy.workerGroups[{index}]"));
        let exists = cluster.workers.iter().any(|(_, worker)| worker.group_name == rules.group_name);
        reject!(!exists, path, "groupName", "no worker group is named {}", quoted(&rules.group_name));
        only_denied_directions(&path, policy.mode, &rules.ingress_rules, &rules.egress_rules)?;
    }
    Ok(())
}

fn only_denied_directions(path: &Place, mode: NetworkPolicyMode, ingress: &[Value], egress: &[Value]) -> Checked {
    let (field, rules) = match mode {
        NetworkPolicyMode::DenyAll => return Ok(()),
        NetworkPolicyMode::DenyAllIngress => ("egressRules", egress),
        NetworkPolicyMode::DenyAllEgress => ("ingressRules", ingress),
    };
    path.forbid(field, !rules.is_empty(), format_args!("in mode {mode:?}, which leaves that direction open"))
}
