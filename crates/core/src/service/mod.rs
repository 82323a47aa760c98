//! The RayService planner.
//!
//! The *active* cluster serves, and a *pending* one is being prepared to take over. The status names both. Any other
//! cluster is *retired*, and goes after a delay. A pass acts only on what is stored, in the status and in the
//! [record](record): a transition is written first, and the next pass does what it permits.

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
mod status;
mod suspend;
#[cfg(test)]
mod tests;
mod upgrade;

use rayward_api::{
    ClusterUpgradeOptions, RayServiceSpec, RayServiceStatus, ServeClusterStatus, ServiceUpgradeType, validate,
};

use self::cluster::{Clusters, Health};
use self::record::Record;
use self::revision::Goal;
use self::upgrade::Course;
use crate::Cause;
use crate::build::proxies::Location;
use crate::options::Options;
use crate::pass::report;
use crate::pass::{Event, Pass};

/// One RayService during one pass.
struct Service<'a> {
    /// The default if it cannot be decoded.
    spec: &'a RayServiceSpec,
    /// `None` while the spec is invalid, or the service is only watched.
    goal: Option<&'a Goal>,
    invalid: Option<Cause>,
    /// False while it is paused, or its spec cannot be decoded.
    acts: bool,
    options: &'a Options,
    stored: &'a RayServiceStatus,
    record: &'a Record,
    next: Next,
}

/// What a pass wants stored.
#[derive(Default)]
struct Next {
    record: Record,
    /// Why the record changes, if Ray has accepted a configuration.
    deployed: Option<String>,
    status: RayServiceStatus,
    active: ServeClusterStatus,
    pending: ServeClusterStatus,
    /// How the service is serving.
    health: Health,
    /// How the pending cluster is coming along.
    progress: Health,
    rejection: Option<Cause>,
    outdated: Option<Cause>,
    rollback: Option<Cause>,
    /// A cluster from KubeRay has yet to be adopted, which needs KubeRay's `observedGeneration`.
    awaits_adoption: bool,
    events: Vec<Event>,
}

#[derive(Clone, Copy)]
enum Strategy<'a> {
    None,
    NewCluster,
    Incremental(&'a ClusterUpgradeOptions),
}

pub fn plan(pass: &mut Pass) {
    if report::is_managed_elsewhere(pass) {
        return;
    }
    let meta = &pass.resource.meta;
    let stored: RayServiceStatus = match pass.resource.field("status") {
        Ok(stored) => stored,
        Err(_) if meta.deleted.is_some() => return finalize::plan(pass),
        // Taking it for a new service would retire the cluster that serves.
        Err(error) => return pass.warn("InvalidRayServiceStatus", error.to_string()),
    };
    let mut status = stored.clone();
    let options = report::options(pass, &mut status.conditions);
    if meta.deleted.is_some() {
        finalize::plan(pass);
        return status::write_refusal(pass, &stored, status);
    }
    let decoded = pass.resource.field::<RayServiceSpec>("spec");
    let error = match &decoded {
        Ok(spec) => validate::service(&meta.for_validation(), spec, &pass.config.gates).err(),
        Err(error) => Some(error.clone()),
    };
    let acts = decoded.is_ok() && !options.paused;
    let goal = (acts && error.is_none()).then(|| Goal::of(pass.resource));
    let mut record: Record = crate::pass::record::read(meta).unwrap_or_default();
    if crate::pass::record::needs_moving(meta) {
        migration::complete(&mut record, meta);
    }
    let mut service = Service {
        spec: &decoded.unwrap_or_default(),
        goal: goal.as_ref(),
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
        pass.claim_orphans(options.adopt);
    }
    if !suspend::plan(pass, &mut service) && !restore::plan(pass, &mut service) {
        let clusters = Clusters::find(pass, &service);
        if adopt::plan(pass, &mut service, &clusters) {
            return record::store(pass, &service);
        }
        service.next.awaits_adoption = clusters.iter().any(|cluster| cluster.revision.is_none());
        advance(pass, &mut service, clusters);
    }
    record::store(pass, &service);
    service.write_status(pass);
}

fn advance(pass: &mut Pass, service: &mut Service, mut clusters: Clusters) {
    let course = upgrade::course(pass, service, &clusters);
    if let Some(active) = &mut clusters.active {
        active.follows_spec =
            course.keeps_active(active, service.strategy(pass)) || adopt::takes_config(service, course);
        service.next.active = serve::plan(pass, service, active);
        service.next.health = active.health.clone();
    }
    if let Some(pending) = &mut clusters.pending {
        pending.follows_spec = course == Course::Forward;
        service.next.pending = serve::plan(pass, service, pending);
        service.next.progress = pending.health.clone();
    }
    for cluster in clusters.iter() {
        head_label::plan(pass, service, cluster);
        if !admission::plan(pass, service, cluster) {
            in_place::plan(pass, service, cluster);
        }
    }
    adopt::report_edit(pass, service, &clusters);
    services::plan(pass, service, &clusters, course);
    let route = gateway::plan(pass, service, &clusters);
    upgrade::plan(pass, service, &clusters, course, &route);
    deadline::plan(pass, service, &clusters, course);
    retire::plan(pass, service, &clusters, course);
    migration::finish(pass, service, &clusters);
    let endpoints = endpoints::count(pass, service, &clusters);
    let has_proxies = clusters.active.as_ref().is_none_or(|active| active.proxies.location != Location::Disabled);
    service.set_conditions(pass, has_proxies.then_some(endpoints));
}

impl<'a> Service<'a> {
    fn strategy(&self, pass: &Pass) -> Strategy<'a> {
        let strategy = self.spec.upgrade_strategy.as_ref();
        match strategy.and_then(|strategy| strategy.type_) {
            Some(ServiceUpgradeType::NewCluster) => Strategy::NewCluster,
            Some(ServiceUpgradeType::NewClusterWithIncrementalUpgrade)
                if pass.config.gates.ray_service_incremental_upgrade =>
            {
                let steps = strategy.and_then(|strategy| strategy.cluster_upgrade_options.as_ref());
                steps.map_or(Strategy::None, Strategy::Incremental)
            }
            None if pass.config.zero_downtime => Strategy::NewCluster,
            _ => Strategy::None,
        }
    }

    fn steps(&self, pass: &Pass) -> Option<&'a ClusterUpgradeOptions> {
        match self.strategy(pass) {
            Strategy::Incremental(steps) => Some(steps),
            Strategy::None | Strategy::NewCluster => None,
        }
    }

    /// The stored name, or the empty string.
    fn active_name(&self) -> &'a str {
        self.stored.active_service_status.as_ref().map_or("", |active| &active.ray_cluster_name)
    }

    /// The stored name, or the empty string. The cluster may not exist yet.
    fn pending_name(&self) -> &'a str {
        self.stored.pending_service_status.as_ref().map_or("", |pending| &pending.ray_cluster_name)
    }
}
