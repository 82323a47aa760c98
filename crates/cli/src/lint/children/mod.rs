//! The commonest reasons for the API server to refuse what the operator creates. A CRD's schema has none of them, so
//! such a resource is accepted, and then never gets its pods.
//!
//! The checks run on the children themselves, since what the operator adds can cause or cure a fault. Each finding is
//! then traced to the field that the user wrote.

mod container;
mod pod;
mod rules;
mod service;

use rayward_api::validate::names::is_dns_subdomain;
use rayward_core::{Config, Kind, json, keys};
use serde_json::Value;

use self::rules::refuse_if;
use super::field::{Field, quoted};
use super::findings::{Judge, Note, Notes};
use super::{Resource, labels};
use crate::lint::simulation;

pub fn check(resource: &Resource, config: &Config, notes: &mut Notes) {
    let children = (!notes.has_errors()).then(|| simulation::run(&resource.at_work(), None, config));
    let Some(Ok(children)) = children else { return check_templates(resource, notes) };
    // A fault in a template is copied to the containers that the operator derives from it.
    let mut derived = Vec::new();
    for child in &children {
        let mut found = Notes::default();
        check_child(child, &mut found);
        for note in found.0 {
            match trace(resource, child, &note.field) {
                Source::Written(field) => notes.add(Note { field, ..note }),
                Source::Derived(field) => {
                    let [kind, name] = ["/kind", "/metadata/name"].map(|at| json::text(child, at));
                    let message = format!("leads to a {kind} {} whose {} {}", quoted(name), note.field, note.message);
                    derived.push(Note { field, message, ..note });
                }
            }
        }
    }
    if !notes.has_errors() {
        derived.dedup_by(|later, earlier| later.field == earlier.field);
        derived.into_iter().for_each(|note| notes.add(note));
    }
}

/// For a resource that has no children to check, as long as it has other errors.
fn check_templates(resource: &Resource, notes: &mut Notes) {
    let submitter = resource.job().map(|job| job.at("submitterPodTemplate"));
    for template in resource.groups().iter().map(|group| group.at("template")).chain(submitter) {
        labels::in_metadata(&template.at("metadata"), Judge::Child, notes);
        pod::check(&template.at("spec"), notes);
    }
}

fn check_child(child: &Value, notes: &mut Notes) {
    let child = Field::root(child);
    labels::in_metadata(&child.at("metadata"), Judge::Child, notes);
    let name = child.at("metadata.name");
    refuse_if(!is_dns_subdomain(name.text()), &name, "is not a valid name", labels::DNS_NAME, notes);
    match child.at("kind").text() {
        "Pod" => pod::check_whole(&child.at("spec"), notes),
        "Job" => {
            labels::in_metadata(&child.at("spec.template.metadata"), Judge::Child, notes);
            pod::check_whole(&child.at("spec.template.spec"), notes);
            let policy = child.at("spec.template.spec.restartPolicy");
            let restarts = matches!(policy.text(), "" | "Always");
            refuse_if(restarts, &policy, "must be Never or OnFailure in a Job", "set restartPolicy: Never", notes);
        }
        "Service" => service::check(&child, notes),
        _ => {}
    }
}

enum Source {
    /// The field is a copy of this one.
    Written(String),
    /// The operator has made it from this one.
    Derived(String),
}

fn trace(resource: &Resource, child: &Value, path: &str) -> Source {
    let copied = |template: Field, path: &str| match template.is_set() {
        true => Source::Written(format!("{}.{path}", template.path)),
        false => Source::Derived(template.path),
    };
    let labels = &child["metadata"]["labels"];
    match (json::text(child, "/kind"), resource.job(), resource.cluster()) {
        ("Job", Some(job), _) => copied(job.at("submitterPodTemplate"), path.trim_start_matches("spec.template.")),
        ("Service", ..) if resource.kind == Kind::RayService && labels[keys::SERVE].is_string() => {
            copied(resource.at("spec.serveService"), path)
        }
        ("Service", _, Some(cluster)) if cluster.at("headGroupSpec.headService").is_set() => {
            copied(cluster.at("headGroupSpec.headService"), path)
        }
        ("Service", _, Some(cluster)) => Source::Derived(cluster.at("headGroupSpec").path),
        ("Pod", _, Some(cluster)) => {
            let is_head = labels[keys::NODE_TYPE] == "head";
            let mut groups = resource.groups().into_iter();
            let group = groups.find(|group| is_head || group.value["groupName"] == labels[keys::GROUP]);
            group.map_or(Source::Derived(cluster.path.clone()), |group| trace_in_pod(&cluster, &group, child, path))
        }
        _ => Source::Derived("spec".into()),
    }
}

fn trace_in_pod(cluster: &Field, group: &Field, pod: &Value, path: &str) -> Source {
    let template = group.at("template");
    if path == "metadata.name" || path.starts_with("metadata.labels[ray.io/") {
        return Source::Derived(group.at("groupName").path);
    }
    for list in ["containers", "initContainers"] {
        let place = path.strip_prefix(&format!("spec.{list}[")).and_then(|rest| rest.split_once(']'));
        let Some((index, rest)) = place else { continue };
        let name = json::text(pod, &format!("/spec/{list}/{index}/name"));
        let own = template.at("spec").at(list).items().into_iter().find(|own| own.value["name"] == name);
        return match (own, name) {
            (Some(own), _) => Source::Written(own.path + rest),
            (None, "autoscaler") => Source::Derived(cluster.at("autoscalerOptions").path),
            (None, "ray-history-collector") => Source::Derived(cluster.at("historyServerOptions").path),
            (None, _) => Source::Derived(template.path),
        };
    }
    Source::Written(format!("{}.{path}", template.path))
}
