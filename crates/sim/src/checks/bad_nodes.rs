//! Bad nodes. Once workers of a resource have crashed twice on one node while a sibling lived elsewhere, its status
//! names the node and its new pods prefer others. No node is avoided without two deaths, or for longer than asked.
//!
//! It assumes that a crash counts only if the operator was there to see it, and nothing else killed a pod.

use rayward_core::Kind;

use super::{Debts, Ledger, Verdict};
use crate::actors::kubelet::nodes::{self, BAD_NODE};
use crate::api::{Change, Stored, Uid};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

/// A status holds whole seconds, and a write takes a while.
const SLACK: Millis = 5 * SECOND;

fn span(world: &World) -> Millis {
    super::ledger::defaults(world).avoid_bad_nodes.as_millis() as Millis
}

fn must_avoid(world: &World, cluster: Uid) -> bool {
    let crashes = world.nodes.plain_crashes.get(&nodes::resource_of(world, cluster));
    crashes.is_some_and(|times| times.iter().filter(|time| world.now + SLACK < **time + span(world)).count() >= 2)
}

pub fn check_write(world: &World, _: &Ledger, change: &Change) -> Verdict {
    let pod = &change.object;
    let Some(cluster) = pod.owner.filter(|_| pod.kind == Kind::Pod && change.old.is_none()) else { return Ok(()) };
    // A create that lands late was planned on what was known before.
    let is_current = world.now > world.operator.healthy_from();
    for node in nodes::avoided_by(pod.spec()) {
        match world.nodes.exits.get(node).map_or(&[][..], Vec::as_slice) {
            [] | [_] => return Err(format!("{pod} avoids {node}, where workers do not keep dying")),
            [.., last] if is_current && world.now > last + span(world) + SLACK => {
                return Err(format!("{pod} still avoids {node}"));
            }
            _ => {}
        }
    }
    if is_current && must_avoid(world, cluster) && !nodes::avoided_by(pod.spec()).any(|node| node == BAD_NODE) {
        return Err(format!("{pod} does not avoid the bad node"));
    }
    Ok(())
}

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for cluster in ledger.tended_clusters().map(|it| &it.object).filter(|it| it.deleted.is_none()) {
        if must_avoid(world, cluster.uid) && !condition(cluster).contains(BAD_NODE) {
            debts.owe(cluster, "does not name the bad node", 0, 10 * SECOND)?;
        }
    }
    Ok(())
}

/// The message of the condition that names bad nodes. It goes when their time is up.
pub fn condition(cluster: &Stored) -> &str {
    cluster.status()["conditions"].item_with("type", "BadNodes")["message"].text()
}
