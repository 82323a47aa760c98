//! Gives each cluster its entry in the record. For one that KubeRay made, this finds what it was made from, and
//! [`takeover`](crate::takeover) decides which differences from the spec wait.

use serde_json::json;

use super::record::{Deployed, Inherited, digest};
use super::revision::SHAPE_HASH;
use super::state::ROLLBACK_IN_PROGRESS;
use super::{Clusters, Desired, Entry, Revision, ServeCluster, Service, SpecMatch, UpgradePhase, migration, serve};
use crate::Pass;
use crate::takeover::leftover;
use crate::takeover::service::HeldEdit;

/// Returns whether the record must be stored before anything else. The status waits too: until then, its
/// `observedGeneration` tells whether KubeRay had seen the present spec.
pub fn plan(pass: &Pass, service: &mut Service, clusters: &Clusters) -> bool {
    let Some(desired) = service.desired else { return false };
    migration::rehash(service, desired);
    let rolls_back = service.stored.conditions.is_true(ROLLBACK_IN_PROGRESS);
    let intended =
        if rolls_back || service.pending_name().is_empty() { service.active_name() } else { service.pending_name() };
    for cluster in clusters.iter() {
        if cluster.revision.is_none() {
            let entry = inherit(pass, service, desired, cluster, intended == cluster.name());
            let differs =
                entry.inherited.as_ref().is_some_and(|it| desired.spec_match(&it.revision) == SpecMatch::Differs);
            if differs && service.upgrades(pass) && intended == cluster.name() && !was_seen(pass, service) {
                let config = Some(digest(&service.spec.serve_config_v2));
                service.next.record.held_edit = Some(HeldEdit { shape: desired.revision.shape.clone(), config });
            }
            *service.entry(cluster.name()) = entry;
            service.next.record.inherited_services = Some(services_hash(service));
        }
        service.entry(cluster.name());
    }
    // An edit waits only while there is a cluster that it would replace.
    let has_cluster = clusters.active.is_some() || (service.active_name().is_empty() && clusters.pending.is_some());
    let edit = service.next.record.held_edit.take().filter(|_| has_cluster);
    service.next.record.held_edit = edit
        .and_then(|it| it.remaining(service.options, &desired.revision.shape, &digest(&service.spec.serve_config_v2)));
    service.next.record.gateway |= service.steps(pass).is_some();
    service.next.record != *service.record
}

/// Whether the active cluster gets the spec's Serve configuration while an edit is held.
pub fn takes_config(service: &Service, phase: UpgradePhase) -> bool {
    phase == UpgradePhase::Steady && service.record.held_edit.as_ref().is_some_and(|edit| edit.config.is_none())
}

pub fn report_edit(pass: &mut Pass, service: &mut Service, clusters: &Clusters) {
    let Some(edit) = &mut service.next.record.held_edit else { return };
    // If Ray has lost its configuration with its head, the spec's is the only one left to deploy.
    edit.config.take_if(|_| clusters.active.as_ref().is_some_and(|active| active.is_empty));
    service.next.outdated = Some(HeldEdit::report(pass));
}

fn was_seen(pass: &Pass, service: &Service) -> bool {
    service.stored.observed_generation == Some(pass.resource.meta.generation)
}

/// Whether KubeRay's Services stay as they are. Once they do not, they never do again.
pub fn holds_services(service: &mut Service, cluster: &ServeCluster) -> bool {
    let recorded = service.record.inherited_services.as_ref();
    let holds =
        cluster.entry.inherited.is_some() && leftover::waits(service.options, recorded, &services_hash(service));
    service.next.record.inherited_services.take_if(|_| !holds);
    holds
}

fn services_hash(service: &Service) -> String {
    digest(&json!(service.spec.serve_service).to_string())
}

/// `is_intended` marks the cluster that KubeRay meant to serve the spec.
fn inherit(pass: &Pass, service: &Service, desired: &Desired, cluster: &ServeCluster, is_intended: bool) -> Entry {
    let live = cluster.object.spec();
    let was_seen = was_seen(pass, service);
    let ignores_edits = !service.upgrades(pass);
    let rolls_back = service.stored.conditions.is_true(ROLLBACK_IN_PROGRESS);
    // KubeRay saw this spec and made no new cluster. So any difference comes from a webhook.
    let was_approved = was_seen && !ignores_edits && !rolls_back;
    let is_current = is_intended && (was_approved || desired.is_met_by(&live));
    let own = Revision::of(&live, &pass.resource.meta);
    // An edit of the tuning that KubeRay ignored stays ignored, until that field is edited again.
    let revision =
        if is_current { desired.revision.clone() } else { Revision { tuning: desired.revision.tuning.clone(), ..own } };
    let stamp = cluster.object.meta.annotation(SHAPE_HASH).unwrap_or_default().to_owned();
    let mut entry = Entry { inherited: Some(Inherited { stamp, revision }), ..Entry::default() };
    if service.stored.observed_generation.is_none() {
        // It was restored, and its copy of the configuration with it.
        entry.accepted.clone_from(&cluster.entry.accepted);
    }

    let runs_spec = was_seen && service.pending_name().is_empty() && (is_current || ignores_edits);
    let config = &service.spec.serve_config_v2;
    if let Some(body) = serve::body(config, cluster).ok().filter(|_| runs_spec) {
        entry.accept(config);
        entry.deployed = Some(Deployed { body: digest(&body.text), time: cluster.object.meta.created });
    }
    entry
}
