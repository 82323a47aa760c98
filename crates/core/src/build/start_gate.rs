//! The scheduling gate that keeps a SidecarMode head from running until its job's record names it.
//!
//! That head starts the driver by itself. Without the gate it could run and be deleted while the operator is away, and
//! nothing would show that the next head is a second start.

use serde_json::{Value, json};

use crate::{Cause, Kind, Pass, RayPod, Verb, json, keys};

/// A pod that names its node is not scheduled, and may have no gate.
pub fn add(pod: &mut Value) {
    if json::text(pod, "/spec/nodeName").is_empty() {
        json::array_at(pod, &["spec", "schedulingGates"]).push(json!({"name": keys::START_GATE}));
    }
}

/// Returns what keeps the gate shut.
pub fn open(pass: &mut Pass, head: RayPod, why: &str) -> Option<Cause> {
    let others: Vec<Value> = head.gated_with.as_ref()?.iter().map(|name| json!({"name": name})).collect();
    pass.patch(head.object, json!({"spec": {"schedulingGates": others}}), why);
    let words = pass.refusal(Verb::Update, Kind::Pod, head.name())?;
    let message = format!("cannot remove the scheduling gate of {}: {words}", head.title());
    Some(Cause::classify("FailedToUpdateHeadPod", message))
}
