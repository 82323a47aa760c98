//! The operator's own validation, with advice.

use rayward_api::{FieldError, Violation};
use rayward_core::{Config, Kind, Object};

use super::findings::{Judge, Notes};
use super::{Resource, labels, spelling};
use crate::lint::simulation::START;

pub fn check(resource: &Resource, config: &Config, notes: &mut Notes) {
    if rayward_core::planned_kinds(config).all(|kind| kind != resource.kind) {
        let advice = "remove RayCronJob=false from the operator's --feature-gates";
        notes.reject(Judge::Operator, "kind", "the operator does not run this kind", advice);
    }
    let Ok(object) = Object::decode(resource.kind, &resource.value.to_string()) else { return };
    let faults = rayward_core::faults(&object, config, START).unwrap_or_else(|undecodable| {
        // The schema's errors say the same, and better.
        Vec::from_iter((!notes.has_errors()).then_some(undecodable))
    });
    for fault in faults {
        notes.reject(Judge::Operator, &fault.path, &fault.message, advice(resource.kind, &fault));
    }
}

fn advice(kind: Kind, FieldError { path, kind: violation, .. }: &FieldError) -> String {
    use Violation::*;
    let field = path.rsplit('.').next().unwrap_or(path);
    match (violation, field) {
        (NeedsGate(gate), _) => {
            format!("if the operator has that gate, say so: rayward lint FILE -- --feature-gates={gate}=true")
        }
        (UnknownVariant(words), _) => {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            words.split_first().map(|(word, known)| spelling::choose(word, known)).unwrap_or_default()
        }
        (OverLimit, _) if path == "metadata.name" => "shorten it: the names of its children add to it".into(),
        _ if path == "metadata.name" => format!("{}; start with a letter", labels::DNS_LABEL),
        (OverLimit, _) => "make it smaller, or split the work between several resources".into(),
        (NeedsNewerRay, _) => "use a newer image, and set rayVersion to its version".into(),
        (NotAQuantity, _) => "write it as 2, 500m, 512Mi or 4Gi".into(),
        (MissingField, _) => "add that field".into(),
        (NeedsShutdown, _) => format!("add shutdownAfterJobFinishes: true, or remove {field}"),
        (AboveMaxReplicas, _) => "lower minReplicas, or raise maxReplicas".into(),
        (Negative, _) => "use 0 or more".into(),
        (NotPositive, _) => "use 1 or more".into(),
        (Required, _) => format!("add {field}"),
        (Forbidden | ForbiddenByMode, _) => format!("remove {field}"),
        (ForbiddenItem, _) => "remove this item".into(),
        (Other, "schedule") => "write five fields, such as \"0 3 * * *\", and put the zone in timeZone".into(),
        (Other, "timeZone") => "use a name from the tz database, or remove timeZone".into(),
        (Other, "runtimeEnvYAML" | "serveConfigV2") => {
            format!("write key: value lines below \"{field}: |\"; positions count from the first of them")
        }
        (Other, "groupName") => "rename the group".into(),
        (Other, "containers") => "add a container with a name and an image".into(),
        (Other, _) => {
            let names: Vec<&str> = path.split('.').map(|name| name.split('[').next().unwrap_or(name)).collect();
            let topic = format!("{}.{}", kind.name().to_lowercase(), names.join("."));
            format!("change it as the message says; kubectl explain {topic} describes it")
        }
    }
}
