//! The annotation that holds what a planner must not forget.
//!
//! KubeRay's CRDs prune status fields that they do not know, but keep annotations. The record is written with a
//! `resourceVersion` guard, before the action that it permits.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::pass::Pass;
use crate::{Meta, keys};

/// Raise this only for a change that an older record cannot be read through, and migrate in [`read`].
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    v: u32,
    /// A copied or restored manifest brings the annotation along, and must start afresh.
    uid: String,
    #[serde(flatten)]
    record: T,
}

/// The resource's own record, if it has one.
pub fn read<T: DeserializeOwned>(meta: &Meta) -> Option<T> {
    let envelope: Envelope<T> = serde_json::from_str(meta.annotation(keys::RECORD)?).ok()?;
    (envelope.uid == meta.uid).then_some(envelope.record)
}

/// Stores the record. What it permits must wait for a later pass, which sees it stored.
pub fn write<T: Serialize>(pass: &mut Pass, record: &T, why: impl Into<String>) {
    pass.patch(pass.resource, patch(&pass.resource.meta, record), why);
}

/// Stores the record and adds a finalizer, in one request.
pub fn write_holding<T: Serialize>(pass: &mut Pass, record: &T, finalizer: &str, why: impl Into<String>) {
    let meta = &pass.resource.meta;
    let others = meta.finalizers.iter().map(String::as_str).filter(|other| *other != finalizer);
    let mut patch = patch(meta, record);
    crate::json::set(&mut patch, &["metadata", "finalizers"], others.chain([finalizer]).collect());
    pass.patch(pass.resource, patch, why);
}

/// The merge patch that stores the record.
pub fn patch<T: Serialize>(meta: &Meta, record: &T) -> Value {
    let envelope = json!(Envelope { v: FORMAT, uid: meta.uid.clone(), record });
    json!({"metadata": {"annotations": {keys::RECORD: envelope.to_string()}}})
}
