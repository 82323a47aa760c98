//! Builds pods, Services and the other children from a spec.

pub mod children;
pub(crate) mod cluster_config;
pub mod node_deaths;
pub mod pod;
pub mod proxies;
pub mod services;
pub mod start_gate;

pub use self::cluster_config::ClusterConfig;
