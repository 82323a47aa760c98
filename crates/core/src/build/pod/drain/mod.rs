//! The `preStop` hook by which a worker tells Ray that it is going, and waits for its work. It needs no operator.
//!
//! A container has only one such hook, so ours also runs the template's.

use serde_json::{Value, json};

use super::{PodBuilder, container};
use crate::{ClusterConfig, Kind, json, keys};

const HOOK: &str = include_str!("hook.sh");
const DRAIN: &str = include_str!("drain.py");
const HTTP_GET: &str = include_str!("http_get.py");

const DEFAULT_GRACE_SECONDS: i64 = 30;
/// The end of the grace period that is left for Ray to stop. The kubelet would add this much to a hook that overruns.
const SECONDS_TO_STOP: i64 = 2;
/// The same where the template's hook has yet to run.
const SECONDS_FOR_OWN_HOOK: i64 = 5;

/// `has_bash` is whether the pod needs Bash anyway.
pub(super) fn add(cluster: ClusterConfig, builder: &mut PodBuilder, has_bash: bool) {
    let grace = builder.pod["spec"]["terminationGracePeriodSeconds"].as_i64().unwrap_or(DEFAULT_GRACE_SECONDS);
    let ray = builder.ray();
    let Some(own) = own_hook(ray).filter(|own| has_bash || own.is_empty()) else { return };
    // Many manifests have this hook, which would kill the tasks.
    let is_last = own.join(" ").contains("ray stop");
    let seconds = grace.saturating_sub(if is_last { SECONDS_FOR_OWN_HOOK } else { SECONDS_TO_STOP });
    if seconds <= 0 {
        return;
    }
    if ray["lifecycle"]["preStop"]["httpGet"].is_object() {
        container::set_env(ray, [container::pod_field("RAYWARD_POD_IP", "status.podIP")]);
    }
    let dashboard = (cluster.origin() == Kind::RayJob).then(|| (cluster.head_fqdn(), cluster.dashboard_port()));
    let settings = json!({"seconds": seconds, "ownHookLast": is_last, "dashboard": dashboard}).to_string();
    let ours =
        ["/bin/bash".into(), "-c".into(), container::compact(HOOK), "drain".into(), without_comments(DRAIN), settings];
    let command: Vec<String> = ours.into_iter().chain(own).collect();
    json::set(ray, &["lifecycle", "preStop"], json!({"exec": {"command": command}}));
    // From 2.61, Ray would drain again on SIGTERM, and wait 30 s for a head that has gone meanwhile.
    container::default_env(ray, [container::literal("RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "0")]);
    builder.annotate(keys::DRAINS, "true");
}

/// The entrypoint of a job that drains Ray's `nodes` from the head, where it has Ray's token and certificates.
pub fn entrypoint(nodes: &[String], seconds: u64) -> String {
    // A quote is escaped as JSON, so that it cannot end the shell's string.
    let settings = json!({"nodes": nodes, "seconds": seconds}).to_string().replace('\'', r"\u0027");
    format!("$(command -v python || echo python3) -c '{}' '{settings}'", without_comments(DRAIN))
}

/// The words with which `hook.sh` runs a container's own hook. `None` if it cannot: that hook then stays as it is, so
/// that a malformed one gets the API server's error.
fn own_hook(ray: &Value) -> Option<Vec<String>> {
    let handlers: Vec<_> = match &ray["lifecycle"]["preStop"] {
        Value::Null if ray["lifecycle"].is_null() || ray["lifecycle"].is_object() => return Some(Vec::new()),
        hook => hook.as_object()?.iter().filter(|(_, handler)| !handler.is_null()).collect(),
    };
    let [(kind, handler)] = handlers[..] else { return None };
    match kind.as_str() {
        "exec" => {
            let words = handler["command"].as_array().filter(|words| !words.is_empty())?.iter().map(Value::as_str);
            [Some("exec"), Some("--")].into_iter().chain(words).map(|word| word.map(Into::into)).collect()
        }
        "sleep" => Some(vec!["sleep".into(), handler["seconds"].as_u64()?.to_string()]),
        "httpGet" => {
            let port = match &handler["port"] {
                Value::String(name) => container::port(ray, name)?,
                number => number.as_u64()?.try_into().ok()?,
            };
            let mut request = handler.clone();
            json::set(&mut request, &["port"], port.into());
            Some(vec!["py".into(), without_comments(HTTP_GET), request.to_string()])
        }
        _ => None,
    }
}

/// Every worker stores the script.
fn without_comments(python: &str) -> String {
    let is_code = |line: &&str| !line.is_empty() && !line.trim_start().starts_with('#');
    python.lines().filter(is_code).collect::<Vec<_>>().join("\n")
}
