//! The operator on real Kubernetes and real Ray. Cases marked slow run with `./dev test --all e2e`.

mod eviction;
mod failures;
mod modes;
#[path = "../pod_outlines.rs"]
mod pod_outlines;
mod resilience;
mod stand_ins;

/// Nothing listens on this port of the node, so the pull fails at once.
const MISSING_IMAGE: &str = "localhost:1/missing:1";
