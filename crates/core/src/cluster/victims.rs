//! Chooses the workers that go when a group shrinks: those whose loss costs least.

use std::cmp::Reverse;

use super::{Group, Replica, Report, launch};
use crate::dashboard::{Dashboard, Unreached};
use crate::ray::{Host, RayCall, RayReply};
use crate::{Pass, Phase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LossCost {
    Pending,
    Unready,
    Idle,
    Working,
}

pub fn remove_surplus(pass: &mut Pass, group: &Group, replicas: &[&Replica], report: &mut Report) {
    let surplus = replicas.len().saturating_sub(group.target.replicas);
    let not_up = replicas.iter().filter(|replica| !replica.is_up()).count();
    // Ray is asked only if there is a choice among running workers.
    let idle = if surplus > not_up && group.target.replicas > 0 { idle_nodes(pass, group) } else { Some(&[][..]) };
    let mut ranked: Vec<(LossCost, &Replica)> =
        replicas.iter().map(|replica| (loss_cost(replica, idle.unwrap_or_default()), *replica)).collect();
    ranked.sort_by_key(|(loss_cost, replica)| (*loss_cost, Reverse(replica.created()), Reverse(replica.index())));
    for (loss_cost, replica) in ranked.into_iter().take(if idle.is_some() { surplus } else { not_up }) {
        let choice = match loss_cost {
            LossCost::Pending => "pending",
            LossCost::Unready => "not ready",
            LossCost::Idle => "idle",
            LossCost::Working => "newest",
        };
        let why =
            format!("group {} shrinks to {}, and these are {choice}", group.spec.group_name, group.target.replicas);
        for pod in &replica.pods {
            launch::delete(pass, *pod, &why, report);
        }
    }
}

fn loss_cost(replica: &Replica, idle: &[Host]) -> LossCost {
    if replica.pods.iter().any(|pod| pod.phase == Phase::Pending) {
        LossCost::Pending
    } else if !replica.is_up() {
        LossCost::Unready
    } else if replica.pods.iter().all(|pod| idle.iter().any(|host| pod.is(host))) {
        LossCost::Idle
    } else {
        LossCost::Working
    }
}

/// `None` until Ray has answered. If it cannot, no node counts as idle.
fn idle_nodes<'a>(pass: &mut Pass<'a>, group: &Group) -> Option<&'a [Host]> {
    let dashboard = match Dashboard::of(pass, group.cluster, group.head) {
        Ok(dashboard) => dashboard,
        Err(Unreached::Pending) => return None,
        Err(Unreached::Because(_)) => return Some(&[]),
    };
    match dashboard.ask(pass, "idle nodes", RayCall::IdleNodes, (), None)? {
        Ok(RayReply::IdleNodes(nodes)) => Some(nodes),
        _ => Some(&[]),
    }
}
