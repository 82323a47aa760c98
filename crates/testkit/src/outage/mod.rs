//! Ways to take the real API server from the operator. Each lasts until its value is dropped.

mod api_server;
mod link;
mod throttle;

pub use self::api_server::{FrozenApiServer, KilledApiServer};
pub use self::link::{Cut, Link};
pub use self::throttle::Throttle;
