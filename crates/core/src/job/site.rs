//! The cluster that an attempt runs on.

use std::time::Duration;

use rayward_api::{ClusterState, RayClusterSpec, RayClusterStatus, RayJobSpec, SubmissionMode};
use serde_json::{Value, json};

use super::record::Attempt;
use super::{Job, submitter};
use crate::blueprint::Blueprint;
use crate::dashboard::{self, Dashboard, Unreached};
use crate::member::{GIVE_UP_AFTER, Member, STARTING};
use crate::options::Options;
use crate::pass::{Child, Found, Lookup, Pass, Upkeep};
use crate::report::Extended;
use crate::{Cause, Kind, Meta, Object, Role, cluster, feature, json, keys, offspring};

const LINGERING: Duration = Duration::from_secs(5);

pub struct Site<'a> {
    pub object: &'a Object,
    /// The default if it cannot be decoded, which the cluster's own status reports.
    pub spec: RayClusterSpec,
    pub status: RayClusterStatus,
    pub head: Option<Member<'a>>,
    pub is_fault_tolerant: bool,
}

impl<'a> Site<'a> {
    /// `None` if the cluster does not exist, or is somebody else's under the name of ours.
    pub fn find(pass: &mut Pass<'a>, attempt: &Attempt) -> Option<Self> {
        let object = pass.get(Kind::RayCluster, &attempt.cluster)?;
        if !attempt.shared && !object.meta.is_owned_by(&pass.resource.meta) {
            return None;
        }
        let spec = object.field("spec").unwrap_or_default();
        let cluster = Blueprint { meta: &object.meta, spec: &spec, config: pass.config, options: &Options::default() };
        let is_fault_tolerant = feature::fault_tolerance::is_enabled(cluster);
        let (status, head) = (object.field("status").unwrap_or_default(), dashboard::head(pass, &object.meta));
        Some(Self { object, spec, status, head, is_fault_tolerant })
    }

    pub fn blueprint<'b>(&'b self, pass: &Pass<'b>, job: &Job<'b>) -> Blueprint<'b> {
        Blueprint { meta: &self.object.meta, spec: &self.spec, config: pass.config, options: job.options }
    }

    pub fn dashboard(&self, pass: &mut Pass, job: &Job) -> Result<Dashboard, Unreached> {
        let cluster =
            Blueprint { meta: &self.object.meta, spec: &self.spec, config: pass.config, options: job.options };
        Dashboard::of(pass, cluster, self.head)
    }

    pub fn workers<'p>(&self, pass: &mut Pass<'p>) -> Vec<Member<'p>> {
        let mut pods = Member::all(pass.children_of(Kind::Pod, Kind::RayCluster, &self.object.meta.name));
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
        match pass.look_up("head pod", Lookup::Object { kind: Kind::Pod, name: head.name().to_owned() }, |_| None) {
            Some(Found::Object(now)) => now.pod().is_some_and(|pod| pod.ip.is_some()),
            Some(Found::Error(_)) | None => true,
            Some(_) => false,
        }
    }

    /// Whether its pods have yet to be all up. The stored state alone would be behind after the operator was away.
    pub fn is_starting(&self, pass: &mut Pass) -> bool {
        let wanted = self.status.desired_worker_replicas.unwrap_or(0).try_into().unwrap_or(0);
        self.status.state != ClusterState::Ready
            && (!self.head.is_some_and(|head| head.is_up())
                || self.workers(pass).iter().filter(|it| it.is_up()).count() < wanted)
    }

    /// Whether a worker has long been without its volumes or images. Without leave to read events, no more is known.
    pub fn has_lingering_worker(&self, pass: &mut Pass) -> bool {
        self.workers(pass)
            .iter()
            .any(|worker| worker.awaits_sandbox() && pass.elapsed(worker.meta().created, LINGERING))
    }

    /// Why the cluster is not ready, in its own words.
    pub fn obstacle(&self) -> Option<Cause> {
        let name = &self.object.meta.name;
        if self.object.meta.deleted.is_some() {
            return Some(Cause::new("RayClusterDeleted", format!("RayCluster {name} is being deleted")));
        }
        let ready =
            self.status.conditions.get(cluster::READY).filter(|_| !self.status.conditions.is_true(cluster::READY))?;
        Some(Cause::new(&ready.reason, format!("RayCluster {name}: {}", ready.message)))
    }

    pub fn waiting(&self) -> Cause {
        self.obstacle().unwrap_or_else(|| starting(&self.object.meta.name))
    }
}

