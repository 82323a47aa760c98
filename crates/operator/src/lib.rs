//! Runs Rayward's engine against real Kubernetes and real Ray.
//!
//! Everything shares one thread. `driver` owns the engine and starts a task for each watch (`feed`) and each request
//! (`rayward_client`, `rayward_ray`). `lease` decides whether it may write, `http` answers probes and scrapes, and
//! `webhook` the API server's reviews.

mod backoff;
mod clock;
mod discovery;
mod driver;
mod feed;
mod http;
mod lease;
pub mod log;
mod metrics;
mod process;
mod settings;
mod webhook;

pub use self::process::run;
pub use self::settings::{Address, Settings, Webhook};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
