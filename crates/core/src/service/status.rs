//! A service's conditions, the initializing timeout, and the write of its status.

use rayward_api::{Condition, ConditionStatus, Conditions, RayServiceStatus, ServeClusterStatus, initializing_timeout};

use super::state::{ROLLBACK_IN_PROGRESS, SUSPENDING, UPGRADE_IN_PROGRESS};
use super::{Health, ServeCluster, Service, deadline};
use crate::pass::report::READY;
use crate::{Cause, CauseKind, Event, Milestone, Pass, STALLED, Urgency, report};

const BLOCKED: &str = "Blocked";
const DEGRADED: &str = "Degraded";
const OUTDATED: &str = "Outdated";
const SERVE_CONFIG_INVALID: &str = "ServeConfigInvalid";
const UPGRADE_ABANDONED: &str = "UpgradeAbandoned";
const PROBLEMS: [&str; 6] = [BLOCKED, DEGRADED, OUTDATED, SERVE_CONFIG_INVALID, STALLED, UPGRADE_ABANDONED];
/// Their messages tell what is being waited for.
const PROGRESS: [&str; 4] = [READY, UPGRADE_IN_PROGRESS, ROLLBACK_IN_PROGRESS, SUSPENDING];

pub const INITIALIZING: &str = "Initializing";
const TIMED_OUT: &str = "InitializingTimeout";
const SERVING: &str = "NonZeroServeEndpoints";
const RUNNING: &str = "ApplicationsRunning";
const NOT_SERVING: &str = "ZeroServeEndpoints";

