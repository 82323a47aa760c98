//! The coscheduling plugin of Kubernetes' scheduler-plugins.

use serde_json::{Value, json};

use super::gang::Gang;
use super::hooks::{Scheduler, set_scheduler, wants_gang};
use crate::addons::Outcome;
use crate::{Child, ClusterConfig, Kind, OnChange, Pass, json};

const NAME: &str = "scheduler-plugins-scheduler";

pub(super) struct SchedulerPlugins;

impl Scheduler for SchedulerPlugins {
    fn decorate_pod(&self, cluster: ClusterConfig, _: &str, pod: &mut Value) {
        set_scheduler(pod, NAME);
        if wants_gang(cluster) {
            json::set(pod, &["metadata", "labels", "scheduling.x-k8s.io/pod-group"], json!(cluster.meta.name));
        }
    }

    /// A submitter starts after its cluster's gang, and is no part of it.
    fn decorate_submitter(&self, _: ClusterConfig, template: &mut Value) {
        set_scheduler(template, NAME);
    }

    fn prepare_cluster(&self, pass: &mut Pass, cluster: ClusterConfig, outcome: &mut Outcome) {
        if !wants_gang(cluster) {
            return pass.prune(Kind::PluginsPodGroup, "PodGroup", |_| false);
        }
        let gang = Gang::of(cluster);
        let object = json!({
            "metadata": {"name": cluster.meta.name},
            "spec": {"minMember": gang.members, "minResources": gang.resources},
        });
        // KubeRay's PodGroups have no controller.
        outcome.wait_unless_provided(pass, Child::new(Kind::PluginsPodGroup, object, OnChange::Update));
    }
}
