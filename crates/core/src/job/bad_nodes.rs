//! A job's next cluster avoids the nodes that its last one has found bad.

use serde_json::{Value, json};

use super::{Job, Record};
use crate::build::node_deaths::{self, BAD_NODES, Deaths, INHERITED, NodeDeaths};
use crate::pass::record;
use crate::{Cause, Kind, Meta, Pass, Role, json, report, time};

/// Copies the cluster's deaths into the record. It permits nothing, so it goes along with whatever is written next.
pub fn remember(pass: &mut Pass, record: &mut Record) {
    let cluster = record.attempt.as_ref().and_then(|attempt| pass.get(Kind::RayCluster, &attempt.cluster));
    let deaths = cluster.filter(|it| it.meta.is_owned_by(&pass.resource.meta)).map(|it| node_deaths::of(&it.meta));
    if let Some(deaths) = deaths.filter(|deaths| !deaths.is_empty() && *deaths != record.node_deaths) {
        record.node_deaths = deaths;
        record::write_with_status(pass, record);
    }
}

pub fn hand_on(job: &Job, cluster: &mut Value) {
    if !job.record.node_deaths.is_empty() {
        json::set(cluster, &["metadata", "annotations", INHERITED], json!(job.record.node_deaths).to_string().into());
    }
}

/// A node with a live worker of this cluster, which `deaths` show to be bad.
pub fn under<'p>(pass: &mut Pass<'p>, job: &Job, deaths: &NodeDeaths, cluster: &Meta) -> Option<&'p str> {
    let (mut workers, now) = (pass.pods_of(&cluster.name), pass.now());
    workers.retain(|pod| pod.role == Role::Worker && pod.is_live() && pod.meta().is_owned_by(cluster));
    let is_bad = |it: &Deaths| it.bad && time::between(it.time, now) < job.options.avoid_bad_nodes;
    workers.into_iter().filter_map(|pod| pod.pod().node.as_deref()).find(|node| deaths.get(*node).is_some_and(is_bad))
}

/// Repeats the cluster's condition until the job ends.
pub fn report(pass: &Pass, job: &mut Job) {
    let cluster = job.status.ray_cluster_status.as_ref().filter(|_| job.status.end_time.is_none());
    let cause = cluster.and_then(|cluster| cluster.conditions.get(BAD_NODES)).map(Cause::from);
    report::flag(pass, &mut job.status.added.conditions, BAD_NODES, cause.as_ref());
}
