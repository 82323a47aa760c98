//! The `rayward/…` options, of which KubeRay knows none.

use rayward_core::options::{Definition, OPTIONS, Options, PREFIX};
use rayward_core::{Config, Kind, Object};

use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Severity::{Error, Warning};
use crate::doctor::report::{Finding, Subject};

pub fn findings(inventory: &Inventory, resource: &Object, config: &Config) -> Vec<Finding> {
    let has_ended = resource.kind == Kind::RayJob && inventory::has_ended(&inventory::job_status(resource));
    let in_force = |it: &Object, key: &str| it.meta.annotations.get(key).or(config.default_options.get(key)).cloned();
    let applicable = OPTIONS.iter().filter(|it| it.kinds.contains(&resource.kind) && !it.under_kuberay.is_empty());
    let findings = applicable.filter_map(|option| {
        let &Definition { name, under_kuberay: harm, .. } = option;
        let key = format!("{PREFIX}{name}");
        let value =
            in_force(resource, &key).filter(|value| option.read(value).is_ok_and(|it| it != Options::default()))?;
        let is_pause = name == "paused";
        // The resource that passed it on has the finding.
        let is_inherited =
            inventory.owner(resource).is_some_and(|owner| in_force(owner, &key).as_ref() == Some(&value));
        if !is_pause && (is_inherited || (has_ended && name != "retention")) {
            return None;
        }
        let (origin, remedy) = match resource.meta.annotations.contains_key(&key) {
            true => ("", format!("once it can do without: {} {key}-", Subject::from(resource).kubectl("annotate"))),
            false => (", the operator's default,", format!("once all can do without: drop --default-option={key}")),
        };
        let message = format!("{key}: {value}{origin} means nothing to KubeRay: {harm}");
        Some(if is_pause { Error } else { Warning }.on(resource, "option", message).remedy(remedy))
    });
    findings.collect()
}
