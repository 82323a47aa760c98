//! A job's next cluster avoids the nodes that its last one has found bad.

use serde_json::{Value, json};

use super::{Job, Record};
use crate::build::node_deaths::{self, BAD_NODES, INHERITED};
use crate::pass::record;
use crate::{Cause, Kind, Pass, json, report};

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

/// Repeats the cluster's condition until the job ends.
pub fn report(pass: &Pass, job: &mut Job) {
    let cluster = job.status.ray_cluster_status.as_ref().filter(|_| job.status.end_time.is_none());
    let cause = cluster.and_then(|cluster| cluster.conditions.get(BAD_NODES)).map(Cause::from);
    report::flag(pass, &mut job.status.added.conditions, BAD_NODES, cause.as_ref());
}
