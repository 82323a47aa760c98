//! What the promises mean for a pool: a copy is claimed once, by a job that asks for its like, and the pool refills.

use rayward_core::{Kind, keys};

use super::p8_settles::demand;
use super::{Ledger, Verdict};
use crate::api::{Change, Stored};
use crate::world::World;

/// P6.
pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let (copy, Some(old)) = (&change.object, &change.old) else { return Ok(()) };
    if copy.kind != Kind::RayCluster || old.owner.is_none() || old.owner == copy.owner {
        return Ok(());
    }
    let job = copy.owner.and_then(|job| ledger.jobs.get(&job));
    let is_like = |field: &str| job.is_some_and(|job| job.object.spec()["rayClusterSpec"][field] == copy.spec()[field]);
    let replicas = |spec: &serde_json::Value| spec["workerGroupSpecs"][0]["replicas"].clone();
    let has_its_workers =
        job.is_some_and(|job| replicas(&job.object.spec()["rayClusterSpec"]) == replicas(copy.spec()));
    let is_used = world.ray.drivers.iter().any(|driver| driver.cluster == Some(copy.uid));
    demand(is_in_pool(ledger, old) && !is_used, "is claimed twice")
        .and(demand(old.annotation(keys::COPY) != "retired", "is claimed after its retirement"))
        .and(demand(is_like("rayVersion") && has_its_workers, "is claimed by a job that asks for another"))
        .map_err(|what| format!("{copy} {what}"))
}

pub fn is_in_pool(ledger: &Ledger, cluster: &Stored) -> bool {
    cluster.owner.is_some_and(|owner| ledger.clusters.contains_key(&owner))
}

/// P8.
pub fn check_settled(world: &World, pool: &Stored) -> Result<(), &'static str> {
    let copies: Vec<_> = world.api.children(pool.uid, Kind::RayCluster).collect();
    demand(copies.len() == pool.annotation(keys::POOL_SIZE).parse().unwrap_or(0), "has the wrong number of copies")?;
    demand(copies.iter().all(|it| it.spec()["rayVersion"] == pool.spec()["rayVersion"]), "has an outdated copy")
}
