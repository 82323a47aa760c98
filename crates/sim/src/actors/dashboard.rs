//! A head's dashboard: how it is reached, and what it answers the operator.

use rayward_core::Kind;
use rayward_core::ray::{Activity, Endpoint, Host, JobInfo, RayCall, RayError, RayReply, RayRequest, Running, Worker};
use serde_json::Value;

use super::kubelet::Pod;
use super::ray::{self, Driver, Ending, Sender, Session};
use super::{serve, work};
use crate::api::{Stored, Uid};
use crate::clock::{self, Millis};
use crate::coverage::Rare;
use crate::json::Json;
use crate::trace::note;
use crate::world::World;

/// How the operator's questions about one RayJob have fared.
#[derive(Default)]
pub struct Contact {
    /// When Ray last told of the driver.
    pub last_answer: Millis,
    /// Between the two answers around the latest run of failures.
    pub last_outage: std::ops::Range<Millis>,
    /// If the latest question failed: when, and in which life of the operator.
    pub failure: Option<(Millis, u32)>,
}

pub fn timed_out() -> RayError {
    RayError::Unreachable("timed out".into())
}

/// The head that answers at an address such as `demo-head-svc.sim.svc.cluster.local:8265`.
pub fn resolve(world: &World, address: &str) -> Option<Uid> {
    let host = address.trim_start_matches("http://").split('.').next()?;
    behind(world, world.api.get(Kind::Service, host)?)
}

fn behind(world: &World, service: &Stored) -> Option<Uid> {
    let selector = service.spec()["selector"].as_object()?;
    let takes_unready = service.spec()["publishNotReadyAddresses"].is_true();
    let is_ready = |pod: &Pod| pod.object.status()["conditions"].item_with("type", "Ready")["status"] == "True";
    let is_endpoint = |pod: &&Pod| {
        selector.iter().all(|(key, value)| pod.object.label(key) == value)
            && (takes_unready || (is_ready(pod) && pod.object.deleted.is_none()))
    };
    world.ray.heads.keys().filter_map(|pod| world.pods.get(pod)).find(is_endpoint).map(|pod| pod.object.uid)
}

/// The head's session, if it answers a caller with that token.
pub fn connect(world: &World, head: Uid, token: Option<&str>) -> Result<Session, RayError> {
    let Some(head) = world.ray.heads.get(&head) else { return Err(RayError::Unreachable("connection refused".into())) };
    match (head.token.as_deref(), token) {
        _ if head.hung_until > world.now => Err(timed_out()),
        (wanted, given) if wanted == given => Ok(head.session),
        (None, Some(_)) => Ok(head.session),
        (Some(_), Some(_)) => Err(RayError::Refused { status: 403, message: "Forbidden".into() }),
        _ => Err(RayError::Refused { status: 401, message: "Unauthorized".into() }),
    }
}

/// Whether a session's head answers whoever holds the token that is in its Secret now.
pub fn is_open(world: &World, session: Session) -> bool {
    let Some(pod) = world.ray.head_in(session).and_then(|(pod, _)| world.pods.get(&pod)) else { return false };
    let token = super::kubelet::token(world, pod, pod.main);
    pod.object.deleted.is_none() && connect(world, pod.object.uid, token.as_deref()).is_ok()
}

pub fn route(world: &World, endpoint: &Endpoint) -> Option<Uid> {
    let direct = world.pods.values().find(|pod| pod.ip == endpoint.ip && !pod.lost).map(|pod| pod.object.uid);
    let has_ip = |service: &Stored| service.spec()["clusterIP"].text().parse() == Ok(endpoint.ip);
    direct.or_else(|| behind(world, world.api.all(Kind::Service).find(|service| has_ip(service))?))
}

pub fn serve(world: &mut World, request: &RayRequest) -> Result<RayReply, RayError> {
    let head = route(world, &request.endpoint).ok_or_else(timed_out)?;
    if request.call == RayCall::ServeProxyHealth {
        return serve::proxy_health(world, head);
    }
    let session = connect(world, head, request.endpoint.token.as_ref().map(|token| token.expose()))?;
    let name = || ray::session_name(session);
    Ok(match &request.call {
        RayCall::Session => RayReply::Session(name()),
        RayCall::Submit { session: wanted, .. } | RayCall::Stop { session: Some(wanted), .. } if *wanted != name() => {
            RayReply::Session(name())
        }
        RayCall::Job { id } => match world.ray.record(session, id) {
            Some(at) => RayReply::Job(info(&world.ray.drivers[at])),
            None => RayReply::NoJob { session: name() },
        },
        RayCall::Submit { body, .. } => {
            let body: Value = serde_json::from_str(body).unwrap_or_default();
            let id = body["submission_id"].text();
            let unknown = || RayError::Refused { status: 400, message: "no RayJob has this submission ID".into() };
            // A later job may have the same ID.
            let job = world.pods[&head].job.filter(|_| !is_inherited(world, head));
            let job = job.or(world.ray.ids.get(id).copied()).ok_or_else(unknown)?;
            if !ray::submit(world, head, job, id, Sender::Operator) {
                world.reach(Rare::RepeatedSubmission);
            }
            RayReply::Done
        }
        RayCall::Stop { id, .. } => {
            world.ray.record(session, id).into_iter().for_each(|at| ray::stop(world, at, Sender::Operator));
            RayReply::Done
        }
        RayCall::LogTail { .. } => RayReply::Text("the last line\n".into()),
        RayCall::IdleNodes => RayReply::IdleNodes(idle_nodes(world, head)),
        RayCall::Workers => RayReply::Workers(workers(world, head)),
        RayCall::PodOf { node } => {
            let pod = world.pods.values().find(|pod| node_id(pod.object.uid) == *node);
            RayReply::Text(pod.map(Pod::name).unwrap_or_default().into())
        }
        RayCall::Activity => RayReply::Activity(activity(world, session)),
        RayCall::ServeStatus => serve::status(world, session)?,
        RayCall::ServeDeploy { body } => serve::deploy(world, head, session, body)?,
        call => work::answer(world, head, session, call)
            .ok_or_else(|| RayError::Refused { status: 501, message: "this call is not modelled".into() })?,
    })
}

