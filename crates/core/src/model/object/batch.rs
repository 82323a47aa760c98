//! The record of a batch Job.

use serde::Deserialize;

use super::meta::{self, Meta};
use crate::Kind;
use crate::time::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchJob {
    /// When it completed or failed.
    pub finished: Option<Timestamp>,
    /// Why it failed, if it did.
    pub failure: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: meta::Wire,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    message: String,
    last_transition_time: Option<Timestamp>,
}

pub(super) fn decode(json: &str) -> Result<(Meta, BatchJob), serde_json::Error> {
    let Wire { metadata, status } = serde_json::from_str(json)?;
    let meta = metadata.into_meta(Kind::Job);
    let is_end =
        |condition: &Condition| condition.status == "True" && matches!(&*condition.r#type, "Complete" | "Failed");
    let job = status.conditions.into_iter().find(is_end).map_or_else(BatchJob::default, |end| BatchJob {
        finished: Some(end.last_transition_time.unwrap_or(meta.created)),
        failure: (end.r#type == "Failed").then_some(end.message),
    });
    Ok((meta, job))
}
