//! Finds quantities that Kubernetes cannot read. The CRDs' pattern lets some through, such as `1e1.5`.

use serde_json::Value;

use super::faults::{Checked, Place};
use super::scope::Cluster;
use crate::{FieldError, Quantity, Violation};

pub(super) fn in_cluster(cluster: &Cluster) -> Checked {
    for group in cluster.groups() {
        within(&group.path, "template", group.template)?;
    }
    let (path, spec) = (cluster.path, cluster.spec);
    if let Some(autoscaler) = &spec.autoscaler_options {
        in_container(path, "autoscalerOptions", &autoscaler.env, autoscaler.resources.as_ref())?;
    }
    if let Some(collector) = spec.history_server_options.as_ref().and_then(|it| it.collector_options.as_ref()) {
        in_container(path, "historyServerOptions.collectorOptions", &collector.env, collector.resources.as_ref())?;
    }
    if let Some(options) = &spec.gcs_fault_tolerance_options {
        for (field, credential) in [
            ("gcsFaultToleranceOptions.redisUsername.valueFrom", &options.redis_username),
            ("gcsFaultToleranceOptions.redisPassword.valueFrom", &options.redis_password),
        ] {
            credential.iter().flat_map(|it| &it.value_from).try_for_each(|source| within(path, field, source))?;
        }
    }
    Ok(())
}

/// Checks every quantity in an embedded Kubernetes object.
pub(super) fn within(parent: &Place, field: &str, object: &Value) -> Checked {
    parent.note(search("", object).map_err(|error| under(format_args!("{field}"), error)))
}

fn in_container(parent: &Place, field: &str, env: &[Value], resources: Option<&Value>) -> Checked {
    parent.note(search_list(env).map_err(|error| under(format_args!("{field}.env"), error)))?;
    let searched = search("resources", resources.unwrap_or(&Value::Null));
    parent.note(searched.map_err(|error| under(format_args!("{field}.resources"), error)))
}

/// A quantity is known by its own name and its parent's, so a label that happens to be called `divisor` is none.
fn search(name: &str, value: &Value) -> Result<(), FieldError> {
    match value {
        Value::Array(items) => search_list(items),
        Value::Object(fields) => fields.iter().try_for_each(|(key, child)| {
            let checked = match (name, key.as_str()) {
                ("limits" | "requests" | "overhead", _)
                | ("emptyDir", "sizeLimit")
                | ("resourceFieldRef", "divisor") => quantity(child),
                _ => search(key, child),
            };
            checked.map_err(|error| match key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
                true => under(format_args!(".{key}"), error),
                false => under(format_args!("[{key}]"), error),
            })
        }),
        _ => Ok(()),
    }
}

fn search_list(items: &[Value]) -> Result<(), FieldError> {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(index, item)| search("", item).map_err(|error| under(format_args!("[{index}]"), error)))
}

fn quantity(value: &Value) -> Result<(), FieldError> {
    match Quantity::from_json(value) {
        Err(error) if !value.is_null() => Err(FieldError::new("", error.to_string()).of_kind(Violation::NotAQuantity)),
        _ => Ok(()),
    }
}

/// Paths are built on the way back from a fault, so that a search that finds none allocates nothing for them.
fn under(parent: std::fmt::Arguments, error: FieldError) -> FieldError {
    FieldError { path: format!("{parent}{}", error.path), ..error }
}
