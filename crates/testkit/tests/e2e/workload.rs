//! Runs `workload.py` on a cluster, and reads Ray's state API.

use rayward_testkit::*;

pub const SOURCE: &str = include_str!("workload.py");

/// Runs one command in the head, with the head's token and certificates, and returns what it prints.
#[track_caller]
pub fn run(t: &Test, cluster: &Resource, command: &[&str]) -> String {
    let head = cluster.head();
    let exec = ["exec", "--stdin", head.name(), "--container=ray", "--", "timeout", "240", "python", "-"];
    t.kubectl_with_input(&[&exec, command].concat(), SOURCE).ok().lines().last().unwrap_or_default().to_owned()
}

/// The `nodes`, `actors` or `tasks` that are in this state.
pub fn listed(cluster: &Resource, what: &str, state: &str) -> Vec<Value> {
    let reply = cluster.dashboard().call("GET", &format!("/api/v0/{what}"), &Value::Null);
    let listing = reply.map(|reply| reply.json()).unwrap_or_default();
    listing.items("/data/result/result").iter().filter(|item| item["state"] == state).cloned().collect()
}

/// Waits until the cluster is ready, and Ray counts each of its pods as a live node.
#[track_caller]
pub fn wait_joined(t: &Test, cluster: &Resource) {
    cluster.wait_ready();
    t.until("every pod is a node of Ray", || {
        let nodes = listed(cluster, "nodes", "ALIVE");
        cluster.pods().iter().all(|pod| nodes.iter().any(|node| node["node_ip"] == pod["status"]["podIP"]))
    });
}
