//! Creates and deletes Ray pods, and reports what the API server refuses.

use serde_json::Value;

use super::Report;
use crate::addons::auth;
use crate::build::node_deaths;
use crate::build::pod::Group;
use crate::pass::{EARLY_REPLACEMENT, HEAD_POD};
use crate::{Cause, ClusterConfig, Kind, Pass, RayPod, Role, Verb, json, keys};

/// Makes a pod from a builder's output. `slot` tells it from the others that the same pass makes.
pub fn create(pass: &mut Pass, pod: Value, role: Role, slot: &str, crashes: u32, report: &mut Report) {
    let group = json::text(&pod, "/metadata/labels/ray.io~1group").to_owned();
    let pod = named(pass, pod, &format!("{group}/{slot}"), crashes, report);
    let why = if role == Role::Head { "the cluster has no head".into() } else { format!("group {group} is short") };
    pass.create(Kind::Pod, pod, why).subject(subject(role, &group)).event(noun(role));
    note_refusal(pass, Verb::Create, role, &group, report);
}

/// Makes a worker beside one that drains. A refusal does not delay the create that is due once that one has gone.
pub fn create_early(pass: &mut Pass, pod: Value, slot: &str, crashes: u32, report: &Report) {
    let group = json::text(&pod, "/metadata/labels/ray.io~1group").to_owned();
    let pod = named(pass, pod, &format!("{group}/{slot}"), crashes, report);
    let why = format!("a worker of group {group} drains");
    pass.create(Kind::Pod, pod, why).subject(EARLY_REPLACEMENT).event(noun(Role::Worker));
}

fn named(pass: &mut Pass, mut pod: Value, slot: &str, crashes: u32, report: &Report) -> Value {
    if json::text(&pod, "/metadata/name").is_empty() {
        let name = unused_name(pass, json::text(&pod, "/metadata/generateName"), slot);
        json::set(&mut pod, &["metadata", "name"], name.into());
    }
    if crashes > 0 {
        json::set(&mut pod, &["metadata", "annotations", keys::CRASHES], crashes.to_string().into());
    }
    node_deaths::avoid(&report.bad_nodes, &mut pod);
    pod
}

/// Adds what a pod needs to authenticate. A default token is left out if the API server has refused a pod over it.
pub fn authenticate(pass: &Pass, cluster: ClusterConfig, group: Group, pod: &mut Value, secret: Option<&str>) {
    let refusal = pass.refusal(Verb::Create, Kind::Pod, &subject(group.role, group.name));
    let secret = secret.filter(|secret| !refusal.is_some_and(|words| auth::is_objected_to(words, secret)));
    auth::complete_pod(cluster, group, pod, secret);
}

/// Deletes a pod with its grace period, unless that has been done.
pub fn delete(pass: &mut Pass, pod: RayPod, why: &str, report: &mut Report) {
    if !pod.is_terminating() {
        pass.delete(pod.object, why).subject(subject(pod.role, &pod.group)).event(noun(pod.role));
        note_refusal(pass, Verb::Delete, pod.role, &pod.group, report);
    }
}

/// Deletes a pod that has died, saying how.
pub fn delete_dead(pass: &mut Pass, pod: RayPod, report: &mut Report) {
    let end = pod.end().map(|end| end.to_string());
    delete(pass, pod, &format!("it has ended ({})", end.unwrap_or_default()), report);
}

pub fn is_refused(pass: &Pass, group: &str) -> bool {
    pass.refusal(Verb::Create, Kind::Pod, &subject(Role::Worker, group)).is_some()
}

/// Ray's autoscaler knows a node by its pod's name, so none is used twice.
fn unused_name(pass: &mut Pass, prefix: &str, slot: &str) -> String {
    let cluster = &pass.resource.meta.name;
    let mut candidates = (0u32..).map(|attempt| format!("{slot}/{attempt}"));
    loop {
        let name = format!("{prefix}{}", pass.name_suffix(&candidates.next().unwrap_or_default()));
        if pass.get(Kind::Pod, &name).is_none() && pass.departed(cluster).all(|(pod, _)| pod.name() != name) {
            return name;
        }
    }
}

fn note_refusal(pass: &Pass, verb: Verb, role: Role, group: &str, report: &mut Report) {
    let subject = subject(role, group);
    if let Some(words) = pass.refusal(verb, Kind::Pod, &subject) {
        let message = format!("cannot {} {subject}: {words}", verb.as_str());
        report.replica_failure.get_or_insert(Cause::classify(format!("Failed{verb:?}{}", noun(role)), message));
    }
}

fn subject(role: Role, group: &str) -> String {
    if role == Role::Head { HEAD_POD.into() } else { format!("a worker pod of group {group}") }
}

fn noun(role: Role) -> &'static str {
    if role == Role::Head { "HeadPod" } else { "WorkerPod" }
}
