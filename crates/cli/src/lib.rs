//! The commands for users, one folder each, and the pieces that they share.
//!
//! Everything goes through the API server, so it works from a laptop. Text reaches a terminal only as a `Line`, which
//! cannot hold a control code.

mod command;
mod connection;
mod control;
mod dashboard;
mod doctor;
mod dry_engine;
mod filter;
mod follow;
mod gather;
mod guard;
mod history;
mod input;
mod launch;
mod lint;
mod logs;
mod loopback;
mod output;
mod past;
#[cfg(test)]
#[path = "../../api/tests/api/properties.rs"]
mod properties;
mod render;
mod report;
mod rerun;
mod shell;
mod snapshot;
mod status;
mod submit;
mod table;
mod target;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod top;
mod tunnel;
mod ui;
mod usage;
mod words;

pub(crate) use rayward_client::{ApiError, Client};

pub use self::command::{Command, command_first};
pub use self::connection::check_namespace;
pub(crate) use self::connection::{Connection, Scope, block_on};
pub use self::launch::{Launch, Settings, variable};
pub(crate) use self::output::Format;
pub(crate) use self::table::Table;
pub use self::terminal::Stream;
pub(crate) use self::text::{Line, Tone};
pub use self::words::is_plugin;
