//! The client against a dashboard on loopback that replies as each test scripts it.

mod cluster;
mod faults;
mod fuzz;
mod jobs;
mod mock;
#[path = "../../../api/tests/api/properties.rs"]
mod properties;
mod state;
