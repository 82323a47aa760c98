//! P1: Ray's answer decides. A job whose driver runs or has succeeded is never failed because of its submitter, or
//! because the operator was away, and a job is complete only if its driver ended that way.
//!
//! It assumes that such a job may fail for three reasons alone: its deadline passed first, its head is going or has
//! gone, or the operator's questions have gone unanswered for the whole time-out and its latest one did too.

use rayward_core::Kind;

use super::ledger::JobHistory;
use super::{Ledger, Verdict};
use crate::actors::ray::{Driver, Ending};
use crate::api::Change;
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let Some(job) = ledger.jobs.get(&change.object.uid).filter(|_| change.object.kind == Kind::RayJob) else {
        return Ok(());
    };
    let (object, old, new) = (&change.object, job.object.status(), change.object.status());
    let becomes = |field: &str, value: &str| new[field] == value && old[field] != value;
    let driver = job.driver(world);
    let ending = driver.and_then(|driver| driver.end).map(|end| end.how);
    if (becomes("jobStatus", "SUCCEEDED") || new["succeeded"].count() > old["succeeded"].count())
        && ending != Some(Ending::Exited(0))
    {
        return Err(format!("{object} claims success, and its driver's end is {ending:?}"));
    }
    if becomes("jobDeploymentStatus", "Complete") && !matches!(ending, Some(Ending::Exited(0) | Ending::Stopped)) {
        return Err(format!("{object} is Complete, and its driver's end is {ending:?}"));
    }
    let fails = becomes("jobDeploymentStatus", "Failed") || new["failed"].count() > old["failed"].count();
    match driver.filter(|_| fails && matches!(ending, None | Some(Ending::Exited(0)))) {
        Some(driver) if !may_fail(world, job, driver) => {
            let truth = if ending.is_some() { "has succeeded" } else { "is running" };
            Err(format!("{object} is failed ({}: {}), and its driver {truth}", new["reason"], new["message"]))
        }
        _ => Ok(()),
    }
}

fn may_fail(world: &World, job: &JobHistory, driver: &Driver) -> bool {
    let ran_until = driver.end.map_or(world.now, |end| end.time);
    let is_late = job.deadline().is_some_and(|deadline| deadline <= ran_until);
    let pre_running_deadline = job.time_after("startTime", job.spec.pre_running_deadline_seconds);
    let started_late = pre_running_deadline.is_some_and(|deadline| deadline <= driver.submitted);
    let was_told = driver.end_seen_in == Some(world.operator.life);
    is_late || started_late || (!was_told && (has_lost_its_head(world, driver) || is_unanswered(world, job, driver)))
}

fn has_lost_its_head(world: &World, driver: &Driver) -> bool {
    let is_going = |uid| world.api.find(uid).is_none_or(|object| object.deleted.is_some());
    let head = world.ray.head_in(driver.session).map(|(pod, _)| pod);
    head.is_none_or(is_going) || driver.cluster.is_some_and(is_going)
}

fn is_unanswered(world: &World, job: &JobHistory, driver: &Driver) -> bool {
    let timeout = world.operator.config.status_check_timeout.as_millis() as Millis;
    let contact = world.ray.contacts.get(&driver.job);
    let failed_lately = contact.and_then(|it| it.failing).is_some_and(|(_, life)| life == world.operator.life);
    // A status holds whole seconds.
    let is_long = contact.map_or(0, |it| it.last_answer) + timeout <= world.now + SECOND;
    is_long && (failed_lately || !job.can_ask_about(world, driver))
}
