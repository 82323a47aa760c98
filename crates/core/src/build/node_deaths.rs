//! On which nodes a cluster's workers have died. A RayJob hands this from each of its clusters to the next.
//!
//! This is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::pass::record;
use crate::{Meta, Timestamp, json};

/// The condition that names the bad nodes.
pub const BAD_NODES: &str = "BadNodes";
/// On a RayJob's cluster: the deaths in the job's earlier clusters.
pub const INHERITED: &str = "state.rayward/node-deaths";

/// By the node's name.
pub type NodeDeaths = BTreeMap<String, Deaths>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deaths {
    pub count: u32,
    /// The latest, and its pod.
    pub time: Timestamp,
    pub pod: String,
    /// Workers of the same group lived on other nodes meanwhile.
    pub bad: bool,
}

/// Its place in a cluster's record.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recorded {
    pub node_deaths: NodeDeaths,
}

pub fn of(cluster: &Meta) -> NodeDeaths {
    let inherited = || serde_json::from_str(cluster.annotation(INHERITED)?).ok();
    record::read(cluster).map(|it: Recorded| it.node_deaths).or_else(inherited).unwrap_or_default()
}

/// Makes a new pod prefer any other node. This is no part of the template's hash, so it makes no pod outdated.
pub fn avoid(nodes: &[String], pod: &mut Value) {
    if !nodes.is_empty() {
        // A node's hostname label need not be its name. A requirement on a field takes only one value.
        let others = nodes.iter().map(|node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]}));
        let path = ["spec", "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"];
        json::array_at(pod, &path)
            .push(json!({"weight": 100, "preference": {"matchFields": Value::from_iter(others)}}));
    }
}
