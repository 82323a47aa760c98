//! What the promises mean after a restore, and for the orphans of a resource that is made again.
//!
//! A job stays ended only if the snapshot tells of its end: a restore drops the status, so that takes the annotation.
//! An orphan may stay without an owner if no resource of its owner's name is there to take it, nor the
//! RayJob of its cluster.

use std::rc::Rc;

use rayward_core::{Kind, keys};

use super::ledger::{JobHistory, has_ended, is_tended};
use super::{Debts, Ledger, Verdict};
use crate::actors::policy::Access;
use crate::actors::ray::{Driver, Sender};
use crate::api::{Change, Stored};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const WITHIN: Millis = 10 * SECOND;

fn tells_of_its_end(job: &Stored) -> bool {
    job.annotation(keys::RECORD).contains("\"ended\"")
}

/// The job as it was saved, if this one was restored from it and it had ended.
pub fn ended_original<'a>(world: &'a World, job: &Stored) -> Option<&'a Stored> {
    let original = world.lineage.predecessor(job.uid).filter(|_| job.is_restored())?;
    (has_ended(original) && tells_of_its_end(original)).then_some(original)
}

/// P5: an outcome is final.
pub fn check_outcome(world: &World, _: &Ledger, change: &Change) -> Verdict {
    let job = &change.object;
    let Some(original) = ended_original(world, job) else { return Ok(()) };
    let (was, is) = (original.status(), job.status());
    let changed = ["jobDeploymentStatus", "jobStatus", "reason", "endTime"].into_iter().find(|it| was[it] != is[it]);
    match changed.filter(|_| !is["jobDeploymentStatus"].text().is_empty()) {
        Some(field) => Err(format!("{job} is restored with the {field} {}, which was {}", is[field], was[field])),
        None => Ok(()),
    }
}

/// P6: only an orphan gets a new owner, and only the one with its last owner's name.
pub fn check_adoption(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let (new, Some(old)) = (&change.object, &change.old) else { return Ok(()) };
    let Some(owner) = new.metadata()["ownerReferences"].get(0).filter(|_| new.owner != old.owner) else {
        return Ok(());
    };
    match world.lineage.former_owner(old) {
        Some(former) if owner["kind"] == former.kind.name() && owner["name"] == *former.name => Ok(()),
        // `pools` judges a claim.
        _ if super::pools::is_in_pool(ledger, old) => Ok(()),
        _ => Err(format!("{} {} adopts {new}, which is not its orphan", owner["kind"], owner["name"])),
    }
}

/// P2.
pub fn check_start(world: &World, job: &JobHistory, driver: &Driver) -> Verdict {
    let mut old = world.pods.values().filter(|pod| job.has(world, pod) && pod.job != Some(driver.job));
    match old.find(|pod| pod.main_process().is_some()) {
        _ if !matches!(driver.sender, Sender::Operator | Sender::OurSubmitter) => Ok(()),
        _ if ended_original(world, &job.object).is_some() => Err(format!("{} had ended, and runs again", job.object)),
        Some(pod) => Err(format!("{} starts again while pod {} of its old cluster runs", job.object, pod.name())),
        None => Ok(()),
    }
}

/// P4: an end is put where a backup finds it, and orphans are adopted.
pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for job in ledger.tended_jobs().filter(|job| job.has_ended() && job.object.deleted.is_none()) {
        if !tells_of_its_end(&job.object) {
            let needs = [(Access::Update, Kind::RayJob)];
            debts.owe_write(&needs, &job.object, "would run again after a restore", job.object.version, WITHIN)?;
        }
    }
    for orphan in world.api.everything().filter(|it| it.deleted.is_none() && has_heir(world, it)) {
        debts.owe_write(&[(Access::Update, orphan.kind)], orphan, "is not adopted", 0, WITHIN)?;
    }
    for job in ledger.tended_jobs().filter(|job| job.object.deleted.is_none()) {
        for cluster in job.inherited.iter().filter(|name| world.api.get(Kind::RayCluster, name).is_none()) {
            let was_its =
                |orphan: &&Rc<Stored>| world.lineage.former_owner(orphan).is_some_and(|it| it.name == *cluster);
            for orphan in world.api.everything().filter(was_its).filter(|orphan| orphan.deleted.is_none()) {
                debts.owe_write(&[(Access::Delete, orphan.kind)], orphan, "outlives its cluster", 0, WITHIN)?;
            }
        }
    }
    Ok(())
}

fn has_heir(world: &World, orphan: &Stored) -> bool {
    world.lineage.heir(&world.api, orphan).is_some_and(|heir| is_tended(heir) && heir.deleted.is_none())
}
