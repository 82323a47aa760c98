//! Rules for a RayService's spec.

use super::faults::{Checked, Place, reject};
use super::scope::{Cluster, Texts};
use super::{auth, cluster_spec};
use crate::{ClusterUpgradeOptions, FeatureGates, RayServiceSpec, ServiceUpgradeType, Violation};

const OPTIONS: &str = "upgradeStrategy.clusterUpgradeOptions";

pub(super) fn check(path: &Place, spec: &RayServiceSpec, annotations: &Texts, gates: &FeatureGates) -> Checked {
    let cluster_path = path.at("rayClusterConfig");
    let cluster = Cluster::new(&cluster_path, &spec.ray_cluster_config, annotations, gates);
    auth::no_k8s_tokens(&cluster, "RayService")?;
    cluster_spec::no_upgrade_strategy(&cluster, "RayService")?;
    cluster_spec::check(&cluster)?;
    let head_service = cluster.spec.head_group_spec.head_service.as_ref();
    if head_service.and_then(|service| service["metadata"]["name"].as_str()).is_some_and(|name| !name.is_empty()) {
        let message = "must not be set, because each of the service's clusters needs a Service of its own";
        cluster.head.path.fault("headService.metadata.name", Violation::Forbidden, message)?;
    }
    let delay = spec.ray_cluster_deletion_delay_seconds;
    path.not_negative("rayClusterDeletionDelaySeconds", delay)?;

    let Some(strategy) = &spec.upgrade_strategy else { return Ok(()) };
    let is_incremental = strategy.type_ == Some(ServiceUpgradeType::NewClusterWithIncrementalUpgrade);
    if !is_incremental || !gates.ray_service_incremental_upgrade {
        return Ok(());
    }
    let autoscales = cluster.spec.enable_in_tree_autoscaling;
    reject!(!autoscales, cluster.path, "enableInTreeAutoscaling", "must be true for an incremental upgrade");
    match &strategy.cluster_upgrade_options {
        Some(options) => steps(&path.at(OPTIONS), options),
        None => path.fault(OPTIONS, Violation::Required, "is required for an incremental upgrade"),
    }
}

fn steps(path: &Place, options: &ClusterUpgradeOptions) -> Checked {
    let (surge, step) = (options.max_surge_percent, options.step_size_percent);
    reject!(!(0..=100).contains(&surge), path, "maxSurgePercent", "must be between 0 and 100");
    reject!(!(0..=surge).contains(&step), path, "stepSizePercent", "must be between 0 and maxSurgePercent ({surge})");
    reject!(options.interval_seconds <= 0, path, "intervalSeconds", NotPositive, "must be positive");
    reject!(options.gateway_class_name.is_empty(), path, "gatewayClassName", Required, "is required");
    Ok(())
}
