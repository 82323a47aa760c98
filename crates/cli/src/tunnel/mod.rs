//! Ray's dashboard on this machine, through the API server, with the cluster's token supplied.

pub mod command;
pub mod proxy;
