//! What P6 means after a take-over from KubeRay. What it left undone is reported, and waits for the user.
//!
//! With nothing undone, the other checks demand that no pod or driver restarts.

use rayward_core::Kind;

use super::ledger::messages;
use super::{Debts, Ledger, Verdict};

use crate::actors::ray::Sender;
use crate::api::Change;
use crate::clock::SECOND;
use crate::world::World;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let (new, waits) = (&change.object, world.inheritance.waiting.is_some());
    let act = match &change.old {
        None if waits && matches!(new.kind, Kind::RayCluster | Kind::Job) => "makes",
        Some(old) if waits && world.inheritance.objects.contains(&old.uid) => match new.kind {
            Kind::Pod if world.pods.get(&new.uid).is_none_or(|pod| !pod.is_viable()) => return Ok(()),
            // Scaling never waits.
            Kind::Pod if ledger.clusters.values().any(|cluster| cluster.may_lose.contains(&new.name)) => return Ok(()),
            _ if change.is_deletion() => "deletes",
            Kind::Service => "rewrites",
            Kind::RayJob if old.status()["jobDeploymentStatus"] != new.status()["jobDeploymentStatus"] => "resumes",
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    Err(format!("the operator {act} {new}, while what KubeRay left is to wait"))
}

pub fn audit(world: &World, _: &Ledger, debts: &mut Debts) -> Verdict {
    let Some(resource) = world.inheritance.waiting.and_then(|uid| world.api.find(uid)) else { return Ok(()) };
    if world.ray.drivers.iter().any(|driver| driver.stopped_by == Some(Sender::Operator)) {
        return Err(format!("the operator stops the driver of {resource}, while what KubeRay left is to wait"));
    }
    if !messages(resource).any(|message| message.contains("rayward/adopt")) {
        debts.owe(resource, "does not say what KubeRay left", 0, 10 * SECOND)?;
    }
    Ok(())
}
