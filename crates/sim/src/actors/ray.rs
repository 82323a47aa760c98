//! Ray's heads, workers and drivers. The list of drivers is the truth that most promises are judged by.

use std::collections::BTreeMap;
use std::net::IpAddr;

use rayward_api::JobStatus;
use rayward_core::keys;

use super::dashboard::Contact;
use super::kubelet::{self, Pod, Process, Role};
use super::serve;
use crate::api::{Stored, Uid};
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::scenario::Program;
use crate::trace::note;
use crate::world::World;

/// One life of a head's job records.
pub type Session = usize;

#[derive(Default)]
pub struct Ray {
    /// By pod, while the dashboard is up.
    pub heads: BTreeMap<Uid, Head>,
    /// Every driver that was ever submitted, oldest first.
    pub drivers: Vec<Driver>,
    /// The RayJob that each submission ID was chosen for.
    pub ids: BTreeMap<String, Uid>,
    pub contacts: BTreeMap<Uid, Contact>,
    programs: BTreeMap<Uid, Program>,
    /// Each session's storage namespace, if it is fault tolerant.
    sessions: Vec<Option<String>>,
}

pub struct Head {
    pub session: Session,
    pub token: Option<String>,
    pub hung_until: Millis,
}

pub struct Driver {
    pub job: Uid,
    pub id: String,
    pub session: Session,
    pub sender: Sender,
    /// The RayCluster, and the pod of it on which the driver runs.
    pub cluster: Option<Uid>,
    pub host: Uid,
    pub host_ip: IpAddr,
    pub submitted: Millis,
    /// What Ray says. For a driver that died with its head, that stays `RUNNING` until Ray recovers the job.
    pub record: JobStatus,
    pub end: Option<End>,
    pub stopped_by: Option<Sender>,
    /// The life of the operator to which Ray first reported the end.
    pub end_seen_in: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    Operator,
    OurSubmitter,
    UsersCommand,
    User,
}

#[derive(Clone, Copy, Debug)]
pub struct End {
    pub time: Millis,
    pub how: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Stopped,
    /// With its node, or with the head.
    Lost,
}

impl Ray {
    pub fn record(&self, session: Session, id: &str) -> Option<usize> {
        self.drivers.iter().position(|driver| driver.session == session && driver.id == id)
    }

    pub fn drivers_of(&self, job: Uid) -> impl DoubleEndedIterator<Item = &Driver> {
        self.drivers.iter().filter(move |driver| driver.job == job)
    }

    pub fn program(&self, job: Uid) -> Option<&Program> {
        self.programs.get(&job)
    }

    /// The pod of the head that holds a session's records now.
    pub fn head_in(&self, session: Session) -> Option<(Uid, &Head)> {
        self.heads.iter().find(|(_, head)| head.session == session).map(|(pod, head)| (*pod, head))
    }

    pub fn is_fault_tolerant(&self, session: Session) -> bool {
        self.sessions[session].is_some()
    }

    /// No later head finds an earlier one's records.
    pub fn lose_storage(&mut self) {
        self.sessions.fill(None);
    }

    /// Learns what a RayJob runs, and under which ID.
    pub fn note_job(&mut self, job: &Stored) {
        self.programs.entry(job.uid).or_insert_with(|| Program::of(job.spec()));
        for id in [&job.spec()["jobId"], &job.status()["jobId"]].into_iter().filter_map(|id| id.as_str()) {
            if self.ids.get(id) != Some(&job.uid) {
                self.ids.insert(id.to_owned(), job.uid);
            }
        }
    }
}

pub fn session_name(session: Session) -> String {
    format!("session_{session}")
}

/// The head that a worker of that cluster would join.
pub fn head_of<'a>(world: &'a World, cluster: &str) -> Option<&'a Pod> {
    world.ray.heads.keys().filter_map(|pod| world.pods.get(pod)).find(|pod| pod.object.label(keys::CLUSTER) == cluster)
}

pub fn start_node(world: &mut World, process: Process) {
    let boot = world.rng.u64(600..=2000);
    world.after(boot, move |world| serve::on_boot(world, process));
    let Some(pod) = world.pods.get(&process.pod).filter(|pod| pod.role == Role::Head) else { return };
    let env = |name| kubelet::env(&world.api, pod.container(pod.main), name);
    let (token, storage) =
        (kubelet::token(world, pod, pod.main), env("RAY_REDIS_ADDRESS").and(env("RAY_external_storage_namespace")));
    // A head can pass its probe before its dashboard listens.
    let longest = if world.chance(10) { boot + 2 * SECOND } else { boot };
    world.within(600..=longest, move |world| {
        if !kubelet::is_running(world, process) {
            return;
        }
        let sessions = &mut world.ray.sessions;
        let session = sessions.iter().position(|kept| kept.is_some() && *kept == storage).unwrap_or_else(|| {
            sessions.push(storage);
            sessions.len() - 1
        });
        note!(world, "ray", "{} is up in {}", world.pods[&process.pod].name(), session_name(session));
        world.ray.heads.insert(process.pod, Head { session, token, hung_until: 0 });
        kubelet::retry_waiting(world);
        serve::probe_soon(world);
    });
}

