//! A Gateway controller. It puts a route's weights into force late, and only then reports on them.

use rayward_core::Kind;
use serde_json::{Value, json};

use crate::api::{Author, Change, Part, Stored, Uid};
use crate::clock::SECOND;
use crate::json::Json;
use crate::world::World;

pub fn on_change(world: &mut World, change: &Change) {
    let (kind, uid) = (change.object.kind, change.object.uid);
    if !matches!(kind, Kind::Gateway | Kind::HttpRoute) || change.author == Author::Network {
        return;
    }
    if change.removed {
        world.routes.remove(&uid);
        return;
    }
    let longest = if world.chance(20) { 4 * SECOND } else { 300 };
    world.within(5..=longest, move |world| program(world, uid));
}

/// A route's backends: the name of each one's cluster, and its weight.
pub fn backends(route: &Stored) -> impl Iterator<Item = (&str, u64)> {
    let backends = route.spec()["rules"][0]["backendRefs"].items().iter();
    backends.map(|backend| (backend["name"].text().trim_end_matches("-serve-svc"), backend["weight"].count()))
}

pub fn weight(route: &Stored, cluster: &str) -> u64 {
    backends(route).filter(|(name, _)| *name == cluster).map(|(_, weight)| weight).sum()
}

/// The percentage of a Gateway's requests that a cluster gets now.
pub fn share(world: &World, cluster: &str) -> u64 {
    world.routes.values().map(|route| weight(route, cluster)).max().unwrap_or(0)
}

fn program(world: &mut World, uid: Uid) {
    let Some(object) = world.api.find(uid).cloned() else { return };
    let conditions = |kinds: [&str; 2]| -> Value {
        let generation = &object.metadata()["generation"];
        kinds.iter().map(|kind| json!({"type": kind, "status": "True", "observedGeneration": generation})).collect()
    };
    let status = if object.kind == Kind::Gateway {
        json!({"conditions": conditions(["Accepted", "Programmed"])})
    } else {
        world.routes.insert(uid, object.clone());
        let parent = &object.spec()["parentRefs"][0];
        json!({"parents": [{"parentRef": parent, "conditions": conditions(["Accepted", "ResolvedRefs"])}]})
    };
    world.api.edit(Author::Network, uid, Part::Status, |object| object["status"] = status);
}
