//! P5: status is current. Within 10 s of a change it describes the present spec, pods and driver, a fault that has
//! passed leaves no mark, and an outcome is final.
//!
//! The 10 s count only while the operator is healthy. Pods are judged by what their kubelets have reported, because
//! nobody can see that a node is dead before Kubernetes says so.

use rayward_api::DeploymentStatus;
use rayward_core::{Kind, keys};
use serde_json::Value;

use super::ledger::{ClusterHistory, JobHistory, record_of, wanted_pods};
use super::{Debts, Ledger, Verdict};
use crate::actors::policy::Access;
use crate::actors::ray::{Driver, Ending};
use crate::api::{Change, Stored};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const WITHIN: Millis = 10 * SECOND;
const KUBELET_REPORTS_WITHIN: Millis = 2 * SECOND;

pub fn check_write(_: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let Some(job) = ledger.jobs.get(&change.object.uid).filter(|job| job.has_ended()) else { return Ok(()) };
    let (old, new) = (job.object.status(), change.object.status());
    let changed =
        ["jobDeploymentStatus", "reason", "endTime", "succeeded", "failed"].into_iter().find(|it| old[it] != new[it]);
    changed.map_or(Ok(()), |field| Err(format!("{} changes its {field} after it has ended", change.object)))
}

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    for cluster in ledger.tended_clusters().filter(|it| it.object.deleted.is_none()) {
        audit_generation(&cluster.object, debts)?;
        audit_cluster(world, cluster, debts)?;
    }
    for job in ledger.tended_jobs().filter(|it| it.object.deleted.is_none()) {
        audit_generation(&job.object, debts)?;
        audit_job(world, job, debts)?;
    }
    Ok(())
}

pub fn audit_generation(resource: &Stored, debts: &mut Debts) -> Verdict {
    let (generation, status) = (&resource.metadata()["generation"], resource.status());
    let conditions = status["conditions"].items().iter().filter(|condition| condition["type"] != keys::RECORD);
    if conditions.chain([status]).any(|part| part["observedGeneration"] != *generation) {
        debts.owe(resource, "describes an earlier generation", generation.count(), WITHIN)?;
    }
    Ok(())
}

fn holds(status: &Value, condition: &str) -> bool {
    status["conditions"].item_with("type", condition)["status"] == "True"
}

fn audit_cluster(world: &World, cluster: &ClusterHistory, debts: &mut Debts) -> Verdict {
    let (object, status) = (&cluster.object, cluster.object.status());
    if holds(status, "SpecInvalid") == cluster.is_valid {
        debts.owe(object, "is wrong about its spec's validity", cluster.is_valid.into(), WITHIN)?;
    }
    // A submitter sidecar that has exited leaves the head unready, and Ray up.
    if !cluster.is_valid || object.label(keys::SUBMISSION_MODE) == "SidecarMode" {
        return Ok(());
    }
    let ready = |group| cluster.pods(world, group).filter(|pod| holds(pod.status(), "Ready")).count();
    // A pod that has ended, and that the spec has no place for, stays only while its deletion is refused.
    let has_ended = |pod: &Stored| world.pods.get(&pod.uid).is_some_and(|it| it.has_ended());
    let mut pods = world.api.children(object.uid, Kind::Pod).filter(|pod| pod.deleted.is_none() && !has_ended(pod));
    let is_ready = ready(keys::HEAD_GROUP) == 1
        && cluster.has_head_service(world)
        && cluster.groups().iter().all(|group| ready(group["groupName"].text()) >= wanted_pods(group))
        && pods.all(|pod| holds(pod.status(), "Ready"));
    if holds(status, "Ready") != is_ready {
        // A suspension that has begun is finished, even if it is called off.
        let needs = [(Access::UpdateStatus, Kind::RayCluster), (Access::Delete, Kind::Pod)];
        let needs = &needs[..if holds(status, "RayClusterSuspending") { 2 } else { 1 }];
        debts.owe_write(needs, object, "has the wrong Ready condition", is_ready.into(), WITHIN)?;
    }
    Ok(())
}

fn audit_job(world: &World, job: &JobHistory, debts: &mut Debts) -> Verdict {
    let (object, status, phase) = (&job.object, job.object.status(), job.phase());
    let has_conditions = status.get("conditions").is_some();
    for (condition, is_so) in [("Complete", DeploymentStatus::Complete), ("Failed", DeploymentStatus::Failed)] {
        if has_conditions && holds(status, condition) != (phase == is_so) {
            return Err(format!("{object} is {phase}, and its {condition} condition disagrees"));
        }
    }
    if phase == DeploymentStatus::ValidationFailed && job.is_valid {
        debts.owe(object, "is still ValidationFailed", 0, WITHIN)?;
    }
    if job.was_rerun_by_user {
        return Ok(());
    }
    // Nobody can see that a node is dead before Kubernetes says so.
    let has_lost_its_head = |driver: &&Driver| {
        driver.end.is_some_and(|end| end.how == Ending::Lost)
            && !world.ray.is_fault_tolerant(driver.session)
            && world.ray.head_in(driver.session).is_none()
            && !world.pods.values().any(|pod| pod.lost && pod.object.deleted.is_none())
    };
    let is_running = phase == DeploymentStatus::Running && status["jobStatus"] == "RUNNING";
    if let Some(driver) = job.driver(world).filter(has_lost_its_head).filter(|_| is_running) {
        debts.owe(object, "stays RUNNING, and its head is gone", driver.submitted, WITHIN + KUBELET_REPORTS_WITHIN)?;
    }
    let Some(driver) =
        job.driver(world).filter(|it| phase == DeploymentStatus::Running && job.can_ask_about(world, it))
    else {
        return Ok(());
    };
    // With fault tolerance Ray goes on listing a dead driver, and a status that tells of the loss knows better.
    let is_known_lost = !driver.record.is_terminal()
        && driver.end.is_some_and(|end| end.how == Ending::Lost)
        && record_of(object).contains("\"loss\"");
    if status["jobStatus"] != driver.record.as_str() && !is_known_lost {
        debts.owe(object, "does not show what Ray says of its driver", driver.record as u64, WITHIN)?;
    }
    if status.get("jobStatusCheckFailureStartTime").is_some() {
        debts.owe(object, "still says that Ray does not answer", 0, WITHIN)?;
    }
    Ok(())
}
