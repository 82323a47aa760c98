//! A deterministic simulator. It runs Rayward's real engine and planners against a modelled cluster, injects faults,
//! and checks the promises against what truly happened.
//!
//! A seed makes a [`Scenario`](scenario::Scenario) and decides every delay, so a seed and a commit replay any failure.
//! Start at [`Simulation`]. `api` is the API server, `actors` are the cluster's other processes, `operator` connects
//! the engine to both, and `checks` has one file for each promise.

mod actors;
pub mod api;
mod checks;
mod clock;
mod coverage;
mod faults;
mod json;
mod lineage;
mod operator;
mod run;
pub mod scenario;
mod service_marks;
mod trace;
mod world;

pub use self::actors::kubelet::{Death, Obstacle, Role};
pub use self::actors::kuberay::{Leftover, TakeOver, Undone};
pub use self::actors::policy::{Access, Policy};
pub use self::actors::user::Act;
pub use self::checks::{Promise, Violation};
pub use self::clock::{Millis, SECOND};
pub use self::coverage::{Coverage, Rare};
pub use self::faults::Fault;
pub use self::operator::{CacheFault, Planner};
pub use self::run::{Outcome, Simulation, Sweep, sweep};

/// A run is mostly JSON values that are made and dropped, and the system's allocator takes a third of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
