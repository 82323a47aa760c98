//! Which cluster is active and which is pending: starts an upgrade, and ends it one way or the other.

use rayward_api::ServeClusterStatus;
use serde_json::Value;

use super::cluster::{FULL, traffic};
use super::shift::Route;
use super::{Clusters, Desired, Health, ServeCluster, Service, SpecMatch, UpgradePhase};
use super::{admission, deadline, services, shift};
use crate::build::children;
use crate::{Cause, CauseKind, Child, Event, Kind, OnChange, Pass, json};

pub fn phase(pass: &mut Pass, service: &Service, clusters: &Clusters) -> UpgradePhase {
    if service.desired.is_none() || service.has_timed_out() {
        return UpgradePhase::Hold;
    }
    if let Some(pending) = &clusters.pending {
        let is_all_that_serves = clusters.active.is_none() && pending.stored.traffic_routed_percent.unwrap_or(0) > 0;
        // A serve Service that has since been renamed still takes requests.
        let is_first = clusters.active.is_none() && services::leads_to(pass, pending.name());
        let is_switched = service.steps(pass).is_none()
            && (is_first || services::target(pass, service).as_deref() == Some(pending.name()));
        if is_all_that_serves || is_switched {
            return UpgradePhase::Promote;
        }
    }
    if clusters.active.is_none() && !service.active_name().is_empty() {
        return UpgradePhase::ActiveLost;
    }
    if service.record.held_edit.is_some() {
        return if service.pending_name().is_empty() { UpgradePhase::Steady } else { UpgradePhase::Hold };
    }
    let active = clusters.active.as_ref().map_or(SpecMatch::Differs, |active| active.spec_match);
    let is_abandoned = clusters.active.is_some() && deadline::is_abandoned(service);
    // Kueue edits the templates when it evicts and when it admits. Only the latter shows which cluster is needed.
    let may_replace = |active: &ServeCluster| {
        admission::is_released(service, active) && admission::is_admitted(service)
            || !admission::is_stopped(service, active) && service.upgrades(pass)
    };
    let may_begin = !is_abandoned && clusters.active.as_ref().is_none_or(may_replace);
    let needs_cluster = active == SpecMatch::Differs && may_begin;
    match (&clusters.pending, service.pending_name()) {
        (Some(pending), _) if pending.spec_match > active && !is_abandoned => UpgradePhase::Forward,
        (Some(pending), _) if needs_cluster && service.steps(pass).is_some() && replaces_broken(pending, clusters) => {
            UpgradePhase::ReplaceBroken
        }
        (None, "") if needs_cluster => UpgradePhase::Begin,
        (None, "") => UpgradePhase::Steady,
        (None, name) if needs_cluster && !is_taken(pass, service, name) => UpgradePhase::Forward,
        _ => UpgradePhase::RollBack,
    }
}

pub fn plan(pass: &mut Pass, service: &mut Service, clusters: &Clusters, phase: UpgradePhase, route: &Route) {
    let Some(desired) = service.desired else { return };
    let steps = service.steps(pass);
    shift::set_defaults(&mut service.next, steps.is_some());
    match (phase, &clusters.active, &clusters.pending) {
        (UpgradePhase::Hold | UpgradePhase::Steady, ..) => {}
        (UpgradePhase::ActiveLost, ..) => {
            let note = format!("the active RayCluster {} no longer exists", service.active_name());
            service.next.events.push(Event::warning("RayClusterNotFound", note));
            service.next.active = ServeClusterStatus::default();
        }
        (UpgradePhase::Begin, ..) => begin(pass, service),
        (UpgradePhase::Forward | UpgradePhase::ReplaceBroken, _, None) => create(pass, service, desired),
        (UpgradePhase::Forward | UpgradePhase::ReplaceBroken, active, Some(pending)) => {
            // Otherwise the switch of the serve Service comes first, and a later pass finds it done.
            let Some(steps) = steps else { return };
            let is_done = match active {
                Some(active) => shift::step(pass, service, steps, route, active, pending),
                None => pending.is_ready() && pending.stored.target_capacity == Some(FULL),
            };
            if is_done {
                promote(pass, service);
            }
        }
        (UpgradePhase::Promote, active, pending) => {
            if active.is_none() && pending.as_ref().is_some_and(|pending| pending.spec_match == SpecMatch::Differs) {
                let note = "there is no active cluster to roll back to, so the pending one serves on";
                service.next.events.push(Event::warning("RollbackImpossible", note));
            }
            promote(pass, service);
        }
        (UpgradePhase::RollBack, ..) => roll_back(pass, service, clusters, route),
    }
}

