//! `rayward/upgrade-deadline`: abandons an upgrade that makes no progress.

use std::time::Duration;

use super::cluster::{FULL, traffic};
use super::record::Abandoned;
use super::state::UPGRADE_IN_PROGRESS;
use super::{Clusters, Health, Service, SpecMatch, UpgradePhase};
use crate::pass::report::MESSAGE_LIMIT;
use crate::{Pass, text, time};

/// If the deadline passed while the operator was down, it gets this long to deploy and to hear from Ray.
pub const GRACE_AFTER_RESTART: Duration = Duration::from_secs(10);

/// Whether the upgrade that the spec asks for has been given up.
pub fn is_abandoned(service: &Service) -> bool {
    service.record.abandoned.as_ref().is_some_and(|it| Some(&it.attempt) == service.upgrade_hash().as_ref())
}

pub fn plan(pass: &mut Pass, service: &mut Service, clusters: &Clusters, phase: UpgradePhase) {
    // A blank cluster is nothing to fall back on.
    let is_upgrade = clusters.active.as_ref().is_some_and(|it| it.spec_match == SpecMatch::Differs && !it.entry.blank);
    if phase != UpgradePhase::Hold && !(is_upgrade && is_abandoned(service)) {
        service.next.record.abandoned = None;
    }
    let (Some(limit), Some(attempt)) = (service.options.upgrade_deadline, service.upgrade_hash()) else { return };
    let Health::Lacking(cause) = &service.next.progress else { return };
    if !is_upgrade || phase != UpgradePhase::Forward || traffic(&service.next.pending) == FULL {
        return;
    }
    // Each step of an incremental upgrade has the whole time, from when it is due.
    let interval = time::seconds(service.steps(pass).map_or(0, |steps| steps.interval_seconds));
    let moved = service.next.pending.last_traffic_migrated_time.map(|moved| time::after(moved, interval));
    let named = service.stored.conditions.get(UPGRADE_IN_PROGRESS).map(|it| it.last_transition_time);
    let since = clusters.pending.as_ref().map(|pending| pending.object.meta.created).or(named).max(moved);
    if since.is_some_and(|since| pass.elapsed(since, limit)) && pass.has_watched_for(GRACE_AFTER_RESTART) {
        let message = format!("the upgrade was given up after {} s: {}", limit.as_secs(), cause.text());
        service.next.record.abandoned = Some(Abandoned { attempt, message: text::head(&message, MESSAGE_LIMIT) });
    }
}
