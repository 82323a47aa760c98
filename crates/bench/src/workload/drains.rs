//! A fixed amount of work on real Ray, first undisturbed, and then while a node is drained at intervals.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rayward_testkit::{DashboardClient, FIRST_NODE, Json, Kind, Manifest, cluster, json, pod};

use crate::results::Figure;
use crate::trial::{Trial, now, pause, request};

const WORKERS: usize = 2;
const SLOTS_PER_WORKER: usize = 2;
const TASKS: usize = 24;
const TASK_SECONDS: f64 = 5.0;
/// After the start of the work. A drain that is due while another runs follows it at once.
const DRAINS_AT: [f64; 2] = [3.0, 18.0];
/// The head has the first node.
const NODES: [&str; 2] = ["lab-2", "lab-3"];
const HOSTNAME: &str = "kubernetes.io/hostname";

pub fn run(trial: &mut Trial) -> Result<()> {
    let namespace = trial.namespace("drains")?;
    trial.start_operator()?;
    let shared = trial.folder.join(&namespace);
    open_folder(&shared)?;
    fs::write(shared.join("work.py"), include_str!("drains.py"))?;
    fs::set_permissions(shared.join("work.py"), Permissions::from_mode(0o644))?;
    trial.apply([(&*namespace, manifest(&shared))])?;
    let cluster = trial
        .wait("the cluster", 1, || trial.get(Kind::RAY_CLUSTER, &namespace, "work").ok().filter(super::is_ready))?;
    let dashboard = DashboardClient::new(cluster.text("/status/head/podIP"));

    let calm = Work::start(trial, &dashboard, shared.join("calm"))?.finish(trial)?;
    let work = Work::start(trial, &dashboard, shared.join("drained"))?;
    let mut drains = Vec::new();
    for at in DRAINS_AT {
        pause(work.start + at - now());
        drains.push(drain(trial, &namespace)?);
    }
    let drained = work.finish(trial)?;

    let tries = work.tries()?;
    let lost = || tries.iter().filter(|it| !it.is_done);
    let explained = calm + missing_worker_seconds(&drains, &tries, work.start + drained) / WORKERS as f64;
    for (figure, value) in [
        (Figure::UndisturbedTime, calm),
        (Figure::ExplainedTime, explained),
        (Figure::DrainedTime, drained),
        (Figure::LostTasks, lost().count() as f64),
        (Figure::LostTaskSeconds, lost().map(|it| it.end - it.start).fold(0.0, |sum, it| sum + it)),
    ] {
        trial.outcome.note(figure, value);
    }
    Ok(())
}

fn open_folder(folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    Ok(fs::set_permissions(folder, Permissions::from_mode(0o777))?)
}

fn manifest(shared: &Path) -> Manifest {
    let volume = json!({"name": "shared", "hostPath": {"path": shared}});
    let mount = json!({"name": "shared", "mountPath": "/shared"});
    let no_token = json!({"name": "RAY_AUTH_MODE", "value": "disabled"});
    let place =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": NODES}]}]});
    let mut manifest = cluster("work")
        .workers("small", WORKERS as u32)
        .in_head("/nodeSelector", json!({HOSTNAME: FIRST_NODE}))
        .in_group("/rayStartParams/num-cpus", SLOTS_PER_WORKER.to_string())
        .in_group("/template/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution", place);
    for group in ["/headGroupSpec", "/workerGroupSpecs/0"] {
        let in_pod = |path| format!("{group}/template/spec{path}");
        // Ray's own drain on SIGTERM stays on, as users have it.
        let mut env = manifest.json().at("/spec").items(&in_pod("/containers/0/env")).to_vec();
        env.retain(|variable| variable["name"] != "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S");
        env.push(no_token.clone());
        manifest = manifest
            .in_cluster(&in_pod("/containers/0/env"), env)
            .in_cluster(&in_pod("/volumes/-"), volume.clone())
            .in_cluster(&in_pod("/containers/0/volumeMounts/-"), mount.clone());
    }
    manifest
}

/// When it began, and the workers that it took.
struct Drain {
    time: f64,
    pods: Vec<String>,
}

