//! Kubernetes' own workload-aware scheduling. Its objects cannot be changed, so a new size replaces them.

use serde_json::{Value, json};

use super::gang::Gang;
use super::hooks::{GANG_LABEL, Scheduler, set_scheduler};
use crate::addons::Outcome;
use crate::{Child, ClusterConfig, Kind, OnChange, Pass, json, keys};

const TEMPLATE: &str = "cluster";
/// Keeps a PodGroup for as long as pods name it, which they also do for its replacement.
const PROTECTION: &str = "scheduling.k8s.io/podgroup-protection";

pub(super) struct WorkloadAware;

impl Scheduler for WorkloadAware {
    fn decorate_pod(&self, cluster: ClusterConfig, _: &str, pod: &mut Value) {
        if is_gang(cluster) {
            set_scheduler(pod, "default-scheduler");
            json::set(pod, &["spec", "schedulingGroup"], json!({"podGroupName": group_name(cluster)}));
        }
    }

    /// A submitter starts after its cluster's gang, and is no part of it.
    fn decorate_submitter(&self, _: ClusterConfig, _: &mut Value) {}

    fn prepare_cluster(&self, pass: &mut Pass, cluster: ClusterConfig, outcome: &mut Outcome) {
        for group in pass.owned(Kind::WorkloadPodGroup).into_iter().filter(|group| group.meta.deleted.is_some()) {
            pass.remove_finalizer(group, PROTECTION, "it is being replaced or removed");
        }
        if !is_gang(cluster) {
            pass.prune(Kind::WorkloadPodGroup, "PodGroup", |_| false);
            return pass.prune(Kind::Workload, "Workload", |_| false);
        }
        let name = &cluster.meta.name;
        let policy = json!({"gang": {"minCount": Gang::of(cluster).members}});
        let child = |kind: Kind, own_name: &str, spec: Value| {
            let object = json!({"metadata": {"name": own_name, "labels": {keys::CLUSTER: name}}, "spec": spec});
            Child::new(kind, object, OnChange::Recreate)
        };
        let workload = json!({
            "controllerRef": {"apiGroup": "ray.io", "kind": "RayCluster", "name": name},
            "podGroupTemplates": [{"name": TEMPLATE, "schedulingPolicy": policy}],
        });
        // Kubernetes admits a PodGroup only if the Workload that it names exists.
        if outcome.wait_for(&pass.ensure(child(Kind::Workload, name, workload))).is_some() {
            let group = json!({
                "podGroupTemplateRef": {"workload": {"workloadName": name, "podGroupTemplateName": TEMPLATE}},
                "schedulingPolicy": policy,
            });
            outcome.wait_for(&pass.ensure(child(Kind::WorkloadPodGroup, &group_name(cluster), group)));
        }
    }
}

/// The autoscaler would have the gang replaced at every step.
fn is_gang(cluster: ClusterConfig) -> bool {
    cluster.meta.label(GANG_LABEL).is_some_and(|value| value.eq_ignore_ascii_case("true")) && !cluster.is_autoscaling()
}

fn group_name(cluster: ClusterConfig) -> String {
    format!("{}-{TEMPLATE}", cluster.meta.name)
}
