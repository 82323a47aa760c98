//! Makes Kubernetes' messages shorter, and adds the figures that they leave out.

use std::sync::LazyLock;

use rayward_core::{Cause, CauseKind, Kind, json};
use regex::Regex;
use serde_json::Value;

use super::summary::Finding;
use crate::snapshot::{Item, Snapshot};

/// What says nothing new, and what to put in its place.
static NOISE: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let rules = [
        (r" (no new claims to deallocate, )?preemption: [^;]*?(scheduling|incoming pod)\.(\s*$|;)", "$3"),
        (r#"failed to pull and unpack image ("[^"]*"): (failed to resolve reference "[^"]*": )?"#, "image $1: "),
        (r#"failed to do request: Head "[^"]*": "#, ""),
        (r": (OOMKilled|Error): (container \S+ ended with)", ": $2"),
        (r#"pods "[^"]*" is forbidden: "#, ""),
    ];
    rules.map(|(pattern, with)| (Regex::new(pattern).expect("the pattern is valid"), with)).into()
});

/// `beside` is any object in the namespace.
pub fn message(snapshot: &Snapshot, beside: &Item, finding: &Finding) -> String {
    let short =
        NOISE.iter().fold(finding.message.clone(), |text, (noise, with)| noise.replace_all(&text, *with).into());
    let pod = snapshot.get(beside, Kind::Pod, &finding.cause.object);
    match pod.and_then(|pod| figures(&pod.json, &finding.cause)) {
        // A cron job quotes its job's finding.
        Some(figures) if !short.ends_with(&figures) => format!("{short}\n{figures}"),
        _ => short,
    }
}

fn figures(pod: &Value, cause: &Cause) -> Option<String> {
    let containers = json::items(pod, "/spec/containers");
    let is_named = |it: &&Value| it["name"] == *cause.container;
    let container = containers.iter().find(is_named).unwrap_or_else(|| rayward_core::build::pod::main_container(pod));
    let (name, resources) = (json::text(container, "/name"), &container["resources"]);
    if cause.kind == CauseKind::NoRoom {
        let requests = resources["requests"].as_object()?.iter();
        let amounts: Vec<_> = requests.map(|(what, amount)| format!("{what}={}", json::text(amount, ""))).collect();
        return Some(format!("Container {name} asks for {}.", amounts.join(", ")));
    }
    let limit = resources["limits"]["memory"].as_str().filter(|_| cause.kind == CauseKind::OutOfMemory)?;
    Some(format!("Container {name} has a memory limit of {limit}."))
}
