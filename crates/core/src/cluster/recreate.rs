//! `upgradeStrategy: Recreate`: a changed spec replaces every pod.

use rayward_api::ClusterUpgradeType;
use serde::{Deserialize, Serialize};

use super::status::Report;
use super::{Pods, launch};
use crate::blueprint::Blueprint;
use crate::member::{Member, STARTING};
use crate::pass::Pass;
use crate::{Cause, Role, pod, record};

/// The spec that a head from KubeRay is taken to run, since its own hash cannot be compared with ours.
#[derive(Serialize, Deserialize)]
struct Baseline {
    head: String,
    hash: String,
}

/// Returns whether pods are being replaced, in which case none may be made yet.
pub fn plan(pass: &mut Pass, cluster: Blueprint, pods: &Pods, report: &mut Report) -> bool {
    if cluster.spec.upgrade_strategy.as_ref().and_then(|strategy| strategy.type_) != Some(ClusterUpgradeType::Recreate)
    {
        return false;
    }
    let wanted = pod::recreate_hash(cluster.spec);
    let heads: Vec<Member> = pods.with_role(Role::Head).filter(|head| !head.is_terminating()).collect();
    let Some(head) = heads.into_iter().find(|head| hash_of(pass, head, &wanted) != wanted) else { return false };
    // The head goes last. Its hash is all that tells a restarted operator that the workers are outdated too.
    let workers: Vec<Member> = pods.with_role(Role::Worker).filter(|worker| !worker.is_terminating()).collect();
    for pod in if workers.is_empty() { vec![head] } else { workers } {
        launch::delete(pass, pod, "the spec has changed, and upgradeStrategy is Recreate", report);
    }
    report.problems.push(Cause::new(STARTING, "replacing every pod, because the spec has changed"));
    true
}

fn hash_of(pass: &mut Pass, head: &Member, wanted: &str) -> String {
    if let Some(hash) = &head.recreate_hash {
        return hash.to_string();
    }
    let baseline = record::read::<Baseline>(&pass.resource.meta).filter(|baseline| baseline.head == head.meta().uid);
    baseline.map(|baseline| baseline.hash).unwrap_or_else(|| {
        let baseline = Baseline { head: head.meta().uid.clone(), hash: wanted.to_owned() };
        record::write(pass, &baseline, format!("{} was inherited, and counts as current", head.title()));
        baseline.hash
    })
}
