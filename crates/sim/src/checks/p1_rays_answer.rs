//! P1: Ray's answer decides. A job whose driver runs or has succeeded is never failed because of its submitter, or
//! because the operator was away, and a job is complete only if it succeeded or a user stopped it.
//!
//! It assumes that such a job may fail for three reasons alone: its deadline or stall-timeout passed first,
//! its head is going or has
//! gone, or Ray did not answer the operator's latest question and a deadline or the whole time-out has passed.

use rayward_api::SubmissionMode;

use super::ledger::JobHistory;
use super::{Ledger, Verdict, restores, stalls};
use crate::actors::ray::{Driver, Ending, Sender};
use crate::api::Change;
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let Some(job) = ledger.jobs.get(&change.object.uid).filter(|job| !job.was_rerun_by_user) else {
        return Ok(());
    };
    if restores::ended_original(world, &job.object).is_some() {
        return Ok(());
    }
    let (object, old, new) = (&change.object, job.object.status(), change.object.status());
    let becomes = |field: &str, value: &str| new[field] == value && old[field] != value;
    let driver = job.driver(world);
    let ending = driver.and_then(|driver| driver.end).map(|end| end.how);
    if (becomes("jobStatus", "SUCCEEDED") || new["succeeded"].count() > old["succeeded"].count())
        && ending != Some(Ending::Exited(0))
    {
        return Err(format!("{object} claims success, and its driver's end is {ending:?}"));
    }
    let is_stopped_by_user = (ending == Some(Ending::Stopped)
        && driver.is_some_and(|it| it.stopped_by == Some(Sender::User)))
        || (job.object.annotation(rayward_core::keys::STOP) == "true" && new["jobStatus"] == "STOPPED");
    if becomes("jobDeploymentStatus", "Complete") && ending != Some(Ending::Exited(0)) && !is_stopped_by_user {
        return Err(format!("{object} is Complete, and its driver's end is {ending:?}"));
    }
    let fails = becomes("jobDeploymentStatus", "Failed") || new["failed"].count() > old["failed"].count();
    match driver.filter(|_| fails && matches!(ending, None | Some(Ending::Exited(0)))) {
        Some(driver) if !may_fail(world, ledger, job, driver) => {
            let truth = if ending.is_some() { "has succeeded" } else { "is running" };
            Err(format!("{object} is failed ({}: {}), and its driver {truth}", new["reason"], new["message"]))
        }
        _ => Ok(()),
    }
}

fn may_fail(world: &World, ledger: &Ledger, job: &JobHistory, driver: &Driver) -> bool {
    let has_passed = |deadline: Option<Millis>, time| deadline.is_some_and(|deadline| deadline <= time);
    let pre_running_deadline = job.time_after("startTime", job.spec.pre_running_deadline_seconds);
    if has_passed(job.deadline(), driver.end.map_or(world.now, |end| end.time))
        || has_passed(pre_running_deadline, running_from(world, ledger, job, driver))
        || stalls::has_timed_out(world, job, driver)
    {
        return true;
    }
    if driver.end_seen_in == Some(world.operator.life) {
        return false;
    }
    let contact = world.ray.contacts.get(&driver.job);
    let is_silent = contact.and_then(|it| it.failure).is_some_and(|(_, life)| life == world.operator.life)
        || !job.can_ask_about(world, driver);
    // A status holds whole seconds.
    let timeout = world.operator.config.status_check_timeout.as_millis() as Millis - SECOND;
    let timed_out = contact.map_or(0, |it| it.last_answer) + timeout;
    let is_out_of_time =
        [job.deadline(), pre_running_deadline, Some(timed_out)].into_iter().any(|it| has_passed(it, world.now));
    // A slow API server may store the verdict just after Ray has come back.
    let was_on_its_way = contact.map(|it| &it.last_outage).is_some_and(|outage| {
        outage.start + timeout <= outage.end
            && world.now <= (outage.end + 3 * SECOND).min(world.operator.healthy_from())
    });
    has_lost_its_head(world, ledger, driver) || (is_silent && is_out_of_time) || was_on_its_way
}

/// A sidecar's driver starts without the workers, but its job counts as running only once they have been reported up.
fn running_from(world: &World, ledger: &Ledger, job: &JobHistory, driver: &Driver) -> Millis {
    match driver.cluster.filter(|_| job.spec.submission_mode == SubmissionMode::Sidecar) {
        // The operator cannot count a report that its cache has yet to show.
        Some(_) if world.now <= world.operator.healthy_from() => world.now,
        Some(cluster) => ledger.clusters[&cluster]
            .first_whole
            .map_or(world.now, |time| time + 3 * SECOND)
            .min(world.now)
            .max(driver.submitted),
        None => driver.submitted,
    }
}

fn has_lost_its_head(world: &World, ledger: &Ledger, driver: &Driver) -> bool {
    let is_going = |uid| world.api.find(uid).is_none_or(|object| object.deleted.is_some());
    let head = world.ray.head_in(driver.session).map(|(pod, _)| pod);
    head.is_none_or(is_going) || driver.cluster.is_some_and(|it| is_going(it) && !ledger.clusters[&it].leaves_orphans)
}
