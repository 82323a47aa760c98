//! Ray Serve: one application for each session, and a proxy on every node.
//!
//! The application's `import_path` decides its fate: `broken…` fails to deploy, and Ray rejects `invalid…`. An image
//! named `missing…` cannot be pulled.

use std::collections::{BTreeMap, BTreeSet};

use rayward_api::ApplicationStatus;
use rayward_core::ray::{RayError, RayReply, ServeStatus};
use rayward_core::{Kind, keys};
use serde_json::Value;

use super::kubelet::{self, Pod, Process, Role};
use super::ray::{self, Session};
use super::{dashboard, endpoints};
use crate::api::{Author, Deletion, Uid};
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::json::Json;
use crate::trace::note;
use crate::world::World;

pub const FULL: u64 = 100;
pub const IMPORT_ERROR: &str = "no such module";
pub const REJECTION: &str = "import_path is malformed";
pub const PASSING_REJECTION: &str = "the controller is recovering";

#[derive(Default)]
pub struct Serve {
    pub applications: BTreeMap<Session, Application>,
    /// Every configuration that was ever accepted, oldest first.
    pub deployments: Vec<Deployment>,
    /// The clusters of which no pod will ever start again.
    pub stranded: BTreeSet<Uid>,
    /// Until then, Serve's API answers with an error. Replicas serve on.
    pub failing_until: Millis,
    /// Until then, it answers every configuration with 400.
    pub refusing_until: Millis,
    /// The Serve workers on which Ray runs, and the session that each has joined.
    workers: BTreeMap<Uid, Option<Session>>,
}

