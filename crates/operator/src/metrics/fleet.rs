//! Rayward's own metrics: how long starts take, what fails, what is held up, and where GPU time goes.

use rayward_core::Kind;
use rayward_core::time::Timestamp;
use rayward_engine::metrics::{Counts, Metrics, Usage};

use super::Text;

type Tally = fn(&Usage) -> &Counts;

const TALLIES: [(&str, &str, &str, Tally); 3] = [
    ("rayward_jobs_ended_total", "RayJobs that have ended.", "outcome", |usage| &usage.jobs_ended),
    ("rayward_job_failures_total", "Failed attempts and lost drivers.", "cause", |usage| &usage.job_failures),
    ("rayward_pod_failures_total", "Ray pods or containers that ended unasked.", "cause", |usage| &usage.pod_failures),
];

pub(super) fn write(text: &mut Text, metrics: &Metrics, now: Timestamp) {
    let mut family = text.histogram("rayward_time_to_ready_seconds", "From creation or resumption until first ready.");
    for (kind, work) in metrics.work().filter(|(kind, _)| *kind != Kind::RayCronJob) {
        family.distribution(&[("kind", kind.name())], &work.time_to_ready);
    }
    let mut family = text.gauge("rayward_blocked", "1 for each resource that is held up now.");
    for (kind, namespace, name, reason) in metrics.blocked() {
        family.sample(&[("kind", kind.name()), ("namespace", namespace), ("name", name), ("reason", reason)], 1);
    }
    for (name, help, label, tally) in TALLIES {
        let mut family = text.counter(name, help);
        for (namespace, usage) in metrics.usage() {
            for (value, count) in tally(usage) {
                family.sample(&[("namespace", namespace), (label, value)], count);
            }
        }
    }
    let mut family = text.counter("rayward_gpu_seconds_total", "GPU time of Ray pods, unready and ready.");
    for (namespace, usage) in metrics.usage() {
        family.sample(&[("namespace", namespace), ("state", "waiting")], usage.waiting.seconds(now));
        family.sample(&[("namespace", namespace), ("state", "running")], usage.running.seconds(now));
    }
    let mut family = text.counter("rayward_gpu_lost_seconds_total", "GPU time of drivers that a disruption ended.");
    for (namespace, usage) in metrics.usage() {
        family.sample(&[("namespace", namespace)], usage.lost_gpu_seconds);
    }
}
