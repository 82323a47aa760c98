//! The PodDisruptionBudget that keeps a drain from evicting the head.

use serde_json::json;

use super::{Feature, Outcome};
use crate::pass::{Child, Pass, Upkeep};
use crate::{Blueprint, Kind, Object, keys};

pub(super) struct HeadProtection;

impl Feature for HeadProtection {
    fn reconcile(&self, pass: &mut Pass, blueprint: Blueprint, _: &[&Object], outcome: &mut Outcome) {
        let (kind, cluster) = (Kind::PodDisruptionBudget, &blueprint.meta.name);
        if !blueprint.options.protect_head {
            return pass.prune(kind, kind.name(), |_| false);
        }
        let object = json!({
            "metadata": {"name": format!("{cluster}-head"), "labels": blueprint.labels(&[])},
            "spec": {
                "selector": {"matchLabels": {keys::CLUSTER: cluster, keys::NODE_TYPE: "head"}},
                // `maxUnavailable` works only for pods whose owner has a scale subresource.
                "minAvailable": 1,
                // A head that does not work must not block a drain for ever.
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
            },
        });
        outcome.report(&pass.ensure(Child { kind, noun: kind.name(), object, upkeep: Upkeep::Update }));
    }
}
