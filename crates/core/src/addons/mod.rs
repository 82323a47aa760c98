//! A cluster's optional features. To add one, implement `Addon` in a new module, and list it in `ADDONS` below.

mod addon;
mod apply;
pub mod auth;
pub(crate) mod autoscaler;
mod collector;
mod disruption_budget;
pub mod fault_tolerance;
mod ingress;
mod network_policy;
pub mod redis;
mod rocksdb;
pub(crate) mod scheduler;
#[cfg(test)]
mod tests;
mod tls;

use self::addon::Addon;
pub use self::addon::Outcome;
pub use self::apply::{finalize, head_pod, reconcile, worker_pod};
use crate::ClusterConfig;
use crate::build::pod::PodBuilder;

/// Pods are decorated in this order, and a feature sees the sidecars of those before it: the autoscaler needs TLS and
/// the token, and the collector only the token.
const ADDONS: &[&dyn Addon] = &[
    &autoscaler::Autoscaler,
    &tls::MutualTls,
    &collector::HistoryCollector,
    &auth::TokenAuth,
    &fault_tolerance::FaultTolerance,
    &redis::Redis,
    &rocksdb::RocksDb,
    &network_policy::NetworkPolicies,
    &ingress::DashboardIngress,
    &disruption_budget::DisruptionBudgets,
];

fn decorate(cluster: ClusterConfig, builder: &mut PodBuilder) {
    ADDONS.iter().for_each(|feature| feature.decorate(cluster, builder));
}
