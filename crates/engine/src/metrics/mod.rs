//! What the engine counts. Nothing here affects a decision, and only a leader counts.
//!
//! A counter rises when this process's own write succeeds or when it sees a change, never because of a state that it
//! finds. So a restart or a change of leader counts nothing twice.

mod histogram;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::BTreeMap;
use std::time::Duration;

use rayward_core::pass::{Milestone, Plan};
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object};

pub use self::histogram::Histogram;
use self::usage::Namespaces;
pub use self::usage::{Counts, GpuTime, Usage};
use crate::index::Index;
use crate::queue::Key;

const WORK_BOUNDS: &[f64] = &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];
const READY_BOUNDS: &[f64] = &[2.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1200.0, 3600.0, 14400.0];
const TIDY_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Metrics {
    work: BTreeMap<Kind, Work>,
    namespaces: Namespaces,
    queued: BTreeMap<Key, Timestamp>,
    passes: BTreeMap<Key, Running>,
    blocked: BTreeMap<Key, String>,
    stalled: BTreeMap<Key, String>,
    /// By cluster, from when Ray first tells of a GPU until the cluster is gone.
    idle: BTreeMap<Key, GpuTime>,
    /// `None` until it leads.
    tidied: Option<Timestamp>,
}

/// The passes over one kind. A pass lasts until its last write is answered.
pub struct Work {
    pub queued: u64,
    pub finished: u64,
    /// Finished, with a wake-up time.
    pub postponed: u64,
    /// Ended by a panic, or with a write that failed.
    pub failed: u64,
    pub panics: u64,
    pub queue_time: Histogram,
    pub pass_time: Histogram,
    pub time_to_ready: Histogram,
}

struct Running {
    since: Timestamp,
    wakes: bool,
    has_failed: bool,
    milestones: Vec<Milestone>,
}

impl Metrics {
    pub fn work(&self) -> impl Iterator<Item = (Kind, &Work)> {
        self.work.iter().map(|(kind, work)| (*kind, work))
    }

    pub fn usage(&self) -> impl Iterator<Item = (&str, &Usage)> {
        self.namespaces.usage.iter().map(|(namespace, usage)| (namespace.as_str(), usage))
    }

    /// The kind, namespace, name and reason of each resource that is held up.
    pub fn blocked(&self) -> impl Iterator<Item = (Kind, &str, &str, &str)> {
        self.blocked.iter().map(|(key, reason)| (key.kind(), key.namespace(), key.name(), reason.as_str()))
    }

    /// The same for each that is stalled inside Ray.
    pub fn stalled(&self) -> impl Iterator<Item = (Kind, &str, &str, &str)> {
        self.stalled.iter().map(|(key, reason)| (key.kind(), key.namespace(), key.name(), reason.as_str()))
    }

    /// The namespace, name and idle GPUs of each cluster that has GPUs.
    pub fn idle(&self) -> impl Iterator<Item = (&str, &str, &GpuTime)> {
        self.idle.iter().map(|(key, time)| (key.namespace(), key.name(), time))
    }

    pub fn queue_depth(&self, kind: Kind) -> usize {
        self.queued.keys().filter(|key| key.kind() == kind).count()
    }

    /// When each pass that still waits for its writes began.
    pub fn unfinished(&self, kind: Kind) -> impl Iterator<Item = Timestamp> {
        self.passes.iter().filter(move |(key, _)| key.kind() == kind).map(|(_, pass)| pass.since)
    }

    pub(crate) fn new(kinds: impl Iterator<Item = Kind>) -> Self {
        let work = || Work {
            queued: 0,
            finished: 0,
            postponed: 0,
            failed: 0,
            panics: 0,
            queue_time: Histogram::new(WORK_BOUNDS),
            pass_time: Histogram::new(WORK_BOUNDS),
            time_to_ready: Histogram::new(READY_BOUNDS),
        };
        Self { work: kinds.map(|kind| (kind, work())).collect(), ..Self::default() }
    }

