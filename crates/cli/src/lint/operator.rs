//! The operator's own validation, with advice.

use rayward_api::validate::{self, Metadata, Spec};
use rayward_api::{FeatureGates, FieldError, RayCronJobSpec, RayServiceSpec, decode};
use rayward_core::{Config, Kind};
use serde::Deserialize;

use super::findings::{Judge, Notes};
use super::{Resource, labels, spelling};
use crate::lint::simulation::START;

pub fn check(resource: &Resource, config: &Config, notes: &mut Notes) {
    if rayward_core::planned_kinds(config).all(|kind| kind != resource.kind) {
        let advice = "remove RayCronJob=false from the operator's --feature-gates";
        notes.reject(Judge::Operator, "kind", "the operator does not run this kind", advice);
    }
    let faults = faults(resource, config).unwrap_or_else(|undecodable| {
        // The schema's errors say the same, and better.
        Vec::from_iter((!notes.has_errors()).then_some(undecodable))
    });
    for fault in faults {
        notes.reject(Judge::Operator, &fault.path, &fault.message, advice(resource.kind, &fault));
    }
}

fn faults(resource: &Resource, config: &Config) -> Result<Vec<FieldError>, FieldError> {
    let map = |name| Deserialize::deserialize(&resource.value["metadata"][name]).unwrap_or_default();
    let meta = Metadata { name: resource.name(), labels: &map("labels"), annotations: &map("annotations") };
    let (json, all) = (resource.value["spec"].to_string(), |spec: Spec| validate::all(&meta, spec, &config.gates));
    Ok(match resource.kind {
        Kind::RayJob => all(Spec::Job(&decode(&json, "spec")?)),
        Kind::RayService => {
            let spec: RayServiceSpec = decode(&json, "spec")?;
            all(Spec::Service(&spec)).into_iter().chain(validate::serve_config(&spec.serve_config_v2).err()).collect()
        }
        Kind::RayCronJob => {
            let spec: RayCronJobSpec = decode(&json, "spec")?;
            let schedule =
                rayward_core::read_schedule(&spec, config, START).err().filter(|_| !spec.schedule.contains("TZ"));
            all(Spec::CronJob(&spec)).into_iter().chain(schedule).collect()
        }
        _ => all(Spec::Cluster(&decode(&json, "spec")?)),
    })
}

fn advice(kind: Kind, FieldError { path, message }: &FieldError) -> String {
    let field = path.rsplit('.').next().unwrap_or(path);
    let says = |words: &str| message.contains(words);
    if let Some(gate) = FeatureGates::NAMES.iter().find(|gate| says("gate") && says(gate)) {
        return format!("if the operator has that gate, say so: rayward lint FILE -- --feature-gates={gate}=true");
    }
    if says("unknown variant") {
        let words: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        return words.split_first().map(|(word, known)| spelling::choose(word, known)).unwrap_or_default();
    }
    match field {
        _ if path == "metadata.name" && says("at most") => "shorten it: the names of its children add to it".into(),
        _ if path == "metadata.name" => format!("{}; start with a letter", labels::DNS_LABEL),
        _ if says("the limit is") => "make it smaller, or split the work between several resources".into(),
        _ if says("needs Ray ") => "use a newer image, and set rayVersion to its version".into(),
        _ if says("not a quantity") => "write it as 2, 500m, 512Mi or 4Gi".into(),
        _ if says("missing field") => "add that field".into(),
        _ if says("shutdownAfterJobFinishes: true") => format!("add shutdownAfterJobFinishes: true, or remove {field}"),
        "schedule" => "write five fields, such as \"0 3 * * *\", and put the zone in timeZone".into(),
        "timeZone" => "use a name from the tz database, or remove timeZone".into(),
        "runtimeEnvYAML" | "serveConfigV2" => {
            format!("write key: value lines below \"{field}: |\"; positions count from the first of them")
        }
        "minReplicas" if says("more than") => "lower minReplicas, or raise maxReplicas".into(),
        "groupName" => "rename the group".into(),
        "containers" => "add a container with a name and an image".into(),
        _ if says("negative") => "use 0 or more".into(),
        _ if says("positive") => "use 1 or more".into(),
        _ if says("is required") => format!("add {field}"),
        _ if says("must not be set") || says("not supported") || says("or unset") || says("must be 0") => {
            format!("remove {field}")
        }
        "name" | "mountPath" if says("must not be") => "remove this item".into(),
        _ => {
            let names: Vec<&str> = path.split('.').map(|name| name.split('[').next().unwrap_or(name)).collect();
            let topic = format!("{}.{}", kind.name().to_lowercase(), names.join("."));
            format!("change it as the message says; kubectl explain {topic} describes it")
        }
    }
}
