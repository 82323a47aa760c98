//! The stand-in's `ray status` and state API. Each head is one node with one CPU, on which nothing runs.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Ray, Reply, World};

/// How the state API treats its callers, while the rest of the dashboard answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StateApi {
    #[default]
    Answers,
    Absent,
    Hangs,
    SendsGarbage,
    /// Says of every listing that there was more.
    Truncates,
}

#[derive(Default)]
pub(super) struct Inside {
    api: StateApi,
    gpus: u32,
    drivers_connect: bool,
    /// By cluster.
    waiting: HashMap<String, WaitingActor>,
    looks: usize,
}

struct WaitingActor {
    job_id: String,
    gpus: u32,
}

impl Ray {
    pub fn state_api(&self, api: StateApi) {
        self.world().inside.api = api;
    }

    /// Gives every head so many GPUs, which nothing reserves.
    pub fn idle_gpus(&self, gpus: u32) {
        self.world().inside.gpus = gpus;
    }

    /// Gives each driver that starts from now on a `job_id`, as if it called `ray.init`.
    pub fn drivers_connect(&self) {
        self.world().inside.drivers_connect = true;
    }

    /// Makes an actor `Trainer` wait for so many GPUs. It belongs to the cluster's first driver, if there is one.
    pub fn demand_gpus(&self, cluster: &str, gpus: u32) {
        let mut world = self.world();
        let first = world.runs.iter().find(|run| world.sessions[run.session].cluster == cluster);
        let job_id = first.and_then(|run| run.job_id.clone()).unwrap_or_default();
        world.inside.waiting.insert(cluster.to_owned(), WaitingActor { job_id, gpus });
    }

    pub fn end_demand(&self) {
        self.world().inside.waiting.clear();
    }

    /// How often the state API has been asked for nodes, which begins a look for a stall.
    pub fn looks(&self) -> usize {
        self.world().inside.looks
    }
}

impl World {
    pub(super) fn next_job_id(&self) -> Option<String> {
        self.inside.drivers_connect.then(|| format!("{:08x}", self.runs.len() + 1))
    }

    pub(super) fn cluster_status(&self, session: usize) -> Reply {
        let waiting = self.inside.waiting.get(&self.sessions[session].cluster);
        let demand = waiting.map(|it| format!("{{'GPU': {}.0}}: 1+ pending tasks/actors", it.gpus));
        let text = format!(
            "Resources\n---\nTotal Usage:\n 0.0/1.0 CPU\n 0.0/{}.0 GPU\n\nFrom request_resources:\n (none)\nPending Demands:\n {}",
            self.inside.gpus,
            demand.as_deref().unwrap_or("(no resource demands)"),
        );
        Reply::new(200, json!({"result": true, "data": {"clusterStatus": text}}))
    }

    /// How the state API treats this request. It is `Answers` for another route.
    pub(super) fn mood_for(&mut self, path: &str) -> StateApi {
        self.inside.looks += usize::from(path == "/api/v0/nodes");
        let is_listing = path.starts_with("/api/v0/") && !path.starts_with("/api/v0/logs");
        if is_listing { self.inside.api } else { StateApi::Answers }
    }

    pub(super) fn listing(&self, session: usize, what: &str, query: &str) -> Reply {
        let session = &self.sessions[session];
        let actor = self.inside.waiting.get(&session.cluster).filter(|actor| {
            query.contains("=PENDING_CREATION")
                && (!query.contains("=job_id") || query.contains(&format!("={}&", actor.job_id)))
        });
        let records: Vec<Value> = match what {
            _ if self.inside.api == StateApi::Absent => return Reply::new(404, "404: Not Found"),
            "nodes" => vec![json!({
                "node_id": session.name, "node_ip": session.address.ip(), "state": "ALIVE", "is_head_node": true,
                "resources_total": {"CPU": 1.0, "GPU": self.inside.gpus},
            })],
            "actors" => Vec::from_iter(actor.map(|actor| {
                json!({"class_name": "Trainer", "job_id": actor.job_id, "required_resources": {"GPU": actor.gpus}})
            })),
            _ => Vec::new(),
        };
        let (count, more) = (records.len(), usize::from(self.inside.api == StateApi::Truncates));
        let listing =
            json!({"total": count + more, "num_after_truncation": count, "num_filtered": count, "result": records});
        Reply::new(200, json!({"result": true, "data": {"result": listing}}))
    }
}
