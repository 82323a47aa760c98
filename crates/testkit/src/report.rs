//! What a failed test prints.

use serde_json::Value;

use crate::api::Kind;
use crate::json::Json;
use crate::node::Node;
use crate::pod;
use crate::runtime::block_on;
use crate::test::Test;

impl Test {
    /// The state of everything in the namespace. This does not panic, because it runs during a panic.
    pub fn report(&self) -> String {
        let list = |kind: Kind| block_on(self.api.list(&kind.collection(&self.namespace))).unwrap_or_default();
        let mut sections = Vec::new();
        for kind in Kind::RAY_KINDS.into_iter().chain([Kind::JOB]) {
            sections
                .extend(list(kind).iter().map(|object| (format!("{} {}", kind.name, object.name()), describe(object))));
        }
        let pods = list(Kind::POD);
        sections.push(("pods".into(), pods.iter().map(|p| format!("{}: {}", p.name(), pod::outline(p))).collect()));
        let mut events = list(Kind::EVENT);
        events.sort_by_key(|event| event.text("/metadata/resourceVersion").parse::<u64>().ok());
        sections.push(("events".into(), last(40, events.iter().map(describe_event).collect())));
        sections.push(("stand-in drivers".into(), self.ray.describe()));
        sections
            .push(("the stand-in node's last error".into(), self.node.iter().filter_map(Node::last_error).collect()));
        for (name, output) in self.container_outputs(&pods) {
            sections.push((format!("output of {name}"), last(15, output.lines().map(str::to_owned).collect())));
        }
        if let Some(operator) = &self.operator {
            sections.push(("operator log".into(), last(40, operator.log())));
        }
        sections.retain(|(_, lines)| !lines.is_empty());
        let text: Vec<_> = sections.iter().map(|(title, lines)| format!("--- {title}\n{}", lines.join("\n"))).collect();
        format!("=== namespace {}\n{}", self.namespace, text.join("\n"))
    }

    fn container_outputs(&self, pods: &[Value]) -> Vec<(String, String)> {
        if let Some(node) = &self.node {
            return node.outputs();
        }
        let logs =
            |name: &str| self.kubectl(&["logs", name, "--all-containers", "--ignore-errors", "--tail=15"]).stdout;
        pods.iter().map(|pod| (pod.name().to_owned(), logs(pod.name()))).collect()
    }
}

fn describe(object: &Value) -> Vec<String> {
    let metadata = ["generation", "annotations", "finalizers", "deletionTimestamp"]
        .map(|field| (field, &object["metadata"][field]))
        .into_iter();
    let status = object["status"].as_object().into_iter().flatten().map(|(field, value)| (field.as_str(), value));
    metadata
        .chain(status)
        .filter(|(_, value)| !value.is_null())
        .map(|(field, value)| format!("{field}: {value}"))
        .collect()
}

fn describe_event(event: &Value) -> String {
    ["/metadata/creationTimestamp", "/type", "/involvedObject/name", "/reason", "/message"]
        .map(|path| event.text(path))
        .join(" ")
}

fn last(count: usize, mut lines: Vec<String>) -> Vec<String> {
    lines.split_off(lines.len().saturating_sub(count))
}
