//! NetworkPolicies: one for the head and one for each worker group, in place before their pods.

use rayward_api::NetworkPolicyMode;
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

/// Traffic to allow beside that within the cluster.
#[derive(Clone, Default)]
struct Rules {
    ingress: Vec<Value>,
    egress: Vec<Value>,
}

fn policies(cluster: ClusterConfig) -> Vec<Value> {
    let Some(config) = &cluster.spec.network_policy else { return Vec::new() };
    let cluster_name = &cluster.meta.name;
    let rules = |ingress: &[Value], egress: &[Value]| Rules { ingress: ingress.to_vec(), egress: egress.to_vec() };
    let [mut head, workers] = [&config.head, &config.worker]
        .map(|own| own.as_ref().map(|own| rules(&own.ingress_rules, &own.egress_rules)).unwrap_or_default());
    head.ingress.splice(..0, submitter_rule(cluster));

    let policy = |name: String, group: &str, selector: Value, rules: Rules| {
        let metadata = json!({"name": name, "labels": cluster.labels(&[(keys::GROUP, group)])});
        json!({"metadata": metadata, "spec": spec(cluster_name, config.mode, selector, rules)})
    };
    let selector = json!({keys::CLUSTER: cluster_name, keys::NODE_TYPE: "head"});
    let mut policies = vec![policy(format!("{cluster_name}-head"), keys::HEAD_GROUP, selector, head)];
    for group in cluster.spec.worker_group_specs.iter().map(|group| &group.group_name) {
        let own = config.worker_groups.iter().find(|own| own.group_name == *group);
        let rules = own.map_or_else(|| workers.clone(), |own| rules(&own.ingress_rules, &own.egress_rules));
        let selector = json!({keys::CLUSTER: cluster_name, keys::NODE_TYPE: "worker", keys::GROUP: group});
        policies.push(policy(format!("{cluster_name}-workers-{group}"), group, selector, rules));
    }
    policies
}

fn spec(cluster: &str, mode: NetworkPolicyMode, selector: Value, rules: Rules) -> Value {
    let peers = json!([{"podSelector": {"matchLabels": {keys::CLUSTER: cluster}}}]);
    let mut spec = json!({"podSelector": {"matchLabels": selector}});
    for (direction, open_in, field, within, allowed) in [
        ("Ingress", NetworkPolicyMode::DenyAllEgress, "ingress", json!({"from": peers}), rules.ingress),
        ("Egress", NetworkPolicyMode::DenyAllIngress, "egress", json!({"to": peers}), rules.egress),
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
