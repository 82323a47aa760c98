//! What the promises other than P7 mean for a RayService.
//!
//! It assumes that a service has gone as far as it can if its image or application is broken, if it needs a cluster
//! that is stranded, or if a head is unready because of a sidecar that will not restart.

use rayward_core::Kind;
use serde_json::Value;

use super::ledger::{ServiceHistory, image_of, messages};
use super::p8_settles::{demand, has_dead_sidecar};
use super::{Debts, Ledger, Verdict, p5_current_status};
use crate::actors::kubelet::{Obstacle, Role};
use crate::actors::policy::{Access, REFUSAL};
use crate::actors::serve::{self, FULL};
use crate::actors::{endpoints, gateway};
use crate::api::{Change, Stored};
use crate::clock::{self, Millis, SECOND};
use crate::json::{self, Json};
use crate::world::World;

const WITHIN: Millis = 10 * SECOND;
/// An operator that has just started gives a cluster 10 s to show that it is ready.
const TIME_OUT_WITHIN: Millis = 20 * SECOND;
const LEAST_DELETION_DELAY: Millis = 5 * SECOND;
const LAST_ARRIVAL: Millis = 3 * SECOND;

/// P3: a pending cluster's trouble is named.
pub fn audit_causes(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for service in ledger.tended_services().filter(|service| !service.is_stopping()) {
        let Some(pending) = service.pending(world).filter(|_| !service.holds("RollbackInProgress")) else { continue };
        let mut heads = world.pods.values().filter(|it| it.role == Role::Head && it.object.owner == Some(pending.uid));
        if let Some(head) = heads.find(|head| head.obstacle == Some(Obstacle::Image) && head.object.deleted.is_none())
            && !says(service, head.name())
            && !world
                .pods
                .values()
                .any(|it| it.lost && it.object.owner == Some(pending.uid) && says(service, it.name()))
            && ![serve::REJECTION, serve::PASSING_REJECTION, REFUSAL, "exceeded quota"]
                .iter()
                .any(|it| says(service, it))
        {
            debts.owe(&service.object, "does not name the pod that holds it up", head.object.version, WITHIN)?;
        }
    }
    Ok(())
}

/// P4: timers fire, whatever Ray answers and however often the operator restarts.
pub fn audit_timers(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for service in ledger.tended_services() {
        let object = &service.object;
        let asked = object.spec()["rayClusterDeletionDelaySeconds"].count() * SECOND;
        let delay = (LAST_ARRIVAL + asked).max(LEAST_DELETION_DELAY);
        for (cluster, retirement) in &service.retired {
            if retirement.noted.is_some_and(|noted| noted + delay <= world.now) {
                debts.owe_write(
                    &[(Access::Delete, Kind::RayCluster)],
                    &ledger.clusters[cluster].object,
                    "outlives its deletion delay",
                    0,
                    WITHIN,
                )?;
            }
        }
        let is_past = |since: &Value, annotation| {
            let seconds = object.annotation(annotation).trim_end_matches('s').parse::<u64>().ok();
            let due = clock::parse(since.text()).zip(seconds).map(|(since, seconds)| since + seconds * SECOND);
            due.filter(|due| *due <= world.now && !service.is_stopping())
        };
        let ready = service.condition("Ready");
        if let Some(due) = is_past(&ready["lastTransitionTime"], "ray.io/initializing-timeout")
            && ready["reason"] == "Initializing"
        {
            debts.owe(object, "goes on past its initializing timeout", due, TIME_OUT_WITHIN)?;
        }
        if let Some(pending) = service.active(world).and(service.pending(world))
            && let Some(due) = is_past(&pending.metadata()["creationTimestamp"], "rayward/upgrade-deadline")
            && object.status()["pendingServiceStatus"]["lastTrafficMigratedTime"].is_null()
        {
            debts.owe(object, "goes on past its upgrade deadline", due, TIME_OUT_WITHIN)?;
        }
    }
    Ok(())
}

/// P5.
pub fn audit_status(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for service in ledger.tended_services().filter(|service| service.object.deleted.is_none()) {
        p5_current_status::audit_generation(&service.object, debts)?;
        let named = service.active(world).map(|active| [Some(active), service.pending(world)]);
        let backends = named.into_iter().flatten().flatten().flat_map(|it| world.api.children(it.uid, Kind::Service));
        let is_ready =
            service.fronts(world).chain(backends).any(|it| endpoints::listed(world, it.uid).next().is_some());
        if !service.is_stopping() && service.holds("Ready") != is_ready {
            debts.owe(&service.object, "has the wrong Ready condition", is_ready.into(), WITHIN)?;
        }
    }
    Ok(())
}

/// P6: an edit of a group's bounds leaves what the autoscaler and Kueue wrote.
pub fn check_write(_: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let is_services = |it: &&Stored| it.owner.is_some_and(|owner| ledger.services.contains_key(&owner));
    let Some(old) = change.old.as_deref().filter(|old| old.kind == Kind::RayCluster).filter(is_services) else {
        return Ok(());
    };
    let without_bounds = |cluster: &Stored| {
        let mut spec = cluster.spec().clone();
        for group in spec.get_mut("workerGroupSpecs").and_then(Value::as_array_mut).into_iter().flatten() {
            json::take(group, "minReplicas");
            json::take(group, "maxReplicas");
        }
        spec
    };
    if old.spec() == change.object.spec() || without_bounds(old) == without_bounds(&change.object) {
        return Ok(());
    }
    Err(format!("the operator overwrites what others wrote to {old}"))
}

