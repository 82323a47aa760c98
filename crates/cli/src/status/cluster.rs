//! A RayCluster: its pods, and what keeps it from being ready.

use rayward_api::{ClusterState, ConditionStatus, RayClusterStatus, Termination};
use rayward_core::addons::auth;
use rayward_core::build::node_deaths::BAD_NODES;
use rayward_core::build::pod;
use rayward_core::{Cause, CauseKind, CauseTopic, Kind, Phase, RayPod, Role, json};

use super::summary::{Finding, Health, Node, OPERATOR_PATIENCE, Scene, Summary, Workers};
use super::timeline;
use crate::snapshot::{Item, time_at};
use crate::words;

/// More of a group's pods than this are counted, not listed.
const LISTED: usize = 4;
/// How long a pod's death stays news, in seconds.
const RECENT: u64 = 3600;
/// Ray starts in well under this many seconds.
const SLOW_START: u64 = 120;

pub fn describe(scene: Scene, cluster: &Item, summary: &mut Summary) {
    let node = tree(scene, cluster);
    let status: RayClusterStatus = cluster.status();
    summary.set(node.health, node.state, size(&status));
    (summary.workers, summary.children) = (Some(workers(scene, cluster)), node.children);
    summary.timeline = timeline::of_cluster(scene, cluster, &status);
    let severity =
        if is_provisioned(&status) && is_head_up(scene, cluster) { Health::Warning } else { Health::Blocked };
    if let Some(cause) = obstacle(scene, cluster) {
        summary.add(scene.finding(severity, cause));
    }
    scene.flags(cluster, &status.conditions, &["SpecInvalid"], severity, summary);
    let warnings = ["Degraded", "PodsOutdated", "OptionsInvalid", "Paused", "WriteRefused"];
    scene.flags(cluster, &status.conditions, &warnings, Health::Warning, summary);
    add_draining(scene, cluster, summary);
    add_recent_death(scene, cluster, summary);
}

pub fn add_draining(scene: Scene, cluster: &Item, summary: &mut Summary) {
    let status: RayClusterStatus = cluster.status();
    scene.flags(cluster, &status.conditions, &["Draining"], Health::Working, summary);
}

fn members<'a>(scene: Scene<'a>, cluster: &Item) -> Vec<RayPod<'a>> {
    scene.snapshot.children(cluster, Kind::Pod).into_iter().filter_map(Item::ray_pod).collect()
}

fn is_head_up(scene: Scene, cluster: &Item) -> bool {
    scene.snapshot.head(cluster).and_then(Item::ray_pod).is_some_and(|head| head.is_up())
}

fn is_provisioned(status: &RayClusterStatus) -> bool {
    status.state == ClusterState::Ready || status.conditions.is_true("RayClusterProvisioned")
}

pub fn workers(scene: Scene, cluster: &Item) -> Workers {
    let count = |field: &str| cluster.json["status"][field].as_u64().unwrap_or(0) as usize;
    let up = members(scene, cluster).iter().filter(|pod| pod.role == Role::Worker && pod.is_up()).count();
    Workers {
        ready: if scene.sees_pods() { up } else { count("readyWorkerReplicas") },
        desired: count("desiredWorkerReplicas"),
    }
}

/// What is wrong, if anything. The pods have the last word, since the status may be KubeRay's, or old.
pub fn obstacle(scene: Scene, cluster: &Item) -> Option<Cause> {
    let status: RayClusterStatus = cluster.status();
    if cluster.meta().deleted.is_some() || cluster.json["spec"]["suspend"] == true {
        return None;
    }
    let condition = |kind, holds| status.conditions.get(kind).filter(|it| it.status == holds);
    let stored = condition("ReplicaFailure", ConditionStatus::True).or(condition("Ready", ConditionStatus::False));
    let stored = stored.map(|it| scene.with_pod(cluster, it.into())).filter(|it| !it.is_starting());
    let pods = members(scene, cluster);
    let down = pods.iter().filter(|pod| !pod.is_up() && (!pod.is_terminating() || pod.disruption.is_some()));
    let worst = down.filter(|pod| !pod.is_draining()).min_by_key(|pod| pod.telling_order());
    let live = worst.map(|pod| scene.snapshot.explain(*pod)).filter(|cause| !cause.is_starting());
    let has_recovered = |cause: &Cause| {
        cause.kind.row().topic == CauseTopic::Pod && pods.iter().any(|pod| pod.is_up() && *cause.object == *pod.name())
    };
    match (stored.filter(|it| !has_recovered(it) && it.kind != CauseKind::Terminating), live) {
        (Some(stored), Some(live)) if stored.reason == live.reason || status.conditions.is_true("ReplicaFailure") => {
            Some(stored)
        }
        (stored, live) => live.or(stored).or_else(|| slow_start(scene, *worst?)),
    }
}

