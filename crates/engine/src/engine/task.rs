//! A request to the API server, and what to do with its reply.

use rayward_core::pass::{Action, Event, Lookup};
use serde_json::Value;

use crate::index::Index;
use crate::io::{ApiRequest, Target};
use crate::queue::Key;
use crate::refusals::Subject;

pub(super) struct Task {
    pub request: ApiRequest,
    pub purpose: Purpose,
}

pub(super) enum Purpose {
    Write(Box<Writing>),
    Adopt { write: Box<Writing>, patch: Value },
    Reread { write: Box<Writing>, failure: String, tries: u32 },
    Lookup { requester: Requester, topic: String, lookup: Lookup },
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
    /// The hash of a plan's status.
    pub status: Option<u64>,
}

impl Writing {
    pub fn new(requester: &Requester, action: &Action, index: &Index) -> Self {
        let cached = index.get(requester.key.namespace(), action.kind, &action.name);
        let (uid, version) = cached.map(|it| (it.meta.uid.clone(), it.meta.version)).unzip();
        let (requester, subject, name) = (requester.clone(), Subject::of(action), action.name.clone());
        let (noun, why) = (action.noun, Some(action.why.clone()));
        Self { requester, subject, name, uid, version, noun, why, events: Vec::new(), status: None }
    }

    /// The request that reads its object.
    pub fn read(&self) -> ApiRequest {
        let target = Target::Object { kind: self.subject.kind, name: self.name.clone() };
        ApiRequest::get(self.requester.key.namespace(), target)
    }
}

/// The resource that a request was made for. By the time of the reply, another may have its name.
#[derive(Clone)]
pub(super) struct Requester {
    pub key: Key,
    pub uid: String,
}
