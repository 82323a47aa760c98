//! Whether dashboards that never answer hold up somebody else's job.

use anyhow::{Context, Result};
use rayward_testkit::{Dashboard, Kind, Ray};

use super::jobs::cluster_of;
use super::{is_complete, is_running, small_job};
use crate::results::Figure;
use crate::trial::{Node, Trial, now, pause};

/// How long each timed job runs. They fall evenly between polls that are 1 s apart, and 3 s apart too.
const LIVES: [f64; 5] = [0.3, 0.9, 1.5, 2.1, 2.7];
/// Until every hung dashboard has a request waiting.
const ONSET_SECONDS: f64 = 4.0;

pub fn run(trial: &mut Trial) -> Result<()> {
    let (namespaces, ray) = ([trial.namespace("shared")?], Ray::default());
    let namespace = &namespaces[0];
    let _node = Node::start(trial, &ray)?;
    trial.start_operator()?;
    let running = trial.sightings(Kind::RAY_JOB, namespace, is_running)?;
    let complete = trial.sightings(Kind::RAY_JOB, namespace, is_complete)?;
    let mean_time = |series: &str| -> Result<f64> {
        let mut total = 0.0;
        for (number, life) in LIVES.into_iter().enumerate() {
            let (name, applied) = (format!("{series}{number}"), now());
            trial.apply([(&**namespace, small_job(&name))])?;
            let seen = running.of(trial, &name)?;
            let cluster = cluster_of(trial, namespace, &name)?;
            let started = ray.start_time_on(&cluster).context("a job runs without a driver")?;
            pause(seen + life - now());
            let ended = now();
            ray.succeed_on(&cluster);
            total += (started.as_duration().as_secs_f64() - applied) + (complete.of(trial, &name)? - ended);
        }
        Ok(total / LIVES.len() as f64)
    };

    let alone = mean_time("alone")?;
    for job in trial.apply_many(&namespaces, trial.sizes.hung, small_job)? {
        running.of(trial, &job.name)?;
        ray.dashboard_of(&cluster_of(trial, namespace, &job.name)?, Dashboard::Hangs);
    }
    pause(ONSET_SECONDS);
    let beside = mean_time("beside")?;
    trial.outcome.note(Figure::AloneTime, alone);
    trial.outcome.note(Figure::HungDelay, beside - alone);
    Ok(())
}
