//! RayClusters. KubeRay finds pods by their labels alone, and counts those that are terminating.

use rayward_api::{ClusterUpgradeType, RayClusterSpec, RayClusterStatus};
use rayward_core::{CauseKind, Config, Object, Role, keys};

use crate::doctor::dry_run::Prediction;
use crate::doctor::inventory::Inventory;
use crate::doctor::report::Severity::{Error, Warning};
use crate::doctor::report::{Finding, Subject};
use crate::words;

const IDLE_FINALIZER: &str = "ray.io/idle-termination-cleanup-finalizer";

pub fn findings<'a>(
    inventory: &Inventory<'a>,
    cluster: &'a Object,
    prediction: &Prediction,
    config: &Config,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut error = |check, message: String, remedy: String| {
        findings.push(Error.on(cluster, check, message).remedy(remedy));
    };
    if cluster.meta.has_finalizer(IDLE_FINALIZER) {
        let message = format!("KubeRay never removes the finalizer {IDLE_FINALIZER}, so its deletion would hang");
        error("finalizer", message, "let Rayward finish the deletion, or remove the finalizer".into());
    }
    let Some(spec) = cluster.field::<RayClusterSpec>("spec").ok().filter(|_| cluster.meta.deleted.is_none()) else {
        return findings;
    };
    let patch = Subject::from(cluster).kubectl("patch");
    if spec.idle_suspend && !spec.suspend {
        let message = "it is suspended by spec.idleSuspend, which KubeRay does not know: it could not be resumed by \
                       that field, or would start by itself";
        let remedy = format!(r#"{patch} --type=merge -p '{{"spec":{{"suspend":true,"idleSuspend":null}}}}'"#);
        error("idle-termination", message.into(), remedy);
    }
    let strangers = inventory.labelled_pods(cluster).iter().filter(|pod| !pod.meta.is_owned_by(&cluster.meta));
    let strangers: Vec<&String> = strangers.map(|pod| &pod.meta.name).collect();
    if !strangers.is_empty() {
        let message = "carry its label without being its own. KubeRay would count them, and may delete any pod";
        let remedy = format!("delete them, or remove their label {}", keys::CLUSTER);
        error("foreign-pod", format!("pods {} {message}", words::some(strangers)), remedy);
    }
    for warning in prediction.warnings.iter().filter(|it| it.reason == CauseKind::WorkerToDeleteNotOwned.reason()) {
        let message = format!("{}. KubeRay would delete any pod of that name", warning.note);
        error("foreign-pod", message, "take the name out of workersToDelete".into());
    }
    if spec.worker_group_specs.iter().any(|group| group.group_name == keys::HEAD_GROUP) {
        let message = "KubeRay would count the head as a worker of the group headgroup, and may delete it";
        error("surplus", message.into(), "rename the group".into());
    }
    if let Some(group) = overfull_group(inventory, cluster, &spec, prediction, config) {
        let message = "has more pods than it wants, counting those that terminate. KubeRay would delete any of them";
        error("surplus", format!("group {group} {message}"), "wait until the extra pods are gone".into());
    }
    let head = inventory.head(cluster);
    if let Some(head) = head.filter(|head| may_be_recreated(inventory, cluster, &spec, head)) {
        let message = "its head has KubeRay's hash of an earlier spec. If that no longer fits, as after a group's \
                       suspension, upgradeStrategy Recreate makes KubeRay delete every pod";
        let annotate = Subject::from(head).kubectl("annotate --overwrite");
        let version = format!("{}={}", keys::KUBERAY_VERSION, keys::KUBERAY_VERSION_VALUE);
        error("recreate", message.into(), format!("to have it take a new hash: {annotate} {version}"));
    }
    let keeps_dead_head = cluster.meta.annotation(keys::DISABLE_HEAD_RESTART) == Some("true");
    if let Some(head) = head.filter(|head| keeps_dead_head && head.pod().is_some_and(|pod| pod.is_dead())) {
        let finding = Warning.on(cluster, "dead-head", "KubeRay would delete its dead head pod, and the logs with it");
        let logs = format!("kubectl logs -n {} {} --all-containers", head.meta.namespace, head.meta.name);
        findings.push(finding.remedy(format!("save them, then delete the pod: {logs}")));
    }
    findings.extend(idle_termination(cluster, &spec).filter(|_| inventory.owner(cluster).is_none()));
    findings
}

fn overfull_group<'a>(
    inventory: &Inventory<'a>,
    cluster: &'a Object,
    spec: &RayClusterSpec,
    prediction: &Prediction,
    config: &Config,
) -> Option<String> {
    let culls = !spec.enable_in_tree_autoscaling || config.delete_surplus_when_autoscaling;
    let groups = prediction.status::<RayClusterStatus>().added.worker_groups;
    let overfull = groups.into_iter().filter(|group| culls && group.desired > 0).find(|group| {
        let pods = inventory.own_pods(cluster).filter_map(Object::pod);
        let workers = pods.filter(|pod| pod.role == Role::Worker && *pod.group == group.name).count();
        usize::try_from(group.desired).is_ok_and(|desired| workers > desired)
    });
    overfull.map(|group| group.name)
}

/// We cannot compute KubeRay's hash, so assume that any edit has changed it.
fn may_be_recreated(inventory: &Inventory, cluster: &Object, spec: &RayClusterSpec, head: &Object) -> bool {
    let recreates = spec.upgrade_strategy.as_ref().and_then(|it| it.type_) == Some(ClusterUpgradeType::Recreate);
    let takes_new_hash = !["", "v1.7.0"].contains(&inventory.cache.kuberay_version(head));
    recreates && !takes_new_hash && cluster.meta.generation > 1
}

/// For the spec of a cluster, or the one that a resource makes its clusters from.
pub fn idle_termination(resource: &Object, spec: &RayClusterSpec) -> Option<Finding> {
    let message = "KubeRay ignores idleTerminationOptions, and drops it when it next updates the resource";
    let finding = Warning.on(resource, "idle-termination", message);
    spec.idle_termination_options.as_ref().map(|_| finding.remedy("remove the field"))
}
