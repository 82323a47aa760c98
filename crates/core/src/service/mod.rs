//! The RayService planner.
//!
//! The *active* cluster serves, and a *pending* one is being prepared to take over. The status names both. Any other
//! cluster is *retired*, and goes after a delay. A pass acts only on what is stored, in the status and in the
//! [`record`]: a transition is written first, and the next pass does what it permits.

mod accepted;
mod admission;
mod adopt;
mod cluster;
mod deadline;
mod endpoints;
mod finalize;
mod gateway;
mod head_label;
mod in_place;
mod migration;
mod record;
mod restore;
mod retire;
mod revision;
mod serve;
mod services;
mod shift;
mod stall;
mod state;
mod status;
mod suspend;
#[cfg(test)]
mod tests;
mod upgrade;

use rayward_api::{RayServiceSpec, RayServiceStatus, validate};

pub(crate) use self::cluster::{Clusters, ServeCluster, UpgradePhase};
pub(crate) use self::record::{Entry, Record};
pub(crate) use self::revision::{Desired, Revision, SpecMatch};
pub(crate) use self::state::{Health, Next, Service};
use crate::build::proxies::Location;
use crate::{Cause, Pass, report, takeover};

pub fn plan(pass: &mut Pass) {
    let meta = &pass.resource.meta;
    let stored: RayServiceStatus = match pass.resource.field("status") {
        Ok(stored) => stored,
        Err(_) if meta.deleted.is_some() => return finalize::plan(pass),
        // Taking it for a new service would retire the cluster that serves.
        Err(error) => return pass.warn_of(&Cause::classify("InvalidRayServiceStatus", error.to_string())),
    };
    let mut status = stored.clone();
    let options = report::options(pass, &mut status.conditions);
    if meta.deleted.is_some() {
        finalize::plan(pass);
        return status::write_refusal(pass, &stored, status);
    }
    let decoded = pass.resource.field::<RayServiceSpec>("spec");
    let checked = decoded.as_ref().map_err(Clone::clone);
    let error = checked.and_then(|spec| validate::service(&meta.for_validation(), spec, &pass.config.gates)).err();
    let acts = decoded.is_ok() && !options.paused;
    let desired = (acts && error.is_none()).then(|| Desired::of(pass.resource));
    let mut record: Record = crate::pass::record::read(meta).unwrap_or_default();
    if crate::pass::record::needs_moving(meta) {
        migration::complete(&mut record, meta);
    }
    let mut service = Service {
        spec: &decoded.unwrap_or_default(),
        desired: desired.as_ref(),
        invalid: report::validity(pass, &mut status.conditions, error.as_ref()),
        acts,
        options: &options,
        stored: &stored,
        record: &record,
        next: Next {
            record: record.clone(),
            active: status.active_service_status.take().unwrap_or_default(),
            pending: status.pending_service_status.take().unwrap_or_default(),
            status,
            ..Next::default()
        },
    };
    if acts {
        takeover::claim_orphans(pass, &options);
    }
    if !suspend::plan(pass, &mut service) && !restore::plan(pass, &mut service) {
        let clusters = Clusters::find(pass, &service);
        if adopt::plan(pass, &mut service, &clusters) {
            return store_record(pass, &service);
        }
        service.next.awaits_adoption = clusters.iter().any(|cluster| cluster.revision.is_none());
        advance(pass, &mut service, clusters);
    }
    store_record(pass, &service);
    service.write_status(pass);
}

fn advance(pass: &mut Pass, service: &mut Service, mut clusters: Clusters) {
    let phase = upgrade::phase(pass, service, &clusters);
    if let Some(active) = &mut clusters.active {
        let is_wanted = active.spec_match != SpecMatch::Differs || !service.upgrades(pass);
        let stays = is_wanted && matches!(phase, UpgradePhase::Steady | UpgradePhase::RollBack);
        active.follows_spec = stays || adopt::takes_config(service, phase);
        service.next.active = serve::plan(pass, service, active);
        service.next.health = active.health.clone();
    }
    if let Some(pending) = &mut clusters.pending {
        pending.follows_spec = phase == UpgradePhase::Forward;
        service.next.pending = serve::plan(pass, service, pending);
        service.next.progress = pending.health.clone();
    }
    for cluster in clusters.iter() {
        head_label::plan(pass, service, cluster);
        if !admission::plan(pass, service, cluster) {
            in_place::plan(pass, service, cluster);
        }
    }
    stall::plan(pass, service, &clusters);
    adopt::report_edit(pass, service, &clusters);
    services::plan(pass, service, &clusters, phase);
    let route = gateway::plan(pass, service, &clusters);
    upgrade::plan(pass, service, &clusters, phase, &route);
    deadline::plan(pass, service, &clusters, phase);
    retire::plan(pass, service, &clusters, phase);
    accepted::drop_annotation(pass, service, &clusters);
    let endpoints = endpoints::count(pass, service, &clusters);
    let has_proxies = clusters.active.as_ref().is_none_or(|active| active.proxies.location != Location::Disabled);
    service.set_conditions(pass, has_proxies.then_some(endpoints));
}

/// The status waits for this write, so whatever the record notes about a transition is stored before it.
fn store_record(pass: &mut Pass, service: &Service) {
    let (meta, next) = (&pass.resource.meta, &service.next);
    if !service.acts {
        return;
    }
    if service.desired.is_some() {
        pass.hold_finalizer(finalize::FINALIZER);
    }
    if let Some(why) = &next.deployed {
        crate::pass::record::write(pass, &next.record, why).event("ServeApplications");
    } else if next.record != *service.record || crate::pass::record::needs_moving(meta) {
        crate::pass::record::write(pass, &next.record, "note the state of its clusters");
    }
}
