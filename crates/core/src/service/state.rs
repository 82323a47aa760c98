//! One RayService during one pass.

use rayward_api::{ClusterUpgradeOptions, RayServiceSpec, RayServiceStatus, ServeClusterStatus, ServiceUpgradeType};
use serde_json::{Value, json};

use super::{Desired, Entry, Record};
use crate::build::pod;
use crate::{Cause, Event, Options, Pass};

pub const UPGRADE_IN_PROGRESS: &str = "UpgradeInProgress";
pub const ROLLBACK_IN_PROGRESS: &str = "RollbackInProgress";
pub const SUSPENDING: &str = "Suspending";

pub struct Service<'a> {
    /// The default if it cannot be decoded.
    pub spec: &'a RayServiceSpec,
    /// `None` while the spec is invalid, or the service is only watched.
    pub desired: Option<&'a Desired>,
    pub invalid: Option<Cause>,
    /// False while it is paused, or its spec cannot be decoded.
    pub acts: bool,
    pub options: &'a Options,
    pub stored: &'a RayServiceStatus,
    pub record: &'a Record,
    pub next: Next,
}

/// What a pass wants stored.
#[derive(Default)]
pub struct Next {
    pub record: Record,
    /// Why the record changes, if Ray has accepted a configuration.
    pub deployed: Option<String>,
    pub status: RayServiceStatus,
    pub active: ServeClusterStatus,
    pub pending: ServeClusterStatus,
    /// How the service is serving.
    pub health: Health,
    /// How the pending cluster is coming along.
    pub progress: Health,
    pub rejection: Option<Cause>,
    pub outdated: Option<Cause>,
    pub rollback: Option<Cause>,
    /// A cluster from KubeRay has yet to be adopted, which needs KubeRay's `observedGeneration`.
    pub awaits_adoption: bool,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Fine,
    /// Ray has been asked and has not answered. What the status says stands until it does.
    Unknown,
    Lacking(Cause),
}

impl<'a> Service<'a> {
    /// Whether its upgrade strategy replaces clusters.
    pub fn upgrades(&self, pass: &Pass) -> bool {
        match self.spec.upgrade_strategy.as_ref().and_then(|strategy| strategy.type_) {
            None => pass.config.zero_downtime,
            Some(chosen) => chosen == ServiceUpgradeType::NewCluster || self.steps(pass).is_some(),
        }
    }

    /// `None` unless its upgrades are incremental.
    pub fn steps(&self, pass: &Pass) -> Option<&'a ClusterUpgradeOptions> {
        let strategy = self.spec.upgrade_strategy.as_ref()?;
        let is_asked = strategy.type_ == Some(ServiceUpgradeType::NewClusterWithIncrementalUpgrade);
        let is_allowed = pass.config.gates.ray_service_incremental_upgrade;
        strategy.cluster_upgrade_options.as_ref().filter(|_| is_asked && is_allowed)
    }

    /// The stored name, or the empty string.
    pub fn active_name(&self) -> &'a str {
        self.stored.active_service_status.as_ref().map_or("", |active| &active.ray_cluster_name)
    }

    /// The stored name, or the empty string. The cluster may not exist yet.
    pub fn pending_name(&self) -> &'a str {
        self.stored.pending_service_status.as_ref().map_or("", |pending| &pending.ray_cluster_name)
    }

    /// The hash of the upgrade that the spec asks for. After a deadline, an edit that changes it gets another try.
    pub fn upgrade_hash(&self) -> Option<String> {
        self.upgrade_parts(&self.desired?.revision.shape).map(|parts| pod::canonical_hash(&parts))
    }

    pub fn upgrade_parts(&self, shape: &str) -> Option<Value> {
        let (tuning, deadline) = (&self.desired?.revision.tuning, self.options.upgrade_deadline?.as_secs());
        Some(json!([shape, tuning.head, tuning.workers, self.spec.serve_config_v2, deadline]))
    }

    /// A cluster's entry in the record that is to be stored.
    pub fn entry(&mut self, cluster: &str) -> &mut Entry {
        self.next.record.clusters.entry(cluster.to_owned()).or_default()
    }
}

impl Health {
    /// Notes a problem, unless a more serious one is known.
    pub fn note(&mut self, problem: Option<Cause>) {
        if let Some(problem) = problem.filter(|_| self.fault().is_none()) {
            *self = Health::Lacking(problem);
        }
    }

    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Health::Lacking(cause) => Some(cause),
            Health::Fine | Health::Unknown => None,
        }
    }

    /// The cause, unless it is an ordinary start.
    pub fn fault(&self) -> Option<&Cause> {
        self.cause().filter(|cause| !cause.is_starting())
    }
}