/// Drains the node of the oldest worker, and gives it back.
fn drain(trial: &Trial, namespace: &str) -> Result<Drain> {
    let mut workers = request(trial.api.list(&Kind::POD.collection(namespace)))?;
    workers.retain(|it| pod::is_worker(it) && !it.is_terminating());
    let oldest = workers.iter().min_by_key(|it| it.text("/metadata/creationTimestamp")).context("no worker is left")?;
    let node = oldest.text("/spec/nodeName");
    let pods = workers.iter().filter(|it| it.text("/spec/nodeName") == node).map(|it| it.name().to_owned()).collect();
    let time = now();
    for arguments in [&["drain", node, "--delete-emptydir-data"][..], &["uncordon", node]] {
        let status = Command::new("kubectl").args(arguments).stdout(Stdio::null()).status()?;
        ensure!(status.success(), "kubectl {arguments:?}: {status}");
    }
    Ok(Drain { time, pods })
}

struct Work {
    folder: PathBuf,
    start: f64,
}

/// One try of one task.
struct Try {
    pod: String,
    start: f64,
    end: f64,
    is_done: bool,
}

impl Work {
    fn start(trial: &Trial, dashboard: &DashboardClient, folder: PathBuf) -> Result<Self> {
        open_folder(&folder)?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let entrypoint = format!("python /shared/work.py /shared/{name} {TASKS} {TASK_SECONDS}");
        let job = json!({"entrypoint": entrypoint, "submission_id": name});
        trial.wait("Ray to take the work", 1, || {
            dashboard.call("POST", "/api/jobs/", &job).ok().filter(|reply| reply.code == 200)
        })?;
        let start = trial.wait("the work to start", 1, || time_in(&folder.with_extension("start")))?;
        Ok(Self { folder, start })
    }

    /// Returns how long it took.
    fn finish(&self, trial: &Trial) -> Result<f64> {
        Ok(trial.wait("the work to end", 1, || time_in(&self.folder.with_extension("end")))? - self.start)
    }

    fn tries(&self) -> Result<Vec<Try>> {
        let mut tries = Vec::new();
        for file in fs::read_dir(&self.folder)? {
            let file = file?;
            let (name, notes) = (file.file_name().to_string_lossy().into_owned(), fs::read_to_string(file.path())?);
            let (pod, start) = name.split_once('.').context("a task's file has no time in its name")?;
            let (start, end) = (start.parse()?, notes.lines().rev().find_map(|line| line.parse().ok()));
            tries.push(Try { pod: pod.into(), start, end: end.unwrap_or(start), is_done: notes.ends_with("done\n") });
        }
        Ok(tries)
    }
}

fn time_in(file: &Path) -> Option<f64> {
    fs::read_to_string(file).ok()?.parse().ok()
}

/// A worker is missing from its last moment of work until the next new worker's first, or until the `end`.
fn missing_worker_seconds(drains: &[Drain], tries: &[Try], end: f64) -> f64 {
    let of = |pod: &str| tries.iter().filter(|it| it.pod == pod).collect::<Vec<_>>();
    let mut arrivals: Vec<f64> =
        tries.iter().filter(|it| of(&it.pod).iter().all(|other| other.start >= it.start)).map(|it| it.start).collect();
    arrivals.sort_by(f64::total_cmp);
    let mut arrivals = arrivals.into_iter().skip(WORKERS);
    let departures = drains.iter().flat_map(|drain| drain.pods.iter().map(|pod| (pod, drain.time)));
    let departures = departures.map(|(pod, time)| of(pod).iter().map(|it| it.end).fold(time, f64::max));
    departures.map(|left| (arrivals.next().unwrap_or(end) - left).max(0.0)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_is_missing_from_a_workers_last_work_until_its_replacements_first() {
        let tries = [("a", 0.0, 5.0), ("b", 0.1, 20.0), ("c", 9.0, 14.0), ("c", 14.0, 30.0)];
        let tries = tries.map(|(pod, start, end)| Try { pod: pod.into(), start, end, is_done: true });
        let drains = [(3.0, "a"), (18.0, "b")].map(|(time, pod)| Drain { time, pods: vec![pod.into()] });
        assert_eq!(missing_worker_seconds(&drains, &tries, 30.0), (9.0 - 5.0) + (30.0 - 20.0));
    }
}
