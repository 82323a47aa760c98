//! Rules for a cluster's spec, in a RayCluster or inside another resource.

use super::faults::Checked;
use super::scope::Cluster;
use super::{auth, autoscaling, collector, fault_tolerance, groups, limits, network_policy, quantities, tls};

pub(super) fn check(cluster: &Cluster) -> Checked {
    limits::cluster(cluster)?;
    groups::check(cluster)?;
    quantities::in_cluster(cluster)?;
    autoscaling::check(cluster)?;
    fault_tolerance::check(cluster)?;
    auth::check(cluster)?;
    collector::check(cluster)?;
    network_policy::check(cluster)?;
    tls::check(cluster)
}

pub(super) fn no_upgrade_strategy(cluster: &Cluster, owner: &str) -> Checked {
    let is_set = cluster.spec.upgrade_strategy.as_ref().is_some_and(|strategy| strategy.type_.is_some());
    cluster.path.forbid("upgradeStrategy.type", is_set, format_args!("on the cluster of a {owner}"))
}
