//! What has lately happened to a cluster's pods.

use std::collections::BTreeMap;

use rayward_core::{Kind, keys};

use super::wanted_pods;
use crate::api::{Author, Change, Stored, Uid};
use crate::clock::Millis;
use crate::json::Json;
use crate::world::World;

#[derive(Default)]
pub struct PodHistory {
    /// When somebody else last took a ready pod away, or asked for more pods.
    pub upset_at: Millis,
    /// When its spec last changed.
    pub edited_at: Millis,
    pub ready_since: BTreeMap<Uid, Millis>,
    /// How many heads in a row the operator has deleted after their eviction, and when it deleted the last.
    pub evicted_heads: (u32, Millis),
}

pub fn is_up(pod: &Stored) -> bool {
    pod.deleted.is_none() && pod.status()["conditions"].item_with("type", "Ready")["status"] == "True"
}

impl PodHistory {
    pub(super) fn record(&mut self, world: &World, change: &Change) {
        let (Some(old), new) = (&change.old, &change.object) else { return };
        if new.kind == Kind::RayCluster {
            let wanted = |it: &Stored| it.spec()["workerGroupSpecs"].items().iter().map(wanted_pods).sum::<usize>();
            if super::has_new_spec(change) {
                self.edited_at = world.now;
            }
            if wanted(new) > wanted(old) {
                self.upset_at = world.now;
            }
            return;
        }
        if is_up(new) {
            self.ready_since.entry(new.uid).or_insert(world.now);
        } else if self.ready_since.remove(&new.uid).is_some() && change.author != Author::Operator {
            self.upset_at = world.now;
        }
        if change.is_deletion() && new.label(keys::GROUP) == keys::HEAD_GROUP {
            let is_evicted = change.author == Author::Operator && new.status()["reason"] == "Evicted";
            self.evicted_heads = (if is_evicted { self.evicted_heads.0 + 1 } else { 0 }, world.now);
        }
    }
}
