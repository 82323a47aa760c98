//! Proves that something cannot fit on some nodes. Where no simple proof is found, it is taken to fit.

use super::capacity::Room;
use crate::ray_state::{Amounts, Ask, Strategy};

pub enum Limit {
    /// No one node holds this.
    Node(Amounts),
    /// There is room for too few bundles of this size or more. With `is_spread`, each takes a node.
    Bundles {
        shape: Amounts,
        needed: u64,
        room: u64,
        is_spread: bool,
    },
    Total {
        resource: String,
        needed: f64,
        most: f64,
    },
}

pub fn limit(ask: &Ask, rooms: &[Room]) -> Option<Limit> {
    let rooms = || rooms.iter().filter(|room| room.nodes > 0);
    let total = ask.total();
    let packed = (ask.strategy == Some(Strategy::StrictPack)).then_some(&total);
    let shapes = || ask.bundles.iter().map(|(shape, _)| shape);
    if let Some(shape) = shapes().chain(packed).find(|shape| rooms().all(|room| room.copies(shape) == 0)) {
        return Some(Limit::Node(shape.clone()));
    }
    let is_spread = ask.strategy == Some(Strategy::StrictSpread);
    // Every bundle is at least as large as this.
    let nothing = Amounts::default();
    let too_few = shapes().chain([&nothing]).find_map(|shape| {
        let larger = ask.bundles.iter().filter(|(other, _)| shape.iter().all(|(name, it)| other.of(name) >= it));
        let needed = larger.map(|(_, count)| *count).fold(0, u64::saturating_add);
        let on_each = |room: &Room| room.copies(shape).min(if is_spread { 1 } else { u64::MAX });
        let room = rooms().map(|room| on_each(room).saturating_mul(room.nodes)).fold(0, u64::saturating_add);
        (room < needed).then(|| Limit::Bundles { shape: shape.clone(), needed, room, is_spread })
    });
    too_few.or_else(|| {
        total.iter().find_map(|(resource, needed)| {
            let most: f64 = rooms().map(|room| room.has(resource) * room.nodes as f64).sum();
            (most + 0.000_05 < needed).then(|| Limit::Total { resource: resource.to_owned(), needed, most })
        })
    })
}

pub fn may_fit(ask: &Ask, rooms: &[Room]) -> bool {
    limit(ask, rooms).is_none()
}

/// Whether such a node would hold any part of it.
pub fn helps(ask: &Ask, room: &Room) -> bool {
    ask.bundles.iter().any(|(shape, _)| room.copies(shape) > 0)
}
