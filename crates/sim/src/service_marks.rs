//! The moments of a RayService's life that scripts wait for, and the rare ones that coverage counts.

use rayward_core::Kind;

use crate::actors::{endpoints, gateway};
use crate::api::{Change, Stored};
use crate::coverage::Rare;
use crate::json::Json;
use crate::world::World;

/// For a write of the operator's.
pub fn note_write(world: &mut World, change: &Change) {
    let (Some(old), new) = (&change.old, &change.object) else { return };
    let situation = match new.kind {
        Kind::RayService => return note_status(world, old, new),
        Kind::Service if endpoints::selected(old) != endpoints::selected(new) => Rare::ServiceSwitched,
        Kind::Service if old.label("edit") != new.label("edit") => Rare::ServeServiceEdited,
        Kind::HttpRoute if gateway::backends(old).any(|(name, it)| gateway::weight(new, name) < it) => {
            Rare::WeightShifted
        }
        Kind::RayCluster if old.spec() != new.spec() && has_kueues_toleration(new) => Rare::BoundsEditedBesideKueue,
        _ => return,
    };
    world.reach(situation);
    if matches!(situation, Rare::ServiceSwitched | Rare::WeightShifted) {
        world.cue(|when| when.delay_after_driver_end());
    }
}

fn has_kueues_toleration(cluster: &Stored) -> bool {
    cluster.spec()["workerGroupSpecs"][0]["template"]["spec"]["tolerations"][0]["key"] == "kueue"
}

fn note_status(world: &mut World, old: &Stored, new: &Stored) {
    let condition = |service: &'_ Stored, kind| service.status()["conditions"].item_with("type", kind).clone();
    let holds = |service, kind| condition(service, kind)["status"] == "True";
    let active = old.status()["activeServiceStatus"]["rayClusterName"].text();
    let is_promotion = new.status()["activeServiceStatus"]["rayClusterName"] != active;
    let is_stranded = world.api.get(Kind::RayCluster, active).is_some_and(|it| world.serve.stranded.contains(&it.uid));
    let (was_upgrading, is_upgrading) = (holds(old, "UpgradeInProgress"), holds(new, "UpgradeInProgress"));
    let has_ended = was_upgrading && condition(new, "UpgradeInProgress")["reason"] == "NoPendingCluster";
    let is_abandoned = holds(new, "UpgradeAbandoned");
    let situations = [
        (Rare::UpgradeReverted, has_ended && !is_promotion && !is_abandoned),
        (Rare::UpgradeRolledBack, has_ended && holds(old, "RollbackInProgress")),
        (Rare::UpgradeAbandoned, is_abandoned),
        (Rare::DeadClusterSucceeded, has_ended && is_promotion && is_stranded),
        (Rare::InitializingTimedOut, condition(new, "Ready")["reason"] == "InitializingTimeout"),
        (Rare::ServiceResumed, holds(old, "Suspended") && !holds(new, "Suspended")),
    ];
    situations.into_iter().filter(|(_, arises)| *arises).for_each(|(situation, _)| world.reach(situation));
    if is_upgrading && !was_upgrading {
        world.cue(|when| when.delay_after_driver_start());
    }
}

pub fn note_crash(world: &mut World) {
    let is_upgrading =
        |it: &Stored| it.status()["conditions"].item_with("type", "UpgradeInProgress")["status"] == "True";
    if world.api.all(Kind::RayService).any(|service| is_upgrading(service)) {
        world.reach(Rare::CrashMidUpgrade);
    }
}
