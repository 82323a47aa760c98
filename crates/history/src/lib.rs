//! The history store: runs, their logs and their working folders, in a folder or a bucket.
//!
//! The operator writes it through an [`Archive`]. The commands read it through a [`History`], either directly or by way
//! of the operator's [`serve`], which admits whoever has a ticket from the API server.

mod archive;
mod call;
mod client;
mod layout;
mod log;
mod query;
pub mod redact;
mod selector;
mod server;
mod store;
mod sweep;
#[cfg(test)]
mod tests;
mod ticket;
mod usage;

pub use self::archive::{Archive, Counters, Limits};
pub use self::client::{History, NoStore};
pub use self::layout::folder_hash;
pub use self::log::StoredLog;
pub use self::query::{MOST_RUNS, Query};
pub use self::selector::Selector;
pub use self::server::serve;
pub use self::store::{Store, VARIABLE};
pub use self::usage::{By, Total};
