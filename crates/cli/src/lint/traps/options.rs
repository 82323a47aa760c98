//! `rayward/…` options that the operator would not follow.

use std::collections::BTreeMap;

use rayward_core::Config;
use rayward_core::options::{Options, PREFIX};
use serde::Deserialize;

use crate::lint::findings::Notes;
use crate::lint::{Resource, spelling};

/// Only for guessing what was meant. The operator's own reading decides what is wrong.
const NAMES: &str = "paused on-head-loss entrypoint retry-delay retry-delay-max no-retry-exit-codes disruption-retries \
    log-tail-lines retention concurrency-policy starting-deadline successful-jobs-history-limit \
    failed-jobs-history-limit update-strategy max-unavailable protect-head upgrade-deadline adopt";

/// Returns the options that would hold.
pub fn check(resource: &Resource, config: &Config, notes: &mut Notes) -> Options {
    let annotations = resource.at("metadata.annotations");
    for (key, annotation) in annotations.entries() {
        let Some(problem) = problem(key, annotation.text()) else { continue };
        let meant = spelling::closest(&key[PREFIX.len()..], NAMES.split(' '));
        let advice = match meant {
            _ if !problem.contains("does not exist") => "correct it; until then the default holds".into(),
            Some(meant) => format!("did you mean {PREFIX}{meant}?"),
            None => format!("the options are {}", NAMES.replace(' ', ", ")),
        };
        notes.warn("option", &annotation.path, problem, advice);
    }
    let in_templates = resource.groups().into_iter().map(|group| group.at("template.metadata.annotations"));
    for (key, field) in in_templates.chain([resource.at("metadata.labels")]).flat_map(|map| map.entries()) {
        if key.starts_with(PREFIX) {
            notes.warn("option", &field.path, "has no effect here", "move it to the resource's metadata.annotations");
        }
    }
    Options::read(&config.default_options, &Deserialize::deserialize(annotations.value).unwrap_or_default()).0
}

fn problem(key: &str, value: &str) -> Option<String> {
    let problem = Options::read(&BTreeMap::new(), &[(key.to_owned(), value.to_owned())].into()).1.pop()?;
    Some(problem.strip_prefix(&format!("annotation {key}: ")).unwrap_or(&problem).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_options_are_suggested() {
        let exists = |name| problem(&format!("{PREFIX}{name}"), "").is_none_or(|it| !it.contains("does not exist"));
        assert!(NAMES.split(' ').all(exists));
        assert!(!exists("colour"));
    }
}
