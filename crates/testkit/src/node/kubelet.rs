//! Takes one pod from creation to removal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::container::Container;
use super::process::Launch;
use super::status::{self, PodState};
use super::{Fault, Hold, Shared, next_ip};
use crate::api::{self, ApiError, Kind, STRATEGIC_PATCH};
use crate::json::{Json, now};
use crate::pod;
use crate::runtime::lock;

const RETRY: Duration = Duration::from_millis(250);

pub enum Message {
    Changed(Value),
    HoldsChanged,
    Fault(Fault, oneshot::Sender<()>),
    Exited { container: usize, restarts: u32, code: i32 },
}

pub struct Kubelet {
    shared: Arc<Shared>,
    mailbox: mpsc::UnboundedSender<Message>,
    pod: Value,
    state: PodState,
    machine: Option<String>,
    published: Value,
    /// The node is lost, or the pod's deletion is done.
    silent: bool,
}

impl Kubelet {
    pub fn new(shared: Arc<Shared>, pod: Value, mailbox: mpsc::UnboundedSender<Message>) -> Self {
        let containers = |path| pod.items(path).iter().map(Container::new).collect();
        let (init, main) = (containers("/spec/initContainers"), containers("/spec/containers"));
        let state = PodState { ip: next_ip(), start_time: now(), init, main, probes_pass: true, evicted: false };
        Self { shared, mailbox, pod, state, machine: None, published: Value::Null, silent: false }
    }

    pub async fn run(mut self, mut messages: mpsc::UnboundedReceiver<Message>) {
        let (mut proxies, probes_proxy) = (self.shared.ray.proxies(), self.probed_proxy().is_some());
        loop {
            let failed = self.sync().await.inspect_err(|error| self.note(error)).is_err();
            let unfinished = failed || (!self.silent && self.state.containers().any(|c| c.is_waiting()));
            let message = tokio::select! {
                Some(message) = messages.recv() => message,
                Ok(()) = proxies.changed(), if probes_proxy => continue,
                () = tokio::time::sleep(RETRY), if unfinished => continue,
            };
            match message {
                Message::Changed(pod) => self.pod = pod,
                Message::HoldsChanged => {}
                Message::Exited { container, restarts, code } if restarts == self.state.main[container].restarts => {
                    self.end(container, code, None);
                }
                Message::Exited { .. } => {}
                Message::Fault(fault, done) => {
                    if let Err(error) = self.suffer(fault).await {
                        self.note(&error);
                    }
                    let _ = done.send(());
                }
            }
        }
    }

