//! Reads what the first release stored: a record with whole configurations in it, and shapes that were hashed another way.

use rayward_api::Quantity;
use serde_json::Value;

use super::record::digest;
use super::{Desired, Record, Revision, Service, revision};
use crate::build::proxies::Proxies;
use crate::pass::record;
use crate::{Meta, hash};

/// The configuration that a record in the annotation holds for a cluster.
pub fn config(service: &Meta, cluster: &str) -> Option<String> {
    let record: Value = record::read_annotation(service)?;
    record["clusters"][cluster]["config"].as_str().map(str::to_owned)
}

/// Completes a record that was read from the annotation.
pub fn complete(record: &mut Record, service: &Meta) {
    for (cluster, entry) in &mut record.clusters {
        if let Some(config) = config(service, cluster) {
            (entry.accepted, entry.proxies) = (Some(digest(&config)), Proxies::asked_by(&config));
        }
    }
}

/// Gives the hashes in the record their present form. They can be recognised only while the spec is the same.
pub fn rehash(service: &mut Service, desired: &Desired) {
    let record = &mut service.next.record;
    for inherited in record.clusters.values_mut().filter_map(|entry| entry.inherited.as_mut()) {
        inherited.revision = rehashed(inherited.revision.clone(), Some(desired));
    }
    if record.held_edit.is_none() && record.abandoned.is_none() {
        return;
    }
    let earlier = shape_hash(&desired.spec, desired.revision.groups);
    if let Some(edit) = record.held_edit.as_mut().filter(|edit| edit.shape == earlier) {
        edit.shape.clone_from(&desired.revision.shape);
    }
    let Some((before, now)) = service.upgrade_parts(&earlier).zip(service.upgrade_hash()) else { return };
    if let Some(abandoned) =
        service.next.record.abandoned.as_mut().filter(|it| it.attempt == digest(&before.to_string()))
    {
        abandoned.attempt = now;
    }
}

/// A cluster's revision, with today's hash if the first release's hash shows that it has the desired shape.
pub fn rehashed(mut revision: Revision, desired: Option<&Desired>) -> Revision {
    let Some(desired) = desired else { return revision };
    if revision.shape != desired.revision.shape && revision.shape == shape_hash(&desired.spec, revision.groups) {
        revision.shape = revision::shape_hash(&desired.spec, revision.groups);
    }
    revision
}

fn shape_hash(spec: &Value, groups: usize) -> String {
    let mut shape = revision::without_tuning(spec, groups);
    tidy(&mut shape);
    format!("{:016x}", hash::of_json(&shape))
}

fn tidy(value: &mut Value) {
    let respell = |amount: &mut Value| {
        if let Ok(quantity) = Quantity::from_json(amount) {
            *amount = quantity.as_f64().to_string().into();
        }
    };
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => fields.retain(|key, field| {
            match (key.as_str(), &mut *field) {
                ("limits" | "requests", Value::Object(amounts)) => amounts.values_mut().for_each(respell),
                ("sizeLimit", amount) => respell(amount),
                (_, other) => tidy(other),
            }
            match field {
                Value::Null => false,
                Value::Array(items) => !items.is_empty(),
                Value::Object(fields) => !fields.is_empty(),
                Value::String(text) => key != "value" || !text.is_empty(),
                _ => true,
            }
        }),
        _ => {}
    }
}
