//! A request to the API server, and what to do with its reply.

use rayward_core::pass::{Event, Lookup};
use serde_json::Value;

use crate::io::ApiRequest;
use crate::queue::Key;
use crate::refusals::Subject;

pub(super) struct Task {
    pub request: ApiRequest,
    pub purpose: Purpose,
}

pub(super) enum Purpose {
    Write(Box<Writing>),
    /// The read that an adoption begins with. KubeRay's role may update most kinds, and patch few.
    Adopt {
        write: Box<Writing>,
        patch: Value,
    },
    Reread {
        write: Box<Writing>,
        failure: String,
        tries: u32,
    },
    Lookup {
        requester: Requester,
        topic: String,
        lookup: Lookup,
    },
    Event,
    Leases,
}

pub(super) struct Writing {
    pub requester: Requester,
    pub subject: Subject,
    pub name: String,
    /// The UID and version that the cache held under that name.
    pub uid: Option<String>,
    pub version: Option<u64>,
    pub noun: Option<&'static str>,
    pub why: Option<String>,
    pub events: Vec<Event>,
    /// For a status: its hash, and the version that it replaces.
    pub status: Option<(u64, u64)>,
}

/// The resource that a request was made for. By the time of the reply, another may have its name.
#[derive(Clone)]
pub(super) struct Requester {
    pub key: Key,
    pub uid: String,
}
