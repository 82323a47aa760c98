//! The steps of an incremental upgrade, and of its rollback, which is the same with the clusters swapped.
//!
//! Each step is stored in the status, and carried out by the next pass. No cluster is given more traffic than it has
//! ready capacity for, and none loses capacity that its traffic needs.

use std::time::Duration;

use rayward_api::{ClusterUpgradeOptions, ServeClusterStatus};

use super::cluster::{FULL, traffic};
use super::{Health, Next, ServeCluster, Service, endpoints};
use crate::{Cause, CauseKind, Event, Pass, time};

/// How long a gateway may take to report on new weights before that counts as a fault.
const REPORT_TIME: Duration = Duration::from_secs(5);

/// What keeps the stored shares of traffic from being in force.
#[derive(Default)]
pub struct Route {
    pub gateway: Option<Cause>,
    pub route: Option<Cause>,
}

/// Fills in the shares that the status lacks, and those that follow from there being one cluster.
pub fn set_defaults(next: &mut Next, is_incremental: bool) {
    let (active, pending) = (&mut next.active, &mut next.pending);
    let (has_active, has_pending) = (!active.ray_cluster_name.is_empty(), !pending.ray_cluster_name.is_empty());
    if !is_incremental {
        (active.target_capacity, pending.target_capacity) = (None, None);
        // After a change of strategy midway, the traffic stays split until one cluster is left.
        if !has_pending {
            (active.traffic_routed_percent, active.last_traffic_migrated_time) = (None, None);
        }
        return;
    }
    if has_active {
        active.target_capacity = active.target_capacity.filter(|_| has_pending).or(Some(FULL));
        active.traffic_routed_percent = Some(FULL - traffic(pending));
    }
    if has_pending {
        pending.target_capacity = pending.target_capacity.filter(|_| has_active).or(Some(FULL));
        pending.traffic_routed_percent = Some(traffic(pending));
    }
}

fn capacity(cluster: &ServeClusterStatus) -> i32 {
    cluster.target_capacity.unwrap_or(FULL).clamp(0, FULL)
}

/// Takes the next step from one cluster to the other, if it is due. Returns whether none is left.
pub fn step(
    pass: &mut Pass,
    service: &mut Service,
    steps: &ClusterUpgradeOptions,
    route: &Route,
    from: &ServeCluster,
    to: &ServeCluster,
) -> bool {
    let is_rollback = to.name() != service.pending_name();
    let Next { active, pending, progress, events, .. } = &mut service.next;
    let (losing, gaining) = if is_rollback { (pending, active) } else { (active, pending) };
    if is_rollback {
        progress.clone_from(&to.health);
    }
    let before = (capacity(losing), capacity(gaining));
    let is_done = traffic(gaining) == FULL && before.0 == 0 && from.has_capacity;
    let obstacle = if is_done { None } else { Shift { steps, route, from, to, losing, gaining }.advance(pass) };
    let (from, to, after) = (from.name(), to.name(), (capacity(losing), capacity(gaining)));
    if after != before {
        let note = format!("RayCluster {from} is to run at {}% and RayCluster {to} at {}%", after.0, after.1);
        events.push(Event::normal("UpdatedServeTargetCapacity", note));
    }
    if *progress == Health::Fine {
        let message = format!("RayCluster {to} takes {}% of the requests", traffic(gaining));
        *progress = Health::Lacking(Cause::starting(message));
    }
    progress.note(obstacle.filter(|obstacle| !obstacle.is_starting()));
    is_done
}

struct Shift<'a> {
    steps: &'a ClusterUpgradeOptions,
    route: &'a Route,
    from: &'a ServeCluster<'a>,
    to: &'a ServeCluster<'a>,
    losing: &'a mut ServeClusterStatus,
    gaining: &'a mut ServeClusterStatus,
}

impl Shift<'_> {
    /// Returns what stands in the way, other than the gaining cluster's health.
    fn advance(&mut self, pass: &mut Pass) -> Option<Cause> {
        let (share, room) = (traffic(self.gaining), capacity(self.gaining));
        // Readiness was judged at the stored capacity.
        let is_ready = self.to.is_ready() && capacity(&self.to.stored) == room && self.leads_to_a_pod(pass);
        // Requests that are sent to a cluster that is down fail, so they move as soon as they can.
        if self.from.is_down() {
            self.gaining.target_capacity = Some(FULL);
            if share == FULL {
                self.losing.target_capacity = Some(0);
            } else if is_ready && room == FULL {
                self.move_traffic(pass, FULL);
            }
            return None;
        }
        let exceeds_surge = room + capacity(self.losing) > FULL + self.steps.max_surge_percent;
        if self.to.is_down() && (share > 0 || exceeds_surge) {
            self.losing.target_capacity = Some(FULL);
            // It may recover at any time, so its capacity goes only after the route has changed.
            if share == 0 {
                self.gaining.target_capacity = Some(0);
            } else if self.from.is_ready() && capacity(&self.from.stored) == FULL {
                self.move_traffic(pass, 0);
            }
            return None;
        }
        if self.steps.step_size_percent == 0 {
            let message = "spec.upgradeStrategy.clusterUpgradeOptions.stepSizePercent is 0, so no traffic can move";
            return Some(Cause::new(CauseKind::StepSizeZero, message));
        }
        if share >= room && room < FULL && room + capacity(self.losing) <= FULL {
            // This does not wait for the route: some gateways resolve no backend that is without endpoints.
            if self.route.gateway.is_none() && self.from.has_capacity {
                self.gaining.target_capacity = Some((room + self.steps.max_surge_percent).min(FULL));
            }
            return self.route.gateway.clone();
        }
        if share < room && !is_ready {
            return self.route.gateway.clone();
        }
        if let Some(obstacle) = self.route.gateway.as_ref().or(self.route.route.as_ref()) {
            let is_early =
                self.gaining.last_traffic_migrated_time.is_some_and(|moved| !pass.elapsed(moved, REPORT_TIME));
            return Some(obstacle.clone()).filter(|_| !is_early);
        }
        // The pause also lets the requests that were routed before the last step finish.
        let interval = time::seconds(self.steps.interval_seconds);
        if !self.gaining.last_traffic_migrated_time.is_none_or(|moved| pass.elapsed(moved, interval)) {
            return None;
        }
        if share < room {
            self.move_traffic(pass, (share + self.steps.step_size_percent).min(room));
        } else if is_ready {
            let lowered = capacity(self.losing) - self.steps.max_surge_percent;
            self.losing.target_capacity = Some(lowered.max(FULL - share));
        }
        None
    }

    /// Requests follow the endpoints, which may be behind the pod cache or ahead of it.
    fn leads_to_a_pod(&self, pass: &mut Pass) -> bool {
        self.to.serving.is_empty() || !endpoints::is_dead_end(pass, self.to.name())
    }

    fn move_traffic(&mut self, pass: &Pass, share: i32) {
        for (cluster, share) in [(&mut *self.gaining, share), (&mut *self.losing, FULL - share)] {
            (cluster.traffic_routed_percent, cluster.last_traffic_migrated_time) = (Some(share), Some(pass.now()));
        }
    }
}
