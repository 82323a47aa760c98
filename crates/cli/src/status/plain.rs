//! Makes Kubernetes' messages shorter, and adds the figures that they leave out.

use std::sync::LazyLock;

use rayward_core::{Kind, json};
use regex::Regex;
use serde_json::Value;

use super::advice::pod_in;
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
pub fn message(snapshot: &Snapshot, beside: &Item, message: &str) -> String {
    let short = NOISE.iter().fold(message.to_owned(), |text, (noise, with)| noise.replace_all(&text, *with).into());
    let pod = pod_in(message).and_then(|name| snapshot.get(beside, Kind::Pod, name));
    match pod.and_then(|pod| figures(&pod.json, message)) {
        // A cron job quotes its job's finding.
        Some(figures) if !short.ends_with(&figures) => format!("{short}\n{figures}"),
        _ => short,
    }
}

fn figures(pod: &Value, message: &str) -> Option<String> {
    let containers = json::items(pod, "/spec/containers");
    let is_named = |it: &&Value| message.contains(&format!("container {} ", json::text(it, "/name")));
    let container = containers.iter().find(is_named).unwrap_or_else(|| rayward_core::build::pod::main_container(pod));
    let (name, resources) = (json::text(container, "/name"), &container["resources"]);
    if message.contains("Insufficient ") {
        let requests = resources["requests"].as_object()?.iter();
        let amounts: Vec<_> = requests.map(|(what, amount)| format!("{what}={}", json::text(amount, ""))).collect();
        return Some(format!("Container {name} asks for {}.", amounts.join(", ")));
    }
    let limit = resources["limits"]["memory"].as_str().filter(|_| message.contains("OOMKilled"))?;
    Some(format!("Container {name} has a memory limit of {limit}."))
}
