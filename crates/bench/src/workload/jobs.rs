//! Many jobs at once: their start, the cost of following them, and how soon an ending shows.

use anyhow::{Context, Result, ensure};
use rayward_testkit::{DashboardClient, Json, Kind, Ray, json};

use super::{is_complete, is_running, small_job};
use crate::results::Figure;
use crate::trial::floor::{MODEL, Model, Replica};
use crate::trial::{Node, Trial, now, pause};

const RUNNING_SECONDS: f64 = 30.0;
const ENDINGS: usize = 60;
/// Endings are spread evenly over this time, which is a multiple of each operator's time between polls.
const ENDING_SECONDS: f64 = 9.0;

pub fn run(trial: &mut Trial) -> Result<()> {
    let (namespaces, ray) = ([trial.namespace("many")?], Ray::default());
    // So that they are watched for stalls.
    ray.drivers_connect();
    let node = Node::start(trial, &ray)?;
    if trial.is_floor() {
        return floor(trial, &node, &namespaces);
    }
    trial.start_operator()?;
    let running = trial.sightings(Kind::RAY_JOB, &namespaces[0], is_running)?;
    let (audit, began) = (trial.audit_from_now()?, now());
    let jobs = trial.apply_many(&namespaces, trial.sizes.jobs, small_job)?;
    let ended = running.of_all(trial, "running jobs", jobs.len())?;
    ensure!(ray.starts() == jobs.len(), "{} jobs started {} drivers", jobs.len(), ray.starts());
    drop(running);
    trial.wait_for_quiet()?;
    trial.outcome.requests = audit.tally(None)?;
    trial.outcome.note(Figure::JobsTime, ended - began);
    trial.outcome.note(Figure::JobsRequests, trial.outcome.requests.values().sum::<usize>() as f64);

    let (audit, cpu) = (trial.audit_from_now()?, trial.operator()?.cpu_seconds()?);
    pause(RUNNING_SECONDS);
    let cpu = trial.operator()?.cpu_seconds()? - cpu;
    trial.outcome.note(Figure::RunningCpu, cpu);
    trial.outcome.note(Figure::RunningRequests, audit.tally(None)?.values().sum::<usize>() as f64);

    let ending = mean_ending(trial, &ray, &jobs[..ENDINGS.min(jobs.len())])?;
    trial.outcome.note(Figure::EndingTime, ending);
    Ok(())
}

pub fn cluster_of(trial: &Trial, namespace: &str, job: &str) -> Result<String> {
    Ok(trial.get(Kind::RAY_JOB, namespace, job)?.text("/status/rayClusterName").to_owned())
}

fn mean_ending(trial: &Trial, ray: &Ray, jobs: &[Replica]) -> Result<f64> {
    let complete = trial.sightings(Kind::RAY_JOB, jobs[0].namespace, is_complete)?;
    let clusters = jobs.iter().map(|job| cluster_of(trial, job.namespace, &job.name)).collect::<Result<Vec<_>>>()?;
    let mut total = 0.0;
    for cluster in &clusters {
        pause(ENDING_SECONDS / jobs.len() as f64);
        total -= now();
        ensure!(ray.succeed_on(cluster), "{cluster} has no driver");
    }
    for job in jobs {
        total += complete.of(trial, &job.name)?;
    }
    Ok(total / jobs.len() as f64)
}

fn floor(trial: &mut Trial, node: &Node, namespaces: &[String]) -> Result<()> {
    let model = Model::make(trial, small_job(MODEL), is_running)?;
    let running = trial.sightings(Kind::RAY_JOB, &namespaces[0], is_running)?;
    let began = now();
    let jobs = trial.apply_many(namespaces, trial.sizes.jobs, small_job)?;
    model.create_children(trial, node, &jobs)?;
    for job in &jobs {
        let head = node.head_ip(&model.cluster_of(job).context("the model has no cluster")?)?;
        let reply = DashboardClient::new(&head.to_string()).post("/api/jobs/", &json!({"entrypoint": "true"}));
        ensure!(reply.code == 200, "Ray refused a job: {}", reply.body);
    }
    model.write_statuses(trial, &jobs)?;
    let ended = running.of_all(trial, "running jobs", jobs.len())?;
    trial.outcome.note(Figure::JobsTime, ended - began);
    Ok(())
}
