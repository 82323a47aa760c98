//! The commands that users run against a cluster, and the pieces that such commands share.
//!
//! Everything goes through the API server, so it works from a laptop. Text reaches a terminal only as a [`Line`], which
//! cannot hold a control code.

mod command;
mod connection;
mod dashboard;
mod follow;
mod gather;
mod logs;
mod output;
mod report;
mod snapshot;
mod status;
mod submit;
mod table;
mod target;
pub mod terminal;
pub mod text;
mod words;

pub(crate) use rayward_client::{ApiError, Client};

pub use self::command::{Command, command_first};
pub use self::connection::{Connection, Scope, block_on};
pub use self::output::Format;
pub use self::table::Table;
pub use self::text::{Line, Tone};
pub use self::words::is_plugin;
