//! Every request that the operator may make, and what is lost without it.
//!
//! The chart's roles and those of `rayward manifests` are both made from [`RULES`].

mod table;

use rayward_core::Config;
use rayward_core::config::BatchScheduler;
use serde_json::{Value, json};

pub use self::table::RULES;

/// Some verbs on one resource. A resource has several rules where its verbs serve different ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Empty for the core group.
    pub group: &'static str,
    /// A plural, with a subresource after a slash.
    pub resource: &'static str,
    pub verbs: &'static [&'static str],
    pub feature: Feature,
    /// Whether KubeRay 1.7.0's chart grants it when given the same settings.
    pub granted_by_kuberay: bool,
    /// What is lost without it, as a clause in lower case.
    pub without: &'static str,
}

impl Rule {
    /// As an entry of a Role's `rules`.
    pub fn to_json(&self) -> Value {
        json!({"apiGroups": [self.group], "resources": [self.resource], "verbs": self.verbs})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Feature {
    /// Clusters, jobs and services as such.
    Core,
    LeaderElection,
    /// Noticing a KubeRay that watches the same namespace.
    Rivals,
    Diagnostics,
    CronJobs,
    Autoscaler,
    TokenAuth,
    Ingress,
    HeadProtection,
    /// Seeing which nodes are cordoned.
    Cordons,
    NetworkPolicy,
    MutualTls,
    EmbeddedStorage,
    IncrementalUpgrade,
    KubernetesProxy,
    Volcano,
    SchedulerPlugins,
    WorkloadScheduling,
}

/// Where a feature's rules must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    WatchedNamespaces,
    LeaseNamespace,
    /// Only a ClusterRole can grant these, so an installation with Roles alone does without.
    Cluster,
}

/// The operator's settings, as far as they decide what it needs.
#[derive(Clone, Copy, Debug)]
pub struct Needs<'a> {
    pub config: &'a Config,
    pub leader_election: bool,
    pub kubernetes_proxy: bool,
}

impl Feature {
    pub const fn scope(self) -> Scope {
        match self {
            Feature::LeaderElection => Scope::LeaseNamespace,
            Feature::Rivals | Feature::Cordons => Scope::Cluster,
            _ => Scope::WatchedNamespaces,
        }
    }

    /// Whether an operator with these settings can use the feature. Those that a resource alone asks for are always on.
    pub fn is_on(self, needs: Needs) -> bool {
        let Config { gates, batch_scheduler, .. } = needs.config;
        match self {
            Feature::Core
            | Feature::Rivals
            | Feature::Diagnostics
            | Feature::Autoscaler
            | Feature::TokenAuth
            | Feature::Ingress
            | Feature::Cordons
            | Feature::HeadProtection => true,
            Feature::LeaderElection => needs.leader_election,
            Feature::KubernetesProxy => needs.kubernetes_proxy,
            Feature::CronJobs => gates.ray_cron_job,
            Feature::NetworkPolicy => gates.ray_cluster_network_policy,
            Feature::MutualTls => gates.ray_cluster_mtls,
            Feature::EmbeddedStorage => gates.gcs_fault_tolerance_embedded_storage,
            Feature::IncrementalUpgrade => gates.ray_service_incremental_upgrade,
            Feature::Volcano => *batch_scheduler == Some(BatchScheduler::Volcano),
            Feature::SchedulerPlugins => *batch_scheduler == Some(BatchScheduler::SchedulerPlugins),
            Feature::WorkloadScheduling => *batch_scheduler == Some(BatchScheduler::Workload),
        }
    }
}

/// The rules of the features that are on.
pub fn needed(needs: Needs<'_>) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().filter(move |rule| rule.feature.is_on(needs))
}
