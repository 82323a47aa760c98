//! What watching for stalls costs a real head that has run 100,000 tasks.
//!
//! While the tasks run, the head's CPU varies by far more than 1%. So the driver then keeps tasks waiting behind a busy
//! actor, which makes the operator ask its dearest questions, and the head is compared with the operator and without it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use rayward_testkit::{DashboardClient, Json, Kind, job, json};

use super::is_running;
use crate::results::Figure;
use crate::trial::{Trial, cpu_seconds, now, pause, request};

const PERIOD: u32 = 60;
/// The dearest question is asked only every few minutes.
const WATCHED_PERIODS: u32 = 3;
/// The head is still storing the tasks' events.
const SETTLING_SECONDS: f64 = 20.0;
const DRIVER: &str = "
import ray, sys, time
nap = ray.remote(lambda seconds: time.sleep(seconds))
ray.get(nap.remote(0))
open('/shared/began', 'w').close()
for _ in range(20):
    ray.get([nap.remote(0) for _ in range(int(sys.argv[1]) // 20)])
open('/shared/ended', 'w').close()
@ray.remote(num_cpus=1)
class Holder:
    def nap(self, seconds): time.sleep(seconds)
holder = Holder.remote()
ray.get(holder.nap.remote(0))
ray.get([holder.nap.remote(3600)] + [nap.remote(0) for _ in range(100)])
";

pub fn run(trial: &mut Trial) -> Result<()> {
    let (namespace, folder) =
        (trial.namespace("watched")?, trial.folder.join(format!("tasks-{:08x}", fastrand::u32(..))));
    trial.start_operator()?;
    fs::create_dir(&folder)?;
    fs::write(folder.join("driver.py"), DRIVER)?;
    fs::set_permissions(folder.join("driver.py"), Permissions::from_mode(0o644))?;
    fs::set_permissions(&folder, Permissions::from_mode(0o777))?;
    let manifest = job("tasks")
        .mode("HTTPMode")
        .entrypoint(&format!("python /shared/driver.py {}", trial.sizes.tasks))
        .in_cluster("/headGroupSpec/rayStartParams/num-cpus", "1")
        .in_head("/containers/0/env", json!([{"name": "RAY_AUTH_MODE", "value": "disabled"}]))
        .in_head("/volumes/-", json!({"name": "shared", "hostPath": {"path": folder}}))
        .in_head("/containers/0/volumeMounts/-", json!({"name": "shared", "mountPath": "/shared"}));
    trial.apply([(&*namespace, manifest)])?;
    let reached = |mark: &str, objects| trial.wait(mark, objects, || folder.join(mark).exists().then(now));

    let began = reached("began", 1)?;
    let head = request(trial.api.list(&Kind::POD.collection(&namespace)))?.pop().context("there is no head")?;
    let id = head.text("/status/containerStatuses/0/containerID").rsplit('/').next().unwrap_or_default();
    let before = container_seconds(id)?;
    let took = reached("ended", trial.sizes.tasks / 100)? - began;
    let busy = (container_seconds(id)? - before) / took;

    pause(SETTLING_SECONDS);
    let (audit, before) = (trial.audit_from_now()?, container_seconds(id)?);
    pause((WATCHED_PERIODS * PERIOD).into());
    let watched = (container_seconds(id)? - before) / f64::from(WATCHED_PERIODS);
    let requests = audit.tally(None)?.values().sum::<usize>();
    let job = trial.get(Kind::RAY_JOB, &namespace, "tasks")?;
    ensure!(is_running(&job) && job.condition("Stalled").is_null(), "the job says: {}", job.text("/status/message"));

    trial.stop_operator();
    let (dashboard, before) = (DashboardClient::new(head.text("/status/podIP")), container_seconds(id)?);
    let began = now();
    for second in 1..=PERIOD {
        // Following the job itself is not part of the cost.
        dashboard.job(job.text("/status/jobId"));
        pause(began + f64::from(second) - now());
    }
    let extra = watched - (container_seconds(id)? - before);
    trial.outcome.note(Figure::WatchingCpu, extra);
    trial.outcome.note(Figure::WatchingShare, 100.0 * extra / f64::from(PERIOD) / busy);
    trial.outcome.note(Figure::WatchingRequests, requests as f64);
    Ok(())
}

/// Of the processes that the container has now.
fn container_seconds(id: &str) -> Result<f64> {
    let read = |process: &fs::DirEntry, file| fs::read_to_string(process.path().join(file)).unwrap_or_default();
    let own = fs::read_dir("/proc")?.flatten().filter(|process| read(process, "cgroup").contains(id));
    let seconds: f64 = own.filter_map(|process| cpu_seconds(&read(&process, "stat"))).sum();
    ensure!(!id.is_empty() && seconds > 0.0, "/proc does not tell the head's CPU time");
    Ok(seconds)
}
