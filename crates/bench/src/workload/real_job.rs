//! One job on real Ray: the time before its driver starts, plus the time until its end shows.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rayward_testkit::{DashboardClient, Json, Kind, Manifest, Value, json, object};

use super::{is_complete, small_job};
use crate::results::Figure;
use crate::trial::{Trial, now, pause, request};

const MODES: [(&str, Figure, Figure); 2] =
    [("K8sJobMode", Figure::K8sJobTime, Figure::K8sJobEnding), ("HTTPMode", Figure::HttpTime, Figure::HttpEnding)];
pub const ENTRYPOINT: &str = "sh /shared/driver.sh";
/// Between the floor's questions to Ray.
const POLL_SECONDS: f64 = 0.1;

pub fn run(trial: &mut Trial) -> Result<()> {
    let namespace = trial.namespace("real")?;
    if !trial.is_floor() {
        trial.start_operator()?;
    }
    for (mode, total, ending) in MODES {
        // Ray's first start on a node is the slower one, so the floor has as many as an operator.
        let times =
            if trial.is_floor() { floor(trial, &namespace)? } else { through_operator(trial, &namespace, mode)? };
        trial.outcome.note(total, times.start + times.ending);
        trial.outcome.note(ending, times.ending);
    }
    Ok(())
}

struct Times {
    start: f64,
    ending: f64,
}

/// A driver that writes down when it starts and ends, in a folder of the node.
pub struct Driver(PathBuf);

impl Driver {
    fn new(trial: &Trial) -> Result<Self> {
        // It outlasts any submitter's start-up, and ends at no particular point between two polls.
        let life = 8.0 + 3.0 * fastrand::f64();
        Self::running(trial, &format!("date +%s.%N >/shared/start\nsleep {life:.3}\ndate +%s.%N >/shared/end\n"))
    }

    pub fn running(trial: &Trial, script: &str) -> Result<Self> {
        let folder = trial.folder.join(format!("driver-{:08x}", fastrand::u32(..)));
        fs::create_dir(&folder)?;
        fs::write(folder.join("driver.sh"), script)?;
        fs::set_permissions(folder.join("driver.sh"), Permissions::from_mode(0o644))?;
        fs::set_permissions(&folder, Permissions::from_mode(0o777))?;
        Ok(Self(folder))
    }

    pub fn job(&self, name: &str) -> Manifest {
        small_job(name)
            .entrypoint(ENTRYPOINT)
            .in_head("/volumes/-", json!({"name": "shared", "hostPath": {"path": self.0}}))
            .in_head("/containers/0/volumeMounts/-", json!({"name": "shared", "mountPath": "/shared"}))
    }

    /// The time that it has written to this file.
    pub fn time(&self, name: &str) -> Result<f64> {
        Ok(fs::read_to_string(self.0.join(name)).context("the driver did not run")?.trim().parse()?)
    }

    fn times(&self, applied: f64, completed: f64) -> Result<Times> {
        Ok(Times { start: self.time("start")? - applied, ending: completed - self.time("end")? })
    }
}

fn through_operator(trial: &Trial, namespace: &str, mode: &str) -> Result<Times> {
    let (driver, name) = (Driver::new(trial)?, mode.to_lowercase());
    let (applied, completed) = complete(trial, namespace, &name, driver.job(&name).mode(mode))?;
    driver.times(applied, completed)
}

/// Runs a job and removes it. Returns when it was applied, and when it was seen `Complete`.
pub fn complete(trial: &Trial, namespace: &str, name: &str, job: Manifest) -> Result<(f64, f64)> {
    let has_ended = |job: &Value| is_complete(job) || job.text("/status/jobDeploymentStatus") == "Failed";
    let ended = trial.sightings(Kind::RAY_JOB, namespace, has_ended)?;
    let applied = now();
    trial.apply([(namespace, job)])?;
    let completed = ended.of(trial, name)?;
    let job = trial.get(Kind::RAY_JOB, namespace, name)?;
    ensure!(is_complete(&job), "the job failed: {}", job.text("/status/message"));
    // Kubernetes' garbage collector may not have discovered Ray's kinds yet, so the children are deleted by name.
    clear(trial, namespace, &[Kind::RAY_JOB, Kind::RAY_CLUSTER, Kind::JOB, Kind::POD])?;
    Ok((applied, completed))
}

/// Two bare pods with no probes, and a submission the moment that Ray shows both nodes.
fn floor(trial: &Trial, namespace: &str) -> Result<Times> {
    let driver = Driver::new(trial)?;
    let job = driver.job("floor");
    let group = |path: &str| job.json().at("/spec/rayClusterSpec").at(path);
    let applied = now();
    trial.apply([(namespace, bare_pod("head", group("/headGroupSpec"), "--head --dashboard-host=0.0.0.0"))])?;
    let ip = poll(trial, "the head's address", || {
        trial.get(Kind::POD, namespace, "head").ok()?.at("/status/podIP").as_str().map(str::to_owned)
    })?;
    trial.apply([(namespace, bare_pod("worker", group("/workerGroupSpecs/0"), &format!("--address={ip}:6379")))])?;

    let dashboard = DashboardClient::new(&ip);
    let call = |method, path, body: Value| Some(dashboard.call(method, path, &body).ok()?.json());
    poll(trial, "both nodes", || {
        let nodes = call("GET", "/api/v0/nodes", Value::Null)?;
        (nodes.items("/data/result/result").iter().filter(|node| node["state"] == "ALIVE").count() >= 2).then_some(())
    })?;
    poll(trial, "Ray to take the job", || {
        let reply = call("POST", "/api/jobs/", json!({"entrypoint": ENTRYPOINT, "submission_id": "floor"}))?;
        reply.get("submission_id").map(drop)
    })?;
    // Until the driver runs, questions would only take processor time from its start.
    trial.wait("the driver", 1, || driver.0.join("start").exists().then_some(()))?;
    let completed = poll(trial, "the driver's success", || {
        (call("GET", "/api/jobs/floor", Value::Null)?["status"] == "SUCCEEDED").then(now)
    })?;
    clear(trial, namespace, &[Kind::POD])?;
    driver.times(applied, completed)
}

fn bare_pod(name: &str, group: &Value, role: &str) -> Manifest {
    let params = group["rayStartParams"].as_object().into_iter().flatten();
    let option = |(name, value): (&String, &Value)| match value.text("") {
        "true" => format!("--{name}"),
        value => format!("--{name}={value}"),
    };
    let words = ["ray", "start", "--block"].into_iter().chain(role.split(' ')).map(str::to_owned);
    object(Kind::POD, name)
        .set("/spec", group["template"]["spec"].clone())
        .set("/spec/containers/0/command", words.chain(params.map(option)).collect::<Value>())
        .set("/spec/volumes/-", json!({"name": "shm", "emptyDir": {"medium": "Memory"}}))
        .set("/spec/containers/0/volumeMounts/-", json!({"name": "shm", "mountPath": "/dev/shm"}))
}

fn poll<T>(trial: &Trial, what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    trial.wait(what, 1, || {
        look().or_else(|| {
            pause(POLL_SECONDS);
            None
        })
    })
}

/// Leaves the processors to whatever is timed next.
pub fn clear(trial: &Trial, namespace: &str, kinds: &[Kind]) -> Result<()> {
    for collection in kinds.iter().map(|kind| kind.collection(namespace)) {
        // A pool may make another copy meanwhile.
        poll(trial, "the job's objects to go", || {
            request(trial.api.delete(&collection)).ok()?;
            request(trial.api.list(&collection)).ok().filter(Vec::is_empty)
        })?;
    }
    Ok(())
}
