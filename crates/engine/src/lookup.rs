//! Reads of what is not cached.

use rayward_core::pass::{Found, Lookup};
use rayward_core::{Cause, Object, json, text};
use serde_json::Value;

use crate::io::{self, ApiRequest, ApiResponse, Target};

/// What the Cluster Autoscaler and Karpenter say of a pod that they make a node for.
const SCALE_UP: [&str; 2] = ["TriggeredScaleUp", "Nominated"];
const NO_SCALE_UP: &str = "NotTriggerScaleUp";

pub(crate) fn request(namespace: &str, lookup: &Lookup) -> ApiRequest {
    let target = match lookup {
        Lookup::Token(key) | Lookup::Text(key) => Target::Object { kind: key.kind, name: key.object.clone() },
        Lookup::Object { kind, name } => Target::Object { kind: *kind, name: name.clone() },
        Lookup::Warning { uid } => Target::EventsAbout { uid: uid.clone(), warnings: true },
        Lookup::ScaleUp { uid } | Lookup::Pulling { uid } => Target::EventsAbout { uid: uid.clone(), warnings: false },
    };
    ApiRequest::get(namespace, target)
}

pub(crate) fn read(lookup: &Lookup, response: &ApiResponse) -> Found {
    let body = match response {
        Ok((200, body)) => body,
        Ok((400 | 404, _)) => return Found::Nothing,
        Ok((403, _)) => return Found::Forbidden(io::error_message(response)),
        _ => return Found::Error(io::error_message(response)),
    };
    let found = match lookup {
        Lookup::Token(key) => serde_json::from_str(body).ok().and_then(|object| {
            let version = json::text(&object, "/metadata/resourceVersion").parse().unwrap_or(0);
            Some(Found::Token(key.read(&object)?, version))
        }),
        Lookup::Text(key) => serde_json::from_str(body).ok().and_then(|object| key.text(&object)).map(Found::Text),
        Lookup::Object { kind, .. } => Object::decode(*kind, body).ok().map(|object| Found::Object(object.into())),
        Lookup::Warning { .. } => latest_event(body, |_| true).map(Found::Warning),
        Lookup::Pulling { .. } => {
            latest_event(body, |reason| reason == "Pulling").map(|event| Found::Text(event.reason))
        }
        Lookup::ScaleUp { .. } => latest_event(body, |reason| SCALE_UP.contains(&reason) || reason == NO_SCALE_UP)
            .filter(|event| event.reason != NO_SCALE_UP)
            .map(|event| Found::Text(event.reason)),
    };
    found.unwrap_or(Found::Nothing)
}

fn latest_event(list: &str, counts: impl Fn(&str) -> bool) -> Option<Cause> {
    let list: Value = serde_json::from_str(list).ok()?;
    // RFC 3339 times in UTC sort as text.
    let time = |event| json::text(event, "/lastTimestamp").max(json::text(event, "/metadata/creationTimestamp"));
    let events = json::items(&list, "/items").iter().filter(|event| counts(json::text(event, "/reason")));
    let latest = events.max_by_key(|event| time(event))?;
    Some(Cause::classify(json::text(latest, "/reason"), text::head(json::text(latest, "/message"), 1024)))
}
