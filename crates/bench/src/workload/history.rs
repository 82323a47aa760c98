//! Shipping many logs at once, and finding the newest of many runs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use rayward_testkit::{Json, Kind, Ray, Value, json};

use super::{is_complete, is_running, jobs, small_job};
use crate::results::Figure;
use crate::trial::{Node, Trial, now, pause};

const SECONDS: u32 = 60;
const NAMESPACES: usize = 10;
const MONTH: i64 = 30 * 24 * 3600;

pub fn run(trial: &mut Trial) -> Result<()> {
    let (namespaces, ray) = ([trial.namespace("logs")?], Ray::default());
    let store = trial.folder.join(format!("{}-history", namespaces[0]));
    let url = format!("file://{}", store.display());
    ray.streams_logs();
    let _node = Node::start(trial, &ray)?;
    trial.flags.push(format!("--history-store={url}"));
    trial.start_operator()?;
    let running = trial.sightings(Kind::RAY_JOB, &namespaces[0], is_running)?;
    let all = trial.apply_many(&namespaces, trial.sizes.jobs, small_job)?;
    running.of_all(trial, "running jobs", all.len())?;

    let (began, cpu, mut log) = (now(), trial.operator()?.cpu_seconds()?, String::new());
    for second in 1..=SECONDS {
        let line = |number| {
            format!(
                "{:-<99}\n",
                format!("epoch {second} step {number} loss=0.{:06} lr=0.001 ", fastrand::u32(..999_999))
            )
        };
        let text: String = (0..100).map(line).collect();
        ray.all_drivers_print(&text);
        log += &text;
        pause(began + f64::from(second) - now());
    }
    let cpu = trial.operator()?.cpu_seconds()? - cpu;
    let complete = trial.sightings(Kind::RAY_JOB, &namespaces[0], is_complete)?;
    for job in &all {
        ensure!(ray.succeed_on(&jobs::cluster_of(trial, job.namespace, &job.name)?), "{} has no driver", job.name);
    }
    complete.of_all(trial, "complete jobs", all.len())?;
    let records = || files(&store.join("v1").join(&namespaces[0]).join("runs"));
    let are_whole = |records: &Vec<Value>| records.iter().filter(|it| it["logEnd"] == "Whole").count() == all.len();
    let model = trial.wait("whole logs", all.len(), || records().ok().filter(are_whole))?.remove(0);
    trial.outcome.note(Figure::ShippingMemory, trial.operator()?.peak_megabytes()?);
    trial.outcome.note(Figure::ShippingCpu, cpu);
    trial.stop_operator();
    let read =
        |arguments: &[&str]| trial.command(arguments).env("RAYWARD_HISTORY_STORE", &url).output().map(|it| it.stdout);
    for job in &all {
        let run = ["logs", "-n", job.namespace, &job.name, "--attempt", "1"];
        ensure!(read(&run)?.ends_with(log.as_bytes()), "the log of {} is not whole", job.name);
    }

    fill(&store, model, trial.sizes.tasks)?;
    let began = now();
    let newest: Value = serde_json::from_slice(&read(&["history", "-A", "-o", "json"])?)?;
    let took = now() - began;
    ensure!(newest.items("/items").len() == 50, "history gave {newest}");
    trial.outcome.note(Figure::NewestRunsTime, took);
    Ok(fs::remove_dir_all(store)?)
}

fn files(runs: &Path) -> Result<Vec<Value>> {
    let hours = fs::read_dir(runs)?.flatten().filter_map(|hour| fs::read_dir(hour.path()).ok());
    hours.flatten().map(|file| Ok(serde_json::from_slice(&fs::read(file?.path())?)?)).collect()
}

/// Copies of a record, spread over the last month.
fn fill(store: &Path, mut record: Value, count: usize) -> Result<()> {
    let end = Timestamp::from_second(now() as i64)?;
    for number in 0..count {
        let began = end - SignedDuration::from_secs(MONTH * number as i64 / count as i64);
        let (namespace, name, id) =
            (format!("team-{}", number % NAMESPACES), format!("job-{number}"), format!("{number:012x}"));
        (record["namespace"], record["name"], record["id"]) = (json!(namespace), json!(name), json!(id));
        record["timeline"]["began"] = json!(began);
        let file =
            store.join(format!("v1/{namespace}/runs/{}_0001_{name}_{id}.json", began.strftime("%Y-%m-%dT%H/%M%S")));
        fs::create_dir_all(file.parent().context("a file has a folder")?)?;
        fs::write(file, record.to_string())?;
    }
    Ok(())
}
