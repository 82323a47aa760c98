//! The `rayward/…` options, of which KubeRay knows none.

use std::collections::BTreeMap;

use rayward_core::options::{Options, PREFIX};
use rayward_core::{Config, Kind, Object};

use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Severity::{Error, Warning};
use crate::doctor::report::{Finding, Subject};

const ALL: &[Kind] = &Kind::RESOURCES;
const JOBS: &[Kind] = &[Kind::RayJob, Kind::RayCronJob];
const CRON: &[Kind] = &[Kind::RayCronJob];
const SERVICE: &[Kind] = &[Kind::RayService];

/// Each option, the kinds on which it has an effect, and what happens without it.
pub const OPTIONS: [(&str, &[Kind], &str); 18] = [
    ("paused", ALL, "KubeRay would act on the resource at once"),
    ("on-head-loss", JOBS, "after a lost head, the driver may run again without a trace"),
    ("entrypoint", JOBS, "the submitter's shell would read the entrypoint of any later start"),
    ("retry-delay", JOBS, "a retry would start at once"),
    ("retry-delay-max", JOBS, "a retry would start at once"),
    ("no-retry-exit-codes", JOBS, "every failure would be retried, up to backoffLimit"),
    ("disruption-retries", JOBS, "an eviction or a lost node would count against backoffLimit"),
    ("log-tail-lines", &[], ""),
    ("retention", JOBS, "the RayJob would stay after it ends"),
    ("concurrency-policy", CRON, "jobs would overlap"),
    ("starting-deadline", CRON, "a tick would run however late it is"),
    ("successful-jobs-history-limit", CRON, "jobs that succeeded would pile up"),
    ("failed-jobs-history-limit", CRON, "jobs that failed would pile up"),
    ("update-strategy", ALL, "an edited template would replace no worker"),
    ("max-unavailable", &[], ""),
    ("protect-head", ALL, "nothing would make or remove the head's PodDisruptionBudget"),
    ("upgrade-deadline", SERVICE, "an upgrade that does not get ready would wait for ever"),
    ("adopt", &[], ""),
];

pub fn findings(inventory: &Inventory, resource: &Object, config: &Config) -> Vec<Finding> {
    let has_ended = resource.kind == Kind::RayJob && inventory::has_ended(&inventory::job_status(resource));
    let in_force = |it: &Object, key: &str| it.meta.annotations.get(key).or(config.default_options.get(key)).cloned();
    let applicable = OPTIONS.into_iter().filter(|(_, kinds, _)| kinds.contains(&resource.kind));
    let findings = applicable.filter_map(|(name, _, harm)| {
        let key = format!("{PREFIX}{name}");
        let value = in_force(resource, &key).filter(|value| has_effect(&key, value))?;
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

fn has_effect(key: &str, value: &str) -> bool {
    Options::read(&BTreeMap::new(), &[(key.to_owned(), value.to_owned())].into()).0 != Options::default()
}
