//! A pod's status, from the state of its containers.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::container::Container;
use crate::json::{Json, now};

pub struct PodState {
    pub ip: Ipv4Addr,
    pub start_time: String,
    pub init: Vec<Container>,
    pub main: Vec<Container>,
    pub probes_pass: bool,
    pub evicted: bool,
}

impl PodState {
    pub fn is_initialized(&self) -> bool {
        self.init.iter().all(is_done)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    pub fn containers(&mut self) -> impl Iterator<Item = &mut Container> {
        self.init.iter_mut().chain(&mut self.main)
    }

    fn phase(&self) -> &'static str {
        let failed = |container: &Container| container.exit_code().is_some_and(|code| code != 0);
        if self.evicted || self.init.iter().any(|container| failed(container) && !is_sidecar(container)) {
            "Failed"
        } else if self.main.iter().all(|container| container.exit_code().is_some()) {
            if self.main.iter().any(failed) { "Failed" } else { "Succeeded" }
        } else if self.main.iter().all(Container::has_run) {
            "Running"
        } else {
            "Pending"
        }
    }

    /// A strategic merge patch, which leaves alone the conditions that others have added.
    pub fn to_patch(&self, previous: &Value) -> Value {
        let is_ready = |container: &Container| container.is_running() && self.probes_pass;
        let unready = names(self.main.iter().filter(|container| !is_ready(container)));
        let not_ready = match self.phase() {
            "Failed" => Some(("PodFailed", String::new())),
            "Succeeded" => Some(("PodCompleted", String::new())),
            _ => unready.map(|names| ("ContainersNotReady", format!("containers with unready status: [{names}]"))),
        };
        let not_initialized = names(self.init.iter().filter(|container| !is_done(container)))
            .map(|names| ("ContainersNotInitialized", format!("containers with incomplete status: [{names}]")));
        let eviction = r#"Usage of EmptyDir volume "scratch" exceeds the limit "1Mi". "#;
        json!({"status": {
            "phase": self.phase(), "startTime": self.start_time,
            "reason": self.evicted.then_some("Evicted"), "message": self.evicted.then_some(eviction),
            "hostIP": "10.245.0.1", "podIP": self.ip, "podIPs": [{"ip": self.ip}],
            "conditions": [
                condition(previous, "Initialized", not_initialized),
                condition(previous, "ContainersReady", not_ready.clone()),
                condition(previous, "Ready", not_ready),
            ],
            "initContainerStatuses": self.init.iter().map(|c| c.status(is_done(c))).collect::<Value>(),
            "containerStatuses": self.main.iter().map(|c| c.status(is_ready(c))).collect::<Value>(),
        }})
    }
}

/// An init container that keeps running beside the others.
pub fn is_sidecar(init: &Container) -> bool {
    init.spec["restartPolicy"] == "Always"
}

pub fn is_done(init: &Container) -> bool {
    if is_sidecar(init) { !init.is_waiting() } else { init.exit_code() == Some(0) }
}

/// True unless there is an objection, which is a reason and a message.
pub fn condition(previous: &Value, kind: &str, objection: Option<(&str, String)>) -> Value {
    let status = if objection.is_some() { "False" } else { "True" };
    let before = previous.condition(kind);
    let since = if before["status"] == status { before["lastTransitionTime"].clone() } else { now().into() };
    let (reason, message) = objection.unzip();
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since})
}

fn names<'c>(containers: impl Iterator<Item = &'c Container>) -> Option<String> {
    Some(containers.map(Container::name).collect::<Vec<_>>().join(" ")).filter(|names| !names.is_empty())
}
