//! Rules for Ray's autoscaler.

use super::faults::{Checked, reject};
use super::scope::Cluster;
use crate::{AutoscalerVersion, RayVersion, Violation};

const V2_VARIABLE: &str = "RAY_enable_autoscaler_v2";
const NEEDS_V2: &str = "needs autoscaler v2; set autoscalerOptions.version to v2";

pub(super) fn check(cluster: &Cluster) -> Checked {
    let options = cluster.spec.autoscaler_options.as_ref();
    let version = options.and_then(|options| options.version);
    let head_env = cluster.head.ray_env();
    let variable = head_env.items.iter().enumerate().find(|(_, variable)| variable["name"] == V2_VARIABLE);
    let v2_by_variable = variable.filter(|(_, variable)| matches!(variable["value"].as_str(), Some("1" | "true")));

    if cluster.spec.enable_in_tree_autoscaling {
        while_enabled(cluster, version)?;
    } else if let Some((index, _)) = v2_by_variable {
        let message = format!("switches {V2_VARIABLE} on, which needs enableInTreeAutoscaling: true");
        head_env.parent.fault(format_args!("{}[{index}]", head_env.field), Violation::Other, message)?;
    }
    group_settings(cluster, version == Some(AutoscalerVersion::V2) || v2_by_variable.is_some())?;

    let idle_termination = cluster.spec.idle_termination_options.as_ref();
    for (field, seconds) in [
        ("autoscalerOptions.idleTimeoutSeconds", options.and_then(|options| options.idle_timeout_seconds)),
        ("idleTerminationOptions.timeoutSeconds", idle_termination.and_then(|options| options.timeout_seconds)),
    ] {
        cluster.path.not_negative(field, seconds)?;
    }
    cluster.autoscaler_env().forbid_names(&["KUBERAY_GEN_AUTOSCALER_START_CMD"], "because the operator sets it")
}

fn while_enabled(cluster: &Cluster, version: Option<AutoscalerVersion>) -> Checked {
    for (group, worker) in &cluster.workers {
        group.path.forbid("suspend", worker.suspend, "with autoscaling, which would not heed it")?;
    }
    if version.is_some() {
        cluster.head.ray_env().forbid_names(&[V2_VARIABLE], "when autoscalerOptions.version is set")?;
    }
    if version == Some(AutoscalerVersion::V2) {
        cluster.groups().try_for_each(|group| group.never_restarts("with autoscaler v2"))?;
    }
    Ok(())
}

fn group_settings(cluster: &Cluster, is_v2: bool) -> Checked {
    for (group, worker) in &cluster.workers {
        if let Some(seconds) = worker.idle_timeout_seconds {
            group.path.not_negative("idleTimeoutSeconds", seconds)?;
            reject!(!is_v2, group.path, "idleTimeoutSeconds", "{NEEDS_V2}");
        }
        if worker.priority != 0 {
            cluster.needs_ray(RayVersion::new(2, 56, 0), &group.path, "priority")?;
            reject!(!is_v2, group.path, "priority", "{NEEDS_V2}");
        }
    }
    Ok(())
}
