//! Ways to take the real API server from the operator, or a node from the cluster. Each lasts until its value is dropped.

mod api_server;
mod link;
mod node;
mod throttle;

pub use self::api_server::{FrozenApiServer, KilledApiServer};
pub use self::link::{Cut, Link};
pub use self::node::{FIRST_NODE, KilledNode};
pub use self::throttle::Throttle;