fn slow_start(scene: Scene, pod: RayPod) -> Option<Cause> {
    pod.main.running_since.filter(|since| scene.seconds_since(*since) > SLOW_START)?;
    let probe = scene.snapshot.warning(pod.meta()).map(|(warning, _)| format!("; {}", warning.message));
    let message = scene.snapshot.explain(pod).message + &probe.unwrap_or_default();
    Some(Cause::new(CauseKind::NotReady, message).about(pod.name()))
}

/// Every pod has been ready for a while, and the status does not say so.
pub fn unnoticed_readiness(scene: Scene, cluster: &Item) -> Option<Finding> {
    let ready_since = |pod: &Item| timeline::condition_time(pod, "Ready");
    let times: Option<Vec<_>> = scene.snapshot.children(cluster, Kind::Pod).into_iter().map(ready_since).collect();
    let updated = time_at(&cluster.json, "/status/lastUpdateTime");
    let Workers { ready, desired } = workers(scene, cluster);
    let is_late = |since: &_| scene.seconds_since(*since) > OPERATOR_PATIENCE && updated < Some(*since);
    times?.into_iter().max().filter(is_late).filter(|_| ready >= desired && !is_provisioned(&cluster.status()))?;
    let message = format!("every pod of RayCluster {} is ready, and its status is behind", cluster.name());
    Some(scene.operator_is_silent(message))
}

/// A pod that died and was replaced leaves nothing else to see.
pub fn add_recent_death(scene: Scene, cluster: &Item, summary: &mut Summary) {
    let status: RayClusterStatus = cluster.status();
    scene.flags(cluster, &status.conditions, &[BAD_NODES], Health::Warning, summary);
    let stored = status.added.last_termination;
    let seen = members(scene, cluster).into_iter().filter_map(|pod| pod.termination(pod.meta().created));
    // The stored one may be the head's, which explains those of the workers after it.
    let latest = stored.or(seen.max_by_key(|end| end.time));
    let is_news = |end: &Termination| {
        let is_told = summary.findings.iter().any(|finding| words::names(&finding.message).any(|it| it == end.pod));
        !is_told && end.reason != "Completed" && scene.seconds_since(end.time) < RECENT
    };
    if let Some(end) = latest.filter(is_news) {
        let live = members(scene, cluster).into_iter().find(|pod| pod.name() == end.pod).and_then(|pod| pod.end());
        let how = live.filter(|live| live.reason == end.reason).unwrap_or_else(|| Cause::from(&end));
        summary
            .add(scene.finding(Health::Warning, Cause { message: format!("pod {} ended with {how}", end.pod), ..how }));
    }
}

/// For the cluster that a resource runs on.
pub fn token_command(scene: Scene, item: &Item) -> Option<String> {
    let head = scene.snapshot.head(scene.snapshot.cluster_behind(item)?)?;
    let (ray, member) = (pod::main_container(&head.json), head.ray_pod().filter(RayPod::is_up)?);
    let variable = |name| pod::container::variable(ray, name);
    let source = variable("RAY_AUTH_TOKEN").map(|variable| &variable["valueFrom"]["secretKeyRef"]);
    let default = member.pod().token_secret.as_deref().filter(|_| json::items(ray, "/envFrom").is_empty());
    let named = source.and_then(|source| source["name"].as_str().zip(source["key"].as_str()));
    let Some((secret, key)) = named.or(default.map(|secret| (secret, auth::TOKEN_KEY))) else {
        // Only the pod knows where the user's own token comes from.
        let mut mounts = json::items(ray, "/volumeMounts").iter();
        let has_file = variable("RAY_AUTH_TOKEN_PATH").is_some()
            || mounts.any(|it| json::text(it, "/mountPath").contains("/.ray"));
        let exec = format!("exec {} -c {}", head.name(), json::text(ray, "/name"));
        return (source.is_some() || has_file).then(|| scene.hints.kubectl(&exec) + " -- ray get-auth-token");
    };
    let output = format!("jsonpath={{.data.{}}}", key.replace('.', r"\."));
    Some(scene.hints.kubectl(&words::shell_line(&["get", "secret", secret, "-o", &output])) + " | base64 -d")
}

