//! A pod as it truly is.

use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;

use rayward_core::{Kind, keys};
use serde_json::Value;

use crate::actors::drain::Task;
use crate::actors::mesh;
use crate::api::{Stored, Uid};
use crate::clock::Millis;
use crate::json::Json;
use crate::world::World;

pub struct Pod {
    pub object: Rc<Stored>,
    pub role: Role,
    /// The RayJob that it was made for.
    pub job: Option<Uid>,
    /// The place of the container that runs Ray, or a submitter.
    pub main: usize,
    pub ip: IpAddr,
    pub obstacle: Option<Obstacle>,
    /// Its node is dead. Nothing runs there, and nothing is reported.
    pub lost: bool,
    /// What it was running when it was deleted.
    pub task: Option<Task>,
    pub(super) stage: Stage,
    pub(super) containers: Vec<Container>,
    pub(super) evicted: bool,
    /// The reason of its `DisruptionTarget` condition.
    pub(super) disruption: Option<&'static str>,
    pub(super) report_is_due: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Head,
    Worker,
    Submitter,
    RedisCleanup,
    /// A user's own.
    Bystander,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Unscheduled,
    Mounting,
    Initializing,
    Started,
    /// Killed for good.
    Ended,
}

/// What keeps a pod from starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Unschedulable,
    /// A missing ConfigMap, which only an event tells of.
    Mount,
    Image,
    InitFails,
    MissingSecret,
}

impl Obstacle {
    /// Kubernetes' word for it.
    pub fn reason(self) -> &'static str {
        match self {
            Obstacle::Unschedulable => "Unschedulable",
            Obstacle::Mount => "FailedMount",
            Obstacle::Image => "ImagePullBackOff",
            Obstacle::InitFails => "CrashLoopBackOff",
            Obstacle::MissingSecret => "CreateContainerConfigError",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Container {
    pub running_since: Option<Millis>,
    pub ready: bool,
    pub starts: u32,
    pub exit: Option<Exit>,
    pub previous_exit: Option<Exit>,
    pub will_restart: bool,
}

impl Container {
    fn has_ended(&self) -> bool {
        self.exit.is_some() && !self.will_restart
    }
}

#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub code: i32,
    pub reason: &'static str,
    pub time: Millis,
}

/// One start of one container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pod: Uid,
    pub container: usize,
    /// Counts from 1.
    pub start: u32,
}

impl Pod {
    pub(super) fn new(object: Rc<Stored>, world: &World) -> Self {
        let lineage = &world.lineage;
        let owner = object.owner.and_then(|owner| world.api.find(owner)).or(lineage.former_owner(&object));
        let role = match object.label(keys::NODE_TYPE) {
            _ if lineage.last_owner(&object).is_none() => Role::Bystander,
            "head" => Role::Head,
            "worker" => Role::Worker,
            "" if object.label(keys::ORIGIN_KIND) == Kind::RayJob.name() => Role::Submitter,
            "" => Role::Bystander,
            _ => Role::RedisCleanup,
        };
        let jobs_child = owner.filter(|owner| owner.label(keys::ORIGIN_KIND) != Kind::RayService.name());
        let job = jobs_child.and_then(|it| if it.kind == Kind::RayJob { Some(it.uid) } else { lineage.last_owner(it) });
        Self {
            role,
            job: job.filter(|_| role != Role::RedisCleanup),
            main: mesh::own_first(object.spec()),
            ip: Ipv4Addr::from_bits(0x0af4_0000 + object.version as u32).into(),
            obstacle: None,
            lost: false,
            task: None,
            stage: Stage::Unscheduled,
            containers: vec![Container::default(); object.spec()["containers"].items().len()],
            evicted: false,
            disruption: None,
            report_is_due: false,
            object,
        }
    }

    pub fn name(&self) -> &str {
        &self.object.name
    }

    pub fn container(&self, at: usize) -> &Value {
        &self.object.spec()["containers"][at]
    }

    /// The main container, while it runs.
    pub fn main_process(&self) -> Option<Process> {
        self.processes().find(|process| process.container == self.main)
    }

    pub fn processes(&self) -> impl Iterator<Item = Process> {
        let running = self.containers.iter().enumerate().filter(|(_, it)| it.running_since.is_some() && !self.lost);
        running.map(|(container, it)| Process { pod: self.object.uid, container, start: it.starts })
    }

    /// Whether Ray, or whatever the main container holds, passes its readiness probe.
    pub fn is_serving(&self) -> bool {
        !self.lost && self.containers[self.main].ready
    }

    /// Whether a mesh's proxy is down, which leaves the pod unready.
    pub fn lacks_proxy(&self) -> bool {
        self.containers[..self.main].iter().any(|proxy| !proxy.ready)
    }

    /// Whether both are Ray pods of one cluster. An orphan is known by its label alone.
    pub fn is_beside(&self, other: &Pod) -> bool {
        let owners = self.object.owner.zip(other.object.owner);
        self.object.label(keys::CLUSTER) == other.object.label(keys::CLUSTER) && owners.is_none_or(|(a, b)| a == b)
    }

    pub fn is_gated(&self) -> bool {
        !self.object.spec()["schedulingGates"].items().is_empty()
    }

    /// Whether a later container, other than a submitter, has ended for good.
    pub fn has_dead_sidecar(&self) -> bool {
        let mut sidecars = self.containers.iter().enumerate().skip(self.main + 1);
        sidecars.any(|(at, it)| it.has_ended() && self.container(at)["name"] != keys::SUBMITTER_CONTAINER)
    }

    /// Whether its main container runs, or may yet.
    pub fn is_viable(&self) -> bool {
        !self.lost && self.stage != Stage::Ended && !self.containers[self.main].has_ended()
    }

    /// Whether its main container has ended for good, and not merely with a silent node.
    pub fn has_ended(&self) -> bool {
        !self.lost && !self.is_viable()
    }

    pub fn has_succeeded(&self) -> bool {
        self.containers[self.main].exit.is_some_and(|exit| exit.code == 0)
    }

    pub(super) fn phase(&self) -> &'static str {
        let has_succeeded = |it: &Container| it.exit.is_some_and(|exit| exit.code == 0);
        match self.stage {
            Stage::Started if !self.containers.iter().all(Container::has_ended) => "Running",
            Stage::Started | Stage::Ended if !self.evicted && self.containers.iter().all(has_succeeded) => "Succeeded",
            Stage::Started | Stage::Ended => "Failed",
            _ => "Pending",
        }
    }
}
