//! The ports that a head offers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::pod::{self, DASHBOARD_PORT, METRICS_PORT, SERVE_PORT};
use crate::{Cause, json};

const DEFAULTS: [(&str, u16); 4] =
    [("client", 10001), ("dashboard", DASHBOARD_PORT), ("gcs-server", 6379), ("serve", SERVE_PORT)];

/// Appends the head's ports to a user's own. Kubernetes refuses a Service that repeats a name or a number, or that
/// leaves one of several ports unnamed.
pub(super) fn add_head_ports(template: &Value, ports: &mut Vec<Value>) {
    for port in ports.iter_mut().filter(|port| json::text(port, "/name").is_empty()) {
        let name = format!("{}-port", port["port"]);
        json::set(port, &["name"], name.into());
    }
    for (name, number) in offered(template) {
        let is_tcp = |port: &Value| matches!(json::text(port, "/protocol"), "" | "TCP");
        if !ports.iter().any(|port| port["name"] == name || (port["port"] == number && is_tcp(port))) {
            ports.push(json!({"name": name, "port": number, "appProtocol": "tcp"}));
        }
    }
}

/// The Service ports for a head template's `serve` and `serve-…` ports.
pub fn serve_ports(template: &Value) -> Result<Vec<Value>, Cause> {
    let serving = offered(template).into_iter().filter(|(name, _)| name == "serve" || name.starts_with("serve-"));
    let ports: Vec<Value> = serving.map(|(name, number)| json!({"name": name, "port": number})).collect();
    if ports.is_empty() {
        let message = "headGroupSpec.template.spec.containers[0].ports needs a port named serve or serve-<anything>";
        return Err(Cause::new("ServePortMissing", message));
    }
    Ok(ports)
}

/// The Ray container's ports by name, or Ray's usual ones if it lists none.
fn offered(template: &Value) -> BTreeMap<String, u64> {
    let listed = json::items(pod::ray_container(template), "/ports").iter().filter_map(|port| {
        let number = port["containerPort"].as_u64()?;
        let name = port["name"].as_str().filter(|name| !name.is_empty());
        Some((name.map_or_else(|| format!("{number}-port"), str::to_owned), number))
    });
    let mut ports: BTreeMap<String, u64> = listed.collect();
    if ports.is_empty() {
        ports.extend(DEFAULTS.map(|(name, number)| (name.to_owned(), number.into())));
    }
    if !ports.values().any(|number| *number == u64::from(METRICS_PORT)) {
        ports.entry("metrics".into()).or_insert(METRICS_PORT.into());
    }
    ports
}
