//! One version of one object.

use std::cell::OnceCell;
use std::fmt;

use rayward_core::Kind;
use serde_json::Value;

use crate::actors::backup::RESTORE_LABEL;
use crate::clock::{self, Millis};
use crate::json::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uid(pub(super) u32);

impl Uid {
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("uid-")?.parse().ok().map(Self)
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "uid-{:04}", self.0)
    }
}

#[derive(Debug)]
pub struct Stored {
    pub kind: Kind,
    pub name: String,
    pub uid: Uid,
    pub version: u64,
    pub owner: Option<Uid>,
    /// The `deletionTimestamp`: for a pod, the end of its grace period.
    pub deleted: Option<Millis>,
    pub json: Value,
    wire: OnceCell<String>,
}

impl Stored {
    pub(super) fn new(kind: Kind, uid: Uid, version: u64, mut json: Value) -> Self {
        let metadata = &mut json["metadata"];
        metadata["resourceVersion"] = version.to_string().into();
        let metadata = &*metadata;
        Self {
            kind,
            name: metadata["name"].text().to_owned(),
            uid,
            version,
            owner: Uid::parse(metadata["ownerReferences"][0]["uid"].text()),
            deleted: metadata["deletionTimestamp"].as_str().and_then(clock::parse),
            json,
            wire: OnceCell::new(),
        }
    }

    /// Its JSON text.
    pub fn wire(&self) -> &str {
        self.wire.get_or_init(|| serde_json::to_string(&self.json).expect("a JSON value can be written"))
    }

    pub fn metadata(&self) -> &Value {
        &self.json["metadata"]
    }

    pub fn spec(&self) -> &Value {
        &self.json["spec"]
    }

    pub fn status(&self) -> &Value {
        &self.json["status"]
    }

    pub fn label(&self, key: &str) -> &str {
        self.metadata()["labels"][key].text()
    }

    pub fn annotation(&self, key: &str) -> &str {
        self.metadata()["annotations"][key].text()
    }

    pub fn is_restored(&self) -> bool {
        !self.label(RESTORE_LABEL).is_empty()
    }

    pub fn finalizers(&self) -> &[Value] {
        self.metadata()["finalizers"].items()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == name)
    }

    /// Understands the terms `key`, `!key` and `key=value`.
    pub fn matches(&self, selector: &str) -> bool {
        let labels = &self.metadata()["labels"];
        selector.split(',').all(|term| match (term.strip_prefix('!'), term.split_once('=')) {
            (Some(key), _) => labels[key].is_null(),
            (None, Some((key, value))) => labels[key] == value,
            (None, None) => !labels[term].is_null(),
        })
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.name)
    }
}
