//! Finds the nodes on which workers keep dying while their siblings live elsewhere. New pods prefer other nodes.

use std::time::Duration;

use super::termination::WORKERS_EXIT_WITHIN;
use super::{Pods, Report};
use crate::build::node_deaths::{self, BAD_NODES, Deaths, NodeDeaths, Recorded};
use crate::pass::record;
use crate::{Cause, CauseKind, Options, Pass, RayPod, Role, Timestamp, report, time};

const DEATHS_OF_A_BAD_NODE: u32 = 2;
/// Neighbours that die this close together have died of one event.
const ONE_EVENT: Duration = Duration::from_secs(10);
const MOST_NODES: usize = 32;

/// A worker, and when it left.
type Worker<'a> = (RayPod<'a>, Option<Timestamp>);

pub fn plan(pass: &mut Pass, options: &Options, pods: &Pods, report: &mut Report) {
    let (stored, span) = (node_deaths::of(&pass.resource.meta), options.avoid_bad_nodes);
    let mut nodes = stored.clone();
    if !options.paused {
        count(pass, pods, span, &mut nodes);
    }
    let mut places = Vec::new();
    for (node, deaths) in nodes.iter().filter(|(_, it)| it.bad && !span.is_zero() && !pass.elapsed(it.time, span)) {
        places.push(format!("node {node} ({} times, avoided until {})", deaths.count, time::after(deaths.time, span)));
        report.bad_nodes.push(node.clone());
    }
    let message = || format!("workers keep dying on {}, while others live elsewhere", places.join(" and "));
    let cause = (!places.is_empty()).then(|| Cause::new(CauseKind::BadNode, message()));
    report::alert(pass, &mut report.status.conditions, BAD_NODES, cause.as_ref());
    if nodes != stored {
        // A replacement does not wait for this write, since a preference can do no harm.
        record::merge_with_status(pass, &Recorded { node_deaths: nodes });
    }
}

/// Adds the deaths that are not yet counted.
fn count(pass: &Pass, pods: &Pods, span: Duration, nodes: &mut NodeDeaths) {
    let Some(head) = pods.live_head().filter(RayPod::is_up) else { return };
    let cluster = &pass.resource.meta;
    let departed =
        pass.departed(&cluster.name).filter(|(pod, _)| pod.role == Role::Worker && pod.meta().is_owned_by(cluster));
    let present = pods.with_role(Role::Worker).map(|pod| (pod, None));
    let workers: Vec<Worker> = present.chain(departed.map(|(pod, left)| (pod, Some(left)))).collect();
    let is_recent = |time| time::between(time, pass.now()) < span;
    let deaths = workers.iter().filter_map(|(pod, _)| Some((death(*pod, head)?, pod.pod().node.as_deref()?, *pod)));
    let mut deaths: Vec<_> = deaths.filter(|(time, ..)| is_recent(*time)).collect();
    deaths.sort_by_key(|(time, ..)| *time);
    let mut repeats = Vec::new();
    for (time, node, pod) in deaths {
        let known = nodes.get(node).filter(|it| is_recent(it.time)).cloned().unwrap_or_default();
        if is_new(&known, pod, time) {
            // What has expired goes only now, so that its expiry costs no write.
            nodes.retain(|_, it| is_recent(it.time));
            let count = known.count.saturating_add(1);
            nodes.insert(node.to_owned(), Deaths { count, time, pod: pod.name().to_owned(), bad: known.bad });
            repeats.extend((count >= DEATHS_OF_A_BAD_NODE && !known.bad).then_some((node, pod, known.time, time)));
        }
    }
    for (node, pod, previous, time) in repeats {
        // Where workers die too, the fault may be the program's. One that has lived through both deaths shows otherwise.
        let is_witness = |worker: &Worker| match worker.0.node.as_deref() {
            Some(other) if other != node && worker.0.group == pod.group && has_lived(worker, time) => {
                !nodes.contains_key(other) || worker.0.main.running_since.is_some_and(|since| since < previous)
            }
            _ => false,
        };
        let is_bad = workers.iter().any(is_witness);
        nodes.entry(node.to_owned()).and_modify(|deaths| deaths.bad |= is_bad);
    }
    while nodes.len() > MOST_NODES {
        let least = nodes.iter().min_by_key(|(_, it)| (it.bad, it.time)).map(|(node, _)| node.clone());
        nodes.remove(&least.unwrap_or_default());
    }
}

/// When it last crashed, or was killed or refused by its kubelet. A drain, a preemption or a lost head does not count.
fn death(pod: RayPod, head: RayPod) -> Option<Timestamp> {
    let end = pod.termination(pod.meta().created)?;
    let is_death = if pod.disruption.is_some() { pod.died } else { end.exit_code != Some(0) };
    let has_had_one_head = head.main.restarts == 0 && head.meta().created <= pod.meta().created;
    let is_long_after = |since| time::between(since, end.time) > WORKERS_EXIT_WITHIN;
    (is_death && (has_had_one_head || head.main.running_since.is_some_and(is_long_after))).then_some(end.time)
}

fn is_new(known: &Deaths, pod: RayPod, time: Timestamp) -> bool {
    let is_another = match known.pod == pod.name() {
        true => !pod.is_dead(),
        false => pod.meta().created >= known.time || time::between(known.time, time) > ONE_EVENT,
    };
    time > known.time && is_another
}

/// Whether it ran at that time. It may have been deleted since, as another host of the same replica is.
fn has_lived((pod, left): &Worker, time: Timestamp) -> bool {
    let has_run = match (pod.main.running_since, &pod.main.exit) {
        (Some(since), _) => since <= time && pod.trouble.is_none(),
        (None, exit) => pod.meta().created <= time && exit.as_ref().is_some_and(|exit| exit.time >= Some(time)),
    };
    has_run && !pod.died && left.is_none_or(|left| left >= time)
}
