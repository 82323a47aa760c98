//! A pool: its copies, what they hold while they wait, and how its jobs have fared.

use rayward_api::RayClusterStatus;
use rayward_core::pool::{FULL, Pool};
use rayward_core::{Cause, Config, Kind, pool_request};

use super::cluster;
use super::summary::{Health, PoolFigures, Scene, Summary};
use crate::snapshot::{Item, Snapshot};
use crate::words;

pub fn is_pool(cluster: &Item) -> bool {
    Pool::of(&cluster.object, &Config::default()).is_some()
}

pub fn score(hits: u64, misses: u64) -> String {
    format!("{}, {misses} {}", words::count(hits as usize, "hit"), if misses == 1 { "miss" } else { "misses" })
}

impl PoolFigures {
    /// `None` unless it is a pool.
    pub fn of(snapshot: &Snapshot, pool: &Item) -> Option<Self> {
        let mut figures = Self { size: Pool::of(&pool.object, &Config::default())?.size, ..Self::default() };
        for copy in snapshot.children(pool, Kind::RayCluster) {
            let is_ready =
                copy.status::<RayClusterStatus>().conditions.is_true("Ready") && copy.meta().deleted.is_none();
            figures.ready += usize::from(is_ready);
            let pods = snapshot.children(copy, Kind::Pod).into_iter().filter_map(|pod| pod.object.pod());
            for pod in pods.filter(|pod| pod.node.is_some() && !pod.is_finished()) {
                figures.gpus += f64::from(pod.gpus);
                figures.cpus += f64::from(pod.millicpus) / 1000.0;
            }
        }
        let jobs =
            snapshot.items().filter(|it| it.kind() == Kind::RayJob && it.meta().namespace == pool.meta().namespace);
        for request in jobs.filter_map(|job| pool_request(job.meta())).filter(|it| it.pool == pool.name()) {
            *(if request.miss.is_some() { &mut figures.misses } else { &mut figures.hits }) += 1;
        }
        Some(figures)
    }

    pub fn words(&self) -> String {
        let [gpus, cpus] = [self.gpus, self.cpus].map(|amount| (amount * 100.0).round() / 100.0);
        format!(
            "{}/{} ready, idling on {gpus} GPU and {cpus} CPU; {}",
            self.ready,
            self.size,
            score(self.hits, self.misses)
        )
    }
}

pub fn describe(scene: Scene, pool: &Item, summary: &mut Summary) {
    let (figures, conditions) =
        (PoolFigures::of(scene.snapshot, pool).unwrap_or_default(), pool.status::<RayClusterStatus>().conditions);
    summary.set(if figures.ready >= figures.size { Health::Healthy } else { Health::Working }, "Pool", figures.words());
    summary.children =
        scene.snapshot.children(pool, Kind::RayCluster).into_iter().map(|it| cluster::tree(scene, it)).collect();
    let trouble =
        conditions.get(FULL).filter(|_| !conditions.is_true(FULL)).map(Cause::from).filter(|it| !it.is_starting());
    if let Some(cause) = trouble {
        summary.add(scene.finding(if figures.ready == 0 { Health::Blocked } else { Health::Warning }, cause));
    }
    scene.flags(
        pool,
        &conditions,
        &["SpecInvalid", "OptionsInvalid", "Paused", "WriteRefused"],
        Health::Warning,
        summary,
    );
    summary.pool = Some(figures);
}
