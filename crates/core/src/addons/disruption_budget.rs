//! The PodDisruptionBudgets that keep a drain from evicting the head, and the workers that hold work.

use serde_json::{Value, json};

use super::addon::{Addon, Outcome};
use crate::{Child, ClusterConfig, Kind, Object, OnChange, Pass, keys};

/// More than there are, so that no eviction is allowed however many workers have the label.
const ALL_WORKERS: u32 = 1_000_000;

pub(super) struct DisruptionBudgets;

impl Addon for DisruptionBudgets {
    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, _: &[&Object], outcome: &mut Outcome) {
        let (kind, name) = (Kind::PodDisruptionBudget, &cluster.meta.name);
        // `maxUnavailable` works only for pods whose owner has a scale subresource.
        let mut wanted: Vec<(String, Value)> = Vec::new();
        if cluster.options.protect_head {
            let spec = json!({
                "selector": {"matchLabels": {keys::CLUSTER: name, keys::NODE_TYPE: "head"}},
                "minAvailable": 1,
                // A head that does not work must not block a drain for ever.
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            });
            wanted.push((format!("{name}-head"), spec));
        }
        if cluster.options.protect_workers {
            // It covers unready pods too. A worker of a RayService is unready while it drains.
            let selector = json!({"matchLabels": {keys::CLUSTER: name, keys::PROTECTED: "true"}});
            wanted.push((format!("{name}-workers"), json!({"selector": selector, "minAvailable": ALL_WORKERS})));
        }
        pass.prune(kind, kind.name(), |budget| wanted.iter().any(|(name, _)| *name == budget.meta.name));
        for (name, spec) in wanted {
            let object = json!({"metadata": {"name": name, "labels": cluster.labels(&[])}, "spec": spec});
            outcome.report(&pass.ensure(Child::new(kind, object, OnChange::Update)));
        }
    }
}
