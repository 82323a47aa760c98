//! The Node objects that pods are bound to. Without them and their heartbeats, Kubernetes would collect the pods.

use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::api::{self, Api, Kind, MERGE_PATCH, STRATEGIC_PATCH};
use crate::json::{Json, now};

const NODES: &str = "/api/v1/nodes";
const LEASES: &str = "kube-node-lease";

pub struct Machines {
    api: Api,
    prefix: String,
    all: Mutex<Vec<Machine>>,
}

struct Machine {
    name: String,
    role: String,
    lost: bool,
}

impl Machines {
    pub fn new(api: &Api, prefix: &str) -> Self {
        Self { api: api.clone(), prefix: prefix.to_owned(), all: Mutex::default() }
    }

    /// Heads, workers and other pods get separate nodes, so that a test can lose one and keep the others.
    pub async fn place(&self, pod: &Value) -> api::Result<String> {
        let role = pod.label("ray.io/node-type");
        let mut all = self.all.lock().await;
        if let Some(machine) = all.iter().find(|machine| machine.role == role && !machine.lost) {
            return Ok(machine.name.clone());
        }
        let name = format!("{}-{}", self.prefix, all.len());
        let ready = ready_condition("True", "KubeletReady", "kubelet is posting ready status");
        match self.api.post(NODES, &json!({"metadata": {"name": name}, "status": {"conditions": [ready]}})).await {
            // It exists if an earlier pod was deleted while it was being placed.
            Err(error) if error.code != 409 => return Err(error),
            _ => {}
        }
        all.push(Machine { name: name.clone(), role: role.to_owned(), lost: false });
        let lease = json!({"metadata": {"name": name}, "spec": {"holderIdentity": name, "leaseDurationSeconds": 40}});
        self.api.post(&Kind::LEASE.collection(LEASES), &lease).await?;
        Ok(name)
    }

    /// Writes what the node controller does once heartbeats have stopped, without its long wait.
    pub async fn lose(&self, name: &str) -> api::Result {
        self.all.lock().await.iter_mut().filter(|machine| machine.name == name).for_each(|machine| machine.lost = true);
        let silent = ready_condition("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.");
        self.api
            .patch(&format!("{NODES}/{name}/status"), STRATEGIC_PATCH, &json!({"status": {"conditions": [silent]}}))
            .await
    }

    pub async fn heartbeat(&self) {
        let renewal = json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
        for machine in self.all.lock().await.iter().filter(|machine| !machine.lost) {
            let _ = self.api.patch(&Kind::LEASE.path(LEASES, &machine.name), MERGE_PATCH, &renewal).await;
        }
    }

    pub async fn remove(&self) {
        for machine in self.all.lock().await.iter() {
            let _ = self.api.delete(&format!("{NODES}/{}", machine.name)).await;
            let _ = self.api.delete(&Kind::LEASE.path(LEASES, &machine.name)).await;
        }
    }
}

fn ready_condition(status: &str, reason: &str, message: &str) -> Value {
    json!({
        "type": "Ready", "status": status, "reason": reason, "message": message,
        "lastHeartbeatTime": now(), "lastTransitionTime": now(),
    })
}
