//! Replaces outdated workers a few at a time, under `rayward/update-strategy: RollingUpdate`.
//!
//! It only deletes. Scaling makes each replacement, so a roll never writes the spec.

use super::{Group, Replica, Report, launch};
use crate::build::pod::TemplateHash;
use crate::options::UpdateStrategy;
use crate::{Cause, CauseKind, ClusterConfig, Pass};

/// Whether the cluster asks for rolling updates, and can have them.
pub fn is_enabled(cluster: ClusterConfig, report: &mut Report) -> bool {
    let asked = cluster.options.update_strategy == UpdateStrategy::RollingUpdate;
    let refused = asked && cluster.is_autoscaling() && !cluster.uses_autoscaler_v2();
    if refused {
        let message = "rayward/update-strategy: RollingUpdate needs autoscalerOptions.version v2: \
                       autoscaler v1 may take a replaced worker for one that it should remove";
        report.advice.push(Cause::new(CauseKind::RollingUpdateRefused, message));
    }
    asked && !refused
}

pub fn plan(pass: &mut Pass, group: &Group, replicas: &[&Replica], report: &mut Report) {
    let cluster = group.cluster;
    let current = TemplateHash::of_group(cluster.spec, group.spec);
    let is_outdated =
        |replica: &&Replica| replica.pods.iter().any(|pod| !group.pods.takeover.differences(pod, &current).is_empty());
    let (outdated, updated): (Vec<&Replica>, Vec<&Replica>) = replicas.iter().copied().partition(is_outdated);
    let unavailable = group.target.replicas.saturating_sub(replicas.iter().filter(|replica| replica.is_up()).count());
    if updated.iter().flat_map(|replica| &replica.pods).any(|pod| pod.trouble.is_some()) {
        return;
    }
    let budget = cluster.options.max_unavailable.of(group.target.replicas).saturating_sub(unavailable);
    // Replacing a worker that is down does not count against the budget. So a revert of a broken template is never
    // stuck.
    let (up, down): (Vec<&Replica>, Vec<&Replica>) = outdated.into_iter().partition(|replica| replica.is_up());
    for pod in down.into_iter().chain(up.into_iter().take(budget)).flat_map(|replica| &replica.pods) {
        launch::delete(pass, *pod, &format!("group {} is rolling to its new template", group.spec.group_name), report);
    }
}
