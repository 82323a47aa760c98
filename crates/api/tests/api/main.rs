//! Tests of the crate through its public interface.

mod cluster_rules;
mod crds;
mod fixtures;
mod fuzz;
mod limits;
mod parsing;
mod properties;
mod quantities;
mod types;
mod workload_rules;
mod yaml;
