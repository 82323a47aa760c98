//! Passes and their queue, under controller-runtime's names. Each kind stands for a controller.

use rayward_core::time::{self, Timestamp};
use rayward_engine::metrics::{Histogram, Metrics, Work};

use super::Text;

type Count = fn(&Work) -> u64;
type Times = fn(&Work) -> &Histogram;

const COUNTERS: [(&str, &str, Count); 4] = [
    ("controller_runtime_reconcile_errors_total", "Passes in which a write failed.", |work| work.failed),
    ("controller_runtime_reconcile_panics_total", "Passes whose planner panicked.", |work| work.panics),
    ("workqueue_adds_total", "Resources queued for a pass.", |work| work.queued),
    ("workqueue_retries_total", "Passes that left a retry or a wake-up.", |work| work.failed + work.postponed),
];
const HISTOGRAMS: [(&str, &str, Times); 3] = [
    ("controller_runtime_reconcile_time_seconds", "From a plan to its last write's answer.", |work| &work.pass_time),
    ("workqueue_work_duration_seconds", "From a plan to its last write's answer.", |work| &work.pass_time),
    ("workqueue_queue_duration_seconds", "How long resources waited for a pass.", |work| &work.queue_time),
];

pub(super) fn write(text: &mut Text, metrics: &Metrics, concurrency: usize, now: Timestamp) {
    let controllers: Vec<_> = metrics.work().map(|(kind, work)| (kind.name().to_lowercase(), kind, work)).collect();

    let mut family = text.counter("controller_runtime_reconcile_total", "Passes, by how they ended.");
    for (controller, _, work) in &controllers {
        for (result, count) in
            [("success", work.finished), ("requeue_after", work.postponed), ("requeue", 0), ("error", work.failed)]
        {
            family.sample(&[("controller", controller), ("result", result)], count);
        }
    }
    for (name, help, count) in COUNTERS {
        let mut family = text.counter(name, help);
        controllers.iter().for_each(|(controller, _, work)| family.sample(&labels(name, controller), count(work)));
    }
    for (name, help, times) in HISTOGRAMS {
        let mut family = text.histogram(name, help);
        for (controller, _, work) in &controllers {
            family.distribution(&labels(name, controller), times(work));
        }
    }

    let mut gauge = |name, help, value: &dyn Fn(_) -> f64| {
        let mut family = text.gauge(name, help);
        controllers.iter().for_each(|(controller, kind, _)| family.sample(&labels(name, controller), value(*kind)));
    };
    let ages = |kind| metrics.unfinished(kind).map(|since| time::between(since, now).as_secs_f64());
    gauge("controller_runtime_active_workers", "Passes that wait for their writes.", &|kind| ages(kind).count() as f64);
    gauge("controller_runtime_max_concurrent_reconciles", "Requests that may be in flight.", &|_| concurrency as f64);
    gauge("workqueue_depth", "Resources that wait for a pass.", &|kind| metrics.queue_depth(kind) as f64);
    gauge("workqueue_unfinished_work_seconds", "The summed age of unfinished passes.", &|kind| {
        ages(kind).fold(0.0, |sum, age| sum + age)
    });
    gauge("workqueue_longest_running_processor_seconds", "The age of the oldest unfinished pass.", &|kind| {
        ages(kind).fold(0.0, f64::max)
    });
}

/// A work queue also has a name, which is its controller's.
fn labels<'a>(metric: &str, controller: &'a str) -> Vec<(&'a str, &'a str)> {
    let name = metric.starts_with("workqueue_").then_some(("name", controller));
    [("controller", controller)].into_iter().chain(name).collect()
}
