//! P2: no silent rerun. Every start of a driver after the first has a true cause that was recorded before it, and is
//! within the job's budget. Two drivers of a job never run at once, nor two heads of a cluster. A cron tick runs once,
//! and as its concurrency policy allows.
//!
//! It assumes that a driver whose end the operator learnt, and lost in a crash before it could be stored, may count as
//! lost with its head. A user's own submitter command is outside the promise. A head whose create lands after the
//! operator has given up on it may run beside another until it is seen, and so may one that is made while a stalled
//! watch hides a restored head.

use rayward_core::options::OnHeadLoss;
use rayward_core::{Kind, keys};

use super::ledger::{JobHistory, tick_of};
use super::{Debts, Ledger, Verdict, restores};
use crate::actors::kubelet::Role;
use crate::actors::policy::Access;
use crate::actors::ray::{Driver, Ending, Sender};
use crate::api::{Change, Stored};
use crate::clock::SECOND;
use crate::json::Json;
use crate::world::World;

const DEFAULT_RESUBMISSIONS: i32 = 2;

pub fn check_start(world: &World, ledger: &Ledger, at: usize) -> Verdict {
    let (driver, job) = (&world.ray.drivers[at], &ledger.jobs[&world.ray.drivers[at].job]);
    if repeats_a_tick(world, ledger, job) {
        return Err(format!("{} runs a tick that has run before", job.object));
    }
    restores::check_start(world, job, driver)?;
    let earlier: Vec<&Driver> = world.ray.drivers[..at].iter().filter(|earlier| earlier.job == driver.job).collect();
    let Some(previous) = earlier.last().filter(|_| matches!(driver.sender, Sender::Operator | Sender::OurSubmitter))
    else {
        return Ok(());
    };
    let complaint = if earlier.iter().any(|earlier| earlier.end.is_none()) {
        "while its previous driver still runs"
    } else if !job.has_unused_start() {
        "before its record authorises that"
    } else if earlier.len() >= budget(job) {
        "more often than its limits allow"
    } else if !has_cause(world, ledger, job, previous) {
        "after an end that calls for no other start"
    } else {
        return Ok(());
    };
    Err(format!("{} starts again {complaint}", job.object))
}

fn repeats_a_tick(world: &World, ledger: &Ledger, job: &JobHistory) -> bool {
    let Some((cron, tick)) = tick_of(&job.object) else { return false };
    let mut twins = ledger.scheduled[&cron].iter().filter(|other| other.tick == tick && other.uid != job.object.uid);
    twins.any(|twin| world.ray.drivers_of(twin.uid).next().is_some())
}

fn budget(job: &JobHistory) -> usize {
    let resubmissions = match job.options.on_head_loss {
        OnHeadLoss::Fail => 0,
        OnHeadLoss::Resubmit => {
            job.spec.submitter_config.as_ref().and_then(|it| it.backoff_limit).unwrap_or(DEFAULT_RESUBMISSIONS)
        }
    };
    let attempts = 1 + job.spec.backoff_limit as usize + job.options.disruption_retries as usize + job.suspensions;
    attempts * (1 + resubmissions as usize)
}

fn has_cause(world: &World, ledger: &Ledger, job: &JobHistory, previous: &Driver) -> bool {
    let is_resumed = job.suspensions > 0;
    let is_known = previous.end_seen_in == Some(world.operator.life);
    match previous.end.map(|end| end.how) {
        Some(Ending::Exited(0)) => is_resumed || !is_known,
        Some(Ending::Exited(code)) if is_known && !is_resumed => {
            let was_disrupted = previous.cluster.is_some_and(|cluster| ledger.clusters[&cluster].was_disrupted);
            let has_retries = job.spec.backoff_limit > 0 || (was_disrupted && job.options.disruption_retries > 0);
            has_retries && !job.options.no_retry_exit_codes.contains(&code)
        }
        _ => true,
    }
}

pub fn check_heads(world: &World) -> Verdict {
    let heads = || world.pods.values().filter(|pod| pod.role == Role::Head && pod.main_process().is_some());
    let running = || heads().filter(|pod| !world.operator.latecomers.contains(&pod.object.uid));
    for (at, head) in running().enumerate().skip(1) {
        if let Some(twin) = running().take(at).find(|other| other.is_beside(head)) {
            return Err(format!("two heads of one cluster run at once: {} and {}", twin.name(), head.name()));
        }
    }
    Ok(())
}

/// A second head that nobody could know of goes once it is seen.
pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for cluster in ledger.tended_clusters().filter(|it| it.is_valid && it.pods(world, keys::HEAD_GROUP).count() > 1) {
        debts.owe_write(&[(Access::Delete, Kind::Pod)], &cluster.object, "has two heads", 0, 10 * SECOND)?;
    }
    Ok(())
}

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let has_begun = |job: &Stored| !job.status()["jobDeploymentStatus"].text().is_empty();
    // A restored job had its turn before the snapshot.
    let is_beginning =
        change.old.as_ref().is_some_and(|old| !has_begun(old) && !old.is_restored()) && has_begun(&change.object);
    let Some((cron, tick)) = tick_of(&change.object).filter(|_| is_beginning) else { return Ok(()) };
    for earlier in ledger.scheduled[&cron].iter().filter(|other| other.uid != change.object.uid) {
        let is_running = world.ray.drivers_of(earlier.uid).any(|driver| driver.end.is_none());
        let is_exclusive =
            world.api.find(cron).is_some_and(|it| it.annotation("rayward/concurrency-policy") != "Allow");
        let job = &ledger.jobs[&earlier.uid];
        if is_exclusive && is_running && !job.is_gone && !job.has_ended() {
            return Err(format!("{} begins while {} runs, against the concurrency policy", change.object, job.object));
        }
        if earlier.tick < tick && earlier.created.is_some_and(|created| tick + SECOND < created) {
            return Err(format!("{} is a second catch-up run", change.object));
        }
    }
    Ok(())
}
