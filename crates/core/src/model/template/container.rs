//! Reads and edits one container.

use serde_json::{Value, json};

use crate::{Config, json};

/// The definition of a variable. As in a running container, the last one counts.
pub fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a Value> {
    json::items(container, "/env").iter().rfind(|variable| variable["name"] == name)
}

pub fn literal(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

/// A variable that holds a field of its own pod.
pub fn pod_field(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// Defines variables, over any that the user has defined.
pub fn set_env(container: &mut Value, variables: impl IntoIterator<Item = Value>) {
    json::array_at(container, &["env"]).extend(variables);
}

/// Defines those variables that are not defined yet.
pub fn default_env(container: &mut Value, variables: impl IntoIterator<Item = Value>) {
    for new in variables {
        if variable(container, json::text(&new, "/name")).is_none() {
            set_env(container, [new]);
        }
    }
}

pub fn mount_at<'a>(container: &'a Value, path: &str) -> Option<&'a Value> {
    let is_there = |mount: &&Value| json::text(mount, "/mountPath").trim_end_matches('/') == path.trim_end_matches('/');
    json::items(container, "/volumeMounts").iter().find(is_there)
}

/// Adds a mount unless its path is taken, and says whether it did.
pub fn mount(container: &mut Value, mount: Value) -> bool {
    let is_free = mount_at(container, json::text(&mount, "/mountPath")).is_none();
    if is_free {
        json::array_at(container, &["volumeMounts"]).push(mount);
    }
    is_free
}

pub fn port(container: &Value, name: &str) -> Option<u16> {
    let port = json::items(container, "/ports").iter().find(|port| port["name"] == name)?;
    port["containerPort"].as_u64()?.try_into().ok()
}

/// Has the kubelet put the end of a failed container's log in the pod's status. Reading it there needs no permission.
pub fn keep_last_words(container: &mut Value) {
    json::object_at(container, &[]).entry("terminationMessagePolicy").or_insert("FallbackToLogsOnError".into());
}

/// Equal requests and limits.
pub fn fixed_resources(cpu: &str, memory: &str) -> Value {
    let amounts = json!({"cpu": cpu, "memory": memory});
    json!({"requests": amounts, "limits": amounts})
}

/// Gives `target` those of the fields that `source` has.
pub fn copy_fields(source: &Value, target: &mut Value, fields: &[&str]) {
    for field in fields {
        if let Some(value) = source.get(field).filter(|value| !value.is_null()) {
            json::set(target, &[field], value.clone());
        }
    }
}

/// A shell script without its comments and indentation, which every pod would otherwise store.
pub fn compact(script: &str) -> String {
    script.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n")
}

/// The command of a container whose one argument is a script.
pub fn shell(config: &Config, flags: &str) -> Value {
    let login = if config.login_shell { "l" } else { "" };
    json!(["/bin/bash", format!("-c{flags}{login}"), "--"])
}
