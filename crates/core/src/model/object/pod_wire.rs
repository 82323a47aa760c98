//! Reads a pod's JSON into its record, without building the fields that no planner uses.

use std::collections::BTreeMap;

use rayward_api::Quantity;
use serde::Deserialize;
use serde_json::Value;

use super::meta::Meta;
use super::pod::{Container, Exit, Phase, Pod, Protection};
use super::{Orphan, meta};
use crate::model::template::fingerprint::Fingerprint;
use crate::model::template::resources::is_gpu;
use crate::time::Timestamp;
use crate::{Cause, CauseKind, Kind, Role, keys, text, time};

const MESSAGE_LIMIT: usize = 1024;
const LAST_LINES: usize = 4;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: meta::Wire,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<Box<str>>,
    restart_policy: String,
    containers: Vec<ContainerSpec>,
    scheduling_gates: Vec<Gate>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Gate {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerSpec {
    name: String,
    resources: Resources,
    env: Vec<Variable>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: Mark,
}

/// See [`pod::main_container`](crate::model::template::pod::main_container).
#[derive(Default, Deserialize, PartialEq)]
enum Mark {
    #[serde(rename = "KUBERAY_GEN_RAY_START_CMD")]
    Ray,
    #[serde(rename = "RAY_JOB_SUBMISSION_ID")]
    Submitter,
    #[default]
    #[serde(other)]
    None,
}

/// Kubernetes demands a limit for a device, so requests need not be read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: BTreeMap<String, Value>,
    requests: Requests,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requests {
    cpu: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Phase,
    reason: String,
    message: String,
    #[serde(rename = "podIP")]
    pod_ip: String,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<PodIp>,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodIp {
    ip: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    ready: bool,
    restart_count: u32,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    waiting: Option<Detail>,
    running: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    reason: String,
    message: String,
    exit_code: i32,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

pub(super) fn decode(kind: Kind, json: &str) -> Result<(Meta, Pod), serde_json::Error> {
    let Wire { mut metadata, spec, status } = serde_json::from_str(json)?;
    let orphan = Orphan::of(kind, &metadata);
    let labels = std::mem::take(&mut metadata.labels);
    let annotations = std::mem::take(&mut metadata.annotations);
    let label = |key| labels.get(key).map(String::as_str);
    let annotation = |key| annotations.get(key).map(String::as_str);
    let container = |name: &str| status.container_statuses.iter().find(|container| container.name == name);
    let role = match label(keys::NODE_TYPE) {
        Some("head") => Role::Head,
        Some("worker") => Role::Worker,
        _ => Role::Other,
    };
    let hashed_by_us = annotation(keys::KUBERAY_VERSION) == Some(keys::KUBERAY_VERSION_VALUE);
    let is_inherited = role != Role::Other && annotation(keys::TEMPLATE_HASH).is_none();
    let may_be_copy = annotation(keys::MADE_IN).map_or(label(keys::RESTORE).is_some(), |it| it != metadata.namespace);
    let gated_with = spec.gates_beside_ours();
    // Our own gate is not a problem. The pod's condition still names a gate until the scheduler has seen it removed.
    let has_other_gate = spec.scheduling_gates.iter().any(|gate| gate.name != keys::START_GATE);
    let node = spec.node_name.as_deref().unwrap_or_default();
    let protection = annotation(keys::PROTECTION).and_then(|json| serde_json::from_str(json).ok());
    let protection = Protection { is_labelled: label(keys::PROTECTED).is_some(), ..protection.unwrap_or_default() };
    let mut pod = Pod {
        cluster: label(keys::CLUSTER).unwrap_or_default().into(),
        role,
        group: label(keys::GROUP).unwrap_or_default().into(),
        replica_index: label(keys::REPLICA_INDEX).and_then(|index| index.parse().ok()),
        replica_name: label(keys::REPLICA_NAME).map(Into::into),
        host_index: label(keys::HOST_INDEX).and_then(|index| index.parse().ok()),
        serves: label(keys::SERVE).map(|serves| serves == "true"),
        template_hash: annotation(keys::TEMPLATE_HASH).map(Into::into),
        fingerprint: is_inherited.then(|| Fingerprint::of(&serde_json::from_str(json).unwrap_or_default())),
        recreate_hash: annotation(keys::RECREATE_HASH).filter(|_| hashed_by_us).map(Into::into),
        token_secret: annotation(keys::TOKEN_SECRET).map(Into::into),
        storage_namespace: annotation(keys::STORAGE_NAMESPACE).filter(|_| !may_be_copy).map(Into::into),
        crashes: annotation(keys::CRASHES).and_then(|count| count.parse().ok()).unwrap_or(0),
        gpus: spec.gpus(),
        millicpus: spec.millicpus(),
        phase: status.phase,
        ready: status.condition("Ready", "True").is_some(),
        ip: status.pod_ip.parse().ok(),
        second_ip: status.pod_ips.get(1).and_then(|it| it.ip.parse().ok()),
        restarts_in_place: spec.restart_policy != "Never",
        main: spec.main().and_then(|main| container(&main.name)).map(Container::from).unwrap_or_default(),
        submitter: container(keys::SUBMITTER_CONTAINER).filter(|_| role == Role::Head).map(|it| Box::new(it.into())),
        trouble: status
            .trouble(node)
            .filter(|it| has_other_gate || it.kind != CauseKind::SchedulingGated)
            .map(Box::new),
        disruption: status.disruption(node).map(Box::new),
        node: spec.node_name,
        gated_with,
        died: false,
        outlives_main: false,
        draining_since: None,
        protection: (protection != Protection::default()).then(|| protection.into()),
    };
    let grace = time::seconds(metadata.deletion_grace_period_seconds.unwrap_or(0));
    let meta = Meta { orphan, ..metadata.into() };
    let may_drain = annotation(keys::DRAINS).is_some() && pod.main.running_since.is_some() && !grace.is_zero();
    pod.draining_since = meta.deleted.filter(|_| may_drain).and_then(|end| end.checked_sub(grace).ok());
    pod.died = pod.is_dead() && meta.deleted.is_none();
    pod.outlives_main =
        pod.main.exit.is_some() && status.container_statuses.iter().any(|it| it.state.running.is_some());
    Ok((meta, pod))
}

fn cause(reason: &str, message: &str) -> Cause {
    Cause::classify(reason, text::head(message.trim(), MESSAGE_LIMIT))
}

impl Spec {
    fn main(&self) -> Option<&ContainerSpec> {
        let marked = |mark| self.containers.iter().find(|it| it.env.iter().any(|variable| variable.name == mark));
        marked(Mark::Ray).or_else(|| marked(Mark::Submitter)).or(self.containers.first())
    }

    fn gates_beside_ours(&self) -> Option<Box<[String]>> {
        let names = || self.scheduling_gates.iter().map(|gate| &gate.name);
        let others = || names().filter(|name| *name != keys::START_GATE).cloned().collect();
        names().any(|name| name == keys::START_GATE).then(others)
    }

    fn millicpus(&self) -> u32 {
        let asked = self
            .containers
            .iter()
            .filter_map(|it| it.resources.requests.cpu.as_ref().or(it.resources.limits.get("cpu")));
        (asked.filter_map(|it| Quantity::from_json(it).ok()).map(|it| it.as_f64()).sum::<f64>() * 1000.0).round() as u32
    }

    fn gpus(&self) -> u32 {
        let limits = self.containers.iter().flat_map(|container| &container.resources.limits);
        let amounts = limits.filter(|(name, _)| is_gpu(name)).filter_map(|(_, it)| Quantity::from_json(it).ok());
        amounts.filter_map(|amount| amount.ceil_i64().try_into().ok()).fold(0, u32::saturating_add)
    }
}

impl Status {
    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind && condition.status == status)
    }

    fn disruption(&self, node: &str) -> Option<Cause> {
        if matches!(self.reason.as_str(), "Evicted" | "Preempting" | "NodeLost" | "Shutdown" | "Terminated") {
            return Some(cause(&self.reason, &self.message));
        }
        let target = self.condition("DisruptionTarget", "True")?;
        let reason = match target.reason.as_str() {
            "PreemptionByScheduler" => "Preempted",
            "DeletionByTaintManager" | "DeletionByPodGC" => {
                return Some(cause("NodeLost", &format!("on node {node}: {}", target.message)));
            }
            _ => "Evicted",
        };
        Some(cause(reason, &target.message))
    }

    fn trouble(&self, node: &str) -> Option<Cause> {
        if !self.reason.is_empty() {
            return Some(cause(&self.reason, &self.message));
        }
        if let Some(unscheduled) = self.condition("PodScheduled", "False") {
            return Some(cause(&unscheduled.reason, &unscheduled.message));
        }
        let init = self.init_container_statuses.iter().find_map(|container| container.trouble("init container"));
        init.or_else(|| self.container_statuses.iter().find_map(|container| container.trouble("container")))
            .or_else(|| self.silent_node(node))
    }

    /// When a node stops reporting, the node controller marks its pods unready and touches nothing else.
    fn silent_node(&self, node: &str) -> Option<Cause> {
        let unready = self.condition("Ready", "False")?;
        self.condition("ContainersReady", "True")?;
        (unready.reason != "ReadinessGatesNotReady")
            .then(|| cause("NodeLost", &format!("its node {node} has stopped reporting")))
    }
}

impl Detail {
    fn last_words(&self) -> String {
        // Ray logs the entrypoint, in which a submitter may have put the value of a Secret.
        let is_shown = |line: &&str| !line.trim().is_empty() && !line.contains("Running entrypoint for job");
        let lines: Vec<&str> = self.message.lines().filter(|_| self.exit_code != 0).filter(is_shown).collect();
        text::tail(&lines.join("\n"), LAST_LINES, MESSAGE_LIMIT).to_owned()
    }
}

impl ContainerStatus {
    fn trouble(&self, noun: &str) -> Option<Cause> {
        let failure = |reason: &str, exit: &Detail| {
            let how = format!("{noun} {} ended with {} (exit code {})", self.name, exit.reason, exit.exit_code);
            Cause::classify(reason, format!("{}\n{}", text::head(&how, MESSAGE_LIMIT), exit.last_words()))
        };
        let cause = match self.state.terminated.as_ref().filter(|exit| exit.exit_code != 0) {
            Some(exit) => failure(&exit.reason, exit),
            None => {
                let waiting = self.state.waiting.as_ref()?;
                match (waiting.reason.as_str(), &self.last_state.terminated) {
                    ("" | "ContainerCreating" | "PodInitializing", _) => return None,
                    // The kubelet's own message holds the current delay, and would change the status on every restart.
                    ("CrashLoopBackOff", Some(exit)) => failure(&waiting.reason, exit),
                    (reason, _) => cause(reason, &format!("{noun} {}: {}", self.name, waiting.message)),
                }
            }
        };
        Some(Cause { container: self.name.as_str().into(), ..cause })
    }
}

impl From<&ContainerStatus> for Container {
    fn from(status: &ContainerStatus) -> Self {
        let exit = |state: &State| {
            let end = state.terminated.as_ref()?;
            let (code, reason, last_words) = (end.exit_code, end.reason.clone(), end.last_words().into());
            Some(Box::new(Exit { code, reason, time: end.finished_at, last_words }))
        };
        Self {
            ready: status.ready,
            restarts: status.restart_count,
            running_since: status.state.running.as_ref().map(|running| running.started_at.unwrap_or_default()),
            exit: exit(&status.state),
            previous_exit: exit(&status.last_state),
        }
    }
}
