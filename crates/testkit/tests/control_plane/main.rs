//! The operator on a real API server and controller manager, with a stand-in node and Ray.

mod bad_input;
mod cluster_children;
mod cluster_features;
mod cluster_health;
mod cluster_removals;
mod cluster_scaling;
mod cluster_updates;
mod command_line;
mod connecting;
mod crds;
mod cron;
mod doctor;
mod everyday;
mod flyte;
mod history;
mod history_bucket;
mod job_blocked;
mod job_cleanup;
mod job_deadlines;
mod job_entrypoint;
mod job_exception;
mod job_head_loss;
mod job_lifecycle;
mod job_ray_outage;
mod job_retries;
mod job_retry_in_place;
mod job_submitter;
mod job_suspend;
mod limits;
mod lint;
mod monitoring;
#[path = "../pod_outlines.rs"]
mod pod_outlines;
mod pools;
mod process_election;
mod process_flags;
mod process_health;
mod process_metrics;
mod process_options;
mod process_webhooks;
mod refusals;
mod render;
mod replacing;
mod restores;
mod schedulers;
mod service_incremental;
mod service_lifecycle;
mod service_upgrade;
mod settled;
mod stalls;
mod stand_ins;
mod take_over;
mod ui;
#[path = "../user.rs"]
mod user;

/// A module with one test per argument, each of which calls the scenario of that name.
macro_rules! cases {
    ($scenario:ident: $($case:ident = $argument:expr),+ $(,)?) => {
        mod $scenario {
            use super::*;
            $(#[test] fn $case() { $scenario($argument) })+
        }
    };
}
use cases;
