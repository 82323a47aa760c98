//! Lists and watches, and the ways in which they fall behind.

use rayward_core::{Kind, Object};
use rayward_engine::{WatchEvent, WatchKey};

use crate::api::{Author, Change, Stored};
use crate::clock::{self, Millis};
use crate::coverage::Rare;
use crate::trace::note;
use crate::world::World;

pub(super) struct Watch {
    key: WatchKey,
    /// The resource version that it has delivered. `None` before its first list.
    version: Option<usize>,
    stalled_until: Millis,
}

#[derive(Clone, Copy, Debug)]
pub enum CacheFault {
    /// Events arrive, in order, when it ends.
    Stall(Millis),
    /// Events are lost for that long, and then the kind is listed again.
    Miss(Millis),
    /// The watch resumes from this many writes ago.
    Replay(usize),
    /// A lagging replica gives a list from this many writes ago.
    OldList(usize),
}

/// A process's first list is a consistent read, so it is never old.
pub(super) fn start(world: &mut World, key: WatchKey) {
    let (life, at) = (world.operator.life, world.operator.watches.len());
    world.operator.watches.push(Watch { key, version: None, stalled_until: 0 });
    world.operator.last_request = world.now;
    let delay = if life > 1 && !world.faults.stopped && world.chance(10) { 3000 } else { 30 };
    let delay = world.rng.u64(1..=delay);
    world.operator.disturb(world.now + delay);
    world.after(delay, move |world| list(world, life, at, world.api.version()));
}

pub fn on_change(world: &mut World, change: &Change) {
    let (life, version) = (world.operator.life, change.object.version as usize);
    for at in 0..world.operator.watches.len() {
        if change.seen_by(world.operator.watches[at].key.kind).is_some() {
            let lag = world.faults.longest_lag(world.now);
            let lag = world.rng.u64(1..=lag);
            if world.faults.lagging_until > world.now {
                world.operator.disturb(world.now + lag);
            }
            world.after(lag, move |world| deliver(world, life, at, version));
        }
    }
}

/// Whether a stall keeps a restored pod out of the cache.
pub(super) fn misses_restored_pod(world: &World) -> bool {
    let Some(watch) = world.operator.watches.iter().find(|watch| watch.key.kind == Kind::Pod) else {
        return false;
    };
    watch.stalled_until > 0
        && world.api.history()[watch.version.unwrap_or(0)..]
            .iter()
            .any(|it| it.author == Author::Backup && it.object.kind == Kind::Pod)
}

pub fn upset_cache(world: &mut World, kind: Kind, fault: CacheFault) {
    let (now, life) = (world.now, world.operator.life);
    let mut watches = world.operator.watches.iter_mut().enumerate();
    let Some((at, watch)) = watches.find(|(_, watch)| watch.key.kind == kind) else { return };
    let Some(version) = watch.version else { return };
    match fault {
        CacheFault::Stall(span) | CacheFault::Miss(span) => {
            watch.stalled_until = watch.stalled_until.max(now + span);
            world.operator.disturb(now + span);
            world.after(span, move |world| match fault {
                CacheFault::Miss(_) => list(world, life, at, world.api.version()),
                _ => deliver(world, life, at, world.api.version()),
            });
        }
        CacheFault::Replay(writes) => {
            let from = version.saturating_sub(writes);
            watch.version = Some(from);
            world.reach(Rare::ReplayedEvents);
            deliver(world, life, at, from.midpoint(version));
            catch_up(world, life, at);
        }
        CacheFault::OldList(writes) => {
            list(world, life, at, world.api.version().saturating_sub(writes));
            catch_up(world, life, at);
        }
    }
}

fn catch_up(world: &mut World, life: u32, at: usize) {
    let delay = world.rng.u64(1..=2000);
    world.operator.disturb(world.now + delay);
    world.after(delay, move |world| deliver(world, life, at, world.api.version()));
}

fn list(world: &mut World, life: u32, at: usize, version: usize) {
    let Some(watch) = world.operator.watches.get(at).filter(|_| world.operator.life == life) else { return };
    let key = watch.key.clone();
    let skipped = watch.version.and_then(|delivered| world.api.history().get(delivered..version)).unwrap_or_default();
    if skipped.iter().any(|change| change.seen_by(key.kind).is_some_and(|(_, gone)| gone)) {
        world.reach(Rare::MissedDeletion);
    }
    let objects = world.api.list(key.kind, version).into_iter().map(|object| decode(&key, object)).collect();
    let Some(engine) = world.operator.engine_of(life) else { return };
    if engine.handle_list(&key, objects, version as u64, clock::timestamp(world.now)) {
        world.operator.watches[at].version = Some(version);
    } else {
        note!(world, "operator", "refuses an old list of {}", key.kind);
        world.reach(Rare::OldListRefused);
        world.within(1..=30, move |world| list(world, life, at, world.api.version()));
    }
}

fn deliver(world: &mut World, life: u32, at: usize, up_to: usize) {
    let (now, operator) = (world.now, &mut world.operator);
    let Some((engine, watch)) = operator.engine.as_mut().zip(operator.watches.get_mut(at)) else { return };
    let is_open = operator.life == life && watch.stalled_until <= now;
    let Some(from) = watch.version.filter(|from| is_open && *from < up_to) else { return };
    watch.version = Some(up_to);
    for (object, gone) in world.api.history()[from..up_to].iter().filter_map(|it| it.seen_by(watch.key.kind)) {
        let object = decode(&watch.key, object);
        let event = if gone { WatchEvent::Deleted(object) } else { WatchEvent::Changed(object) };
        engine.handle_event(&watch.key, event, clock::timestamp(now));
    }
}

fn decode(key: &WatchKey, object: &Stored) -> Object {
    Object::decode(key.kind, object.wire()).expect("the model stores only well-formed objects")
}
