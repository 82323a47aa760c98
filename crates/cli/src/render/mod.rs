//! The objects that the operator would create for some manifests.

pub mod command;

use rayward_core::{Config, Kind, json};
use serde_json::Value;

use crate::input::{Document, ReadError};
use crate::lint::{self, Report, Resource, simulation};

#[derive(Debug, Default)]
pub struct Rendering {
    /// As the operator would send them, each resource's in the order of their creation.
    pub objects: Vec<Value>,
    /// What the objects alone do not tell.
    pub remarks: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("nothing is rendered while something would be rejected")]
    Rejected(Report),
    #[error("there is no RayCluster, RayJob, RayService or RayCronJob to render")]
    NoResource,
    #[error("{0}: {1}")]
    Unfinished(String, simulation::Unfinished),
}

/// `namespace` is for the resources that name none.
pub fn render(
    inputs: Vec<Result<Document, ReadError>>,
    config: &Config,
    namespace: &str,
) -> Result<Rendering, RenderError> {
    let (report, mut resources) = lint::examine(inputs, config);
    if report.errors > 0 {
        return Err(RenderError::Rejected(report));
    }
    if resources.is_empty() {
        return Err(RenderError::NoResource);
    }
    for resource in resources.iter_mut().filter(|resource| resource.namespace().is_empty()) {
        json::set(&mut resource.value, &["metadata", "namespace"], namespace.into());
    }
    let mut rendering = Rendering::default();
    for resource in &resources {
        let selected = resource.selected_cluster();
        let is_selected = |it: &&Resource| {
            it.kind == Kind::RayCluster && it.namespace() == resource.namespace() && Some(it.name()) == selected
        };
        let shared = resources.iter().rfind(is_selected);
        let created = simulation::run(resource, shared, config);
        let created = created.map_err(|why| RenderError::Unfinished(resource.title(), why))?;
        let remark = match selected {
            _ if created.is_empty() => Some(format!("nothing is created{}", why_nothing(resource))),
            Some(name) if shared.is_none() => Some(format!(
                "RayCluster {name} is not in the input, so it is taken to have the default ports and no token"
            )),
            _ => None,
        };
        rendering.remarks.extend(remark.map(|remark| format!("{}: {remark}", resource.title())));
        rendering.objects.extend(created);
    }
    Ok(rendering)
}

fn why_nothing(resource: &Resource) -> &'static str {
    match &resource.value {
        it if it["spec"]["suspend"] == true => " while spec.suspend is true",
        it if it["metadata"]["annotations"]["rayward/paused"] == "true" => " while it is paused",
        _ if resource.selected_cluster().is_some() => ": it runs on an existing cluster, and has no submitter",
        it if it["spec"]["managedBy"].is_string() => ": spec.managedBy leaves it to another controller",
        _ => "",
    }
}
