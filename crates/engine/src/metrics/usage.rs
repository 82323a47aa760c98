//! What has happened in each namespace: to its jobs, its pods and its GPUs.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object, Phase};

use crate::index::Index;
use crate::subscriptions::topic;

/// How long the counters of a namespace outlive its last resource, so that their final values are scraped.
const KEPT_FOR: Duration = Duration::from_secs(900);

// Counters start at zero, because Prometheus misses a rise from nothing.
const OUTCOMES: [&str; 3] = ["Succeeded", "Failed", "Stopped"];
const JOB_CAUSES: [&str; 7] = [
    "AppFailed",
    "SubmissionFailed",
    "DeadlineExceeded",
    "PreRunningDeadlineExceeded",
    "JobStatusCheckTimeoutExceeded",
    "HeadLost",
    "Disrupted",
];
const OTHER: &str = "Other";
const POD_CAUSES: [&str; 6] = ["Evicted", "Preempted", "NodeLost", "OOMKilled", "Error", OTHER];

pub type Counts = BTreeMap<&'static str, u64>;

pub struct Usage {
    pub jobs_ended: Counts,
    pub job_failures: Counts,
    pub pod_failures: Counts,
    pub waiting: GpuTime,
    pub running: GpuTime,
    pub lost_gpu_seconds: f64,
    last_used: Timestamp,
}

/// A number of GPUs, and its integral over time.
#[derive(Default)]
pub struct GpuTime {
    gpus: f64,
    since: Timestamp,
    seconds_before: f64,
}

#[derive(Default)]
pub(super) struct Namespaces {
    pub usage: BTreeMap<String, Usage>,
    /// What each pod with GPUs adds at present, by its topic.
    shares: HashMap<u64, Share>,
}

#[derive(Clone, Copy, PartialEq)]
struct Share {
    gpus: u32,
    is_running: bool,
}

impl GpuTime {
    pub fn seconds(&self, now: Timestamp) -> f64 {
        self.seconds_before + self.gpus * time::between(self.since, now).as_secs_f64()
    }

    pub(super) fn set(&mut self, gpus: f64, now: Timestamp) {
        *self = Self { gpus, since: now, seconds_before: self.seconds(now) };
    }
}

impl Namespaces {
    pub fn of(&mut self, namespace: &str, now: Timestamp) -> &mut Usage {
        let zeros = |names: &[&'static str]| names.iter().map(|name| (*name, 0)).collect();
        let usage = self.usage.entry(namespace.to_owned()).or_insert_with(|| Usage {
            jobs_ended: zeros(&OUTCOMES),
            job_failures: zeros(&JOB_CAUSES),
            pod_failures: zeros(&POD_CAUSES),
            waiting: GpuTime::default(),
            running: GpuTime::default(),
            lost_gpu_seconds: 0.0,
            last_used: now,
        });
        usage.last_used = now;
        usage
    }

    /// `pod` is the one that has this name now.
    pub fn track_gpus(&mut self, namespace: &str, name: &str, pod: Option<&Object>, now: Timestamp) {
        let (id, share) = (topic(namespace, Kind::Pod, None, name), pod.and_then(Share::of));
        let before = match share {
            Some(share) => self.shares.insert(id, share),
            None => self.shares.remove(&id),
        };
        if before == share {
            return;
        }
        let usage = self.of(namespace, now);
        for (share, sign) in [(before, -1.0), (share, 1.0)] {
            if let Some(Share { gpus, is_running }) = share {
                let time = if is_running { &mut usage.running } else { &mut usage.waiting };
                time.set(time.gpus + sign * f64::from(gpus), now);
            }
        }
    }

    pub fn count_failure(&mut self, old: &Object, new: &Object, now: Timestamp) {
        if let Some(reason) = new_failure(old, new) {
            let cause = POD_CAUSES.into_iter().find(|cause| *cause == reason).unwrap_or(OTHER);
            *self.of(&new.meta.namespace, now).pod_failures.entry(cause).or_default() += 1;
        }
    }

    pub fn forget_unused(&mut self, index: &Index, now: Timestamp) {
        self.usage.retain(|namespace, usage| {
            if index.has_namespace(namespace) {
                usage.last_used = now;
            }
            time::between(usage.last_used, now) < KEPT_FOR
        });
    }
}

impl Share {
    fn of(object: &Object) -> Option<Self> {
        let pod = object.pod().filter(|pod| pod.gpus > 0 && !pod.is_dead() && object.meta.deleted.is_none())?;
        // The readiness of its containers outlasts a silent node, and that of the pod does not outlast a sidecar.
        let is_ready = pod.ready || (pod.main.ready && pod.submitter.as_ref().is_some_and(|it| it.exit.is_some()));
        Some(Self { gpus: pod.gpus, is_running: pod.phase == Phase::Running && is_ready })
    }
}

/// Why a pod, or its Ray container, has just ended unasked.
fn new_failure<'a>(old: &Object, new: &'a Object) -> Option<&'a str> {
    let (before, pod) = old.pod().zip(new.pod()).filter(|_| old.meta.uid == new.meta.uid)?;
    if before.disruption.is_some() || before.died {
        return None;
    }
    if let Some(disruption) = &pod.disruption {
        return Some(&disruption.reason);
    }
    if pod.died {
        return Some(pod.main.exit.as_ref().map_or(OTHER, |exit| &exit.reason));
    }
    let has_restarted = pod.main.restarts > before.main.restarts;
    has_restarted.then(|| pod.main.previous_exit.as_ref().map_or(OTHER, |exit| &exit.reason))
}