pub fn on_exit(world: &mut World, process: Process) {
    if world.pods.get(&process.pod).is_none_or(|pod| pod.main != process.container) {
        return;
    }
    let session = world.ray.heads.remove(&process.pod).map(|head| head.session);
    let forgotten = session.filter(|session| !world.ray.is_fault_tolerant(*session));
    serve::on_exit(world, process.pod, forgotten);
    if session.is_some() {
        note!(world, "ray", "{} is down", world.pods[&process.pod].name());
    }
    for at in 0..world.ray.drivers.len() {
        let driver = &world.ray.drivers[at];
        if driver.host == process.pod || Some(driver.session) == forgotten {
            let record = if session.is_some() { driver.record } else { JobStatus::Failed };
            finish(world, at, Ending::Lost, record);
        } else if Some(driver.session) == session && driver.end.is_none() {
            world.reach(Rare::DriverOutlivesHead);
        }
    }
    if forgotten.is_some() {
        // They exit when they find that their head has gone.
        for orphan in workers_beside(world, process.pod).filter_map(Pod::main_process).collect::<Vec<_>>() {
            world.within(2 * SECOND..=30 * SECOND, move |world| kubelet::exit(world, orphan, 1));
        }
    }
}

pub fn workers_beside(world: &World, head: Uid) -> impl Iterator<Item = &Pod> {
    let head = world.pods.get(&head);
    world.pods.values().filter(move |pod| pod.role == Role::Worker && head.is_some_and(|head| pod.is_beside(head)))
}

/// The RayCluster that has a head, or is about to adopt it.
pub fn cluster_of(world: &World, head: Uid) -> Option<Uid> {
    let head = &world.pods[&head].object;
    world.lineage.heir(&world.api, head).map(|heir| heir.uid).or(world.lineage.last_owner(head))
}

/// Submits a job to a head. Returns whether its ID was new there.
pub fn submit(world: &mut World, head: Uid, job: Uid, id: &str, sender: Sender) -> bool {
    let (Some(Head { session, .. }), Some(program)) = (world.ray.heads.get(&head), world.ray.programs.get(&job)) else {
        return false;
    };
    let (session, at) = (*session, world.ray.drivers.len());
    if let Some(known) = world.ray.record(session, id) {
        recover(world, known);
        return false;
    }
    let (duration, code) = (program.seconds * SECOND, program.exit_code(world.ray.drivers_of(job).count()));
    let worker = workers_beside(world, head).find(|worker| program.prefers_worker && worker.is_serving());
    let host = worker.map_or(head, |worker| worker.object.uid);
    let cluster = cluster_of(world, head);
    note!(world, "ray", "starts driver {id} on {}, sent by {sender:?}", world.pods[&host].name());
    world.ray.drivers.push(Driver {
        job,
        id: id.to_owned(),
        session,
        sender,
        cluster,
        host,
        host_ip: world.pods[&host].ip,
        submitted: world.now,
        record: JobStatus::Pending,
        end: None,
        stopped_by: None,
        end_seen_in: None,
    });
    world.within(10..=800, move |world| {
        if world.ray.drivers[at].end.is_none() {
            world.ray.drivers[at].record = JobStatus::Running;
        }
        let record = if code == 0 { JobStatus::Succeeded } else { JobStatus::Failed };
        world.after(duration, move |world| finish(world, at, Ending::Exited(code), record));
    });
    world.cue(|when| when.delay_after_driver_start());
    true
}

/// A new head looks at an old job's driver only once a request about it has reached the agent.
fn recover(world: &mut World, at: usize) {
    let driver = &mut world.ray.drivers[at];
    if driver.end.is_some() && !driver.record.is_terminal() {
        driver.record = JobStatus::Failed;
        note!(world, "ray", "finds that the driver of {} is dead", driver.id);
    }
}

pub fn stop(world: &mut World, at: usize, sender: Sender) {
    recover(world, at);
    let driver = &mut world.ray.drivers[at];
    if driver.end.is_none() && driver.stopped_by.is_none() {
        driver.stopped_by = Some(sender);
        note!(world, "ray", "is told by {sender:?} to stop {}", driver.id);
        world.within(50..=3 * SECOND, move |world| finish(world, at, Ending::Stopped, JobStatus::Stopped));
    }
}

fn finish(world: &mut World, at: usize, how: Ending, record: JobStatus) {
    let driver = &mut world.ray.drivers[at];
    if driver.end.is_some() {
        return;
    }
    (driver.end, driver.record) = (Some(End { time: world.now, how }), record);
    note!(world, "ray", "driver {} ends: {how:?}", driver.id);
    match how {
        Ending::Exited(_) if !world.operator.is_up() => world.reach(Rare::DriverEndsWhileOperatorIsAway),
        Ending::Exited(_) => {}
        Ending::Stopped => world.reach(Rare::DriverStopped),
        Ending::Lost => world.reach(Rare::DriverLost),
    }
    if matches!(how, Ending::Exited(_)) {
        world.cue(|when| when.delay_after_driver_end());
    }
}
