//! The operator's archive and its store. It writes at once, so what is checked is what the planners ask of it, and when.

use std::collections::BTreeMap;

use rayward_core::history::{HistoryCall, HistoryReply, Keep, Kept, LogEnd, LogSource, Record};

use super::dashboard;
use crate::clock::{self, Millis, SECOND};
use crate::world::World;

pub const LAST_WAIT: Millis = 20 * SECOND;

#[derive(Default)]
pub struct Archive {
    /// By id.
    pub records: BTreeMap<String, Record>,
    /// By the driver's index: up to when its log is stored.
    pub logs: BTreeMap<usize, Millis>,
    /// By the run's id: the life of the operator, and when it first said that the log has all that it will get.
    last_calls: BTreeMap<String, (u32, Millis)>,
}

pub fn answer(world: &mut World, call: &HistoryCall) -> HistoryReply {
    let HistoryCall::Keep(keep) = call else { return HistoryReply::Delivered };
    let (now, life, id) = (world.now, world.operator.life, &keep.record.run.id);
    let driver = reachable_driver(world, keep);
    let (archive, seen) = (&mut world.archive, keep.record.clone().seen_at(clock::timestamp(now)));
    let record = archive.records.entry(id.clone()).or_insert_with(|| seen.clone());
    record.absorb(seen);
    if record.log_end == LogEnd::Open {
        archive.logs.extend(driver.map(|driver| (driver, now)));
        archive.last_calls.retain(|_, (of, _)| *of == life);
        if keep.is_last {
            archive.last_calls.entry(id.clone()).or_insert((life, now));
        }
        record.log_end = match archive.last_calls.get(id) {
            Some(_) if driver.is_some() => LogEnd::Whole,
            Some((_, since)) if keep.log == LogSource::Nowhere || now >= since + LAST_WAIT => LogEnd::Cut,
            _ => LogEnd::Open,
        };
    }
    HistoryReply::Kept(Kept { is_settled: record.log_end != LogEnd::Open, trouble: None })
}

fn reachable_driver(world: &World, keep: &Keep) -> Option<usize> {
    let LogSource::Head(endpoint) = &keep.log else { return None };
    let token = endpoint.token.as_ref().map(|token| token.expose());
    world
        .ray
        .record(dashboard::connect(world, dashboard::route(world, endpoint)?, token).ok()?, &keep.record.run.job_id)
}
