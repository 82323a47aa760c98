//! The PodDisruptionBudget that keeps a drain from evicting the head.

use serde_json::json;

use super::addon::{Addon, Outcome};
use crate::{Child, ClusterConfig, Kind, Object, OnChange, Pass, keys};

pub(super) struct HeadProtection;

impl Addon for HeadProtection {
    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, _: &[&Object], outcome: &mut Outcome) {
        let (kind, name) = (Kind::PodDisruptionBudget, &cluster.meta.name);
        if !cluster.options.protect_head {
            return pass.prune(kind, kind.name(), |_| false);
        }
        let object = json!({
            "metadata": {"name": format!("{name}-head"), "labels": cluster.labels(&[])},
            "spec": {
                "selector": {"matchLabels": {keys::CLUSTER: name, keys::NODE_TYPE: "head"}},
                // `maxUnavailable` works only for pods whose owner has a scale subresource.
                "minAvailable": 1,
                // A head that does not work must not block a drain for ever.
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            },
        });
        outcome.report(&pass.ensure(Child::new(kind, object, OnChange::Update)));
    }
}
