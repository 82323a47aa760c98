//! The record of a pod: a few hundred bytes in place of some 30 kB.

use std::net::IpAddr;

use crate::model::template::fingerprint::Fingerprint;
use crate::time::Timestamp;
use crate::{Cause, Role};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub cluster: Box<str>,
    pub role: Role,
    pub group: Box<str>,
    pub replica_index: Option<u32>,
    pub replica_name: Option<Box<str>>,
    pub host_index: Option<u32>,
    /// The `ray.io/serve` label.
    pub serves: Option<bool>,
    /// Absent on a pod that KubeRay made.
    pub template_hash: Option<Box<str>>,
    /// In its place, on a head or worker that KubeRay made.
    pub fingerprint: Option<Fingerprint>,
    /// The head's hash of the whole cluster, if Rayward made it. KubeRay's own cannot be compared with ours.
    pub recreate_hash: Option<Box<str>>,
    /// The Secret that holds a head's default token.
    pub token_secret: Option<Box<str>>,
    /// The name of a head's keys in Redis, unless it is a copy of a head that may still use them.
    pub storage_namespace: Option<Box<str>>,
    /// How many of its predecessors in a row died young.
    pub crashes: u32,
    /// Over all its containers.
    pub gpus: u32,
    pub millicpus: u32,
    pub phase: Phase,
    pub ready: bool,
    pub ip: Option<IpAddr>,
    /// On a dual-stack pod, the address of the other family.
    pub second_ip: Option<IpAddr>,
    pub node: Option<Box<str>>,
    /// Set while it has [our scheduling gate](crate::keys::START_GATE): its other gates.
    pub gated_with: Option<Box<[String]>>,
    /// Whether the kubelet restarts its containers when they fail.
    pub restarts_in_place: bool,
    /// Ray, or the submitter in a submitter pod.
    pub main: Container,
    /// The submitter sidecar of a head.
    pub submitter: Option<Box<Container>>,
    /// It was [dead](Pod::is_dead) before anybody asked to delete it.
    pub died: bool,
    /// Another container still runs after the main one has exited.
    pub outlives_main: bool,
    /// Why it cannot start or keep running, if its status says.
    pub trouble: Option<Box<Cause>>,
    /// Set when Kubernetes took the pod away: eviction, preemption, a drained or lost node.
    pub disruption: Option<Box<Cause>>,
    /// When its grace period began, while it is being deleted and its hook may be waiting for Ray.
    pub draining_since: Option<Timestamp>,
    /// What `rayward/protect-workers` has stored on it, if anything.
    pub protection: Option<Box<Protection>>,
}

#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Protection {
    /// It has the label by which its eviction is refused.
    #[serde(skip)]
    pub is_labelled: bool,
    pub busy_since: Option<Timestamp>,
    /// When it was first seen on a cordoned node.
    pub cordoned: Option<Timestamp>,
    /// The Ray node to drain. It is stored before Ray is told.
    pub node: Option<String>,
    /// Whether that has worked, once it is known.
    pub told: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
pub enum Phase {
    #[default]
    #[serde(alias = "")]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub ready: bool,
    pub restarts: u32,
    /// Set while it runs.
    pub running_since: Option<Timestamp>,
    /// Set while it is terminated.
    pub exit: Option<Box<Exit>>,
    /// How it ended before its latest restart.
    pub previous_exit: Option<Box<Exit>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub code: i32,
    pub reason: String,
    pub time: Option<Timestamp>,
    /// The end of its output, if it failed.
    pub last_words: Box<str>,
}

impl Container {
    /// It has run, and does not now. In a back-off the kubelet shows only the previous exit, and counts no restart yet.
    pub fn has_stopped(&self) -> bool {
        self.exit.is_some() || (self.previous_exit.is_some() && self.running_since.is_none())
    }
}

impl Pod {
    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ip.into_iter().chain(self.second_ip)
    }

    /// No container runs, and none will.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Its main container has ended for good, though a sidecar may still run.
    pub fn is_dead(&self) -> bool {
        self.is_finished() || (self.main.exit.is_some() && !self.restarts_in_place)
    }

    /// Whether Ray has been told to drain it because its node is cordoned.
    pub fn is_drained_in_place(&self) -> bool {
        self.protection.as_ref().is_some_and(|protection| protection.told == Some(true))
    }

    /// What a replacement shares with the pod that it replaces.
    pub fn slot(&self) -> (Role, &str, Option<u32>, Option<u32>) {
        (self.role, &self.group, self.replica_index, self.host_index)
    }
}
