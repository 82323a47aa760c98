//! Rayward's own metrics: how long starts take, what fails, what is held up, and where GPU time goes.

use rayward_core::Kind;
use rayward_core::time::Timestamp;
use rayward_engine::metrics::{Counts, Metrics, Usage};

use super::Text;

type Tally = fn(&Usage) -> &Counts;

const TALLIES: [(&str, &str, &str, Tally); 3] = [
    (
        "rayward_jobs_ended_total",
        "RayJobs that have ended, by namespace and outcome: Succeeded, Failed or Stopped.",
        "outcome",
        |usage| &usage.jobs_ended,
    ),
    (
        "rayward_job_failures_total",
        "Failed attempts and lost drivers, retried or not, by namespace and cause: the job's reason, Disrupted (after an \
         eviction, a preemption or a lost node) or HeadLost.",
        "cause",
        |usage| &usage.job_failures,
    ),
    (
        "rayward_pod_failures_total",
        "Ray pods or containers that ended unasked, by namespace and cause: Evicted, Preempted, NodeLost, OOMKilled, \
         Error or Other.",
        "cause",
        |usage| &usage.pod_failures,
    ),
];

pub(super) fn write(text: &mut Text, metrics: &Metrics, now: Timestamp) {
    let mut family = text.histogram("rayward_time_to_ready_seconds", "By kind: from creation or resumption, known to the second, until a cluster is provisioned, a service serves, or \
         a job's first cluster takes the job.");
    for (kind, work) in metrics.work().filter(|(kind, _)| *kind != Kind::RayCronJob) {
        family.distribution(&[("kind", kind.name())], &work.time_to_ready);
    }
    let mut family = text.gauge(
        "rayward_blocked",
        "1 for each resource that anything but an ordinary start holds up now, by kind, namespace, name and reason.",
    );
    for (kind, namespace, name, reason) in metrics.blocked() {
        family.sample(&[("kind", kind.name()), ("namespace", namespace), ("name", name), ("reason", reason)], 1);
    }
    let help = "1 for each resource whose work is stalled inside Ray now, by kind, namespace, name and reason.";
    let mut family = text.gauge("rayward_stalled", help);
    for (kind, namespace, name, reason) in metrics.stalled() {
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
    let mut family = text.counter("rayward_gpu_seconds_total", "GPU time of Ray pods, by namespace and state: waiting (not ready) or running (ready, busy or not). A MIG slice \
         counts as one GPU.");
    for (namespace, usage) in metrics.usage() {
        family.sample(&[("namespace", namespace), ("state", "waiting")], usage.waiting.seconds(now));
        family.sample(&[("namespace", namespace), ("state", "running")], usage.running.seconds(now));
    }
    let help = "Time of the GPUs that Ray has and no task, actor or placement group reserves, by namespace and ray_cluster. A \
                reserved GPU does not count, busy or not.";
    let mut family = text.counter("rayward_gpu_idle_seconds_total", help);
    for (namespace, cluster, time) in metrics.idle() {
        family.sample(&[("namespace", namespace), ("ray_cluster", cluster)], time.seconds(now));
    }
    let mut family = text.counter("rayward_gpu_lost_seconds_total", "By namespace, at each Disrupted or HeadLost: the desiredGPU of the job's own cluster, times the time since its \
         driver started. It is an upper bound, because checkpoints are not known.");
    for (namespace, usage) in metrics.usage() {
        family.sample(&[("namespace", namespace)], usage.lost_gpu_seconds);
    }
}
