//! The workloads. Each sets the scene, starts the operator unless it is the floor's turn, and notes its figures.

mod clusters;
mod drains;
mod history;
mod hung;
mod installed;
mod jobs;
mod largest;
mod page;
mod pool;
mod real_job;
mod retry;
mod strangers;
mod watching;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use rayward_testkit::{Json, Manifest, Value, job};
use serde::{Deserialize, Serialize};

use crate::contender::Family;
use crate::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// One RayJob on real Ray, in K8sJobMode and then in HTTPMode
    RealJob,
    /// The same from a pool, beside a bare submission to a head that is up
    Pool,
    /// The same with a driver that fails once, and is retried in place
    Retry,
    /// 24 tasks on real Ray, undisturbed and then while two nodes are drained
    Drains,
    /// 500 RayClusters of 5 pods, and a job that arrives meanwhile in another namespace
    Clusters,
    /// Those clusters, with the operator in a pod of the chart with its default values
    Installed,
    /// 300 RayJobs, which start, run for 30 s, and begin to end
    Jobs,
    /// One job alone, and then beside 20 hung dashboards
    Hung,
    /// 5,000 Secrets and 1,000 Services that are not Ray's
    Strangers,
    /// 5,000 RayClusters of 5 pods, and then a restart
    Large,
    /// 1,500 RayClusters of 100 pods, found by an operator that starts. It needs some 32 GB, and runs only if it is named
    Largest,
    /// One RayJob on real Ray that runs 100,000 tasks, watched for stalls and not
    Watching,
    /// 300 RayJobs that each write 10 kB of log a second into a folder, and then a store of 100,000 runs
    History,
    /// `rayward ui` in Chromium, with 5,000 RayJobs and a log of 100 MB
    Page,
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub clusters: usize,
    pub jobs: usize,
    pub hung: usize,
    pub secrets: usize,
    pub services: usize,
    pub large: usize,
    pub tasks: usize,
}

impl Sizes {
    pub fn at(scale: f64) -> Self {
        let [clusters, jobs, hung, secrets, services, tasks] =
            [500.0, 300.0, 20.0, 5000.0, 1000.0, 100_000.0].map(|full| ((full * scale).round() as usize).max(1));
        Self { clusters, jobs, hung, secrets, services, tasks, large: clusters::LARGE_FACTOR * clusters }
    }
}

impl Workload {
    /// What an operator keeps in memory, or is held up by, has no counterpart without one.
    pub fn suits(self, family: Family) -> bool {
        match self {
            Self::Pool | Self::Installed | Self::Largest | Self::Watching | Self::History | Self::Page => {
                family == Family::Rayward
            }
            _ => family != Family::Floor || !matches!(self, Self::Retry | Self::Drains | Self::Hung | Self::Strangers),
        }
    }

    pub fn needs_kubelet(self) -> bool {
        matches!(self, Self::RealJob | Self::Pool | Self::Retry | Self::Drains | Self::Watching | Self::Installed)
    }

    pub fn run(self, trial: &mut Trial) -> Result<()> {
        match self {
            Self::RealJob => real_job::run(trial),
            Self::Pool => pool::run(trial),
            Self::Installed => installed::run(trial),
            Self::Largest => largest::run(trial),
            Self::Retry => retry::run(trial),
            Self::Drains => drains::run(trial),
            Self::Clusters => clusters::run(trial),
            Self::Jobs => jobs::run(trial),
            Self::Hung => hung::run(trial),
            Self::Strangers => strangers::run(trial),
            Self::Large => clusters::run_large(trial),
            Self::Watching => watching::run(trial),
            Self::History => history::run(trial),
            Self::Page => page::run(trial),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// A head and a worker.
fn small_job(name: &str) -> Manifest {
    job(name).workers("small", 1).mode("HTTPMode")
}

fn is_ready(cluster: &Value) -> bool {
    cluster.text("/status/state") == "ready"
}

fn is_running(job: &Value) -> bool {
    job.text("/status/jobStatus") == "RUNNING"
}

fn is_complete(job: &Value) -> bool {
    job.text("/status/jobDeploymentStatus") == "Complete"
}