fn size(status: &RayClusterStatus) -> String {
    let amounts = [(&status.desired_cpu, "CPU"), (&status.desired_gpu, "GPU"), (&status.desired_tpu, "TPU")];
    let amounts = amounts.into_iter().chain([(&status.desired_memory, "memory")]);
    let amounts = amounts.filter_map(|(amount, unit)| Some(format!("{} {unit}", amount.as_ref()?)));
    amounts.filter(|it| !it.starts_with("0 ")).collect::<Vec<_>>().join(", ")
}

pub fn tree(scene: Scene, cluster: &Item) -> Node {
    let (status, count) = (cluster.status::<RayClusterStatus>(), workers(scene, cluster));
    let is_up = if scene.sees_pods() { is_head_up(scene, cluster) } else { is_provisioned(&status) };
    let mut pods = members(scene, cluster);
    let (health, state) = match status.state {
        _ if cluster.meta().deleted.is_some() => (Health::Idle, "Deleting"),
        ClusterState::Suspended => (Health::Idle, "Suspended"),
        _ if cluster.json["spec"]["suspend"] == true => (Health::Working, "Suspending"),
        _ if is_up && count.ready >= count.desired => (Health::Healthy, "Ready"),
        _ if obstacle(scene, cluster).is_some() => (Health::Warning, "Not ready"),
        _ if is_up && is_provisioned(&status) => (Health::Working, "Scaling"),
        _ => (Health::Working, "Starting"),
    };
    pods.sort_by_key(|pod| (pod.role, &pod.pod().group, pod.is_up(), pod.telling_order(), pod.name()));
    let groups = pods.chunk_by(|one, other| (one.role, &one.group) == (other.role, &other.group));
    let children = groups.flat_map(|group| pod_nodes(scene, group)).collect();
    let detail = match count.desired + count.ready {
        0 => size(&status),
        _ => format!("{}/{} workers, {}", count.ready, count.desired, size(&status)).trim_end_matches(", ").into(),
    };
    Node { role: "RayCluster".into(), name: cluster.name().into(), state: state.into(), health, detail, children }
}

/// The pods of one group. In a large group, those in the same state share a line.
pub fn pod_nodes(scene: Scene, pods: &[RayPod]) -> Vec<Node> {
    let mut nodes: Vec<(Node, usize)> = Vec::new();
    for node in pods.iter().map(|pod| pod_node(scene, *pod)) {
        match nodes.iter_mut().find(|(known, _)| pods.len() > LISTED && known.state == node.state) {
            Some((known, count)) => {
                *count += 1;
                known.name = format!("{count} pods of {}", pods[0].group).trim_end_matches(" of ").into();
                known.detail.clear();
            }
            None => nodes.push((node, 1)),
        }
    }
    nodes.into_iter().map(|(node, _)| node).collect()
}

fn pod_node(scene: Scene, pod: RayPod) -> Node {
    let cause = scene.snapshot.explain(pod);
    // The phase follows a moment later, or never beside a sidecar.
    let has_done_its_part =
        pod.object.kind == Kind::SubmitterPod && pod.main.exit.as_ref().is_some_and(|it| it.code == 0);
    let (health, state) = match pod.phase {
        _ if has_done_its_part => (Health::Done, "Completed"),
        _ if pod.is_draining() => (Health::Working, "Draining"),
        _ if pod.is_up() => (Health::Healthy, "Ready"),
        _ if pod.is_terminating() && pod.disruption.is_none() => (Health::Idle, "Terminating"),
        Phase::Succeeded if pod.disruption.is_none() => (Health::Done, "Completed"),
        _ if !cause.is_starting() => (Health::Failed, &*cause.reason),
        Phase::Pending if pod.node.is_none() => (Health::Working, "Pending"),
        _ => (Health::Working, "Starting"),
    };
    let role = match pod.role {
        Role::Head => "head",
        Role::Worker => "worker",
        Role::Other if pod.object.kind == Kind::SubmitterPod => "submitter",
        Role::Other => "pod",
    };
    let last_exit = pod.main.previous_exit.as_ref().map(|exit| format!(" ({})", exit.reason)).unwrap_or_default();
    let restarts = (pod.main.restarts > 0).then(|| words::count(pod.main.restarts as usize, "restart") + &last_exit);
    let details: Vec<_> = restarts.into_iter().chain(pod.node.as_ref().map(|node| format!("on {node}"))).collect();
    let (name, detail) = (pod.name().into(), details.join(", "));
    Node { role: role.into(), name, state: state.into(), health, detail, children: Vec::new() }
}