/// Whether a head has outlived the RayJob that it was made for, and has passed to another.
fn is_inherited(world: &World, head: Uid) -> bool {
    let job = ray::cluster_of(world, head).and_then(|cluster| world.api.find(cluster)?.owner);
    job.is_some() && job != world.pods[&head].job
}

/// Notes a reply as it reaches the operator.
pub fn witness(world: &mut World, request: &RayRequest, reply: &Result<RayReply, RayError>) {
    let RayCall::Job { id } = &request.call else { return };
    let Some(job) = world.ray.ids.get(id).copied() else { return };
    let (now, life) = (world.now, world.operator.life);
    let contact = world.ray.contacts.entry(job).or_default();
    let was_failing = std::mem::replace(&mut contact.failure, reply.is_err().then_some((now, life))).is_some();
    if let Ok(RayReply::Job(_)) = reply {
        let before = std::mem::replace(&mut contact.last_answer, now);
        if was_failing {
            contact.last_outage = before..now;
        }
    }
    match reply {
        Err(error) if !was_failing => note!(world, "ray", "stops answering about {id}: {error}"),
        Ok(_) if was_failing => note!(world, "ray", "answers about {id} again"),
        _ => {}
    }
    if let Ok(RayReply::Job(info)) = reply
        && info.status.is_terminal()
        && let Some(driver) = world.ray.drivers.iter_mut().rfind(|it| it.id == *id && it.record == info.status)
        && driver.end_seen_in.is_none()
    {
        driver.end_seen_in = Some(life);
        note!(world, "ray", "tells the operator that {id} is {}", info.status);
    }
}

fn info(driver: &Driver) -> JobInfo {
    let end = driver.end.filter(|_| driver.record.is_terminal());
    let (error_type, message, exit_code) = match end.map(|end| end.how) {
        None => ("", "Job is currently running.".into(), None),
        Some(Ending::Exited(0)) => ("", "Job finished successfully.".into(), Some(0)),
        Some(Ending::Exited(code)) => {
            ("JOB_ENTRYPOINT_COMMAND_ERROR", format!("Job entrypoint command failed with exit code {code}"), Some(code))
        }
        Some(Ending::Stopped) => ("", "Job was intentionally stopped.".into(), None),
        Some(Ending::Lost) => ("JOB_SUPERVISOR_ACTOR_DIED", "Job supervisor actor died.".into(), None),
    };
    let has_started = driver.record != rayward_api::JobStatus::Pending;
    JobInfo {
        status: driver.record,
        message,
        error_type: error_type.into(),
        start_time: Some(clock::timestamp(driver.submitted)),
        end_time: end.map(|end| clock::timestamp(end.time)),
        exit_code,
        driver_ip: has_started.then_some(driver.host_ip),
        driver_node: has_started.then(|| node_id(driver.host)),
        driver_id: has_started.then(|| driver.id.clone()),
    }
}

fn node_id(pod: Uid) -> String {
    format!("node {pod:?}")
}

fn idle_nodes(world: &World, head: Uid) -> Vec<Host> {
    let is_busy =
        |pod: &Pod| world.ray.drivers.iter().any(|driver| driver.end.is_none() && driver.host == pod.object.uid);
    let workers = ray::workers_beside(world, head);
    workers.filter(|pod| pod.is_serving() && !is_busy(pod)).map(|pod| Host::Pod(pod.name().into())).collect()
}

fn workers(world: &World, head: Uid) -> Vec<Worker> {
    let describe = |pod: &Pod| {
        let tasks = pod.task.iter().filter(|task| world.now < task.end).count();
        let running = Some(Running { tasks, actors: 0 });
        Worker { host: Host::Pod(pod.name().into()), node: node_id(pod.object.uid), running }
    };
    let mut workers: Vec<Worker> =
        ray::workers_beside(world, head).filter(|it| it.is_serving()).map(describe).collect();
    workers.sort();
    workers
}

fn activity(world: &World, session: Session) -> Activity {
    let drivers = || world.ray.drivers.iter().filter(|driver| driver.session == session);
    Activity {
        busy: drivers().any(|driver| !driver.record.is_terminal()),
        last_active: drivers().filter_map(|driver| driver.end).map(|end| clock::timestamp(end.time)).max(),
    }
}
