//! `rayward/…` options that the operator would not follow.

use rayward_core::Config;
use rayward_core::options::{Definition, OPTIONS, Options, PREFIX};
use serde::Deserialize;

use crate::lint::findings::Notes;
use crate::lint::{Resource, spelling};

/// Returns the options that would hold.
pub fn check(resource: &Resource, config: &Config, notes: &mut Notes) -> Options {
    let annotations = resource.at("metadata.annotations");
    for (key, annotation) in annotations.entries() {
        let Some(name) = key.strip_prefix(PREFIX) else { continue };
        let Err(problem) = Options::default().set(name, annotation.text()) else { continue };
        let names = || OPTIONS.iter().map(|option| option.name);
        let advice = match (Definition::named(name), spelling::closest(name, names())) {
            (Some(Definition { if_malformed: Some(safe), .. }), _) => {
                format!("correct it; until then it counts as {safe}")
            }
            (Some(_), _) => "correct it; until then the default holds".into(),
            (None, Some(meant)) => format!("did you mean {PREFIX}{meant}?"),
            (None, None) => format!("the options are {}", names().collect::<Vec<_>>().join(", ")),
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
