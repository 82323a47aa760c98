//! Rayward's index, work queue and executor, as one state machine without I/O.
//!
//! The operator drives an [`Engine`] with real watches and HTTP, and the simulator drives the same one with a model.
//! An event loop repeats three steps:
//!
//! 1. Tell it what has happened, through the `handle_*` methods.
//! 2. Call [`Engine::poll`] until it returns nothing, and start each [`Output`] without waiting for it.
//! 3. Sleep until something happens or [`Engine::next_wake`].
//!
//! Every request must be answered exactly once, with an error if it timed out.

mod engine;
mod events;
mod index;
mod io;
mod lookup;
pub mod metrics;
mod probes;
mod queue;
mod reconcile_state;
mod refusals;
mod subscriptions;
mod throttle;
mod watches;

pub use self::engine::{Engine, Planner, Settings};
pub use self::index::Index;
pub use self::io::{ApiRequest, ApiResponse, Method, Output, RequestId, Target, WatchEvent, WatchKey, collection};
