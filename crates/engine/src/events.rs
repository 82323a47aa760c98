//! Kubernetes events. They are best effort: the backlog is bounded, and normal ones yield to real work.

use std::collections::VecDeque;

use rayward_core::pass::Event;
use rayward_core::text;
use rayward_core::time::Timestamp;
use serde_json::json;

use crate::io::{ApiRequest, Method, Target};
use crate::queue::Key;

const BACKLOG_LIMIT: usize = 4096;
const IN_FLIGHT_LIMIT: usize = 4;
/// The API server's limit.
const NOTE_LIMIT: usize = 1024;

#[derive(Default)]
pub(crate) struct Events {
    warnings: VecDeque<Pending>,
    normal: VecDeque<Pending>,
    in_flight: usize,
    sent: u64,
}

struct Pending {
    about: Key,
    uid: Box<str>,
    event: Event,
    time: Timestamp,
}

impl Events {
    pub fn push(&mut self, about: &Key, uid: &str, mut event: Event, now: Timestamp) {
        event.note = text::head(&event.note, NOTE_LIMIT);
        let backlog = if event.warning { &mut self.warnings } else { &mut self.normal };
        if backlog.len() == BACKLOG_LIMIT {
            backlog.pop_front();
        }
        backlog.push_back(Pending { about: about.clone(), uid: uid.into(), event, time: now });
    }

    /// While there is other work, only warnings go, one at a time.
    pub fn has_next(&self, idle: bool) -> bool {
        if idle {
            self.in_flight < IN_FLIGHT_LIMIT && !(self.warnings.is_empty() && self.normal.is_empty())
        } else {
            self.in_flight == 0 && !self.warnings.is_empty()
        }
    }

    pub fn next(&mut self, instance: &str) -> Option<ApiRequest> {
        let Pending { about, uid, event, time } = self.warnings.pop_front().or_else(|| self.normal.pop_front())?;
        self.in_flight += 1;
        self.sent += 1;
        let name = about.name();
        let name = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let body = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{name}.{:x}{:x}", time.as_microsecond(), self.sent)},
            "eventTime": format!("{time:.6}"),
            "reportingController": "ray.io/rayward",
            "reportingInstance": instance,
            "action": "Reconcile",
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "note": event.note,
            "regarding": {
                "apiVersion": about.kind().api().version,
                "kind": about.kind().name(),
                "namespace": about.namespace(),
                "name": about.name(),
                "uid": uid,
            },
        });
        Some(ApiRequest {
            method: Method::Post,
            namespace: about.namespace().into(),
            target: Target::Events,
            body: Some(body),
        })
    }

    pub fn finish_one(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }
}