    /// Called whenever a leader is polled, with what has been queued since.
    pub(crate) fn advance(&mut self, arrivals: impl Iterator<Item = Key>, index: &Index, now: Timestamp) {
        if self.tidied.is_none() {
            for pod in index.all(Kind::Pod) {
                self.namespaces.track_gpus(&pod.meta.namespace, &pod.meta.name, Some(pod), now);
            }
        }
        if self.tidied.is_none_or(|tidied| time::between(tidied, now) >= TIDY_EVERY) {
            self.namespaces.forget_unused(index, now);
            self.tidied = Some(now);
        }
        for key in arrivals {
            self.count(key.kind(), |work| work.queued += 1);
            self.queued.insert(key, now);
        }
    }

    pub(crate) fn dequeued(&mut self, key: &Key, now: Timestamp) {
        if let Some(since) = self.queued.remove(key) {
            self.count(key.kind(), |work| work.queue_time.observe(time::between(since, now)));
        }
    }

    pub(crate) fn panicked(&mut self, key: &Key) {
        self.count(key.kind(), |work| (work.panics, work.failed) = (work.panics + 1, work.failed + 1));
    }

    pub(crate) fn planned(&mut self, key: &Key, plan: &mut Plan, now: Timestamp) {
        self.namespaces.of(key.namespace(), now);
        for (all, reason) in [(&mut self.blocked, plan.blocked.take()), (&mut self.stalled, plan.stalled.take())] {
            match reason {
                Some(reason) => all.insert(key.clone(), reason),
                None => all.remove(key),
            };
        }
        if plan.idle_gpus.is_some() || self.idle.contains_key(key) {
            self.idle.entry(key.clone()).or_default().set(plan.idle_gpus.unwrap_or(0.0), now);
        }
        let (wakes, milestones) = (plan.wake_at.is_some(), std::mem::take(&mut plan.milestones));
        self.passes.insert(key.clone(), Running { since: now, wakes, has_failed: false, milestones });
    }

    pub(crate) fn write_failed(&mut self, key: &Key) {
        if let Some(pass) = self.passes.get_mut(key) {
            pass.has_failed = true;
        }
    }

    /// The resource's own status, or else its record, has been written.
    pub(crate) fn stored(&mut self, key: &Key, is_status: bool, now: Timestamp) {
        let Some((pass, work)) = self.passes.get_mut(key).zip(self.work.get_mut(&key.kind())) else { return };
        for milestone in pass.milestones.extract_if(.., |milestone| milestone.is_in_status() == is_status) {
            let usage = self.namespaces.of(key.namespace(), now);
            match milestone {
                Milestone::Ready { since } => work.time_to_ready.observe(time::between(since, now)),
                Milestone::Ended { outcome } => *usage.jobs_ended.entry(outcome).or_default() += 1,
                Milestone::Failed(setback) | Milestone::Restarted(setback) => {
                    *usage.job_failures.entry(setback.cause).or_default() += 1;
                    usage.lost_gpu_seconds += setback.lost_gpu_seconds;
                }
            }
        }
    }

    pub(crate) fn finished(&mut self, key: &Key, now: Timestamp) {
        let Some(pass) = self.passes.remove(key) else { return };
        self.count(key.kind(), |work| {
            work.pass_time.observe(time::between(pass.since, now));
            match pass {
                Running { has_failed: true, .. } => work.failed += 1,
                Running { wakes: true, .. } => work.postponed += 1,
                _ => work.finished += 1,
            }
        });
    }

    /// The resource is gone.
    pub(crate) fn forget(&mut self, key: &Key) {
        self.blocked.remove(key);
        self.stalled.remove(key);
        self.idle.remove(key);
    }

    pub(crate) fn pod_changed(
        &mut self,
        (namespace, name): (&str, &str),
        [old, new]: [Option<&Object>; 2],
        now: Timestamp,
    ) {
        if [old, new].into_iter().flatten().filter_map(Object::pod).any(|pod| pod.gpus > 0) {
            self.namespaces.track_gpus(namespace, name, new, now);
        }
        if let Some((old, new)) = old.zip(new) {
            self.namespaces.count_failure(old, new, now);
        }
    }

    fn count(&mut self, kind: Kind, change: impl FnOnce(&mut Work)) {
        if let Some(work) = self.work.get_mut(&kind) {
            change(work);
        }
    }
}
