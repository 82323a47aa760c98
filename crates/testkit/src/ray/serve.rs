//! A stand-in for Ray Serve. An application runs at once, unless its `import_path` starts with `broken` or a test
//! holds it back. A head forgets its applications when it dies. Its proxies start with its first configuration, and stay
//! where that puts them.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::{Ray, Reply, World, server};
use crate::json::Json;

const PROXY_PORT: u16 = 8000;

#[derive(Default)]
pub(super) struct Serve {
    /// Every accepted configuration, oldest first, with its session.
    accepted: Vec<(usize, Value)>,
    moods: HashMap<String, ServeMood>,
    usual: ServeMood,
    /// Of each head on which Serve has started, oldest first.
    proxies: watch::Sender<Vec<Proxies>>,
}

pub(crate) struct Proxies {
    session: usize,
    pub cluster: String,
    head: Option<u16>,
    pub workers: Option<u16>,
}

pub(super) async fn run_proxy(ray: Ray, session: usize, cluster: String, ip: IpAddr) {
    let port = |all: &Vec<Proxies>| all.iter().find(|it| it.session == session)?.head;
    let found = ray.proxies().wait_for(|all| port(all).is_some()).await.ok().and_then(|all| port(&all));
    if let Some(port) = found {
        server::serve(ray, session, cluster, SocketAddr::new(ip, port)).await;
    }
}

/// How Serve behaves on a head.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ServeMood {
    #[default]
    Runs,
    /// Applications stay `DEPLOYING`, and the proxy has no routes.
    Deploys,
    /// The API answers 503, as when the controller is dead. The proxy serves on.
    Errs,
}

impl Ray {
    /// Applies to every cluster that [`Self::serve_on`] has not named.
    pub fn serve(&self, mood: ServeMood) {
        self.world().serve.usual = mood;
    }

    pub fn serve_on(&self, cluster: &str, mood: ServeMood) {
        self.world().serve.moods.insert(cluster.to_owned(), mood);
    }

    pub(crate) fn proxies(&self) -> watch::Receiver<Vec<Proxies>> {
        self.world().serve.proxies.subscribe()
    }

    /// Every configuration that a cluster's heads have accepted, oldest first.
    pub fn serve_configs(&self, cluster: &str) -> Vec<Value> {
        let world = self.world();
        let own = world.serve.accepted.iter().filter(|(session, _)| world.sessions[*session].cluster == cluster);
        own.map(|(_, config)| config.clone()).collect()
    }
}

impl World {
    pub(super) fn serve_status(&self, session: usize) -> Reply {
        if self.serve_mood(session) == ServeMood::Errs {
            return controller_is_dead();
        }
        let config = self.serve_config(session);
        let applications = config.items("/applications").iter().map(|application| {
            let (status, message, health) = self.state_of(session, application);
            let deployments = json!({"Echo": {"status": health, "message": ""}});
            let name = application["name"].as_str().unwrap_or("default").to_owned();
            (name, json!({"status": status, "message": message, "deployments": deployments}))
        });
        let applications: Map<_, _> = applications.collect();
        Reply::new(200, json!({"applications": applications, "target_capacity": config["target_capacity"]}))
    }

    pub(super) fn serve_deploy(&mut self, session: usize, body: &[u8]) -> Reply {
        if self.serve_mood(session) == ServeMood::Errs {
            return controller_is_dead();
        }
        let config: Value = serde_json::from_slice(body).unwrap_or_default();
        let applications = config["applications"].as_array();
        if !applications.is_some_and(|all| all.iter().all(|application| application["import_path"].is_string())) {
            return Reply::new(
                400,
                "1 validation error for ServeDeploySchema\napplications.0.import_path\n  Field required",
            );
        }
        if self.serve_config(session).is_null() {
            let port = config["http_options"]["port"].as_u64().and_then(|port| port.try_into().ok());
            let (port, location) =
                (port.unwrap_or(PROXY_PORT), config["proxy_location"].as_str().unwrap_or("EveryNode"));
            let (head, workers) = ((location != "Disabled").then_some(port), (location == "EveryNode").then_some(port));
            let cluster = self.sessions[session].cluster.clone();
            self.serve.proxies.send_modify(|all| all.push(Proxies { session, cluster, head, workers }));
        }
        self.serve.accepted.push((session, config));
        Reply::new(200, "")
    }

    pub(super) fn proxy_health(&self, session: usize) -> Reply {
        let applications = self.serve_config(session).items("/applications");
        if applications.iter().any(|application| self.state_of(session, application).0 == "RUNNING") {
            Reply::new(200, "success")
        } else {
            Reply::new(503, "Route table is not populated yet.")
        }
    }

    /// An application's status and message, and the status of its deployment.
    fn state_of(&self, session: usize, application: &Value) -> (&'static str, &'static str, &'static str) {
        if application.text("/import_path").starts_with("broken") {
            ("DEPLOY_FAILED", "ModuleNotFoundError: No module named 'broken'", "DEPLOY_FAILED")
        } else if self.serve_mood(session) == ServeMood::Deploys {
            ("DEPLOYING", "", "UPDATING")
        } else {
            ("RUNNING", "", "HEALTHY")
        }
    }

    fn serve_config(&self, session: usize) -> &Value {
        self.serve.accepted.iter().rfind(|(owner, _)| *owner == session).map_or(&Value::Null, |(_, config)| config)
    }

    fn serve_mood(&self, session: usize) -> ServeMood {
        self.serve.moods.get(&self.sessions[session].cluster).copied().unwrap_or(self.serve.usual)
    }
}

fn controller_is_dead() -> Reply {
    Reply::new(503, "Failed to get a response from the controller.")
}