impl Service<'_> {
    /// Only a suspension and a resume end this state.
    pub fn has_timed_out(&self) -> bool {
        self.stored.conditions.get(READY).is_some_and(|ready| ready.reason == TIMED_OUT)
    }

    /// Where a problem with a cluster is noted.
    pub fn health_of(&mut self, cluster: &ServeCluster) -> &mut Health {
        if cluster.name() == self.pending_name() { &mut self.next.progress } else { &mut self.next.health }
    }

    pub fn clear_problems(&mut self) {
        for kind in PROBLEMS {
            self.next.status.conditions.remove(kind);
        }
    }

    /// There is no count of `endpoints` where Serve runs no proxy.
    pub fn set_conditions(&mut self, pass: &mut Pass, endpoints: Option<usize>) {
        if self.has_timed_out() {
            return;
        }
        let runs = match self.next.health {
            Health::Unknown => self.stored.conditions.is_true(READY),
            _ => self.next.active.application_statuses.values().any(|application| application.status == "RUNNING"),
        };
        let serving = match endpoints {
            Some(count) => (count > 0).then(|| Cause::plain(SERVING, "at least one pod takes requests")),
            None => runs.then(|| Cause::plain(RUNNING, "an application runs, and proxy_location is Disabled")),
        };
        self.next.status.num_serve_endpoints =
            endpoints.and_then(|count| count.try_into().ok()).filter(|count| *count > 0);
        self.next.status.service_status = if serving.is_some() { "Running".into() } else { String::new() };
        self.set_ready(pass, serving);
        self.set_upgrade(pass);
        self.set_problems(pass);
        self.time_out(pass);
    }

    fn set_ready(&mut self, pass: &Pass, serving: Option<Cause>) {
        let next = &mut self.next;
        let conditions = &mut next.status.conditions;
        let before = conditions.get(READY).map(|ready| ready.reason.clone()).unwrap_or_default();
        let health = if next.active.ray_cluster_name.is_empty() { &next.progress } else { &next.health };
        if let Some(serving) = serving {
            report::set(pass, conditions, READY, true, &serving);
        } else if [SERVING, RUNNING, NOT_SERVING].contains(&before.as_str()) {
            let cause = explained(conditions.get(READY), NOT_SERVING, "no pod takes requests", health);
            report::set(pass, conditions, READY, false, &cause);
        } else if let Some(invalid) = &self.invalid {
            report::set(pass, conditions, READY, false, &Cause::new(CauseKind::InvalidSpec, invalid.text()));
        } else {
            if before != INITIALIZING {
                // The timeout runs from the transition time.
                conditions.remove(READY);
            }
            let cause = explained(conditions.get(READY), INITIALIZING, "the service is starting", health);
            report::set(pass, conditions, READY, false, &cause);
        }
    }

    fn set_upgrade(&mut self, pass: &Pass) {
        let next = &mut self.next;
        let conditions = &mut next.status.conditions;
        let is_first = conditions.get(UPGRADE_IN_PROGRESS).is_none_or(|upgrade| upgrade.reason == INITIALIZING);
        let (status, cause) = match (next.active.ray_cluster_name.as_str(), next.pending.ray_cluster_name.as_str()) {
            ("", _) if is_first => (ConditionStatus::False, Cause::plain(INITIALIZING, "no cluster has served yet")),
            ("", _) => (ConditionStatus::Unknown, Cause::plain("NoActiveCluster", "the active cluster was lost")),
            (active, "") => {
                (ConditionStatus::False, Cause::plain("NoPendingCluster", format!("RayCluster {active} is active")))
            }
            (active, pending) => {
                let headline = format!("RayCluster {active} is active and RayCluster {pending} is pending");
                let reason = "BothActivePendingClustersExist";
                let is_same =
                    self.stored.pending_service_status.as_ref().is_some_and(|it| it.ray_cluster_name == pending);
                let stored = conditions.get(UPGRADE_IN_PROGRESS).filter(|_| is_same);
                (ConditionStatus::True, explained(stored, reason, &headline, &next.progress))
            }
        };
        report::set(pass, conditions, UPGRADE_IN_PROGRESS, status, &cause);
    }

    fn set_problems(&mut self, pass: &mut Pass) {
        let next = &mut self.next;
        let conditions = &mut next.status.conditions;
        for (kind, health) in [(BLOCKED, &next.progress), (DEGRADED, &next.health)] {
            if *health != Health::Unknown {
                report::flag(pass, conditions, kind, health.fault());
            }
        }
        // These are not checked while the spec is invalid or the service is paused.
        if self.desired.is_some() {
            report::flag(pass, conditions, ROLLBACK_IN_PROGRESS, next.rollback.as_ref());
            report::flag(pass, conditions, SERVE_CONFIG_INVALID, next.rejection.as_ref());
            report::flag(pass, conditions, OUTDATED, next.outdated.as_ref());
        }
        let abandoned =
            self.record.abandoned.as_ref().map(|it| Cause::new(CauseKind::UpgradeDeadlineExceeded, &it.message));
        if abandoned.is_some() && !conditions.is_true(UPGRADE_ABANDONED) {
            let note = "the upgrade passed rayward/upgrade-deadline, and was given up; the status says why";
            next.events.push(Event::warning(CauseKind::UpgradeDeadlineExceeded.reason(), note));
        }
        report::flag(pass, conditions, UPGRADE_ABANDONED, abandoned.as_ref());
    }

    fn time_out(&mut self, pass: &mut Pass) {
        let timeout = initializing_timeout(&pass.resource.meta.annotations).ok().flatten();
        let ready =
            self.next.status.conditions.get(READY).filter(|it| it.reason == INITIALIZING && self.desired.is_some());
        let (Some(timeout), Some(ready)) = (timeout.map(|timeout| timeout.unsigned_abs()), ready) else { return };
        let is_late = pass.elapsed(ready.last_transition_time, timeout);
        if !is_late || !pass.has_watched_for(timeout.min(deadline::GRACE_AFTER_RESTART)) {
            return;
        }
        let headline = format!("the service was not ready within {} s", timeout.as_secs());
        let cause = Cause::new(CauseKind::InitializingTimeout, format!("{headline}: {}", ready.message));
        self.clear_problems();
        let next = &mut self.next;
        next.events.push(Event::warning("RayServiceInitializingTimeout", headline));
        (next.active, next.pending) = (ServeClusterStatus::default(), ServeClusterStatus::default());
        for kind in [READY, UPGRADE_IN_PROGRESS] {
            report::set(pass, &mut next.status.conditions, kind, false, &cause);
        }
    }

    pub fn write_status(self, pass: &mut Pass) {
        let (stored, mut status) = (self.stored, self.next.status);
        let generation = Some(pass.resource.meta.generation);
        status.conditions.0.iter_mut().for_each(|condition| condition.observed_generation = generation);
        if !self.next.awaits_adoption {
            status.observed_generation = generation;
        }
        status.active_service_status = Some(self.next.active);
        status.pending_service_status = Some(self.next.pending);
        note_progress(pass, &stored.conditions, &status.conditions);
        if status == *stored {
            return;
        }
        status.last_update_time = Some(pass.now());
        let summary = Some(outline(&status)).filter(|summary| *summary != outline(stored));
        let urgency = if summary.is_some() { Urgency::Now } else { Urgency::Soon };
        report::write(pass, &status, urgency, summary, self.next.events);
    }
}

