//! The cluster that an attempt runs on.

use std::time::Duration;

use rayward_api::{ClusterState, RayClusterSpec, RayClusterStatus, RayJobSpec};

use super::{Attempt, HeadInstance, Job, Starter};
use crate::build::children;
use crate::pass::report::READY;
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, Object, OnChange, Options, Pass, Prunable, RayPod, Role};
use crate::{addons, keys, report};

const LINGERING: Duration = Duration::from_secs(5);

pub struct JobCluster<'a> {
    pub attempt: &'a Attempt,
    pub object: &'a Object,
    /// The default if it cannot be decoded, which the cluster's own status reports.
    pub spec: RayClusterSpec,
    pub status: RayClusterStatus,
    pub head: Option<RayPod<'a>>,
    is_fault_tolerant: bool,
    /// Why its status is behind.
    refusal: Option<Cause>,
}

impl<'a> JobCluster<'a> {
    /// `None` if the cluster does not exist, or is somebody else's under the name of ours.
    pub fn find<'p: 'a>(pass: &mut Pass<'p>, attempt: &'a Attempt) -> Option<Self> {
        let object = pass.get(Kind::RayCluster, &attempt.cluster)?;
        if !attempt.shared && !object.meta.is_owned_by(&pass.resource.meta) {
            return None;
        }
        let spec = object.field("spec").unwrap_or_default();
        let cluster =
            ClusterConfig { meta: &object.meta, spec: &spec, config: pass.config, options: &Options::default() };
        let is_fault_tolerant = addons::fault_tolerance::is_enabled(cluster);
        let (status, head) = (object.field("status").unwrap_or_default(), pass.head_of(&object.meta));
        let refusal = report::refused_status(pass, &attempt.cluster);
        Some(Self { attempt, object, spec, status, head, is_fault_tolerant, refusal })
    }

    pub fn config<'b>(&'b self, pass: &Pass<'b>, job: &Job<'b>) -> ClusterConfig<'b> {
        ClusterConfig { meta: &self.object.meta, spec: &self.spec, config: pass.config, options: job.options }
    }

    /// Whether Ray's job records, and perhaps the driver, outlive the head.
    pub fn keeps_jobs(&self, job: &Job) -> bool {
        job.starter != Starter::Head && self.is_fault_tolerant
    }

    pub fn workers<'p>(&self, pass: &mut Pass<'p>) -> Vec<RayPod<'p>> {
        let mut pods = pass.pods_of(&self.object.meta.name);
        pods.retain(|pod| pod.role == Role::Worker && pod.meta().is_owned_by(&self.object.meta));
        pods
    }

    /// Whether a driver can start on it.
    pub fn is_ready(&self) -> bool {
        self.object.meta.deleted.is_none()
            && self.status.state == ClusterState::Ready
            && self.head.is_some_and(|head| head.is_up())
    }

    /// Whether a head with no address in the cache may have one by now. A verdict must not rest on a stalled watch.
    pub fn may_have_address(&self, pass: &mut Pass) -> bool {
        let Some(head) = self.head.filter(|head| head.ip.is_none() && head.is_live()) else { return false };
        pass.may_hold("head pod", (Kind::Pod, head.name()), None, |now| {
            now.and_then(Object::pod).is_some_and(|pod| pod.ip.is_some())
        })
    }

    /// Whether its pods have yet to be all up. The stored state alone would be behind after the operator was away.
    pub fn is_starting(&self, pass: &mut Pass) -> bool {
        let wanted = self.status.desired_worker_replicas.unwrap_or(0).try_into().unwrap_or(0);
        self.status.state != ClusterState::Ready
            && (!self.head.is_some_and(|head| head.is_up())
                || self.workers(pass).iter().filter(|it| it.is_up()).count() < wanted)
    }

    /// Whether a worker has waited long for its volumes or images. Without permission to read events, the cause is
    /// unknown.
    pub fn has_lingering_worker(&self, pass: &mut Pass) -> bool {
        self.workers(pass).iter().any(|it| it.awaits_sandbox() && pass.elapsed(it.meta().created, LINGERING))
    }

    /// Why the cluster is not ready, in its own words.
    pub fn obstacle(&self) -> Option<Cause> {
        let name = &self.object.meta.name;
        if self.object.meta.deleted.is_some() {
            return Some(Cause::new(CauseKind::RayClusterDeleted, format!("RayCluster {name} is being deleted")));
        }
        // That of the job's own cluster is among the job's warnings.
        if self.attempt.shared && self.refusal.is_some() {
            return self.refusal.clone();
        }
        let ready = self.status.conditions.get(READY).filter(|_| !self.status.conditions.is_true(READY))?;
        let cause = Cause::from(ready);
        let remedy = match cause.kind {
            CauseKind::ClusterSuspended if self.spec.idle_suspend => "; remove its spec.idleSuspend to resume it",
            CauseKind::ClusterSuspended => "; set its spec.suspend to false to resume it",
            _ => "",
        };
        Some(cause.reword(|message| format!("RayCluster {name}: {message}{remedy}")))
    }

    pub fn waiting(&self) -> Cause {
        self.refusal.clone().or_else(|| self.obstacle()).unwrap_or_else(|| starting(&self.object.meta.name))
    }

    /// For the job's `rayClusterStatus`.
    pub fn mirrored_status(&self) -> Option<RayClusterStatus> {
        let mut status = self.status.clone().pruned();
        // On a shared cluster, that may be another job's demand.
        status.conditions.remove(crate::STALLED);
        Some(status).filter(|status| *status != RayClusterStatus::default())
    }

    /// Keeps `<job>-head-svc`, the address that outlives a retry. The job does not depend on it.
    pub fn expose(&self, pass: &mut Pass, job: &Job) {
        let object = children::head_service(pass.resource, self.config(pass, job));
        pass.ensure(Child::new(Kind::Service, object, OnChange::Update));
    }
}

pub fn selected_cluster(spec: &RayJobSpec) -> Option<&String> {
    spec.cluster_selector.get(keys::CLUSTER)
}

pub fn starting(cluster: &str) -> Cause {
    Cause::starting(format!("waiting for RayCluster {cluster}"))
}

/// A pod of a deleted cluster that has neither gone nor been given up.
pub fn remaining_pod<'a>(pass: &mut Pass<'a>, cluster: &str) -> Option<RayPod<'a>> {
    let pods = pass.pods_of(cluster);
    pods.into_iter().find(|pod| !pod.is_given_up(pass))
}

/// A shared cluster may be deleted with `--cascade=orphan`, and made again. Its head, and the driver, run on.
pub fn is_between_owners(pass: &mut Pass, attempt: &Attempt, cluster: Option<&JobCluster>) -> bool {
    let has_head = cluster.is_some_and(|cluster| cluster.head.is_some() && cluster.object.meta.deleted.is_none());
    if has_head || !attempt.shared {
        return false;
    }
    // A start that was recorded during that time has no head on record.
    let is_its = |pod: RayPod| attempt.head().map_or(pod.role == Role::Head, |mark| *mark == HeadInstance::of(pod));
    let pods = pass.pods_of(&attempt.cluster);
    pods.into_iter().any(|pod| pod.is_live() && !pod.main.has_stopped() && is_its(pod))
}
