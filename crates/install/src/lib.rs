//! What it takes to run the operator in a cluster. Nothing here does I/O.

pub mod manifests;
pub mod permissions;
