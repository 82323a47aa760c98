//! The state API: a cluster's nodes, and what runs on them.

use std::collections::{BTreeMap, BTreeSet};

use rayward_core::ray::{Host, RayError, Running, Worker};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::exchange::{Head, LISTING};
use crate::listing::{Envelope, GCS_LIMIT, Listing};

// The limit is the highest that Ray allows. Nodes are not filtered, since Ray counts those it filters as cut off.
const NODES: &str = "/api/v0/nodes?limit=10000";
const LIVE_ACTORS: &str = "/api/v0/actors?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE";
const UNFINISHED_TASKS: &str = "/api/v0/tasks?limit=10000\
    &filter_keys=state&filter_predicates=%21%3D&filter_values=FINISHED\
    &filter_keys=state&filter_predicates=%21%3D&filter_values=FAILED";

#[derive(Deserialize)]
struct Node {
    node_id: String,
    node_ip: String,
    state: String,
    is_head_node: Option<bool>,
}

/// A task or an actor.
#[derive(Deserialize)]
struct Work {
    node_id: Option<String>,
}

impl Head<'_> {
    pub async fn idle_nodes(self) -> Result<Vec<Host>, RayError> {
        // Nodes come first, so that one which joins meanwhile is not taken for idle.
        let nodes = self.list::<Node>(NODES).await?;
        let Some(busy) = self.running_by_node().await?.filter(|_| nodes.is_whole()) else { return Ok(Vec::new()) };
        let nodes: Vec<_> = nodes.result.iter().filter(|node| node.is_alive()).collect();
        let ids: Vec<_> = nodes.iter().map(|node| node.node_id.as_str()).collect();
        let mut pods = self.pods_by_node(&ids).await.unwrap_or_default();
        // On the host's network, several nodes share an address.
        let mut is_idle = BTreeMap::<Host, bool>::new();
        let mut unnamed = BTreeSet::new();
        for node in nodes {
            let pod = pods.remove(&node.node_id).filter(|name| !name.is_empty()).map(Host::Pod);
            let address = node.node_ip.parse().ok().map(Host::Address);
            unnamed.extend(address.clone().filter(|_| pod.is_none()));
            for host in pod.into_iter().chain(address) {
                *is_idle.entry(host).or_insert(true) &= !busy.contains_key(&node.node_id);
            }
        }
        is_idle.retain(|host, idle| *idle && (matches!(host, Host::Pod(_)) || unnamed.contains(host)));
        Ok(is_idle.into_keys().collect())
    }

    pub async fn workers(self) -> Result<Vec<Worker>, RayError> {
        let nodes = self.list::<Node>(NODES).await?;
        if !nodes.is_whole() {
            return Err(RayError::Unreachable("Ray lists only some of its nodes".into()));
        }
        let by_node = self.running_by_node().await?;
        let nodes: Vec<_> = nodes.result.iter().filter(|it| it.is_alive() && it.is_head_node != Some(true)).collect();
        let ids: Vec<_> = nodes.iter().map(|node| node.node_id.as_str()).collect();
        let mut pods = match self.pods_by_node(&ids).await {
            Err(RayError::Refused { status: 404, .. }) => BTreeMap::new(),
            pods => pods?,
        };
        let describe = |node: &Node| {
            let pod = pods.remove(&node.node_id).filter(|name| !name.is_empty()).map(Host::Pod);
            let host = pod.or_else(|| node.node_ip.parse().ok().map(Host::Address))?;
            let running = by_node.as_ref().map(|by_node| by_node.get(&node.node_id).copied().unwrap_or_default());
            Some(Worker { host, node: node.node_id.clone(), running })
        };
        Ok(nodes.into_iter().filter_map(describe).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// By the ID of each node that runs anything. `None` if a listing is cut off.
    async fn running_by_node(self) -> Result<Option<BTreeMap<String, Running>>, RayError> {
        let tasks = self.list::<Work>(UNFINISHED_TASKS).await?;
        let actors = self.list::<Work>(LIVE_ACTORS).await?;
        // For tasks, `total` also counts every record that the GCS has ever dropped, which are the finished ones first.
        let has_all_tasks = tasks.num_after_truncation < GCS_LIMIT
            && tasks.result.len() >= tasks.num_filtered
            && tasks.has_no_warning();
        let mut by_node = (has_all_tasks && actors.is_whole()).then(BTreeMap::<String, Running>::new);
        if let Some(by_node) = &mut by_node {
            let nodes = |listing: Listing<Vec<Work>>| listing.result.into_iter().filter_map(|work| work.node_id);
            nodes(tasks).for_each(|node| by_node.entry(node).or_default().tasks += 1);
            nodes(actors).for_each(|node| by_node.entry(node).or_default().actors += 1);
        }
        Ok(by_node)
    }

    pub async fn head_node_id(self) -> Result<String, RayError> {
        let nodes = self.list::<Node>(NODES).await?.result;
        let mut heads = nodes.into_iter().filter(|node| node.is_alive() && node.is_head_node == Some(true));
        match (heads.next(), heads.next()) {
            (Some(head), None) => Ok(head.node_id),
            (None, _) => Err(RayError::Unreachable("the head has not joined its cluster yet".into())),
            (Some(_), Some(_)) => Err(RayError::Unreachable("Ray still lists the previous head as alive".into())),
        }
    }

    async fn list<T: DeserializeOwned>(self, path: &str) -> Result<Listing<Vec<T>>, RayError> {
        Ok(self.get::<Envelope<Vec<T>>>(path, LISTING).await?.data.result)
    }
}

impl Node {
    fn is_alive(&self) -> bool {
        self.state == "ALIVE"
    }
}
