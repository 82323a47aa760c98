//! From the apply of a job to its driver's start, on a copy from a pool and with a bare submission to such a copy.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rayward_testkit::{DashboardClient, Json, Kind, Value, json, object};

use super::is_ready;
use super::real_job::{Driver, ENTRYPOINT, clear};
use crate::results::Figure;
use crate::trial::{Trial, now, pause, request};

const CASES: [(&str, Figure); 3] =
    [("", Figure::BareStart), ("HTTPMode", Figure::HttpWarmStart), ("K8sJobMode", Figure::K8sJobWarmStart)];
/// Ray goes on starting for a moment after it is ready.
const SETTLING_SECONDS: f64 = 4.0;

pub fn run(trial: &mut Trial) -> Result<()> {
    let namespace = &trial.namespace("warm")?;
    trial.start_operator()?;
    for (mode, figure) in CASES {
        let driver = Driver::running(trial, "date +%s.%N >/shared/start\n")?;
        let (name, list) =
            (format!("warm{}", mode.to_lowercase()), |kind: Kind| request(trial.api.list(&kind.collection(namespace))));
        let job = driver.job(&format!("{name}job")).mode(mode).annotate("rayward/pool", &name);
        let pool = object(Kind::RAY_CLUSTER, &name).set("/spec", job.json()["spec"]["rayClusterSpec"].clone());
        trial.apply([(&**namespace, pool.set("/spec/suspend", true).annotate("rayward/pool-size", "1"))])?;
        let copy = trial.wait("a ready copy", 1, || {
            pause(0.5);
            list(Kind::RAY_CLUSTER).ok()?.into_iter().find(is_ready)
        })?;
        let secret =
            list(Kind::SECRET)?.into_iter().find(|it| it.name().starts_with(copy.name())).context("it has no token")?;
        let token = String::from_utf8(BASE64_STANDARD.decode(secret.text("/data/auth_token"))?)?;
        pause(SETTLING_SECONDS);
        let began = now();
        if mode.is_empty() {
            let head = DashboardClient::new(copy.text("/status/head/podIP")).with_token(&token);
            let reply = head.post("/api/jobs/", &json!({"entrypoint": ENTRYPOINT}));
            ensure!(reply.code == 200, "Ray refused the job: {}", reply.body);
        } else {
            trial.apply([(&**namespace, job)])?;
        }
        let started = trial.wait("the driver", 1, || driver.time("start").ok())?;
        let has_copy = |job: &Value| job["status"]["rayClusterName"] == copy.name();
        ensure!(list(Kind::RAY_JOB)?.iter().all(has_copy), "the job has started cold");
        trial.outcome.note(figure, started - began);
        clear(trial, namespace, &[Kind::RAY_JOB, Kind::RAY_CLUSTER, Kind::JOB, Kind::POD])?;
    }
    Ok(())
}
