//! The commands that users run against a cluster, and the pieces that such commands share.
//!
//! Everything goes through the API server, so it works from a laptop. Text reaches a terminal only as a [`Line`], which
//! cannot hold a control code.

mod client;
mod connection;
mod output;
mod table;
pub mod terminal;
pub mod text;

pub use self::client::{ApiError, Client};
pub use self::connection::{Connection, Scope, block_on};
pub use self::output::Format;
pub use self::table::Table;
pub use self::text::{Line, Tone};
