//! Runs Rayward's engine against real Kubernetes and real Ray.
//!
//! Everything but `history` shares one thread. `event_loop` owns the engine and starts a task for each watch and each request
//! (`rayward_client`, `rayward_ray`). `lease` decides whether it may write, `http` answers probes and scrapes, and
//! `webhook` the API server's reviews.

mod clock;
mod discovery;
mod event_loop;
mod history;
mod http;
mod lease;
pub mod log;
mod metrics;
mod process;
#[cfg(test)]
#[path = "../../api/tests/api/properties.rs"]
mod properties;
mod settings;
mod webhook;

pub use self::process::run;
pub use self::settings::{Address, HistorySettings, Settings, Webhook};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
