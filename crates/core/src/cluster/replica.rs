//! A worker group's pods, gathered into replicas: single pods, or sets of hosts that live and die together.

use std::collections::{BTreeMap, BTreeSet};

use rayward_api::WorkerGroupSpec;

use crate::{Config, RayPod, Timestamp};

/// The size that a group's spec asks for.
#[derive(Clone, Copy)]
pub struct Target {
    pub replicas: usize,
    /// Pods per replica.
    pub hosts: usize,
}

impl Target {
    pub fn of(group: &WorkerGroupSpec, config: &Config) -> Self {
        let count = |number: i32| usize::try_from(number).unwrap_or(0);
        let replicas =
            if group.suspend { 0 } else { count(group.replicas.max(group.min_replicas).min(group.max_replicas)) };
        match count(group.num_of_hosts) {
            hosts @ 2.. if config.gates.ray_multi_host_indexing => Self { replicas, hosts },
            hosts => Self { replicas: replicas.saturating_mul(hosts), hosts: 1 },
        }
    }

    pub fn pods(self) -> usize {
        self.replicas.saturating_mul(self.hosts)
    }
}

/// Never empty.
pub struct Replica<'a> {
    pub pods: Vec<RayPod<'a>>,
    /// KubeRay made these hosts without replica labels. They count as one replica, but are deleted one by one.
    pub is_unlabelled: bool,
}

impl<'a> Replica<'a> {
    /// Hosts with no replica name, made with indexing off, are taken in order of age as whole replicas.
    pub fn gather(pods: impl Iterator<Item = RayPod<'a>>, hosts: usize, listed: &BTreeSet<&str>) -> Vec<Self> {
        let mut named: BTreeMap<&str, Vec<RayPod>> = BTreeMap::new();
        let mut unnamed = Vec::new();
        for pod in pods {
            match pod.pod().replica_name.as_deref().filter(|_| hosts > 1) {
                Some(name) => named.entry(name).or_default().push(pod),
                None => unnamed.push(pod),
            }
        }
        // Sort the pods that are leaving last, so that they are grouped together and break as few replicas as possible.
        unnamed.sort_by_key(|pod| {
            (!pod.is_live() || listed.contains(pod.name()), (hosts > 1).then_some(pod.meta().created))
        });
        let is_unlabelled = hosts > 1 && unnamed.iter().any(RayPod::is_inherited);
        let unnamed = unnamed.chunks(hosts.max(1)).map(|pods| Self { pods: pods.to_vec(), is_unlabelled });
        named.into_values().map(|pods| Self { pods, is_unlabelled: false }).chain(unnamed).collect()
    }

    pub fn name(&self) -> Option<&'a str> {
        self.pods.first()?.pod().replica_name.as_deref()
    }

    pub fn index(&self) -> Option<u32> {
        self.pods.first()?.replica_index
    }

    pub fn created(&self) -> Timestamp {
        self.pods.iter().map(|pod| pod.meta().created).min().unwrap_or_default()
    }

    pub fn is_up(&self) -> bool {
        self.pods.iter().all(RayPod::is_up)
    }
}
