//! The readable account of a run. It costs nothing while it is off.

use std::fmt::{self, Write as _};

use rayward_core::{Kind, text};
use serde_json::Value;

use crate::api::Change;
use crate::clock::{Millis, SECOND};

/// Adds a line to the trace: `note!(world, "who", "what {}", …)`.
macro_rules! note {
    ($world:expr, $who:expr, $($what:tt)+) => {
        if $world.trace.is_on() {
            let what = format!($($what)+);
            $world.trace.add($world.now, $who, &what);
        }
    };
}
pub(crate) use note;

/// They change with every write, or repeat what other lines tell.
const UNTOLD: [&str; 5] = ["resourceVersion", "lastTransitionTime", "lastUpdateTime", "rayClusterStatus", "startedAt"];

pub struct Trace(Option<String>);

impl Trace {
    pub fn new(on: bool) -> Self {
        Self(on.then(String::new))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn add(&mut self, now: Millis, who: impl fmt::Display, what: &str) {
        if let Some(lines) = &mut self.0 {
            let _ = writeln!(lines, "{:4}.{:03} {:<16} {what}", now / SECOND, now % SECOND, who.to_string());
        }
    }

    pub fn add_change(&mut self, now: Millis, change: &Change) {
        if self.is_on() {
            self.add(now, format!("{:?}", change.author).to_lowercase(), &describe(change));
        }
    }

    pub fn into_text(self) -> String {
        self.0.unwrap_or_default()
    }
}

fn describe(change: &Change) -> String {
    let object = &change.object;
    match &change.old {
        None => format!("creates {object} ({})", object.uid),
        Some(_) if change.removed => format!("removes {object}"),
        Some(_) if change.is_deletion() => format!("deletes {object}"),
        Some(_) if object.kind == Kind::Pod && change.author == crate::api::Author::Kubelet => {
            let pod = rayward_core::Object::decode(Kind::Pod, object.wire()).ok();
            let pod = pod.as_ref().and_then(|it| it.pod()).cloned().unwrap_or_default();
            let causes = [pod.disruption, pod.trouble].into_iter().flatten().map(|cause| format!(", {}", cause.reason));
            let ready = if pod.ready { "ready" } else { "unready" };
            format!("reports {object}: {:?}, {ready}{}", pod.phase, causes.collect::<String>())
        }
        Some(old) => {
            let mut differences = Vec::new();
            compare("", &old.json, &object.json, &mut differences);
            format!("updates {object}: {}", differences.join(" "))
        }
    }
}

fn compare(name: &str, old: &Value, new: &Value, differences: &mut Vec<String>) {
    match new {
        _ if old == new || UNTOLD.contains(&name) => {}
        Value::Object(fields) => {
            let removed = old.as_object().into_iter().flatten().filter(|(key, _)| !fields.contains_key(*key));
            for (key, _) in fields.iter().chain(removed) {
                compare(key, &old[key], &new[key], differences);
            }
        }
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            for (at, item) in items.iter().enumerate() {
                let mut inner = Vec::new();
                compare("", &old[at], item, &mut inner);
                if !inner.is_empty() {
                    let label = item["type"].as_str().map_or_else(|| format!("{name}[{at}]"), str::to_owned);
                    differences.push(format!("{label}({})", inner.join(" ")));
                }
            }
        }
        Value::String(json) if json.starts_with('{') => differences.push(format!("{name}={json}")),
        _ => differences.push(format!("{name}={}", text::head(&new.to_string(), 300))),
    }
}
