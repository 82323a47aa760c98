//! What a planner must not forget.
//!
//! The record is part of the status, where `kubectl replace` cannot wipe it and a policy on updates cannot refuse it.
//! It is written with a `resourceVersion` guard, before the action that it permits.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::pass::{Action, Pass, STATUS, Write};
use crate::{Meta, keys};

/// Raise this only for a change that an older release must not read.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    v: u32,
    /// A copied or restored resource brings the text along, and must start afresh.
    uid: String,
    #[serde(flatten)]
    record: T,
}

/// The resource's own record, if it has one.
pub fn read<T: DeserializeOwned>(meta: &Meta) -> Option<T> {
    own(meta, meta.record.as_deref()).or_else(|| read_annotation(meta))
}

/// The first release kept the record in an annotation.
pub fn read_annotation<T: DeserializeOwned>(meta: &Meta) -> Option<T> {
    own(meta, meta.annotation(keys::RECORD))
}

/// Whether the record has yet to be moved from the annotation to the status.
pub fn needs_moving(meta: &Meta) -> bool {
    read_annotation::<()>(meta).is_some() && own::<()>(meta, meta.record.as_deref()).is_none()
}

/// Removes the annotation once nothing reads it.
pub fn drop_annotation(pass: &mut Pass) {
    let meta = &pass.resource.meta;
    if meta.annotation(keys::RECORD).is_some() && !needs_moving(meta) {
        let patch = json!({"metadata": {"annotations": {keys::RECORD: null}}});
        pass.patch(pass.resource, patch, "its record is in its status");
    }
}

/// The format of the resource's own record, if only a later release can read that.
pub fn later_format(meta: &Meta) -> Option<u32> {
    let texts = [meta.record.as_deref(), meta.annotation(keys::RECORD)].into_iter().flatten();
    let envelopes = texts.filter_map(|text| serde_json::from_str::<Envelope<()>>(text).ok());
    envelopes.filter(|it| it.uid == meta.uid && it.v > FORMAT).map(|it| it.v).max()
}

/// Stores the record. What it permits must wait for a later pass, which sees it stored.
pub fn write<'p, T: Serialize>(pass: &'p mut Pass, record: &T, why: impl Into<String>) -> &'p mut Action {
    let resource = pass.resource;
    let status = resource.status_with(resource.status(), Some(&encode(&resource.meta, record)));
    pass.act(Action::new(resource.kind, &resource.meta.name, Write::Status(status), why)).subject(STATUS)
}

/// Like [`write()`], for some of the record's fields. The others stay.
pub fn merge<T: Serialize>(pass: &mut Pass, fields: &T, why: &str) {
    write(pass, &merged(&pass.resource.meta, fields), why);
}

/// Like [`write_with_status`], for some of the record's fields.
pub fn merge_with_status<T: Serialize>(pass: &mut Pass, fields: &T) {
    write_with_status(pass, &merged(&pass.resource.meta, fields));
}

fn merged<T: Serialize>(meta: &Meta, fields: &T) -> Map<String, Value> {
    let mut record: Map<String, Value> = read(meta).unwrap_or_default();
    if let Value::Object(fields) = json!(fields) {
        record.extend(fields);
    }
    record
}

/// Stores the record along with this pass's status, which must be one that is written.
pub fn write_with_status<T: Serialize>(pass: &mut Pass, record: &T) {
    pass.next_record = Some(encode(&pass.resource.meta, record));
}

pub fn encode<T: Serialize>(meta: &Meta, record: &T) -> String {
    json!(Envelope { v: FORMAT, uid: meta.uid.clone(), record }).to_string()
}

/// The record in `text`, whichever resource it is of.
pub fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    open(text).map(|envelope| envelope.record)
}

fn own<T: DeserializeOwned>(meta: &Meta, text: Option<&str>) -> Option<T> {
    open(text?).filter(|envelope| envelope.uid == meta.uid).map(|envelope| envelope.record)
}

fn open<T: DeserializeOwned>(text: &str) -> Option<Envelope<T>> {
    serde_json::from_str::<Envelope<T>>(text).ok().filter(|envelope| envelope.v <= FORMAT)
}
