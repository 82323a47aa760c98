//! Batch schedulers. The operator is configured with at most one, and each is one module that implements `Scheduler`.
//!
//! The functions for jobs take a `ClusterConfig` with the job's metadata and its `rayClusterSpec`.

mod gang;
mod hooks;
mod kai;
mod plugins;
mod volcano;
mod workload;
mod yunikorn;

use self::hooks::Scheduler;
use crate::Config;
use crate::config::BatchScheduler;

pub(crate) fn configured(config: &Config) -> &'static dyn Scheduler {
    match config.batch_scheduler {
        None => &KubeScheduler,
        Some(BatchScheduler::Volcano) => &volcano::Volcano,
        Some(BatchScheduler::YuniKorn) => &yunikorn::YuniKorn,
        Some(BatchScheduler::Kai) => &kai::Kai,
        Some(BatchScheduler::SchedulerPlugins) => &plugins::SchedulerPlugins,
        Some(BatchScheduler::Workload) => &workload::WorkloadAware,
    }
}

struct KubeScheduler;

impl Scheduler for KubeScheduler {}
