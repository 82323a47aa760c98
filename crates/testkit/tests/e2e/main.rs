//! The operator on real Kubernetes and real Ray. Cases marked slow run with `./dev test --all e2e`.

mod advice;
mod autoscaler;
#[path = "../certificates.rs"]
mod certificates;
mod cluster_changes;
mod command_line;
mod drain;
mod eviction;
mod exceptions;
mod failures;
mod fault_tolerance;
mod history;
mod limits;
mod modes;
mod operator_pod;
#[path = "../pod_outlines.rs"]
mod pod_outlines;
mod pools;
mod ports;
mod resilience;
mod restores;
mod retry_in_place;
mod security;
mod serve;
mod stalls;
mod stand_ins;
mod tokens;
mod top;
#[path = "../user.rs"]
mod user;
mod workload;

/// Nothing listens on this port of the node, so the pull fails at once.
const MISSING_IMAGE: &str = "localhost:1/missing:1";
