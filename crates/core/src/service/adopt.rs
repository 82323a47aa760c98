//! Gives each cluster its entry in the record, and takes over those that KubeRay made without disturbing them.

use serde_json::{Value, json};

use super::basis::{Basis, Goal, SHAPE_HASH};
use super::record::{Deployed, Entry, Inherited, digest};
use super::site::{Site, Sites};
use super::status::ROLLBACK_IN_PROGRESS;
use super::{Service, Strategy, serve};
use crate::pass::Pass;

/// Returns whether the record must be stored before anything else. The status waits too: until then, its
/// `observedGeneration` tells whether KubeRay had seen the present spec.
pub fn plan(pass: &Pass, service: &mut Service, sites: &Sites) -> bool {
    let Some(goal) = service.goal else { return false };
    let rolls_back = service.stored.conditions.is_true(ROLLBACK_IN_PROGRESS);
    let favourite =
        if rolls_back || service.pending_name().is_empty() { service.active_name() } else { service.pending_name() };
    for site in sites.iter() {
        if site.basis.is_none() {
            *service.entry(site.name()) = inherit(pass, service, goal, site, favourite == site.name());
            service.next.record.inherited_front = Some(front_hash(service));
        }
        service.entry(site.name());
    }
    service.next.record.gateway |= service.steps(pass).is_some();
    service.next.record != *service.record
}

pub fn front_hash(service: &Service) -> String {
    digest(&json!(service.spec.serve_service).to_string())
}

/// `is_favourite` marks the cluster that KubeRay meant to serve the spec.
fn inherit(pass: &Pass, service: &Service, goal: &Goal, site: &Site, is_favourite: bool) -> Entry {
    let live: Value = site.object.field("spec").unwrap_or_default();
    let was_seen = service.stored.observed_generation == Some(pass.resource.meta.generation);
    let ignores_edits = matches!(service.strategy(pass), Strategy::None);
    let rolls_back = service.stored.conditions.is_true(ROLLBACK_IN_PROGRESS);
    // Had KubeRay found the cluster outdated, it would have named another. What differs then is a webhook's work.
    let was_approved = was_seen && !ignores_edits && !rolls_back;
    let is_current = is_favourite && (was_approved || goal.is_met_by(&live));
    let own = Basis::of(&live, &pass.resource.meta);
    // An edit of the tuning that KubeRay ignored stays ignored, until that field is edited again.
    let basis = if is_current { goal.basis.clone() } else { Basis { tuning: goal.basis.tuning.clone(), ..own } };
    let stamp = site.object.meta.annotation(SHAPE_HASH).unwrap_or_default().to_owned();
    let mut entry = Entry { inherited: Some(Inherited { stamp, basis }), ..Entry::default() };

    let runs_spec = was_seen && service.pending_name().is_empty() && (is_current || ignores_edits);
    let config = &service.spec.serve_config_v2;
    if let Some(body) = serve::body(config, site.stored.target_capacity).ok().filter(|_| runs_spec) {
        entry.config = serve::keepable(config);
        entry.deployed = Some(Deployed { body: digest(&body.text), time: site.object.meta.created });
    }
    entry
}
