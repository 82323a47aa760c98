//! What planners ask of the history store, and what it answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Record;
use crate::ray::Endpoint;

#[derive(Clone, Debug, PartialEq)]
pub enum HistoryCall {
    /// Gives [`HistoryReply::Kept`] at once. The store's work goes on between the calls.
    Keep(Arc<Keep>),
    /// Uploads a stored working folder to a head, unless that has it. Gives [`HistoryReply::Delivered`].
    Deliver { folder: String, endpoint: Endpoint },
}

/// A run as it is now.
#[derive(Clone, Debug, PartialEq)]
pub struct Keep {
    /// Not yet redacted, and without its manifest.
    pub record: Record,
    /// The RayJob's `spec` as JSON text, which is far smaller than its tree.
    pub spec: Box<str>,
    /// That of a shared cluster, whose secrets the driver may print too.
    pub cluster_spec: Option<Box<str>>,
    /// Ray begins the log with the entrypoint. So many lines of that may hold the value of a Secret.
    pub hidden_lines: usize,
    pub annotations: BTreeMap<String, String>,
    pub log: LogSource,
    /// The log has all that it will get, and its head may go once it is read.
    pub is_last: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LogSource {
    /// There is none to be had.
    Nowhere,
    /// Ray has yet to answer. Where it was before, it still is.
    Unknown,
    Head(Endpoint),
}

#[derive(Clone, Debug, PartialEq)]
pub enum HistoryReply {
    Kept(Kept),
    Delivered,
    NoSuchFolder,
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kept {
    /// Nothing need wait any longer: the last call's run is stored, or its time is up.
    pub is_settled: bool,
    /// Why the store is behind. The words stay the same while that lasts.
    pub trouble: Option<String>,
}

/// A working folder is known by the start of its zip's SHA-256.
pub fn is_folder_hash(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// Its name in Ray, after `gcs://`.
pub fn folder_name(hash: &str) -> String {
    format!("_ray_pkg_{hash}.zip")
}
