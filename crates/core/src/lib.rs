//! Rayward's planners: pure functions from what was observed to what should be done.
//!
//! Nothing here reads a clock, the environment or the network. Start with [`pass::Pass`], which is all that a planner
//! sees and all that it can do, and then the folder of a kind.

mod blueprint;
mod cluster;
pub mod config;
mod cron;
mod dashboard;
pub mod feature;
pub mod hash;
mod job;
pub mod json;
pub mod keys;
mod kind;
mod leftover;
mod member;
pub mod names;
mod object;
mod offspring;
pub mod options;
pub mod pass;
mod planner;
pub mod pod;
mod proxies;
pub mod ray;
pub mod record;
mod report;
pub mod rival;
mod service;
mod start_gate;
pub mod svc;
#[cfg(test)]
pub(crate) mod testing;
pub mod text;
pub mod time;

pub use self::blueprint::Blueprint;
pub use self::config::Config;
pub use self::cron::read_schedule;
pub use self::job::{has_own_command, submission};
pub use self::kind::Kind;
pub use self::member::{Member, STARTING};
pub use self::object::{BatchJob, Body, Cause, Container, Exit, Meta, Object, Owner, Phase, Pod, Role};
pub use self::planner::{plan, planned_kinds};
