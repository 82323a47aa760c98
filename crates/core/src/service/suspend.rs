//! `spec.suspend`: deletes everything that the service made. Once begun, that is finished before a resume.

use rayward_api::ServeClusterStatus;

use super::state::{ROLLBACK_IN_PROGRESS, SUSPENDING, UPGRADE_IN_PROGRESS};
use super::status::INITIALIZING;
use super::{Record, Service};
use crate::pass::report::READY;
use crate::{Cause, Kind, Pass, Verb, report};

const SUSPENDED: &str = "Suspended";
const IN_PROGRESS: &str = "SuspendInProgress";
const COMPLETE: &str = "SuspendComplete";

/// Returns whether suspension is all that this pass is about.
pub fn plan(pass: &mut Pass, service: &mut Service) -> bool {
    let stored = &service.stored.conditions;
    let (is_suspending, is_suspended) = (stored.is_true(SUSPENDING), stored.is_true(SUSPENDED));
    if !service.acts || !(is_suspending || is_suspended || service.spec.suspend) {
        return is_suspending || is_suspended;
    }
    if is_suspended && !service.spec.suspend {
        resume(pass, service);
    } else if !is_suspending && !is_suspended {
        service.next.record.gateway |= service.steps(pass).is_some();
        let requested = Cause::plain("SuspendRequested", "spec.suspend is set");
        report_stop(pass, service, IN_PROGRESS, &requested);
    } else if let Some(remains) = delete_children(pass, service) {
        report_stop(pass, service, IN_PROGRESS, &Cause::plain(IN_PROGRESS, remains));
    } else {
        service.next.record = Record::default();
        report_stop(pass, service, COMPLETE, &Cause::plain(COMPLETE, "its clusters and Services are gone"));
    }
    true
}

/// Returns what is still there.
fn delete_children(pass: &mut Pass, service: &Service) -> Option<String> {
    let gateway_kinds = [Kind::HttpRoute, Kind::Gateway].into_iter().filter(|_| service.record.gateway);
    let mut remains = None;
    for kind in [Kind::RayCluster, Kind::Service].into_iter().chain(gateway_kinds) {
        for child in pass.owned(kind) {
            let name = &child.meta.name;
            if child.meta.deleted.is_none() {
                pass.delete(child, "the service is suspended").event(kind.name());
            }
            let refusal = pass.refused(Verb::Delete, kind, name).map(|cause| cause.text());
            remains.get_or_insert(refusal.unwrap_or_else(|| format!("waiting for {kind} {name} to go")));
        }
    }
    // Whoever frees quota on `Suspended` counts on the pods being gone.
    remains.or_else(|| {
        let pods: Vec<_> = service.record.clusters.keys().flat_map(|cluster| pass.pods_of(cluster)).collect();
        let mut own = pods.into_iter().filter(|pod| pod.meta().owner.is_some());
        own.find(|pod| !pod.is_given_up(pass)).map(|pod| format!("waiting for {} to go", pod.title()))
    })
}

fn report_stop(pass: &Pass, service: &mut Service, stage: &str, cause: &Cause) {
    let next = &mut service.next;
    (next.active, next.pending) = (ServeClusterStatus::default(), ServeClusterStatus::default());
    (next.status.num_serve_endpoints, next.status.service_status) = (None, String::new());
    service.clear_problems();
    let conditions = &mut service.next.status.conditions;
    for kind in [READY, UPGRADE_IN_PROGRESS, ROLLBACK_IN_PROGRESS] {
        report::set(pass, conditions, kind, false, &Cause::plain(stage, "spec.suspend has stopped the service"));
    }
    report::set(pass, conditions, SUSPENDING, stage != COMPLETE, cause);
    if stage == COMPLETE || conditions.is_true(SUSPENDED) {
        report::set(pass, conditions, SUSPENDED, stage == COMPLETE, cause);
    }
}

fn resume(pass: &Pass, service: &mut Service) {
    let conditions = &mut service.next.status.conditions;
    let resumed = Cause::plain("RayServiceResumed", "spec.suspend is no longer set");
    report::set(pass, conditions, SUSPENDED, false, &resumed);
    for kind in [READY, UPGRADE_IN_PROGRESS] {
        // The initializing timeout runs from the transition time.
        conditions.remove(kind);
        report::set(pass, conditions, kind, false, &Cause::plain(INITIALIZING, "the service is resuming"));
    }
}
