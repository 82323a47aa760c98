//! NetworkPolicies: one for the head and one for each worker group, in place before their pods.

use rayward_api::{NetworkPolicyMode, NetworkPolicyRules};
use serde_json::{Value, json};

use super::addon::{Addon, Outcome};
use crate::{CauseKind, Child, ClusterConfig, Kind, Object, OnChange, Pass, Presence, json, keys};

pub(super) struct NetworkPolicies;

impl Addon for NetworkPolicies {
    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object], outcome: &mut Outcome) {
        let policies = policies(cluster);
        let is_isolated = !policies.is_empty();
        pass.prune(Kind::NetworkPolicy, "NetworkPolicy", |live| {
            // The pods of a removed group stay isolated until they are gone.
            let guards = |object: &&Object| object.pod().map(|pod| &*pod.group) == live.meta.label(keys::GROUP);
            policies.iter().any(|policy| policy["metadata"]["name"] == live.meta.name)
                || (is_isolated && pods.iter().any(guards))
        });
        for object in policies {
            let presence = pass.ensure(Child::new(Kind::NetworkPolicy, object, OnChange::Enforce));
            if let (Presence::Foreign(_), Some(cause)) = (&presence, presence.problem()) {
                pass.warn(CauseKind::NetworkPolicyNameCollision, cause.message);
            }
            outcome.wait_for(&presence);
        }
    }
}

fn policies(cluster: ClusterConfig) -> Vec<Value> {
    let Some(config) = &cluster.spec.network_policy else { return Vec::new() };
    let cluster_name = &cluster.meta.name;
    let mut head = config.head.clone().unwrap_or_default();
    head.ingress_rules.splice(..0, submitter_rule(cluster));

    let policy = |name: String, group: &str, selector: Value, rules: NetworkPolicyRules| {
        let metadata = json!({"name": name, "labels": cluster.labels(&[(keys::GROUP, group)])});
        json!({"metadata": metadata, "spec": spec(cluster_name, config.mode, selector, rules)})
    };
    let selector = json!({keys::CLUSTER: cluster_name, keys::NODE_TYPE: "head"});
    let mut policies = vec![policy(format!("{cluster_name}-head"), keys::HEAD_GROUP, selector, head)];
    for group in cluster.spec.worker_group_specs.iter().map(|group| &group.group_name) {
        let own = config.worker_groups.iter().find(|own| own.group_name == *group).cloned();
        let own = own.map(|it| NetworkPolicyRules { ingress_rules: it.ingress_rules, egress_rules: it.egress_rules });
        let rules = own.or(config.worker.clone()).unwrap_or_default();
        let selector = json!({keys::CLUSTER: cluster_name, keys::NODE_TYPE: "worker", keys::GROUP: group});
        policies.push(policy(format!("{cluster_name}-workers-{group}"), group, selector, rules));
    }
    policies
}

/// `rules` are the traffic to allow beside that within the cluster.
fn spec(cluster: &str, mode: NetworkPolicyMode, selector: Value, rules: NetworkPolicyRules) -> Value {
    let peers = json!([{"podSelector": {"matchLabels": {keys::CLUSTER: cluster}}}]);
    let mut spec = json!({"podSelector": {"matchLabels": selector}});
    for (direction, open_in, field, within, allowed) in [
        ("Ingress", NetworkPolicyMode::DenyAllEgress, "ingress", json!({"from": peers}), rules.ingress_rules),
        ("Egress", NetworkPolicyMode::DenyAllIngress, "egress", json!({"to": peers}), rules.egress_rules),
    ] {
        if mode != open_in {
            json::array_at(&mut spec, &["policyTypes"]).push(direction.into());
            json::set(&mut spec, &[field], [within].into_iter().chain(allowed).collect());
        }
    }
    spec
}

/// Lets the submitter pod of the job that owns the cluster reach the dashboard.
fn submitter_rule(cluster: ClusterConfig) -> Option<Value> {
    let job = cluster.meta.owner.as_ref().filter(|owner| owner.kind == Some(Kind::RayJob))?;
    (cluster.meta.label(keys::SUBMISSION_MODE) == Some("K8sJobMode")).then(|| {
        json!({
            "from": [{"podSelector": {"matchLabels": {keys::ORIGIN_NAME: job.name, keys::ORIGIN_KIND: "RayJob"}}}],
            "ports": [{"protocol": "TCP", "port": cluster.dashboard_port()}],
        })
    })
}