/// A rollback to a broken cluster would never end, and would keep the user's fix from starting.
fn replaces_broken(pending: &ServeCluster, clusters: &Clusters) -> bool {
    traffic(&pending.stored) > 0
        && !pending.is_broken()
        && clusters.active.as_ref().is_some_and(ServeCluster::is_broken)
}

/// A name is never reused, so that the record of an old cluster cannot apply to a new one.
fn is_taken(pass: &mut Pass, service: &Service, name: &str) -> bool {
    pass.get(Kind::RayCluster, name).is_some() || service.record.clusters.contains_key(name)
}

fn begin(pass: &mut Pass, service: &mut Service) {
    let meta = &pass.resource.meta;
    for draw in 0_u32.. {
        let name = format!("{}-{}", meta.name, pass.name_suffix(&format!("cluster {} {draw}", meta.generation)));
        if !is_taken(pass, service, &name) {
            service.next.progress = Health::Lacking(creating(&name));
            service.next.pending = ServeClusterStatus { ray_cluster_name: name, ..ServeClusterStatus::default() };
            break;
        }
    }
    if service.steps(pass).is_some() {
        service.next.pending.target_capacity = Some(0);
        shift::set_defaults(&mut service.next, true);
    }
}

fn creating(cluster: &str) -> Cause {
    Cause::starting(format!("creating RayCluster {cluster}"))
}

fn create(pass: &mut Pass, service: &mut Service, desired: &Desired) {
    let name = service.pending_name();
    let mut object = children::cluster(pass.resource, name, "rayClusterConfig");
    desired.revision.stamp(&mut object);
    desired.proxies.unwrap_or_default().stamp(&mut object);
    admission::stamp(service, &mut object);
    let starts_small = service.next.pending.target_capacity.is_some_and(|capacity| capacity < FULL);
    let groups = object.pointer_mut("/spec/workerGroupSpecs").and_then(Value::as_array_mut);
    for group in groups.filter(|_| starts_small).into_iter().flatten() {
        let least = group.get("minReplicas").cloned().unwrap_or(0.into());
        json::set(group, &["replicas"], least);
    }
    let presence = pass.ensure(Child::new(Kind::RayCluster, object, OnChange::Keep));
    service.next.progress = Health::Lacking(presence.problem().unwrap_or_else(|| creating(name)));
}

fn promote(pass: &Pass, service: &mut Service) {
    let is_incremental = service.steps(pass).is_some();
    let next = &mut service.next;
    next.active = std::mem::take(&mut next.pending);
    next.health = std::mem::take(&mut next.progress);
    shift::set_defaults(next, is_incremental);
    let note = format!("RayCluster {} now takes every request", next.active.ray_cluster_name);
    next.events.push(Event::normal("PromotedRayCluster", note));
}

fn roll_back(pass: &mut Pass, service: &mut Service, clusters: &Clusters, route: &Route) {
    let steps = service.steps(pass);
    if let Some(pending) = &clusters.pending {
        let has_served = pending.stored.last_traffic_migrated_time.is_some()
            || pending.stored.traffic_routed_percent.unwrap_or(0) > 0;
        if let (Some(steps), Some(active), true) = (steps, &clusters.active, has_served)
            && !shift::step(pass, service, steps, route, pending, active)
        {
            let message = format!("traffic is moving back to RayCluster {}", active.name());
            service.next.rollback = Some(match deadline::is_abandoned(service) {
                true => Cause::new(CauseKind::UpgradeDeadlineExceeded, message),
                false => Cause::plain("DesiredClusterSpecChanged", message),
            });
            return;
        }
        service.entry(pending.name()).unused = !has_served && !services::leads_to(pass, pending.name());
    }
    service.next.pending = ServeClusterStatus::default();
    service.next.progress = Health::Fine;
    shift::set_defaults(&mut service.next, steps.is_some());
}
