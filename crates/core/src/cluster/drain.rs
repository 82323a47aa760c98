//! Workers that take no new work and finish what they have: what Ray says of them, and the words for the status.

use std::time::Duration;

use super::{Pods, Report};
use crate::dashboard::{Dashboard, Unreached};
use crate::pass::EARLY_REPLACEMENT;
use crate::ray::{Host, RayCall, RayReply, Running, Worker};
use crate::{Cause, CauseKind, ClusterConfig, Kind, Pass, RayPod, Role, Verb, time};

const TOPIC: &str = "workers";
const POLL: Duration = Duration::from_secs(5);
/// An idle worker has gone by then, and costs neither a question nor a status write.
const SHOWN_AFTER: Duration = Duration::from_secs(4);
/// The rest are counted.
const NAMED: usize = 10;

/// Ray's live workers, or why they are not known. `None` until there is an answer.
pub fn ray_workers<'a>(
    pass: &mut Pass<'a>,
    cluster: ClusterConfig,
    pods: &Pods,
) -> Option<Result<&'a [Worker], Cause>> {
    let dashboard = match Dashboard::of(pass, cluster, pods.live_head()) {
        Ok(dashboard) => dashboard,
        Err(Unreached::Pending) => return None,
        Err(Unreached::Because(cause)) => return Some(Err(cause)),
    };
    // A worker may have got work until Ray was told, so only a later answer can show that it is idle for good.
    let told: Vec<&str> = pods.own.iter().filter(|pod| pod.is_drained_in_place()).map(RayPod::name).collect();
    match dashboard.ask(pass, TOPIC, RayCall::Workers, told, Some(POLL))? {
        Ok(RayReply::Workers(workers)) => Some(Ok(workers)),
        Ok(_) => None,
        Err(error) => Some(Err(dashboard.explain(error))),
    }
}

pub fn node_of<'a>(pod: RayPod, workers: &'a [Worker]) -> Option<&'a Worker> {
    // They are sorted by their host.
    let hosts = [Host::Pod(pod.name().into())].into_iter().chain(pod.ips().map(Host::Address));
    hosts.into_iter().find_map(|host| workers.get(workers.binary_search_by(|it| it.host.cmp(&host)).ok()?))
}

pub fn report(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, report: &mut Report) {
    let draining: Vec<RayPod> = pods.with_role(Role::Worker).filter(|pod| is_shown(pass, *pod)).collect();
    if draining.is_empty() {
        return;
    }
    ray_workers(pass, cluster, pods);
    // An earlier answer will do here.
    let workers = match pass.recall_ray(TOPIC) {
        Some(Ok(RayReply::Workers(workers))) => workers.as_slice(),
        _ => &[],
    };
    let mut parts: Vec<String> = draining.iter().take(NAMED).map(|pod| describe(cluster, *pod, workers)).collect();
    if draining.len() > NAMED {
        parts.push(format!("and {} more", draining.len() - NAMED));
    }
    if let Some(words) = pass.refusal(Verb::Create, Kind::Pod, EARLY_REPLACEMENT) {
        parts.push(format!("a replacement has to wait: {words}"));
    }
    report.draining = Some(Cause::new(CauseKind::WorkersDraining, parts.join("; ")));
}

fn is_shown(pass: &mut Pass, pod: RayPod) -> bool {
    pod.is_draining()
        && pod.draining_since.is_none_or(|since| pass.elapsed(since, SHOWN_AFTER))
        && !pod.is_overdue(pass, Duration::ZERO)
}

fn describe(cluster: ClusterConfig, pod: RayPod, workers: &[Worker]) -> String {
    let count = |number: usize, noun: &str| match number {
        0 => None,
        1 => Some(format!("1 {noun}")),
        _ => Some(format!("{number} {noun}s")),
    };
    let work = match node_of(pod, workers).and_then(|worker| worker.running) {
        None => "its work".to_owned(),
        Some(Running { tasks: 0, actors: 0 }) => "its objects or placement groups to be released".to_owned(),
        Some(Running { tasks, actors }) => {
            count(tasks, "task").into_iter().chain(count(actors, "actor")).collect::<Vec<_>>().join(" and ")
        }
    };
    let cordoned = pod.protection.as_ref().filter(|it| it.is_labelled).and_then(|it| it.cordoned);
    let until = match (pod.meta().deleted, cordoned) {
        (Some(end), _) => format!("until {end} at most"),
        (None, Some(since)) => format!("protected until {}", time::after(since, cluster.options.protect_workers_limit)),
        (None, None) => "and may be evicted".to_owned(),
    };
    format!("{} on node {} waits for {work}, {until}", pod.title(), pod.node.as_deref().unwrap_or_default())
}