/// For a service that is being deleted. Its other conditions may quote a refusal too, and would never drop it.
pub fn write_refusal(pass: &mut Pass, stored: &RayServiceStatus, mut status: RayServiceStatus) {
    // A refusal that one of its clusters met is quoted there, and not in `WriteRefused`.
    let has_problem = PROBLEMS.into_iter().any(|kind| stored.conditions.is_true(kind));
    if !has_problem && !report::concerns_refusal(&stored.conditions, &status.conditions) {
        return;
    }
    PROBLEMS.into_iter().for_each(|kind| status.conditions.remove(kind));
    for condition in status.conditions.0.iter_mut().filter(|it| PROGRESS.contains(&it.type_.as_str())) {
        condition.message = "the service is being deleted".into();
    }
    if status != *stored {
        report::write(pass, &status, Urgency::Now, None, Vec::new());
    }
}

fn note_progress(pass: &mut Pass, stored: &Conditions, conditions: &Conditions) {
    let is_blocked = report::note_blockage(pass, conditions, &[SERVE_CONFIG_INVALID, BLOCKED, DEGRADED]);
    match (stored.get(READY), conditions.get(READY).map_or("", |ready| &ready.reason)) {
        (_, reason @ (TIMED_OUT | NOT_SERVING)) if !is_blocked => pass.note_blocked(reason),
        (Some(before), SERVING | RUNNING) if before.reason == INITIALIZING => {
            pass.note_milestone(Milestone::Ready { since: before.last_transition_time });
        }
        _ => {}
    }
}

/// A headline, and what the service waits for. Until Ray answers, the stored message is kept.
fn explained(stored: Option<&Condition>, reason: &str, headline: &str, health: &Health) -> Cause {
    let stored = stored.filter(|it| *health == Health::Unknown && it.reason == reason);
    let detailed = health.cause().map(|cause| format!("{headline}: {}", cause.text()));
    Cause::plain(reason, stored.map(|it| it.message.clone()).or(detailed).unwrap_or_else(|| headline.to_owned()))
}

/// The parts of a status that the next pass, or a user, waits for.
fn outline(status: &RayServiceStatus) -> String {
    let holding = status.conditions.iter().filter(|it| it.type_ == READY || it.status == ConditionStatus::True);
    let mut parts: Vec<String> = holding.map(|it| format!("{}={:?} ({})", it.type_, it.status, it.reason)).collect();
    for (role, cluster) in [("active", &status.active_service_status), ("pending", &status.pending_service_status)] {
        let Some(cluster) = cluster.as_ref().filter(|cluster| !cluster.ray_cluster_name.is_empty()) else { continue };
        let shares = cluster.target_capacity.zip(cluster.traffic_routed_percent);
        let shares = shares.map(|(capacity, traffic)| format!(" at {capacity}% capacity and {traffic}% of traffic"));
        parts.push(format!("{role} {}{}", cluster.ray_cluster_name, shares.unwrap_or_default()));
    }
    parts.join(", ")
}
