//! Turns the planners' requests into HTTP calls to Ray's dashboard.
//!
//! Users' code runs next to the dashboard, so nothing that it sends is trusted: every request has a deadline, every
//! body a limit, and no redirect is followed.

mod call;
mod client;
mod exchange;
mod forward;
mod jobs;
mod json;
mod listing;
mod load;
mod log_file;
mod log_stream;
mod log_tail;
mod message;
mod package;
mod placement;
mod pods;
mod restarts;
mod runtime_envs;
mod serve;
mod session;
mod state;
mod supervisor;
mod tasks;
mod transport;

pub use self::client::Client;
pub use self::log_file::LogReader;
pub use self::log_stream::LogStream;
pub use self::message::root_cause;
pub use self::transport::{Body, BoxError, Direct, Sending, Transport};
