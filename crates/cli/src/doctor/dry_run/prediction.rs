//! What the planner made of one resource, over all its passes.

use std::collections::{BTreeMap, BTreeSet};

use rayward_api::{Condition, Conditions};
use rayward_core::pass::{Action, Event, Plan, Query, Request, Verb, Write};
use rayward_core::ray::RayCall;
use rayward_core::time::Timestamp;
use rayward_core::{Kind, Object, json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::doctor::source;

pub struct Prediction {
    /// The resource with the status and the record that Rayward would give it.
    pub after: Object,
    /// The writes that were held back, each with its reason.
    pub writes: BTreeMap<(Verb, Kind, String), String>,
    /// The calls to Ray that were held back.
    pub calls: BTreeSet<&'static str>,
    pub warnings: Vec<Event>,
    /// Its next deadline.
    pub wake_at: Option<Timestamp>,
    pub needs: BTreeSet<Kind>,
}

impl Prediction {
    pub fn new(resource: &Object) -> Self {
        Self {
            after: resource.clone(),
            writes: BTreeMap::new(),
            calls: BTreeSet::new(),
            warnings: Vec::new(),
            wake_at: None,
            needs: BTreeSet::new(),
        }
    }

    /// Takes in a plan. The operator's notes to itself, the record and the status, are made on a copy of the resource,
    /// since the next pass waits for them. Returns whether that copy has changed.
    pub fn absorb(&mut self, plan: Plan) -> bool {
        let before = self.after.clone();
        for Action { kind, name, write, why, .. } in plan.actions {
            match &write {
                Write::Patch(patch) if self.is_note(kind, &name, patch) => self.note(&patch["metadata"]),
                Write::Status(status) => self.after.set_status(status),
                _ => _ = self.writes.entry((write.verb(), kind, name)).or_insert(why),
            }
        }
        // As in the engine, the status waits for a write to the same object.
        if let Some(status) = plan.status.filter(|_| self.after == before) {
            self.after.set_status(&status.status);
        }
        self.calls.extend(plan.questions.iter().filter_map(|question| change_in_ray(question.query.as_ref()?)));
        self.needs.extend(plan.needs);
        (self.warnings, self.wake_at) = (plan.warnings, plan.wake_at);
        self.after != before
    }

    fn is_note(&self, kind: Kind, name: &str, patch: &Value) -> bool {
        let is_own = (kind, name) == (self.after.kind, self.after.meta.name.as_str());
        is_own && self.after.meta.deleted.is_none() && patch.get("spec").is_none()
    }

    fn note(&mut self, metadata: &Value) {
        let meta = &mut self.after.meta;
        for (key, value) in metadata["annotations"].as_object().into_iter().flatten() {
            match value.as_str() {
                Some(value) => meta.annotations.insert(key.clone(), value.to_owned()),
                None => meta.annotations.remove(key),
            };
        }
        if let Ok(finalizers) = Vec::deserialize(&metadata["finalizers"]) {
            meta.finalizers = finalizers;
        }
    }

    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        self.after.field("status").unwrap_or_default()
    }

    pub fn conditions(&self) -> Conditions {
        #[derive(Default, Deserialize)]
        struct Status {
            conditions: Conditions,
        }
        self.status::<Status>().conditions
    }

    /// The condition, if it is true.
    pub fn holds(&self, condition: &str) -> Option<Condition> {
        let conditions = self.conditions();
        conditions.get(condition).filter(|_| conditions.is_true(condition)).cloned()
    }

    /// The reason for this write, if it is planned.
    pub fn would(&self, verb: Verb, object: &Object) -> Option<&str> {
        self.writes.get(&(verb, object.kind, object.meta.name.clone())).map(String::as_str)
    }
}

/// What a question would do to Ray, unless it only reads.
pub fn change_in_ray(query: &Query) -> Option<&'static str> {
    let Request::Ray(request) = &query.request else { return None };
    (!source::only_reads(&request.call)).then_some(match request.call {
        RayCall::Submit { .. } => "submit the job to Ray",
        RayCall::Stop { .. } => "stop the driver",
        _ => "send serveConfigV2 to Ray again",
    })
}

/// A planner writes no status for the sake of fields that the CRD seems to prune, and those hold its diagnosis. A
/// condition that means nothing tells it that they are kept.
pub fn invite_conditions(resource: &mut Object) {
    let mut status: Value = resource.field("status").unwrap_or_default();
    let is_new = status.as_object().is_none_or(|fields| fields.is_empty());
    let place = match resource.kind {
        Kind::RayJob | Kind::RayCronJob => ("conditions", json!([idle_condition()])),
        Kind::RayCluster => ("message", json!("unknown")),
        _ => return,
    };
    if !is_new && status.get(place.0).is_none() {
        json::set(&mut status, &[place.0], place.1);
        resource.set_status(&resource.status_with(status, resource.meta.record.as_deref()));
    }
}

fn idle_condition() -> Value {
    let time = Timestamp::UNIX_EPOCH;
    json!({"type": "Suspended", "status": "Unknown", "reason": "Unknown", "message": "", "lastTransitionTime": time})
}
