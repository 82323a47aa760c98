//! Rayward's planners: pure functions from what was observed to what should be done.
//!
//! Nothing here reads a clock, the environment or the network. Start with [`pass::Pass`], which is all that a planner
//! sees and all that it can do, and then the folder of a kind.

pub mod config;
pub mod hash;
pub mod json;
pub mod keys;
mod kind;
mod object;
pub mod options;
pub mod pass;
mod planner;
pub mod ray;
pub mod record;
#[cfg(test)]
pub(crate) mod testing;
pub mod text;
pub mod time;

pub use self::config::Config;
pub use self::kind::Kind;
pub use self::object::{BatchJob, Body, Cause, Container, Exit, Meta, Object, Owner, Phase, Pod, Role};
pub use self::planner::{plan, planned_kinds};