    async fn sync(&mut self) -> api::Result<()> {
        if self.silent || !self.pod.items("/spec/schedulingGates").is_empty() {
            return Ok(());
        }
        // The reply to a binding may have been lost.
        self.machine = self.machine.take().or(self.pod["spec"]["nodeName"].as_str().map(str::to_owned));
        if self.machine.is_none() {
            if self.holds(Hold::Unschedulable) {
                let message = "0/1 nodes are available: 1 Insufficient cpu.".to_owned();
                let refusal = status::condition(&self.published, "PodScheduled", Some(("Unschedulable", message)));
                return self.publish(json!({"status": {"conditions": [refusal]}})).await;
            }
            self.bind().await?;
        }
        let terminating = self.pod.is_terminating();
        if terminating && !self.holds(Hold::Termination) {
            self.state.containers().for_each(Container::kill);
            self.publish(self.state.to_patch(&self.published)).await?;
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod.uid()}});
            self.shared.api.call("DELETE", &self.path(), "application/json", &options).await?;
            self.silent = true;
            return Ok(());
        }
        if !terminating && !self.state.has_ended() {
            self.initialize();
            for index in 0..self.state.main.len() {
                if self.state.is_initialized() && self.state.main[index].is_due() {
                    self.start(index).await?;
                }
            }
        }
        self.state.probes_pass = !self.holds(Hold::NotReady) && !self.misses_proxy();
        self.publish(self.state.to_patch(&self.published)).await
    }

    async fn bind(&mut self) -> api::Result<()> {
        let machine = self.shared.machines.place(&self.pod).await?;
        let metadata = json!({"name": self.pod.name(), "uid": self.pod.uid()});
        let binding = json!({"metadata": metadata, "target": {"kind": "Node", "name": machine}});
        self.shared.api.post(&format!("{}/binding", self.path()), &binding).await?;
        self.machine = Some(machine);
        Ok(())
    }

    fn initialize(&mut self) {
        let (obstacle, fails) = (self.obstacle(), self.holds(Hold::FailingInitContainer));
        let policy = if self.pod["spec"]["restartPolicy"] == "Never" { "Never" } else { "OnFailure" };
        for container in self.state.init.iter_mut().filter(|container| !status::is_done(container)) {
            if !container.is_due() || is_stopped_by(obstacle, container) {
                return;
            }
            container.start();
            if !status::is_sidecar(container) {
                container.end(fails.into(), None, policy);
            }
            if !status::is_done(container) {
                return;
            }
        }
    }

    async fn start(&mut self, index: usize) -> api::Result<()> {
        if is_stopped_by(self.obstacle(), &mut self.state.main[index]) {
            return Ok(());
        }
        let spec = &self.state.main[index].spec;
        let mut launch = match Launch::resolve(&self.shared, &self.pod, spec).await {
            Ok(launch) => launch,
            Err(missing) => {
                self.state.main[index].wait("CreateContainerConfigError", &missing);
                return Ok(());
            }
        };
        let is_head = pod::is_head(&self.pod);
        let is_submitter =
            if is_head { spec["name"] == "ray-job-submitter" } else { index == 0 && pod::is_submitter(&self.pod) };
        if is_submitter {
            launch.reroute(&self.shared, self.state.ip).await?;
        }
        self.state.main[index].start();
        if index == 0 && (self.holds(Hold::Crashing) || (is_head && launch.lacks_token())) {
            self.end(index, 1, None);
        } else if is_submitter {
            let (mailbox, restarts) = (self.mailbox.clone(), self.state.main[index].restarts);
            let on_exit = move |code| _ = mailbox.send(Message::Exited { container: index, restarts, code });
            match launch.spawn(&self.shared, self.pod.name(), on_exit) {
                Ok(process) => self.state.main[index].attach(process),
                Err(_) => self.end(index, 128, Some("StartError")),
            }
        } else if is_head && index == 0 {
            let address = SocketAddr::from((self.state.ip, launch.dashboard_port()));
            let head = self.shared.ray.start_head(self.pod.label("ray.io/cluster"), address, launch.auth_token());
            self.state.main[index].attach(head);
        }
        Ok(())
    }

    async fn suffer(&mut self, fault: Fault) -> api::Result<()> {
        match fault {
            Fault::OomKilled => self.end(0, 137, Some("OOMKilled")),
            Fault::Exit { container, code } => self.end(container, code, None),
            Fault::Evicted => {
                self.state.evicted = true;
                self.state.containers().for_each(Container::kill);
            }
            Fault::Preempted => {
                let message = "default-scheduler: preempting to accommodate a higher priority pod";
                self.disrupt("PreemptionByScheduler", message).await?;
            }
            Fault::NodeLost => {
                self.silent = true;
                self.state.containers().for_each(Container::vanish);
                self.shared.machines.lose(self.machine.as_deref().unwrap_or_default()).await?;
                let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": now()});
                self.publish(json!({"status": {"conditions": [unready]}})).await?;
                self.disrupt("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint").await?;
            }
        }
        self.sync().await
    }

    async fn disrupt(&mut self, reason: &str, message: &str) -> api::Result<()> {
        let target = json!({
            "type": "DisruptionTarget", "status": "True", "reason": reason, "message": message,
            "lastTransitionTime": now(),
        });
        let path = self.path();
        let patch = json!({"status": {"conditions": [target]}});
        self.shared.api.patch(&format!("{path}/status"), STRATEGIC_PATCH, &patch).await?;
        self.pod = self.shared.api.delete(&path).await?;
        Ok(())
    }

    fn end(&mut self, index: usize, code: i32, reason: Option<&str>) {
        let container = &mut self.state.main[index];
        let own_policy = container.spec["restartPolicy"].as_str();
        let policy = own_policy.unwrap_or(self.pod.text("/spec/restartPolicy")).to_owned();
        container.end(code, reason, &policy);
    }

    async fn publish(&mut self, status: Value) -> api::Result<()> {
        if status != self.published {
            let patch = json!({"metadata": {"uid": self.pod.uid()}, "status": status["status"]});
            self.shared.api.patch(&format!("{}/status", self.path()), STRATEGIC_PATCH, &patch).await?;
            self.published = status;
        }
        Ok(())
    }

    fn note(&self, error: &ApiError) {
        *lock(&self.shared.last_error) = Some(error.to_string());
    }

    fn obstacle(&self) -> Option<Hold> {
        [Hold::ImagePull, Hold::MissingConfigMap].into_iter().find(|hold| self.holds(*hold))
    }

    /// The port on which the readiness probe looks for a Serve proxy.
    fn probed_proxy(&self) -> Option<u16> {
        let script = self.pod.text("/spec/containers/0/readinessProbe/exec/command/2");
        script.split_once(" /-/healthz")?.0.rsplit(' ').next()?.parse().ok()
    }

    /// Whether Serve has started, with no proxy there.
    fn misses_proxy(&self) -> bool {
        self.probed_proxy().is_some_and(|port| {
            let (proxies, cluster) = (self.shared.ray.proxies(), self.pod.label("ray.io/cluster"));
            proxies.borrow().iter().rfind(|it| it.cluster == cluster).is_some_and(|it| it.workers != Some(port))
        })
    }

    fn holds(&self, hold: Hold) -> bool {
        self.shared.holds(&self.pod, hold)
    }

    fn path(&self) -> String {
        Kind::POD.path(&self.shared.namespace, self.pod.name())
    }
}

fn is_stopped_by(obstacle: Option<Hold>, container: &mut Container) -> bool {
    match obstacle {
        Some(Hold::ImagePull) => {
            container.wait("ImagePullBackOff", &format!("Back-off pulling image {}", container.spec["image"]));
        }
        Some(_) => container.wait("CreateContainerConfigError", r#"configmap "settings" not found"#),
        None => {}
    }
    obstacle.is_some()
}
