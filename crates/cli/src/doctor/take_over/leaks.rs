//! Clusters and pods that outlive what they were made for.

use std::collections::BTreeSet;

use rayward_core::pass::Verb;
use rayward_core::{Kind, Object, keys};

use crate::doctor::dry_run::{DryRun, Prediction};
use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Severity::{Note, Warning};
use crate::doctor::report::{Finding, Severity, Subject};
use crate::status::summary::has_ended;
use crate::words;

pub fn findings<'a>(inventory: &Inventory<'a>, adopted: &DryRun) -> Vec<Finding> {
    // A job may run, by `clusterSelector`, on the cluster that another has left.
    let jobs = inventory.cache.all(Kind::RayJob).map(|job| (job.meta.namespace.as_str(), inventory::job_status(job)));
    let unended = jobs.filter(|(_, status)| !has_ended(status));
    let in_use: BTreeSet<_> = unended.map(|(namespace, status)| (namespace, status.ray_cluster_name)).collect();
    let is_idle =
        |it: &&Object| it.meta.deleted.is_none() && !in_use.contains(&(&it.meta.namespace, it.meta.name.clone()));
    let clusters = inventory.cache.all(Kind::RayCluster).filter(is_idle).filter_map(|cluster| {
        let finding = match inventory.owner(cluster) {
            Some(job) if job.kind == Kind::RayJob => of_job(inventory, adopted, cluster, job)?,
            Some(_) => return None,
            None => orphan(cluster)?,
        };
        // The spec asks to keep this cluster, so warn only if it is expensive.
        let finding = finding.holding(inventory.own_pods(cluster));
        Some(if finding.holds.is_some_and(|it| it.gpus > 0) {
            Finding { severity: Warning, ..finding }
        } else {
            finding
        })
    });
    clusters.chain(pods_without_cluster(inventory)).collect()
}

fn of_job(inventory: &Inventory, adopted: &DryRun, cluster: &Object, job: &Object) -> Option<Finding> {
    let (status, name) = (inventory::job_status(job), &job.meta.name);
    let (prediction, eager) = (inventory.run.predictions.get(&job.into())?, adopted.predictions.get(&job.into())?);
    let state = status.job_deployment_status.as_str();
    let fact = match status.end_time {
        _ if status.ray_cluster_name != cluster.meta.name => format!("its RayJob {name} no longer uses it"),
        Some(ended) => {
            let reason = if status.reason.is_empty() { String::new() } else { format!(" ({})", status.reason) };
            format!("its RayJob {name} ended as {state}{reason} {}", words::ago(ended, inventory.now))
        }
        None => format!("its RayJob {name} is {state}"),
    };
    let clears = |prediction: &Prediction| {
        let deletes = [cluster, job].into_iter().any(|it| prediction.would(Verb::Delete, it).is_some());
        deletes || prediction.would(Verb::Update, cluster).is_some()
    };
    let leak = |severity: Severity, rest: &str| severity.on(cluster, "leak", format!("{fact}{rest}"));
    Some(if clears(prediction) {
        leak(Warning, ". Rayward would run the job's clean-up at once")
    } else if clears(eager) {
        leak(Warning, ", and KubeRay skips its clean-up. Rayward waits to be told").remedy(adopt(job))
    } else if inventory::has_ended(&status) && eager.wake_at.is_some() {
        // Its time to live has not run out.
        return None;
    } else if inventory::has_ended(&status) && status.ray_cluster_name == cluster.meta.name {
        leak(Note, ", and the spec asks for no further clean-up").remedy(delete(cluster))
    } else {
        leak(Warning, ", and nothing cleans up after it").remedy(delete(cluster))
    })
}

/// With an owner reference, the garbage collector is on its way.
fn orphan(cluster: &Object) -> Option<Finding> {
    let kind = cluster.meta.label(keys::ORIGIN_KIND).filter(|kind| ["RayJob", "RayService"].contains(kind))?;
    let name = cluster.meta.label(keys::ORIGIN_NAME).filter(|_| cluster.meta.owner.is_none())?;
    let message = format!("it was made for {kind} {name}, which owns it no more");
    Some(Note.on(cluster, "leak", message).remedy(delete(cluster)))
}

fn delete(cluster: &Object) -> String {
    format!("if nobody needs it: {}", Subject::from(cluster).kubectl("delete"))
}

fn pods_without_cluster(inventory: &Inventory) -> impl Iterator<Item = Finding> {
    inventory.pods.iter().filter_map(|((namespace, cluster), pods)| {
        let is_gone = inventory.beside(pods.first()?, Kind::RayCluster, cluster).is_none();
        let ownerless = pods.iter().copied().filter(|pod| pod.meta.owner.is_none() && pod.meta.deleted.is_none());
        let subject = Subject::new("RayCluster", namespace, cluster);
        let finding = Warning.on(subject, "leak", "it is gone, but its pods run on").holding(ownerless);
        let remedy = format!("kubectl delete -n {namespace} pods -l {}={cluster}", keys::CLUSTER);
        (is_gone && finding.holds.is_some()).then(|| finding.remedy(remedy))
    })
}

/// The remedy for what KubeRay has left undone.
pub fn adopt(resource: &Object) -> String {
    format!("to let Rayward act: {} rayward/adopt=Now", Subject::from(resource).kubectl("annotate"))
}
