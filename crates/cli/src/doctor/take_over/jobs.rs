//! Jobs that get nowhere, and jobs whose state Rayward would change.

use std::time::Duration;

use rayward_api::{DeploymentStatus, RayJobStatus};
use rayward_core::{CauseKind, Object, keys, time};

use crate::doctor::dry_run::Prediction;
use crate::doctor::hand_back;
use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Finding;
use crate::doctor::report::Severity::Warning;
use crate::words;

/// KubeRay notices the end of a driver well within this time, if it ever does.
const LAG: Duration = Duration::from_secs(30);

pub fn finding(inventory: &Inventory, job: &Object, prediction: &Prediction) -> Option<Finding> {
    let (stored, next) = (inventory::job_status(job), prediction.status::<RayJobStatus>());
    let (state, next_state) = (name(&stored), name(&next));
    let stuck = |message: String| {
        let cluster = inventory.beside(job, rayward_core::Kind::RayCluster, &stored.ray_cluster_name);
        let pods =
            cluster.filter(|it| it.meta.is_owned_by(&job.meta)).into_iter().flat_map(|it| inventory.own_pods(it));
        Warning.on(job, "stuck", message).holding(pods)
    };
    if let Some(deleted) = job.meta.deleted.filter(|at| time::between(*at, inventory.now) > LAG) {
        let since = words::ago(deleted, inventory.now);
        return Some(stuck(format!("it was deleted {since}, and waits for {}", words::some(&job.meta.finalizers))));
    }
    if inventory::has_ended(&stored) {
        return None;
    }
    let driver_end = next.ray_job_info.end_time.filter(|_| stored.job_deployment_status == DeploymentStatus::Running);
    if let Some(ended) = driver_end.filter(|at| time::between(*at, inventory.now) > LAG) {
        let (result, since) = (next.job_status.as_str(), words::ago(ended, inventory.now));
        let outcome =
            if state == next_state { "wait for its submitter".into() } else { format!("make it {next_state}") };
        return Some(stuck(format!("it is still Running, but its driver {result} {since}. Rayward would {outcome}")));
    }
    if state != next_state {
        let why = next.message.lines().next().filter(|_| !next.reason.is_empty()).map(|why| format!(": {why}"));
        let message = format!("it is {state}, and Rayward would make it {next_state}{}", why.unwrap_or_default());
        return Some(Warning.on(job, "change", message));
    }
    let obstacle = ["Blocked", "RayUnreachable"].into_iter().find_map(|condition| prediction.holds(condition));
    if let Some(obstacle) = obstacle.filter(|it| {
        !inventory.is_due_to_denial(job, &it.type_, &it.reason) && it.reason != CauseKind::TearingDown.reason()
    }) {
        let began = words::ago(stored.start_time.unwrap_or(job.meta.created), inventory.now);
        return Some(stuck(format!("it began {began}, and is {state}: {}", obstacle.message)));
    }
    let is_kuberays = job.meta.record.is_none() && job.meta.annotation(keys::RECORD).is_none();
    (is_kuberays && hand_back::lacks_submitter(inventory, job, &stored)).then(|| {
        stuck("its submitter Job is gone, so KubeRay no longer follows it. Rayward would go by Ray's answer".into())
    })
}

fn name(status: &RayJobStatus) -> &'static str {
    Some(status.job_deployment_status.as_str()).filter(|name| !name.is_empty()).unwrap_or("new")
}
