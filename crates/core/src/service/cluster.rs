//! The active and the pending cluster, as one pass sees them.

use rayward_api::{RayClusterSpec, RayClusterStatus, ServeClusterStatus};

use super::revision::SHAPE_HASH;
use super::{Entry, Health, Revision, Service, SpecMatch, migration};
use crate::build::proxies::Proxies;
use crate::pass::report::READY;
use crate::{Cause, CauseKind, ClusterConfig, Kind, Object, Pass, RayPod, Role};

/// All of the traffic or capacity, in percent.
pub const FULL: i32 = 100;

pub fn traffic(cluster: &ServeClusterStatus) -> i32 {
    cluster.traffic_routed_percent.unwrap_or(0).clamp(0, FULL)
}

pub fn has_failed(application_status: &str) -> bool {
    matches!(application_status, "DEPLOY_FAILED" | "UNHEALTHY")
}

/// What a pass does about the active and the pending cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpgradePhase {
    /// Nothing may change: the spec is invalid, the service is paused or has timed out, or an edit waits for the user.
    Hold,
    /// The active cluster stays.
    Steady,
    /// The active cluster no longer exists.
    ActiveLost,
    /// A pending cluster is needed.
    Begin,
    /// The pending cluster is to take over.
    Forward,
    /// The pending cluster is outdated, but takes over anyway: the active one is outdated too, and broken.
    ReplaceBroken,
    /// The pending cluster already has the traffic.
    Promote,
    /// The pending cluster is no longer wanted, or no longer exists.
    RollBack,
}

pub struct Clusters<'a> {
    pub active: Option<ServeCluster<'a>>,
    pub pending: Option<ServeCluster<'a>>,
}

pub struct ServeCluster<'a> {
    pub object: &'a Object,
    /// The default if it cannot be decoded, which the cluster's own status reports.
    pub spec: RayClusterSpec,
    pub status: RayClusterStatus,
    /// Its part of the service's stored status.
    pub stored: ServeClusterStatus,
    /// Its part of the service's stored record.
    pub entry: Entry,
    pub head: Option<RayPod<'a>>,
    /// The pods that a serve Service would send requests to.
    pub serving: Vec<RayPod<'a>>,
    /// `None` for a cluster from KubeRay that has not been adopted.
    pub revision: Option<Revision>,
    pub spec_match: SpecMatch,
    pub proxies: Proxies,
    /// The spec asks for other proxies than it has, which only a new cluster can give.
    pub has_other_proxies: bool,
    /// Those that its Serve was started with, if that is known.
    pub started_proxies: Option<Proxies>,
    /// Whether edits to the spec reach it. They never reach a cluster that is being replaced.
    pub follows_spec: bool,
    /// `Fine` if it can take requests: Ray runs the configuration that it should, and a pod serves.
    pub health: Health,
    /// Ray has accepted the capacity that the status gives it, or cannot be told.
    pub has_capacity: bool,
    /// Ray says that it has no application.
    pub is_empty: bool,
}

impl<'a> Clusters<'a> {
    pub fn find(pass: &mut Pass<'a>, service: &Service) -> Self {
        Self {
            active: ServeCluster::find(pass, service, &service.next.active),
            pending: ServeCluster::find(pass, service, &service.next.pending),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &ServeCluster<'a>> {
        self.active.iter().chain(&self.pending)
    }
}

impl<'a> ServeCluster<'a> {
    /// `None` if the cluster does not exist, is being deleted or is somebody else's.
    fn find(pass: &mut Pass<'a>, service: &Service, stored: &ServeClusterStatus) -> Option<Self> {
        let object = pass.get(Kind::RayCluster, &stored.ray_cluster_name)?;
        let meta = &object.meta;
        if !meta.is_owned_by(&pass.resource.meta) || meta.deleted.is_some() {
            return None;
        }
        let entry = service.record.clusters.get(&meta.name).cloned().unwrap_or_default();
        let revision = Revision::stamped_on(meta).or_else(|| {
            let inherited = entry.inherited.as_ref()?;
            (inherited.stamp == meta.annotation(SHAPE_HASH).unwrap_or_default()).then(|| inherited.revision.clone())
        });
        let revision = revision.map(|revision| migration::rehashed(revision, service.desired));
        let mut serving = pass.pods_of(&meta.name);
        serving.retain(|pod| pod.is_live() && pod.ready && pod.serves == Some(true));
        let started_proxies = Proxies::stamped_on(meta).or(entry.proxies);
        let proxies = started_proxies.zip(service.desired.and_then(|desired| desired.proxies));
        let has_other_proxies = proxies.is_some_and(|(own, wanted)| own.differs_from(wanted));
        let desired = service.desired.filter(|_| !has_other_proxies);
        Some(Self {
            object,
            spec: object.field("spec").unwrap_or_default(),
            status: object.field("status").unwrap_or_default(),
            stored: stored.clone(),
            entry,
            head: pass.head_of(meta),
            serving,
            spec_match: desired.zip(revision.as_ref()).map_or(SpecMatch::Differs, |(it, own)| it.spec_match(own)),
            proxies: Proxies::of(meta),
            has_other_proxies,
            started_proxies,
            revision,
            follows_spec: false,
            health: Health::Unknown,
            has_capacity: true,
            is_empty: false,
        })
    }

    pub fn name(&self) -> &'a str {
        &self.object.meta.name
    }

    pub fn config<'b>(&'b self, pass: &Pass<'b>, service: &Service<'b>) -> ClusterConfig<'b> {
        ClusterConfig { meta: &self.object.meta, spec: &self.spec, config: pass.config, options: service.options }
    }

    pub fn proxy_port(&self) -> u16 {
        self.proxies.port_in(&self.spec.head_group_spec.template)
    }

    pub fn is_ready(&self) -> bool {
        self.health == Health::Fine
    }

    pub fn head_is_up(&self) -> bool {
        self.head.is_some_and(|head| head.is_up())
    }

    /// It serves nothing, and has no head that could change that.
    pub fn is_down(&self) -> bool {
        self.serving.is_empty() && !self.head_is_up()
    }

    /// It is down, or its stored status shows a failed application.
    pub fn is_broken(&self) -> bool {
        self.is_down() || self.stored.application_statuses.values().any(|application| has_failed(&application.status))
    }

    pub fn has_serving_worker(&self) -> bool {
        self.serving.iter().any(|pod| pod.role == Role::Worker)
    }

    /// Why the cluster is not ready, in its own words.
    pub fn obstacle(&self) -> Option<Cause> {
        let conditions = &self.status.conditions;
        let ready = conditions.get(READY).filter(|_| !conditions.is_true(READY))?;
        Some(self.named(ready.into()))
    }

    pub fn cause(&self, kind: CauseKind, message: impl Into<String>) -> Cause {
        self.named(Cause::new(kind, message))
    }

    /// Puts the cluster's name before the message.
    pub fn named(&self, cause: Cause) -> Cause {
        cause.reword(|message| format!("RayCluster {}: {message}", self.name()))
    }
}
