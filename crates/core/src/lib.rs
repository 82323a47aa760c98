//! Rayward's planners: pure functions from what was observed to what should be done.
//!
//! Nothing here reads a clock, the environment or the network. Start with [`pass::Pass`], which is all that a planner
//! sees and all that it can do, and then the folder of a kind.
//!
//! Each layer uses only those before it: `model`, `pass`, `build`, `addons`, `dashboard`, `stall`,
//! `takeover`, `pool`, the four kinds.

pub mod addons;
pub mod build;
mod cluster;
mod cron;
mod dashboard;
mod job;
mod model;
pub mod pass;
mod planner;
pub mod pool;
#[cfg(test)]
#[path = "../../api/tests/api/properties.rs"]
mod properties;
mod service;
mod stall;
pub mod takeover;
#[cfg(test)]
pub(crate) mod testing;

pub use self::cron::read_schedule;
pub use self::job::{
    HISTORY_BEHIND, as_loss, awaits_restart, bar_to_retry_in_place, current_stall, has_own_command, pool_request,
    recorded_loss, submission,
};
// Every layer uses these.
pub use self::model::cause::{Cause, CauseKind, CauseRow, CauseTopic};
pub use self::model::config::Config;
pub use self::model::kind::{Kind, Role};
pub use self::model::object::{BatchJob, Body, Container, Exit, Meta, Object, Owner, Phase, Pod, Protection};
pub use self::model::ray_pod::RayPod;
pub use self::model::stall::{STALLED, Stall};
pub use self::model::{config, exception, hash, history, json, keys, names, options, ray, ray_state, text, time};
pub use self::planner::{faults, plan, planned_kinds};

// The planners' common vocabulary.
pub(crate) use self::pass::{Child, Event, Found, Lookup, Milestone, OnChange, Pass, Presence, Urgency, Verb, report};
pub(crate) use self::{build::ClusterConfig, model::pruning::Prunable, options::Options, time::Timestamp};
