//! One container's life, as the kubelet reports it.

use std::any::Any;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::json::{Json, now};

/// Stands for the kubelet's back-off, which starts at ten seconds.
const BACK_OFF: Duration = Duration::from_secs(1);

pub struct Container {
    pub spec: Value,
    pub restarts: u32,
    state: Value,
    last_state: Value,
    not_before: Instant,
    /// The process or stand-in head, which dies when dropped.
    workload: Option<Box<dyn Any + Send + Sync>>,
}

impl Container {
    pub fn new(spec: &Value) -> Self {
        let state = json!({"waiting": {"reason": "PodInitializing"}});
        Self {
            spec: spec.clone(),
            restarts: 0,
            state,
            last_state: json!({}),
            not_before: Instant::now(),
            workload: None,
        }
    }

    pub fn name(&self) -> &str {
        self.spec.text("/name")
    }

    pub fn is_waiting(&self) -> bool {
        self.state.get("waiting").is_some()
    }

    pub fn is_due(&self) -> bool {
        self.is_waiting() && Instant::now() >= self.not_before
    }

    pub fn is_running(&self) -> bool {
        self.state.get("running").is_some()
    }

    pub fn has_run(&self) -> bool {
        !self.is_waiting() || self.last_state.get("terminated").is_some()
    }

    pub fn exit_code(&self) -> Option<i64> {
        self.state.at("/terminated/exitCode").as_i64()
    }

    pub fn wait(&mut self, reason: &str, message: &str) {
        self.state = json!({"waiting": {"reason": reason, "message": message}});
    }

    pub fn start(&mut self) {
        self.restarts += u32::from(self.has_run());
        self.state = json!({"running": {"startedAt": now()}});
    }

    pub fn attach(&mut self, workload: impl Any + Send + Sync) {
        self.workload = Some(Box::new(workload));
    }

    /// Ends what runs without a word to the API server, as on a dead node.
    pub fn vanish(&mut self) {
        self.workload = None;
    }

    /// Ends a running container, and lines up its restart if the policy asks for one.
    pub fn end(&mut self, code: i32, reason: Option<&str>, restart_policy: &str) {
        if !self.is_running() {
            return;
        }
        self.workload = None;
        let reason = reason.unwrap_or(if code == 0 { "Completed" } else { "Error" });
        let started = self.state.at("/running/startedAt");
        self.state =
            json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now()}});
        if restart_policy == "Always" || (restart_policy == "OnFailure" && code != 0) {
            self.last_state = self.state.take();
            self.wait("CrashLoopBackOff", &format!("back-off 10s restarting failed container={}", self.name()));
            self.not_before = Instant::now() + if self.restarts == 0 { Duration::ZERO } else { BACK_OFF };
        }
    }

    /// Ends the container for good, with its pod.
    pub fn kill(&mut self) {
        self.end(137, None, "Never");
        if self.is_waiting() {
            let message = "The container could not be located when the pod was terminated";
            self.state =
                json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "message": message}});
        }
    }

    pub fn status(&self, ready: bool) -> Value {
        json!({
            "name": self.name(), "image": self.spec["image"], "imageID": "",
            "ready": ready, "started": self.is_running(),
            "restartCount": self.restarts, "state": self.state, "lastState": self.last_state,
        })
    }
}
