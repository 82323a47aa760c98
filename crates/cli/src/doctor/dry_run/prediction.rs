//! What the planner made of one resource, over all its passes.

use std::collections::{BTreeMap, BTreeSet};

use rayward_api::{Condition, Conditions};
use rayward_core::pass::store::{Change, Store};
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
    /// Holds only that resource.
    store: Store,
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
    /// `json` is the resource as it was listed.
    pub fn new(resource: &Object, mut json: Value, now: Timestamp) -> Option<Self> {
        // The engine's copy has been through `invite_conditions`.
        if let Ok(status @ Value::Object(_)) = resource.field("status") {
            json["status"] = resource.status_with(status, resource.meta.record.as_deref());
        }
        let mut store = Store::default();
        let after = store.put(resource.kind, json, now).ok()?;
        let (writes, calls, warnings, needs) = Default::default();
        Some(Self { after, store, writes, calls, warnings, wake_at: None, needs })
    }

    /// Takes in a plan. Writes of the resource's own status and metadata are applied to a copy, because the next pass
    /// waits for them. All others are only noted. Returns whether the copy has changed.
    pub fn absorb(&mut self, mut plan: Plan, now: Timestamp) -> bool {
        let resource = (self.after.kind, self.after.meta.name.as_str());
        let is_applied = |it: &Action| match &it.write {
            Write::Patch(patch) => {
                (it.kind, it.name.as_str()) == resource
                    && self.after.meta.deleted.is_none()
                    && patch.get("spec").is_none()
            }
            write => matches!(write, Write::Status(_)),
        };
        for Action { kind, name, write, why, .. } in plan.actions.extract_if(.., |it| !is_applied(it)) {
            self.writes.entry((write.verb(), kind, name)).or_insert(why);
        }
        self.calls.extend(plan.questions.iter().filter_map(|question| change_in_ray(question.query.as_ref()?)));
        self.needs.extend(plan.needs);
        (self.warnings, self.wake_at) = (plan.warnings, plan.wake_at);
        let changes = self.store.apply_plan(resource, plan.actions, plan.status, now).unwrap_or_default();
        let Some(Change::Stored(after)) = changes.into_iter().last() else { return false };
        self.after = after;
        true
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
