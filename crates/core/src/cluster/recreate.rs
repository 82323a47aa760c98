//! `upgradeStrategy: Recreate`: a changed spec replaces every pod.

use rayward_api::ClusterUpgradeType;

use super::{Pods, Report, launch};
use crate::build::pod::{self, TemplateHash};
use crate::{Cause, ClusterConfig, Pass, RayPod, Role};

/// Returns whether pods are being replaced, in which case none may be made yet.
pub fn plan(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, report: &mut Report) -> bool {
    if cluster.spec.upgrade_strategy.as_ref().and_then(|it| it.type_) != Some(ClusterUpgradeType::Recreate) {
        return false;
    }
    let staying = |role| pods.with_role(role).filter(|pod| !pod.is_terminating()).collect::<Vec<RayPod>>();
    let (heads, mut workers) = (staying(Role::Head), staying(Role::Worker));
    let wanted = pod::recreate_hash(cluster.spec);
    let outdated = match heads.iter().find(|head| pods.takeover.is_outdated(head, &wanted)) {
        // The head goes last. Its hash is what tells a restarted operator that the workers are outdated too.
        Some(head) if workers.is_empty() => vec![*head],
        Some(_) => workers,
        // The spec may have changed while there was no head.
        None => {
            let groups = cluster.spec.worker_group_specs.iter();
            let current: Vec<_> = groups.map(|it| (&it.group_name, TemplateHash::of_group(cluster.spec, it))).collect();
            workers.retain(|worker| {
                let template = current.iter().find(|(group, _)| ***group == *worker.group);
                template.is_some_and(|(_, template)| !pods.takeover.differences(worker, template).is_empty())
            });
            workers
        }
    };
    for pod in &outdated {
        launch::delete(pass, *pod, "the spec has changed, and upgradeStrategy is Recreate", report);
    }
    if !outdated.is_empty() {
        report.problems.push(Cause::starting("replacing pods, because the spec has changed"));
    }
    !outdated.is_empty()
}
