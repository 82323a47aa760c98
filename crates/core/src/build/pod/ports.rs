//! The ports that Ray listens on, wherever the user has moved them.

use serde_json::Value;

use super::{Group, container, ray_container};
use crate::json;

pub const SERVE_PORT: u16 = 8000;

#[derive(Clone, Copy, PartialEq)]
pub struct Port {
    /// Its usual name in a container and a Service.
    pub name: &'static str,
    /// The option of `ray start` that moves it.
    pub option: &'static str,
    pub default: u16,
}

impl Port {
    pub const GCS: Self = Self { name: "gcs-server", option: "port", default: 6379 };
    pub const DASHBOARD: Self = Self { name: "dashboard", option: "dashboard-port", default: 8265 };
    pub const CLIENT: Self = Self { name: "client", option: "ray-client-server-port", default: 10001 };
    pub const METRICS: Self = Self { name: "metrics", option: "metrics-export-port", default: 8080 };
    pub const AGENT: Self = Self { name: "agent", option: "dashboard-agent-listen-port", default: 52365 };

    /// The number that a group gives it, in its own `ray start` or in `rayStartParams`.
    pub(crate) fn moved_in(self, group: Group) -> Option<u16> {
        let ray = ray_container(group.template);
        number(ray, self.in_command(ray).or_else(|| Some(group.params.get(self.option)?))?)
    }

    /// Like [`Port::moved_in`], for callers outside the pod. A sidecar that has the usual port is Ray's proxy,
    /// but for the GCS, which workers call directly.
    pub(crate) fn offered_by(self, group: Group) -> Option<u16> {
        let sidecars = json::items(group.template, "/spec/containers").iter().skip(1);
        let mut theirs = sidecars.flat_map(|sidecar| json::items(sidecar, "/ports"));
        let has_proxy = self != Self::GCS && theirs.any(|port| port["containerPort"] == self.default);
        let host = group.params.get("dashboard-host").map_or("", |host| unquoted(host));
        let is_hidden = self == Self::DASHBOARD && matches!(host, "127.0.0.1" | "localhost" | "::1");
        self.moved_in(group).filter(|_| !has_proxy && !is_hidden)
    }

    fn in_command(self, ray: &Value) -> Option<&str> {
        let texts = json::items(ray, "/command").iter().chain(json::items(ray, "/args")).filter_map(Value::as_str);
        let words: Vec<&str> = texts.flat_map(|text| text.split([' ', '\t', '\n', '=', ';'])).collect();
        let start = words.windows(2).position(|pair| pair[0].ends_with("ray") && pair[1] == "start")?;
        let mut options = words[start..].iter().take_while(|word| !matches!(**word, "&&" | "&"));
        options.find(|word| word.strip_prefix("--") == Some(self.option))?;
        options.find(|word| !word.is_empty()).copied()
    }
}

/// Options are shell text, so a number may be quoted, or come from one of the container's variables.
fn number(ray: &Value, text: &str) -> Option<u16> {
    let text = match unquoted(text).strip_prefix('$') {
        Some(name) => json::text(container::variable(ray, name.trim_matches(['{', '}', '(', ')']))?, "/value"),
        None => unquoted(text),
    };
    // With 0, Ray picks any free port.
    text.parse().ok().filter(|number| *number != 0)
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['\'', '"', ' '])
}