/// Whether a cluster's pods cannot all be ready, through no fault of the operator's.
pub fn is_held_up(world: &World, ledger: &Ledger, cluster: &Stored) -> bool {
    world.lineage.last_owner(cluster).is_some_and(|owner| ledger.services.contains_key(&owner))
        && (world.serve.stranded.contains(&cluster.uid)
            || serve::application_of(world, cluster.uid).is_none_or(|application| application.running == 0))
}

/// P8: exactly the wanted cluster and configuration remain, or the status says why not.
pub fn check_settled(world: &World, service: &ServiceHistory) -> Result<(), &'static str> {
    let (object, clusters) = (&service.object, service.clusters(world).count());
    if object.spec()["suspend"].is_true() {
        let has_children = world.api.everything().any(|child| child.owner == Some(object.uid));
        return demand(!has_children && service.holds("Suspended"), "is not suspended");
    }
    if service.has_timed_out() {
        return demand(clusters == 0, "has timed out, and has a cluster");
    }
    let has_timeout = !object.annotation("ray.io/initializing-timeout").is_empty();
    demand(!has_timeout || service.condition("Ready")["reason"] != "Initializing", "has yet to time out")?;
    let (active, pending) = (service.active(world), service.pending(world));
    demand(clusters == active.iter().chain(&pending).count(), "keeps a retired cluster")?;
    if service.clusters(world).any(|cluster| has_dead_sidecar(world, cluster.uid)) {
        return Ok(());
    }
    let Some(active) = active else { return check_stuck(service, pending.ok_or("has no cluster")?) };
    let is_wanted = service.wants(active);
    let is_stranded = world.serve.stranded.contains(&active.uid);
    let application = serve::application_of(world, active.uid).filter(|_| !is_stranded);
    demand(is_stranded || application.is_some(), "has an active cluster with no application")?;
    let is_sound = application.is_some_and(|application| !serve::is_broken(&application.deployment.path));
    match pending {
        Some(_) if service.holds("RollbackInProgress") => return demand(!is_sound, "does not finish its rollback"),
        Some(_) if is_wanted => return Err("keeps a pending cluster that is not wanted"),
        Some(pending) => {
            check_stuck(service, pending)?;
            let has_all_traffic = gateway::share(world, &pending.name) == FULL;
            let has_deadline = !object.annotation("rayward/upgrade-deadline").is_empty();
            demand(!has_deadline || has_all_traffic, "does not abandon its upgrade")?;
            if has_all_traffic {
                return Ok(());
            }
        }
        None if is_wanted => check_wanted(world, service, active)?,
        None => demand(service.holds("UpgradeAbandoned"), "does not upgrade")?,
    }
    demand(!is_sound || (serve::serves(world, active.uid) && service.leads_to(world, active)), "does not serve")
}

/// The pending cluster is the wanted one, and cannot become ready.
fn check_stuck(service: &ServiceHistory, pending: &Stored) -> Result<(), &'static str> {
    demand(image_of(pending.spec()) == service.image(), "has the wrong pending cluster")?;
    let causes = [
        (serve::is_missing(service.image()), Obstacle::Image.reason()),
        (serve::is_broken(service.path()), serve::IMPORT_ERROR),
        (serve::is_invalid(service.path()), serve::REJECTION),
    ];
    demand(causes.iter().any(|(applies, _)| *applies), "does not promote its pending cluster")?;
    demand(causes.iter().any(|(applies, words)| *applies && says(service, words)), "does not say what holds it up")
}

fn check_wanted(world: &World, service: &ServiceHistory, active: &Stored) -> Result<(), &'static str> {
    let spec = service.object.spec();
    let (wanted, live) = (&spec["rayClusterConfig"]["workerGroupSpecs"][0], &active.spec()["workerGroupSpecs"][0]);
    demand(["minReplicas", "maxReplicas"].iter().all(|it| wanted[it] == live[it]), "has a cluster with old bounds")?;
    if !service.is_incremental() {
        let (custom, fronts) = (&spec["serveService"]["metadata"], service.fronts(world).collect::<Vec<_>>());
        let [front] = fronts[..] else { return Err("does not have exactly one serve Service") };
        let is_current = custom.get("name").is_none_or(|name| *name == *front.name)
            && front.label("edit") == custom["labels"]["edit"].text();
        demand(is_current, "has an outdated serve Service")?;
    }
    let application = serve::application_of(world, active.uid);
    let Some(application) = application.filter(|_| !world.serve.stranded.contains(&active.uid)) else { return Ok(()) };
    if serve::is_invalid(service.path()) {
        return demand(says(service, serve::REJECTION), "does not show Ray's error");
    }
    demand(!service.holds("ServeConfigInvalid"), "calls a valid configuration invalid")?;
    demand(application.deployment.path == service.path(), "runs another application than its spec's")?;
    demand(application.deployment.capacity == FULL, "does not run at full capacity")
}

fn says(service: &ServiceHistory, words: &str) -> bool {
    messages(&service.object).any(|message| message.contains(words))
}
