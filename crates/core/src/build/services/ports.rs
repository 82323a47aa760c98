//! The ports that a head offers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::build::pod::{self, Group, Port, SERVE_PORT};
use crate::{Cause, CauseKind, json};

const MOVABLE: [Port; 4] = [Port::CLIENT, Port::DASHBOARD, Port::GCS, Port::METRICS];

/// Appends the head's ports to a user's own. Kubernetes refuses a Service that repeats a name or a number, or that
/// leaves one of several ports unnamed.
pub(super) fn add_head_ports(head: Group, ports: &mut Vec<Value>) {
    for port in ports.iter_mut().filter(|port| json::text(port, "/name").is_empty()) {
        let name = format!("{}-port", port["port"]);
        json::set(port, &["name"], name.into());
    }
    let mut offered = offered(head.template);
    for (port, moved) in MOVABLE.into_iter().filter_map(|port| Some((port, u64::from(port.offered_by(head)?)))) {
        // A headless Service maps no ports, so the Service's own number moves.
        let is_listed = offered.contains_key(port.name) || offered.values().any(|it| *it == u64::from(port.default));
        if is_listed && !offered.values().any(|number| *number == moved) {
            offered.insert(port.name.into(), moved);
        }
    }
    for (name, number) in offered {
        let is_tcp = |port: &Value| matches!(json::text(port, "/protocol"), "" | "TCP");
        if !ports.iter().any(|port| port["name"] == name || (port["port"] == number && is_tcp(port))) {
            ports.push(json!({"name": name, "port": number, "appProtocol": "tcp"}));
        }
    }
}

/// Moves the `serve` port to where Serve's proxy listens, or adds it: the operator checks the proxy through it.
pub(super) fn move_serve_port(ports: &mut Vec<Value>, number: u16) {
    if ports.iter().any(|port| port["port"] == number) {
        return;
    }
    match ports.iter_mut().find(|port| port["name"] == "serve") {
        Some(port) if port["targetPort"].is_null() => json::set(port, &["port"], number.into()),
        Some(_) => {}
        None => ports.push(json!({"name": "serve", "port": number, "appProtocol": "tcp"})),
    }
}

/// Keeps the numbers that Ray's ports have in `live`, because a running head still listens on those.
pub fn keep_ports(wanted: &mut Value, live: &Value) {
    for port in json::array_at(wanted, &["spec", "ports"]) {
        let is_rays = MOVABLE.iter().any(|it| port["name"] == it.name) && port["targetPort"].is_null();
        if let Some(live) = json::items(live, "/ports").iter().find(|live| is_rays && live["name"] == port["name"]) {
            json::set(port, &["port"], live["port"].clone());
        }
    }
}

/// The Service ports for a head template's `serve` and `serve-…` ports.
pub fn serve_ports(template: &Value) -> Result<Vec<Value>, Cause> {
    let serving = offered(template).into_iter().filter(|(name, _)| name == "serve" || name.starts_with("serve-"));
    let ports: Vec<Value> = serving.map(|(name, number)| json!({"name": name, "port": number})).collect();
    if ports.is_empty() {
        let message = "headGroupSpec.template.spec.containers[0].ports needs a port named serve or serve-<anything>";
        return Err(Cause::new(CauseKind::ServePortMissing, message));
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
        ports.extend(MOVABLE.map(|port| (port.name.to_owned(), port.default.into())));
        ports.insert("serve".into(), SERVE_PORT.into());
    }
    if !ports.values().any(|number| *number == u64::from(Port::METRICS.default)) {
        ports.entry(Port::METRICS.name.into()).or_insert(Port::METRICS.default.into());
    }
    ports
}