impl Job<'_> {
    /// Copies the cluster's stored status.
    pub fn mirror(&mut self, site: Option<&Site>) {
        if let Some(site) = site {
            let status = site.status.clone().pruned();
            self.status.ray_cluster_status = (status != RayClusterStatus::default()).then_some(status);
        }
    }
}

fn starting(cluster: &str) -> Cause {
    Cause::new(STARTING, format!("waiting for RayCluster {cluster}"))
}

/// A pod of a deleted cluster that has neither gone nor been given up.
pub fn remaining_pod<'a>(pass: &mut Pass<'a>, cluster: &str) -> Option<Member<'a>> {
    let pods = Member::all(pass.children_of(Kind::Pod, Kind::RayCluster, cluster));
    pods.into_iter().find(|pod| !pod.is_overdue(pass, GIVE_UP_AFTER))
}

/// Makes the attempt's cluster, which does not exist. Returns what the job waits for.
pub fn create(pass: &mut Pass, job: &Job, attempt: &Attempt) -> Cause {
    let name = &attempt.cluster;
    if attempt.shared {
        let missing =
            Cause::new("RayClusterNotFound", format!("clusterSelector names RayCluster {name}, which does not exist"));
        pass.warn(&missing.reason, &missing.message);
        return missing;
    }
    let Some((spec, cluster_spec)) = job.valid_spec().and_then(|spec| Some((spec, spec.ray_cluster_spec.as_ref()?)))
    else {
        return job
            .invalid
            .clone()
            .unwrap_or_else(|| Cause::new("InvalidRayJobSpec", "spec.rayClusterSpec was removed"));
    };
    if let Some(pod) = remaining_pod(pass, name) {
        return Cause::new("TearingDown", format!("RayCluster {name} was deleted; waiting for {} to go", pod.title()));
    }
    let has_submitter = matches!(attempt.mode, SubmissionMode::K8sJob | SubmissionMode::Sidecar);
    let template = submitter::pod_template(spec, cluster_spec).filter(|_| has_submitter);
    let whole_job =
        Blueprint { meta: &pass.resource.meta, spec: cluster_spec, config: pass.config, options: job.options };
    let scheduling = feature::scheduler::prepare_job(pass, whole_job, template.as_ref());
    if scheduling.hold_pods {
        return scheduling.problems.into_iter().next().unwrap_or_else(|| starting(name));
    }
    match manifest(pass, job, spec, whole_job, attempt) {
        Ok(mut object) => {
            if let Some(template) = template.filter(|_| attempt.mode == SubmissionMode::K8sJob) {
                feature::scheduler::decorate_job_cluster(whole_job, &template, &mut object);
            }
            let child = Child { kind: Kind::RayCluster, noun: "RayCluster", object, upkeep: Upkeep::Keep };
            pass.ensure(child).problem().unwrap_or_else(|| starting(name))
        }
        Err(cause) => cause,
    }
}

fn manifest(
    pass: &Pass,
    job: &Job,
    spec: &RayJobSpec,
    whole_job: Blueprint,
    attempt: &Attempt,
) -> Result<Value, Cause> {
    let mut cluster = offspring::cluster(pass.resource, &attempt.cluster, "rayClusterSpec");
    json::set(&mut cluster, &["metadata", "labels", keys::SUBMISSION_MODE], attempt.mode.as_str().into());
    if attempt.mode == SubmissionMode::Sidecar {
        let meta = Meta { name: attempt.cluster.clone(), ..whole_job.meta.clone() };
        let sidecar = submitter::sidecar(job, spec, Blueprint { meta: &meta, ..whole_job })?;
        let pod = ["spec", "headGroupSpec", "template", "spec"];
        json::object_at(&mut cluster, &pod).insert("restartPolicy".into(), "Never".into());
        json::array_at(&mut cluster, &[&pod[..], &["containers"]].concat()).push(sidecar);
        json::set(&mut cluster, &["metadata", "annotations", keys::DISABLE_HEAD_RESTART], json!("true"));
    }
    Ok(cluster)
}

/// Keeps `<job>-head-svc`, the address that outlives a retry. The job does not depend on it.
pub fn expose(pass: &mut Pass, job: &Job, site: &Site) {
    let cluster = Blueprint { meta: &site.object.meta, spec: &site.spec, config: pass.config, options: job.options };
    let object = offspring::head_service(pass.resource, cluster);
    pass.ensure(Child { kind: Kind::Service, noun: "Service", object, upkeep: Upkeep::Update });
}
