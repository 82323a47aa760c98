//! A pod's status, in the kubelet's words.

use serde_json::{Value, json};

use super::pod::{Container, Exit, Obstacle, Pod, Stage};
use crate::clock;
use crate::json::Json;

pub(super) fn of(pod: &Pod) -> Value {
    if pod.stage == Stage::Unscheduled {
        let unscheduled = json!({
            "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes are available",
        });
        return json!({"phase": "Pending", "conditions": [unscheduled]});
    }
    let ready = if pod.containers.iter().all(|container| container.ready) { "True" } else { "False" };
    let mut conditions =
        vec![json!({"type": "Ready", "status": ready}), json!({"type": "ContainersReady", "status": ready})];
    conditions.extend(pod.disruption.map(disruption_target));
    let containers =
        pod.containers.iter().enumerate().map(|(at, it)| container(pod, it, pod.container(at)["name"].text()));
    let mut status = json!({"phase": pod.phase()});
    status["conditions"] = conditions.into();
    status["containerStatuses"] = containers.collect();
    if pod.stage > Stage::Mounting {
        status["podIP"] = pod.ip.to_string().into();
    }
    if pod.obstacle == Some(Obstacle::InitFails) {
        status["initContainerStatuses"] = json!([{
            "name": "prepare",
            "state": {"waiting": {"reason": Obstacle::InitFails.reason()}},
            "lastState": {"terminated": {"reason": "Error", "exitCode": 1}},
        }]);
    }
    if pod.evicted {
        status["reason"] = "Evicted".into();
        status["message"] = "The node was low on resource: memory.".into();
    }
    status
}

pub(super) fn disruption_target(reason: &str) -> Value {
    json!({"type": "DisruptionTarget", "status": "True", "reason": reason, "message": "the pod must leave its node"})
}

fn container(pod: &Pod, container: &Container, name: &str) -> Value {
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    let mut status =
        json!({"name": name, "ready": container.ready, "restartCount": container.starts.saturating_sub(1)});
    status["state"] = match (container.running_since, container.exit, pod.obstacle) {
        (Some(since), ..) => json!({"running": {"startedAt": clock::format(since)}}),
        (_, Some(_), _) if container.will_restart && container.starts > 1 => waiting("CrashLoopBackOff"),
        (_, Some(exit), _) => terminated(exit),
        (.., Some(obstacle @ (Obstacle::Image | Obstacle::MissingSecret))) => waiting(obstacle.reason()),
        _ => waiting("ContainerCreating"),
    };
    let is_waiting = status["state"].get("waiting").is_some();
    if let Some(exit) = container.exit.filter(|_| is_waiting).or(container.previous_exit) {
        status["lastState"] = terminated(exit);
    }
    status
}

fn terminated(exit: Exit) -> Value {
    json!({"terminated": {"exitCode": exit.code, "reason": exit.reason, "finishedAt": clock::format(exit.time)}})
}
