//! Traps in the YAML that goes to Ray. What Ray accepts depends on its version and plugins, so none is an error.

use std::collections::HashSet;

use rayward_api::yaml::{self, Outlined};

use crate::lint::field::Field;
use crate::lint::findings::Notes;
use crate::lint::spelling;

const RUNTIME_ENV_KEYS: [&str; 11] = [
    "working_dir",
    "py_modules",
    "py_executable",
    "pip",
    "uv",
    "conda",
    "env_vars",
    "excludes",
    "config",
    "container",
    "image_uri",
];

/// The YAML in a field, whose findings are placed at that field.
struct Inner<'a> {
    field: &'a Field<'a>,
    parsed: &'a Outlined,
    notes: &'a mut Notes,
}

pub fn in_job(job: &Field, notes: &mut Notes) {
    let field = job.at("runtimeEnvYAML");
    let Some(parsed) = parse(&field, notes) else { return };
    let env = Field::root(&parsed.value);
    let mut inner = Inner { field: &field, parsed: &parsed, notes };
    inner.runtime_env(&env);
    let folder = env.at("working_dir");
    if job.at("submissionMode").text() == "HTTPMode" && folder.is_set() && !folder.text().contains("://") {
        let advice = "use a URI such as s3://…/code.zip, or rayward submit --working-dir";
        inner.warn(&folder, "is a local path, which nobody uploads in HTTPMode", advice);
    }
}

pub fn in_service(service: &Field, notes: &mut Notes) {
    let field = service.at("serveConfigV2");
    let Some(parsed) = parse(&field, notes) else { return };
    let applications = Field::root(&parsed.value).at("applications");
    let mut inner = Inner { field: &field, parsed: &parsed, notes };
    if applications.items().is_empty() {
        inner.warn(&applications, "lists nothing, so the service never gets ready", "list the applications there");
    }
    let mut names = HashSet::new();
    for application in applications.items() {
        if !application.at("import_path").is_set() {
            inner.warn(&application, "has no import_path, and Ray refuses that", "add one, such as module:app");
        }
        if !names.insert(application.at("name").text()) {
            inner.warn(&application, "has the name of an earlier one, and Ray refuses that", "give each its own name");
        }
        inner.runtime_env(&application.at("runtime_env"));
        for deployment in application.at("deployments").items() {
            inner.runtime_env(&deployment.at("ray_actor_options.runtime_env"));
        }
    }
}

/// What is not a map is the operator's to reject.
fn parse(field: &Field, notes: &mut Notes) -> Option<Outlined> {
    let parsed = yaml::to_outlined_json(field.text()).ok().filter(|parsed| parsed.value.is_object())?;
    for (key, at) in &parsed.lost_keys {
        let message =
            format!("in its line {}, {key} has no effect: the same key, or a << that brings it, comes later", at.line);
        notes.warn("lost-key", &field.path, message, "keep one of the two, and put << above the keys that override it");
    }
    Some(parsed)
}

impl Inner<'_> {
    fn runtime_env(&mut self, env: &Field) {
        for (key, field) in env.entries().into_iter().filter(|(key, _)| !RUNTIME_ENV_KEYS.contains(key)) {
            if let Some(meant) = spelling::closest(key, RUNTIME_ENV_KEYS) {
                self.warn(&field, "is not a key of Ray's runtime environment", &format!("did you mean {meant}?"));
            }
        }
        for (_, variable) in env.at("env_vars").entries().into_iter().filter(|(_, it)| !it.value.is_string()) {
            self.warn(&variable, "is not a string, and Ray takes only strings there", "put it in quotes");
        }
    }

    fn warn(&mut self, part: &Field, message: &str, advice: &str) {
        let line = self.parsed.outline.nearest(&part.path).at.line;
        self.notes.warn("ray-config", &self.field.path, format!("in its line {line}, {} {message}", part.path), advice);
    }
}
