//! Retries. One in place counts as any other, and keeps its cluster unless something has gone wrong. No retry shows a
//! state in which Kueue would free the job's quota. P2 sees to it that two drivers never overlap.

use rayward_api::{DeploymentStatus, SubmissionMode};
use rayward_core::Kind;
use rayward_core::options::RetryCluster;

use super::{Ledger, Verdict};
use crate::actors::ray::{Driver, Ending};
use crate::api::Change;
use crate::json::Json;
use crate::world::World;

fn has_failed(driver: &Driver) -> bool {
    matches!(driver.end.map(|end| end.how), Some(Ending::Exited(1..)))
}

pub fn check_start(world: &World, ledger: &Ledger, at: usize) -> Verdict {
    let job = &ledger.jobs[&world.ray.drivers[at].job];
    let drivers: Vec<&Driver> = world.ray.drivers_of(job.object.uid).collect();
    let is_in_place =
        |pair: &&[&Driver]| has_failed(pair[0]) && pair[0].cluster == pair[1].cluster && pair[0].id != pair[1].id;
    let retries = drivers.windows(2).filter(is_in_place).count() as u64;
    if job.shared_cluster().is_none() && retries > job.object.status()["failed"].count() {
        return Err(format!("{} is retried in place, and does not count that", job.object));
    }
    Ok(())
}

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let object = &change.object;
    let job = ledger.jobs.get(&object.uid).or_else(|| ledger.jobs.get(&object.owner?));
    let Some(job) = job.filter(|job| job.phase() == DeploymentStatus::Retrying) else { return Ok(()) };
    let is_inactive = matches!(object.status()["jobDeploymentStatus"].text(), "" | "Suspended");
    if object.uid == job.object.uid && is_inactive && job.suspensions == 0 {
        return Err(format!("{object} gives up its quota between two attempts"));
    }
    let is_given_up = object.kind == Kind::RayCluster && change.is_deletion();
    let could_stay = || {
        super::ledger::defaults(world).retry_cluster == RetryCluster::Same
            && job.spec.submission_mode != SubmissionMode::Sidecar
            && job.spec.job_id.is_empty()
            && job.driver(world).is_some_and(has_failed)
            && job.object.status()["rayJobInfo"].get("endTime").is_some()
    };
    if is_given_up && !world.faults.is_eventful && could_stay() {
        return Err(format!("{} gives up a healthy cluster", job.object));
    }
    Ok(())
}
