//! P10: no run vanishes. Each driver has a record of its own, which tells how it ended. The operator takes neither a
//! head nor a RayJob away before the store has the log of a driver that has ended there.
//!
//! It assumes a store that works. A head that has been hard to reach is excused, since the wait for it is bounded. So is
//! a job that its user ends before Ray has told of a driver: to wait for one would only let it start.

use rayward_api::JobStatus;
use rayward_core::Kind;
use rayward_core::history::{Record, State};

use super::{Debts, Ledger, Verdict};
use crate::actors::dashboard;
use crate::actors::ray::{Driver, Ending};
use crate::api::{Change, Stored, Uid};
use crate::clock::{Millis, SECOND};
use crate::world::World;

const WITHIN: Millis = 10 * SECOND;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let object = &change.object;
    let is_gone = world.api.find(object.uid).is_none();
    let is_removal = is_gone || (object.kind == Kind::RayCluster && object.deleted.is_some());
    if !world.operator.config.history || !is_removal {
        return Ok(());
    }
    for (index, driver) in world.ray.drivers.iter().enumerate() {
        let is_concerned = driver.job == object.uid || driver.cluster == Some(object.uid);
        let is_owed = (ledger.jobs.get(&driver.job))
            .is_some_and(|job| job.ray_troubled_at.is_none() && !was_called_off(&job.object));
        let end = driver.end.filter(|_| driver.end_seen_in.is_some() && dashboard::is_open(world, driver.session));
        if is_concerned && is_owed && end.is_some_and(|end| world.archive.logs.get(&index) < Some(&end.time)) {
            return Err(format!("{object} goes before the end of the log of {} is stored", driver.id));
        }
    }
    if object.kind == Kind::RayJob && records_of(world, object.uid).any(|record| !record.run.state.is_over()) {
        return Err(format!("{object} goes while its record says that it runs"));
    }
    Ok(())
}

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for job in ledger.tended_jobs().filter(|_| world.operator.config.history) {
        let uid = job.object.uid;
        if records_of(world, uid).count() < world.ray.drivers_of(uid).count() {
            debts.owe_write(&[], &job.object, "has a driver without a record", 0, WITHIN)?;
        }
        let has_succeeded = |it: &Driver| matches!(it.end.map(|end| end.how), Some(Ending::Exited(0)));
        let is_known = job.object.status()["jobStatus"] == JobStatus::Succeeded.as_str();
        let is_recorded = records_of(world, uid).any(|record| record.run.state == State::Succeeded);
        if is_recorded && !world.ray.drivers_of(uid).any(has_succeeded) {
            return Err(format!("{} has a record of a success that never was", job.object));
        }
        if is_known && !is_recorded {
            debts.owe_write(&[], &job.object, "has succeeded, and no record says so", 0, WITHIN)?;
        }
    }
    Ok(())
}

fn was_called_off(job: &Stored) -> bool {
    let status = job.status();
    let is_unseen = status["rayJobInfo"].get("startTime").is_none();
    is_unseen && (status["jobStatus"] == JobStatus::Stopped.as_str() || job.deleted.is_some())
}

fn records_of(world: &World, job: Uid) -> impl Iterator<Item = &Record> {
    world.archive.records.values().filter(move |record| Uid::parse(&record.run.uid) == Some(job))
}
