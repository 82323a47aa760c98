//! The operator's own uses of the connection to Kubernetes.

mod discovery;
mod proxy;
#[cfg(test)]
mod tests;

pub use rayward_client::{Api, JSON, complaint, escape};

pub(crate) use self::discovery::adapt_to_cluster;
pub use self::proxy::PodProxy;
