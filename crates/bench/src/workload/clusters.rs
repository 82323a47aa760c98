//! Many clusters at once.

use anyhow::Result;
use rayward_testkit::{Kind, Manifest, Ray, cluster};

use super::{is_ready, small_job};
use crate::results::Figure;
use crate::trial::floor::{MODEL, Model, Replica};
use crate::trial::{Node, Trial, now};

/// The large run has so many namespaces, each as full as the smaller run's one. Kubernetes' own controllers compare
/// each pod with every Service of its namespace.
pub const LARGE_FACTOR: usize = 10;

pub fn manifest(name: &str) -> Manifest {
    cluster(name).workers("small", 4)
}

pub fn run(trial: &mut Trial) -> Result<()> {
    let namespaces = [trial.namespace("many")?];
    if trial.is_floor() {
        return floor(trial, &namespaces, Figure::ClustersTime);
    }
    let aside = trial.namespace("aside")?;
    let _node = Node::start(trial, &Ray::default())?;
    trial.start_operator()?;
    let ready = trial.sightings(Kind::RAY_CLUSTER, &namespaces[0], is_ready)?;
    let (audit, cpu, began) = (trial.audit_from_now()?, trial.operator()?.cpu_seconds()?, now());
    let count = apply(trial, &namespaces)?.len();
    // The operator's backlog is at its longest now.
    let arrived = now();
    trial.apply([(&*aside, small_job("newcomer"))])?;
    let ended = ready.of_all(trial, "ready clusters", count)?;
    trial.wait_for_quiet()?;
    let served = audit.pods_made(&aside, 2)?;
    let (cpu, memory) = (trial.operator()?.cpu_seconds()? - cpu, trial.operator()?.peak_megabytes()?);
    let outcome = &mut trial.outcome;
    outcome.requests = audit.tally(Some(&aside))?;
    outcome.note(Figure::ClustersTime, ended - began);
    outcome.note(Figure::ClustersCpu, cpu);
    outcome.note(Figure::ClustersMemory, memory);
    outcome.note(Figure::ClustersRequests, outcome.requests.values().sum::<usize>() as f64);
    outcome.note(Figure::NewcomerTime, served - arrived);
    Ok(())
}

pub fn run_large(trial: &mut Trial) -> Result<()> {
    let namespaces = (0..LARGE_FACTOR).map(|number| trial.namespace(&format!("many{number}")));
    let namespaces = namespaces.collect::<Result<Vec<_>>>()?;
    if trial.is_floor() {
        return floor(trial, &namespaces, Figure::LargeTime);
    }
    let _node = Node::start(trial, &Ray::default())?;
    trial.start_operator()?;
    let ready = trial.sightings(Kind::RAY_CLUSTER, scope(&namespaces), is_ready)?;
    let (audit, cpu, began) = (trial.audit_from_now()?, trial.operator()?.cpu_seconds()?, now());
    let count = apply(trial, &namespaces)?.len();
    let ended = ready.of_all(trial, "ready clusters", count)?;
    trial.wait_for_quiet()?;
    let (cpu, memory) = (trial.operator()?.cpu_seconds()? - cpu, trial.operator()?.peak_megabytes()?);
    trial.outcome.requests = audit.tally(None)?;

    trial.stop_operator();
    let restarted = now();
    trial.restart_operator()?;
    // Its name and its namespace come last in every order.
    trial.apply([(&*namespaces[LARGE_FACTOR - 1], manifest("z"))])?;
    let served = ready.of(trial, "z")?;
    trial.wait_for_quiet()?;
    let memory = memory.max(trial.operator()?.peak_megabytes()?);
    trial.outcome.note(Figure::LargeTime, ended - began);
    trial.outcome.note(Figure::LargeCpuPerTenth, cpu / LARGE_FACTOR as f64);
    trial.outcome.note(Figure::LargeMemory, memory);
    trial.outcome.note(Figure::RestartTime, served - restarted);
    Ok(())
}

fn floor(trial: &mut Trial, namespaces: &[String], figure: Figure) -> Result<()> {
    let node = Node::start(trial, &Ray::default())?;
    let model = Model::make(trial, manifest(MODEL), is_ready)?;
    let ready = trial.sightings(Kind::RAY_CLUSTER, scope(namespaces), is_ready)?;
    let began = now();
    let replicas = apply(trial, namespaces)?;
    model.create_children(trial, &node, &replicas)?;
    model.write_statuses(trial, &replicas)?;
    let ended = ready.of_all(trial, "ready clusters", replicas.len())?;
    trial.outcome.note(figure, ended - began);
    Ok(())
}

fn apply<'a>(trial: &Trial, namespaces: &'a [String]) -> Result<Vec<Replica<'a>>> {
    trial.apply_many(namespaces, trial.sizes.clusters, manifest)
}

/// What the namespaces' names begin with.
pub fn scope(namespaces: &[String]) -> &str {
    namespaces[0].trim_end_matches('0')
}
