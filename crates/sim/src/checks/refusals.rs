//! What the promises mean while a policy refuses one kind of write.
//!
//! Nothing can be asked of a status that cannot be written, nor of a RayCronJob under KubeRay's CRDs, which have no
//! field for it.

use rayward_api::{DeploymentStatus, SubmissionMode};
use rayward_core::Kind;

use super::ledger::{JobHistory, is_tended, messages};
use super::{Debts, Ledger, Verdict};
use crate::actors::policy::REFUSAL;
use crate::actors::{dashboard, ray, serve};
use crate::api::{Install, Stored};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const WITHIN: Millis = 10 * SECOND;
const GOES_ON_WITHIN: Millis = 15 * SECOND;

/// P3: the status has the refusal's words while they apply, and what needs no refused write goes on.
pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    if world.admission.0.is_none() {
        return Ok(());
    }
    let is_over = world.admission.in_force(world.now).is_none();
    for resource in Kind::RESOURCES.into_iter().flat_map(|kind| world.api.all(kind)).filter(|it| is_tended(it)) {
        let says_so = messages(resource).any(|message| message.contains(REFUSAL));
        let can_say = resource.kind != Kind::RayCronJob || world.api.install == Install::Rayward;
        if world.is_refused(resource.uid) && can_say && !says_so {
            debts.owe(resource, "does not say that a write is refused", 0, WITHIN)?;
        }
        if is_over && says_so && !is_history(ledger, resource) {
            debts.owe(resource, "still tells of a refusal that is over", 0, WITHIN)?;
        }
    }
    // A silent Ray holds things up for reasons of its own.
    if world.faults.ray.until > 0 || world.ray.heads.values().any(|head| head.hung_until > 0) {
        return Ok(());
    }
    ledger.tended_jobs().try_for_each(|job| audit_job(world, job, debts))?;
    audit_services(world, ledger, debts)
}

/// Whether the words are only in the account of a failure that the refusal caused.
fn is_history(ledger: &Ledger, resource: &Stored) -> bool {
    let status = resource.status();
    let has_failed = match ledger.services.get(&resource.uid) {
        Some(service) => service.has_timed_out() || service.holds("UpgradeAbandoned"),
        None => matches!(status["jobDeploymentStatus"].text(), "Failed" | "Retrying"),
    };
    let warning = status["message"].text().split_once(" -- warning: ").map_or("", |(_, warning)| warning);
    has_failed && !warning.contains(REFUSAL) && status["conditions"].item_with("type", "WriteRefused").is_null()
}

/// A job on a cluster of its own needs no finalizer.
fn audit_job(world: &World, job: &JobHistory, debts: &mut Debts) -> Verdict {
    let (object, phase) = (&job.object, job.phase());
    let is_free = job.is_valid && object.deleted.is_none() && object.owner.is_none() && job.shared_cluster().is_none();
    if is_free && phase == DeploymentStatus::New {
        debts.owe(object, "does not begin", 0, GOES_ON_WITHIN)?;
    }
    let can_submit = job.spec.submission_mode == SubmissionMode::Http
        && matches!(phase, DeploymentStatus::Initializing | DeploymentStatus::Running)
        && job.clusters(world).any(|it| it.status()["state"] == "ready" && is_open(world, &it.name))
        && job.clusters(world).all(|it| world.is_whole(it.uid));
    if is_free && can_submit && world.ray.drivers_of(object.uid).next().is_none() {
        debts.owe(object, "does not start its driver", 0, GOES_ON_WITHIN)?;
    }
    Ok(())
}

fn audit_services(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    let is_serve_well = world.serve.failing_until == 0 && world.serve.refusing_until == 0;
    for service in ledger.tended_services().filter(|it| is_serve_well && !it.is_stopping()) {
        let Some(active) = service.active(world).filter(|it| service.wants(it) && is_open(world, &it.name)) else {
            continue;
        };
        if !serve::is_invalid(service.path()) && serve::application_of(world, active.uid).is_none() {
            debts.owe(&service.object, "does not give its new head the configuration", 0, GOES_ON_WITHIN)?;
        }
    }
    Ok(())
}

fn is_open(world: &World, cluster: &str) -> bool {
    let head = ray::head_of(world, cluster).filter(|head| super::ledger::is_up(&head.object));
    head.is_some_and(|head| dashboard::is_open(world, world.ray.heads[&head.object.uid].session))
}
