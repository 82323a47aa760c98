//! The connection to Kubernetes, shared by the operator and the commands. It follows kubectl's rules.
//!
//! [`Config`] says where the API server is. [`Api`] sends it requests, [`Client`] reads and writes objects over that,
//! [`watch`] follows them, and [`PodProxy`] reaches Ray through it.

mod api;
pub mod backoff;
pub mod calls;
mod config;
mod connect;
#[cfg(any(test, feature = "mock"))]
pub mod mock;
mod objects;
mod pod_proxy;
#[cfg(test)]
#[path = "../../api/tests/api/properties.rs"]
mod properties;
mod proxy;
#[cfg(test)]
mod tests;
mod tls;
pub mod watch;

pub use kube::client::Body;
pub use rayward_core::text::escape;

pub use self::api::{Api, JSON, Page, complaint};
pub use self::config::Config;
pub use self::objects::{ApiError, Client};
pub use self::pod_proxy::{PodProxy, is_proxy_denial};
