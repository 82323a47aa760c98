//! P3 inside Ray: a stall is named within 60 s and cleared within 60 s, nothing else is ever called one, and
//! `rayward/stall-timeout` ends a job neither early nor late.
//!
//! The time counts only while Ray answers, and from half a minute after it last did not, when the operator asks again.

use rayward_api::{DeploymentStatus, JobStatus};
use rayward_core::Kind;
use serde_json::Value;

use super::ledger::{JobHistory, record_of};
use super::{Debts, Ledger, Verdict};
use crate::actors::ray::Driver;
use crate::actors::work::{self, Plight};
use crate::api::{Change, Stored};
use crate::clock::{self, Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const WITHIN: Millis = 60 * SECOND;
const ASKS_AGAIN: Millis = 30 * SECOND;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let object = &change.object;
    let is_news = says_stalled(object) && change.old.as_ref().is_none_or(|old| !says_stalled(old));
    if object.kind == Kind::RayCluster && is_news {
        let drivers = world.ray.drivers.iter().filter(|driver| driver.cluster == Some(object.uid));
        if !drivers.filter_map(|it| stalled_since(world, it)).any(|(it, _)| is_impossible(it)) {
            return Err(format!("{object} is called stalled, and has had no impossible demand"));
        }
    }
    let Some(job) = ledger.jobs.get(&object.uid) else { return Ok(()) };
    if is_news && world.ray.drivers_of(object.uid).all(|driver| stalled_since(world, driver).is_none()) {
        return Err(format!("{object} is called stalled, and its work has never been"));
    }
    let (before, now) = (recorded_since(&job.object), recorded_since(object));
    let lasts = |driver: &Driver| {
        let is_steady =
            work::stall(world, driver).is_some() && work::plight(world, driver) != Some(Plight::NeedsWorker);
        is_steady && before > Some(driver.submitted) && job.ray_troubled_at.is_none_or(|at| Some(at + WITHIN) < before)
    };
    if before.is_some() && now != before && job.driver(world).is_some_and(lasts) {
        return Err(format!("{object} forgets when its stall began"));
    }
    Ok(())
}

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for job in ledger.tended_jobs().filter(|it| it.object.deleted.is_none() && it.phase() == DeploymentStatus::Running)
    {
        let is_watched =
            |it: &&Driver| it.record == JobStatus::Running && it.end.is_none() && job.can_ask_about(world, it);
        let Some(driver) = job.driver(world).filter(is_watched) else { continue };
        if job.ray_troubled_at.is_some_and(|at| world.now < at + ASKS_AGAIN) {
            continue;
        }
        let object = &job.object;
        let Some(words) = work::stall(world, driver) else {
            if says_stalled(object) {
                debts.owe(object, "still tells of a stall that is over", 0, WITHIN)?;
            }
            continue;
        };
        if !says_stalled(object) || !object.status()["message"].text().contains(words) {
            debts.owe(object, "does not name its stall", 0, WITHIN)?;
        }
        if recorded_since(object).zip(timeout(job)).is_some_and(|(since, timeout)| since + timeout < world.now) {
            debts.owe(object, "outlives its stall-timeout", 0, WITHIN)?;
        }
        let shared = job.shared_cluster().and_then(|name| world.api.get(Kind::RayCluster, name));
        if let Some(cluster) =
            shared.filter(|it| !says_stalled(it) && work::plight(world, driver).is_some_and(is_impossible))
        {
            debts.owe(cluster, "does not name its impossible demand", 0, WITHIN)?;
        }
    }
    Ok(())
}

/// Whether `rayward/stall-timeout` permits the job to fail.
pub fn has_timed_out(world: &World, job: &JobHistory, driver: &Driver) -> bool {
    stalled_since(world, driver).zip(timeout(job)).is_some_and(|((_, since), timeout)| since + timeout <= world.now)
}

/// If the driver's work has been in a plight that can be a stall.
fn stalled_since(world: &World, driver: &Driver) -> Option<(Plight, Millis)> {
    let (plight, span) = world.ray.program(driver.job)?.plight.as_ref()?;
    let is_harmless = matches!(plight, Plight::Queue | Plight::SpareActor | Plight::Truncated);
    // One that passes so soon is no stall either.
    let is_brief = span.end - span.start <= 10 * SECOND;
    Some((*plight, driver.submitted + span.start)).filter(|(_, since)| !is_harmless && !is_brief && *since <= world.now)
}

fn is_impossible(plight: Plight) -> bool {
    matches!(plight, Plight::Impossible | Plight::TooLarge)
}

fn timeout(job: &JobHistory) -> Option<Millis> {
    job.options.stall_timeout.map(|timeout| timeout.as_millis() as Millis)
}

fn says_stalled(resource: &Stored) -> bool {
    let status = resource.status();
    let holds = |status: &Value| status["conditions"].item_with("type", "Stalled")["status"] == "True";
    holds(status) || holds(&status["rayClusterStatus"]) || status["message"].text().starts_with("stalled: ")
}

fn recorded_since(job: &Stored) -> Option<Millis> {
    let record = Some(record_of(job)).filter(|record| record.contains("\"stall\""))?;
    clock::parse(serde_json::from_str::<Value>(record).ok()?["attempt"]["start"]["stall"]["since"].as_str()?)
}
