//! Rules for what a RayJob deletes when it ends.

use super::faults::{Checked, Place, reject};
use crate::DeletionPolicy::{DeleteCluster, DeleteNone, DeleteWorkers};
use crate::{DeletionPolicy, DeletionRule, DeletionStrategy, FeatureGates, RayJobSpec, Violation};

pub(super) fn check(path: &Place, spec: &RayJobSpec, gates: &FeatureGates) -> Checked {
    let (ttl, shuts_down) = (spec.ttl_seconds_after_finished, spec.shutdown_after_job_finishes);
    path.not_negative("ttlSecondsAfterFinished", ttl)?;
    if ttl > 0 && !shuts_down {
        path.fault("ttlSecondsAfterFinished", Violation::NeedsShutdown, "needs shutdownAfterJobFinishes: true")?;
    }

    let Some(strategy) = &spec.deletion_strategy else { return Ok(()) };
    path.needs_gate("deletionStrategy", "RayJobDeletionPolicy", gates.ray_job_deletion_policy)?;
    let has_outcomes = strategy.on_success.is_some() || strategy.on_failure.is_some();
    let has_rules = !strategy.deletion_rules.is_empty();
    if has_outcomes == has_rules {
        path.fault("deletionStrategy", Violation::Other, "needs either deletionRules, or onSuccess and onFailure")?;
    }
    if has_outcomes {
        return outcomes(path, spec, strategy);
    }
    path.forbid("deletionStrategy.deletionRules", shuts_down, "with shutdownAfterJobFinishes")?;
    for (index, rule) in strategy.deletion_rules.iter().enumerate() {
        let path = path.at(format_args!("deletionStrategy.deletionRules[{index}]"));
        let condition = &rule.condition;
        let has_one_status = condition.job_status.is_some() != condition.job_deployment_status.is_some();
        reject!(!has_one_status, path, "condition", "needs exactly one of jobStatus and jobDeploymentStatus");
        path.not_negative("condition.ttlSeconds", condition.ttl_seconds)?;
        policy(&path, spec, rule.policy)?;
        agrees_with_earlier(&path, rule, strategy.deletion_rules.iter().take(index))?;
    }
    Ok(())
}

fn outcomes(path: &Place, spec: &RayJobSpec, strategy: &DeletionStrategy) -> Checked {
    for (field, outcome) in [("onSuccess", &strategy.on_success), ("onFailure", &strategy.on_failure)] {
        let path = path.at(format_args!("deletionStrategy.{field}"));
        let Some(chosen) = outcome.as_ref().and_then(|outcome| outcome.policy) else {
            path.fault("policy", Violation::Required, "is required")?;
            continue;
        };
        policy(&path, spec, chosen)?;
        let contradicts = chosen == DeleteNone && spec.shutdown_after_job_finishes;
        reject!(contradicts, path, "policy", "must not be DeleteNone with shutdownAfterJobFinishes");
    }
    Ok(())
}

fn policy(path: &Place, spec: &RayJobSpec, policy: DeletionPolicy) -> Checked {
    if matches!(policy, DeleteCluster | DeleteWorkers) && !spec.cluster_selector.is_empty() {
        let message = format!("must not be {policy:?} with clusterSelector, because the job does not own that cluster");
        path.fault("policy", Violation::Other, message)?;
    }
    let autoscales = spec.ray_cluster_spec.as_ref().is_some_and(|cluster| cluster.enable_in_tree_autoscaling);
    reject!(policy == DeleteWorkers && autoscales, path, "policy", "must not be DeleteWorkers with autoscaling");
    Ok(())
}

/// For one status, a policy appears once, and a stronger one is not due before a weaker one.
fn agrees_with_earlier<'a>(
    path: &Place,
    rule: &DeletionRule,
    earlier: impl Iterator<Item = &'a DeletionRule>,
) -> Checked {
    let status = |rule: &DeletionRule| (rule.condition.job_status, rule.condition.job_deployment_status);
    for (index, other) in earlier.enumerate().filter(|(_, other)| status(other) == status(rule)) {
        reject!(other.policy == rule.policy, path, "policy", "repeats rule {index}, which has the same status");
        let (weak, strong) = if other.policy < rule.policy { (other, rule) } else { (rule, other) };
        if weak.policy != DeleteNone && strong.condition.ttl_seconds < weak.condition.ttl_seconds {
            let message = format!(
                "{:?} after {} s must not come before {:?} after {} s for the same status",
                strong.policy, strong.condition.ttl_seconds, weak.policy, weak.condition.ttl_seconds
            );
            path.fault("condition.ttlSeconds", Violation::Other, message)?;
        }
    }
    Ok(())
}
