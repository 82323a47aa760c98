//! The nodes that a cluster has, and those that it may yet get.

use std::collections::BTreeMap;

use rayward_api::WorkerGroupSpec;

use crate::build::pod::{self, Group, Offer};
use crate::ray_state::{Amounts, CPU, IMPLICIT, MEMORY, Node, OBJECT_STORE, Placed};
use crate::{ClusterConfig, Pass, RayPod, Role};

/// Some nodes that are alike.
#[derive(Clone)]
pub struct Room {
    /// Empty for a node that is no pod of this cluster.
    pub group: String,
    pub nodes: u64,
    amounts: Amounts,
    certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    /// A live node has shown all that there is.
    Seen,
    /// Ray adds what it finds to what the spec says.
    Declared {
        has_devices: bool,
    },
    Unknown,
}

pub struct Capacity<'a> {
    /// By node id.
    live: Vec<(String, Room)>,
    pub groups: Vec<Spare<'a>>,
}

/// What a worker group can add.
pub struct Spare<'a> {
    pub room: Room,
    /// Such as `maxReplicas: 4`.
    pub bound: String,
    /// Its pods that are not nodes of Ray yet.
    pub awaited: Vec<RayPod<'a>>,
}

impl<'a> Capacity<'a> {
    pub fn of(pass: &mut Pass<'a>, cluster: ClusterConfig, nodes: &[Node]) -> Self {
        let mut pods = pass.pods_of(&cluster.meta.name);
        pods.retain(|pod| pod.meta().is_owned_by(cluster.meta) && pod.is_live());
        let by_ip: BTreeMap<_, _> = nodes.iter().filter_map(|it| Some((it.ip?, it))).collect();
        let node_of = |pod: &RayPod| pod.ips().find_map(|ip| by_ip.get(&ip).copied()).filter(|_| pod.is_up());
        let group_of: BTreeMap<_, _> =
            pods.iter().filter_map(|pod| Some((&node_of(pod)?.id, pod.group.to_string()))).collect();
        let live = nodes.iter().map(|node| {
            let group = group_of.get(&node.id).cloned().unwrap_or_default();
            (node.id.clone(), Room { group, nodes: 1, amounts: node.total.clone(), certainty: Certainty::Seen })
        });
        let groups = cluster.spec.worker_group_specs.iter().map(|group| {
            let own = pods.iter().filter(|pod| pod.role == Role::Worker && *pod.group == group.group_name);
            let (joined, awaited): (Vec<RayPod>, _) = own.partition(|pod| node_of(pod).is_some());
            let (most, bound) = bound(cluster, group);
            // The hosts of a slice differ: only the first has `TPU-…-head`.
            let is_joining = group.num_of_hosts > 1 && !awaited.is_empty();
            let seen: Vec<_> = joined.iter().filter_map(node_of).filter(|_| !is_joining).collect();
            let nodes = most.saturating_sub(joined.len() as u64);
            Spare {
                room: Room::of(&group.group_name, pod::offer(cluster, Group::workers(group)), &seen, nodes),
                bound,
                awaited,
            }
        });
        Self { live: live.collect(), groups: groups.collect() }
    }

    /// The live nodes, less what these hold.
    pub fn free<'p>(&self, placed: impl IntoIterator<Item = &'p Placed>) -> Vec<Room> {
        let mut rooms: BTreeMap<_, _> = self.live.iter().map(|(id, room)| (id, room.clone())).collect();
        for holder in placed {
            let Some(room) = rooms.get_mut(&holder.node) else { continue };
            for (resource, amount) in holder.holds.iter() {
                room.amounts.0.insert(resource.to_owned(), (room.has(resource) - amount).max(0.0));
            }
        }
        rooms.into_values().collect()
    }

    /// With all the nodes that the groups can add.
    pub fn grown(&self, mut rooms: Vec<Room>) -> Vec<Room> {
        rooms.extend(self.groups.iter().map(|group| group.room.clone()));
        rooms
    }
}

/// The most pods that a group can have, and the field that says so.
fn bound(cluster: ClusterConfig, group: &WorkerGroupSpec) -> (u64, String) {
    let replicas = group.replicas.max(group.min_replicas).min(group.max_replicas);
    let (most, words) = match () {
        () if group.suspend => (0, "suspend: true".into()),
        () if cluster.is_autoscaling() || replicas == group.max_replicas => {
            (group.max_replicas, format!("maxReplicas: {}", group.max_replicas))
        }
        () => (replicas, format!("replicas: {replicas} and no autoscaler")),
    };
    (u64::try_from(i64::from(most) * i64::from(group.num_of_hosts.max(1))).unwrap_or(0), words)
}

impl Room {
    /// The template may have changed since the live nodes were made, so the larger of the two counts.
    fn of(group: &str, offer: Offer, seen: &[&Node], nodes: u64) -> Self {
        let mut amounts = offer.amounts;
        for (resource, amount) in seen.iter().flat_map(|node| node.total.iter()) {
            // `node:ADDRESS` is that node's alone.
            if !resource.starts_with("node:") {
                amounts.0.insert(resource.to_owned(), amount.max(amounts.of(resource)));
            }
        }
        let certainty = match () {
            () if !seen.is_empty() => Certainty::Seen,
            () if offer.is_unknown => Certainty::Unknown,
            () => Certainty::Declared { has_devices: offer.has_devices },
        };
        Self { group: group.to_owned(), nodes, amounts, certainty }
    }

    /// How much each node has. Infinite if that is not known.
    pub fn has(&self, resource: &str) -> f64 {
        let is_device = || {
            let family = resource.split('-').next().unwrap_or_default();
            family.bytes().all(|letter| letter.is_ascii_uppercase())
                || resource.starts_with("accelerator_type:")
                || resource == "neuron_cores"
        };
        match (self.amounts.0.get(resource), self.certainty) {
            (_, Certainty::Unknown) => f64::INFINITY,
            (Some(amount), _) => *amount,
            (None, _) if resource.starts_with(IMPLICIT) => 1.0,
            (None, Certainty::Declared { has_devices })
                if [CPU, MEMORY, OBJECT_STORE].contains(&resource) || (has_devices && is_device()) =>
            {
                f64::INFINITY
            }
            _ => 0.0,
        }
    }

    /// How many such bundles fit on one node.
    pub fn copies(&self, bundle: &Amounts) -> u64 {
        // Ray counts in ten-thousandths, and sums of them are not exact here.
        let copies = bundle.iter().map(|(resource, amount)| ((self.has(resource) + 0.000_05) / amount) as u64);
        copies.min().unwrap_or(u64::MAX)
    }
}