pub struct Application {
    pub deployment: Deployment,
    pub status: &'static str,
    /// The capacity that has replicas. They outlive a later version that fails.
    pub running: u64,
    /// Its place among the deployments.
    number: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Deployment {
    pub cluster: Uid,
    pub session: Session,
    pub path: String,
    pub capacity: u64,
}

pub fn is_missing(image: &str) -> bool {
    image.starts_with("missing")
}

pub fn is_broken(path: &str) -> bool {
    path.starts_with("broken")
}

pub fn is_invalid(path: &str) -> bool {
    path.starts_with("invalid")
}

pub fn cannot_pull(world: &World, pod: &Pod) -> bool {
    is_missing(pod.container(pod.main)["image"].text())
        || pod.object.owner.is_some_and(|it| world.serve.stranded.contains(&it))
}

/// Takes every active cluster's pods away for good.
pub fn strand_active(world: &mut World) {
    let services = world.api.all(Kind::RayService);
    let names = services.map(|service| service.status()["activeServiceStatus"]["rayClusterName"].text());
    let clusters: Vec<Uid> = names.filter_map(|name| Some(world.api.get(Kind::RayCluster, name)?.uid)).collect();
    for cluster in clusters {
        world.serve.stranded.insert(cluster);
        for pod in world.api.children(cluster, Kind::Pod).map(|pod| pod.uid).collect::<Vec<_>>() {
            world.api.delete(Author::User, pod, Deletion::Background);
        }
    }
}

/// The application of a cluster's present session.
pub fn application_of(world: &World, cluster: Uid) -> Option<&Application> {
    world.serve.applications.values().rfind(|application| application.deployment.cluster == cluster)
}

pub fn is_proxy_healthy(world: &World, pod: Uid) -> bool {
    let session = world.ray.heads.get(&pod).map(|head| head.session).or_else(|| *world.serve.workers.get(&pod)?);
    session.and_then(|session| world.serve.applications.get(&session)).is_some_and(|it| it.running > 0)
}

/// Whether a request through a Service that selects this cluster can succeed.
pub fn serves(world: &World, cluster: Uid) -> bool {
    endpoints::ready_pods(world, cluster).any(|pod| is_proxy_healthy(world, pod.object.uid))
}

pub fn proxy_health(world: &World, pod: Uid) -> Result<RayReply, RayError> {
    match world.ray.heads.get(&pod) {
        None => Err(RayError::Unreachable("connection refused".into())),
        Some(head) if head.hung_until > world.now => Err(dashboard::timed_out()),
        Some(_) if is_proxy_healthy(world, pod) => Ok(RayReply::Done),
        Some(_) => Err(RayError::Refused { status: 503, message: "no routes".into() }),
    }
}

fn reach_controller(world: &mut World) -> Result<(), RayError> {
    if world.now >= world.serve.failing_until {
        return Ok(());
    }
    world.reach(Rare::ServeAnswersWithError);
    Err(RayError::Refused { status: 503, message: "the controller is dead".into() })
}

pub fn status(world: &mut World, session: Session) -> Result<RayReply, RayError> {
    reach_controller(world)?;
    let Some(application) = world.serve.applications.get(&session) else {
        return Ok(RayReply::Serve(ServeStatus::default()));
    };
    let message = if application.status == "DEPLOY_FAILED" { IMPORT_ERROR } else { "" };
    let report = ApplicationStatus { status: application.status.into(), message: message.into(), ..Default::default() };
    let target_capacity = Some(application.deployment.capacity as f64);
    Ok(RayReply::Serve(ServeStatus { applications: [("app".into(), report)].into(), target_capacity }))
}

pub fn deploy(world: &mut World, head: Uid, session: Session, body: &str) -> Result<RayReply, RayError> {
    reach_controller(world)?;
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let path = body["applications"][0]["import_path"].text().to_owned();
    let Some(cluster) = ray::cluster_of(world, head).filter(|_| !is_invalid(&path)) else {
        world.reach(Rare::ServeConfigRejected);
        return Err(RayError::Refused { status: 400, message: REJECTION.into() });
    };
    if world.now < world.serve.refusing_until {
        world.reach(Rare::ServeRefusesValidConfig);
        return Err(RayError::Refused { status: 400, message: PASSING_REJECTION.into() });
    }
    let capacity = body["target_capacity"].as_u64().unwrap_or(FULL);
    let deployment = Deployment { cluster, session, path, capacity };
    let before = world.serve.applications.get(&session);
    if before.is_some_and(|before| before.deployment == deployment) {
        return Ok(RayReply::Done);
    }
    let running = before.map_or(0, |before| before.running.min(deployment.capacity));
    if before.is_none() && world.serve.deployments.iter().any(|earlier| earlier.cluster == cluster) {
        world.reach(Rare::ServeRedeployed);
    }
    note!(world, "serve", "{} accepts {} at {}%", world.pods[&head].name(), deployment.path, deployment.capacity);
    let number = world.serve.deployments.len();
    world.serve.deployments.push(deployment.clone());
    world.serve.applications.insert(session, Application { deployment, status: "DEPLOYING", running, number });
    let longest = if world.chance(15) { 8 * SECOND } else { 1500 };
    world.within(100..=longest, move |world| finish_deploying(world, session, number));
    probe_soon(world);
    Ok(RayReply::Done)
}

fn finish_deploying(world: &mut World, session: Session, number: usize) {
    let Some(application) = world.serve.applications.get_mut(&session).filter(|it| it.number == number) else { return };
    if is_broken(&application.deployment.path) {
        application.status = "DEPLOY_FAILED";
    } else {
        (application.status, application.running) = ("RUNNING", application.deployment.capacity);
    }
    note!(world, "serve", "the application of {} is {}", ray::session_name(session), application.status);
    probe_soon(world);
}

/// Ray has started in a container. A Serve worker's readiness probe checks its proxy as well.
pub fn on_boot(world: &mut World, process: Process) {
    let is_serve_worker = |pod: &Pod| pod.role == Role::Worker && pod.object.label(keys::SERVE) == "true";
    if !world.pods.get(&process.pod).is_some_and(is_serve_worker) {
        kubelet::set_ready(world, process, true);
    } else if kubelet::is_running(world, process) {
        world.serve.workers.insert(process.pod, None);
        probe_soon(world);
    }
}

/// Ray has ended in a pod. `forgotten` is the session that has ended with it.
pub fn on_exit(world: &mut World, pod: Uid, forgotten: Option<Session>) {
    world.serve.workers.remove(&pod);
    if forgotten.and_then(|session| world.serve.applications.remove(&session)).is_some() {
        probe_soon(world);
    }
}

pub fn probe_soon(world: &mut World) {
    if !world.serve.workers.is_empty() {
        world.within(10..=SECOND, probe);
    }
}

fn probe(world: &mut World) {
    for (uid, session) in world.serve.workers.clone() {
        let Some(pod) = world.pods.get(&uid) else { continue };
        let head = ray::head_of(world, pod.object.label(keys::CLUSTER));
        let session = session.or_else(|| Some(world.ray.heads[&head?.object.uid].session));
        let (process, was_ready) = (pod.main_process(), pod.is_serving());
        world.serve.workers.insert(uid, session);
        let is_ready = is_proxy_healthy(world, uid);
        if let Some(process) = process.filter(|_| is_ready != was_ready) {
            kubelet::set_ready(world, process, is_ready);
        }
    }
}
