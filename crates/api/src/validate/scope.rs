//! The parts of a spec that rules look at, each with its path.

use std::collections::BTreeMap;

use serde_json::Value;

use super::faults::{Checked, Place, reject};
use crate::error::quoted;
use crate::{
    FeatureGates, RayClusterSpec, RayCronJobSpec, RayJobSpec, RayServiceSpec, RayVersion, Violation, WorkerGroupSpec,
};

pub(super) type Texts = BTreeMap<String, String>;

/// The spec of any kind.
#[derive(Clone, Copy, Debug)]
pub enum Spec<'a> {
    Cluster(&'a RayClusterSpec),
    Job(&'a RayJobSpec),
    Service(&'a RayServiceSpec),
    CronJob(&'a RayCronJobSpec),
}

pub(super) struct Cluster<'a> {
    pub path: &'a Place<'a>,
    pub spec: &'a RayClusterSpec,
    pub annotations: &'a Texts,
    pub gates: &'a FeatureGates,
    pub head: Group<'a>,
    pub workers: Vec<(Group<'a>, &'a WorkerGroupSpec)>,
}

impl<'a> Cluster<'a> {
    pub fn new(path: &'a Place<'a>, spec: &'a RayClusterSpec, annotations: &'a Texts, gates: &'a FeatureGates) -> Self {
        let head = &spec.head_group_spec;
        let head = Group {
            path: path.at("headGroupSpec"),
            template: &head.template,
            params: &head.ray_start_params,
            resources: &head.resources,
            labels: &head.labels,
        };
        let workers = spec.worker_group_specs.iter().enumerate().map(|(index, worker)| {
            let group = Group {
                path: path.at(format_args!("workerGroupSpecs[{index}]")),
                template: &worker.template,
                params: &worker.ray_start_params,
                resources: &worker.resources,
                labels: &worker.labels,
            };
            (group, worker)
        });
        Self { path, spec, annotations, gates, head, workers: workers.collect() }
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group<'a>> {
        std::iter::once(&self.head).chain(self.workers.iter().map(|(group, _)| group))
    }

    pub fn autoscaler_env(&self) -> List<'_> {
        let items = self.spec.autoscaler_options.as_ref().map(|options| options.env.as_slice());
        List { parent: self.path, field: "autoscalerOptions.env", items: items.unwrap_or_default() }
    }

    /// Requires a `rayVersion` that has the feature which `field` under `parent` switches on.
    pub fn needs_ray(&self, minimum: RayVersion, parent: &Place, field: &str) -> Checked {
        let version = &self.spec.ray_version;
        let found = match RayVersion::parse(version) {
            Some(version) if version >= minimum => return Ok(()),
            Some(version) => format!("is {version}"),
            None if version.is_empty() => "is not set".into(),
            None => format!("is {}, which is not a version", quoted(version)),
        };
        let message = format!("needs Ray {minimum} or later, but {}.rayVersion {found}", self.path);
        parent.fault(field, Violation::NeedsNewerRay, message)
    }
}

/// What the head group and a worker group have in common.
pub(super) struct Group<'a> {
    pub path: Place<'a>,
    pub template: &'a Value,
    pub params: &'a Texts,
    pub resources: &'a Texts,
    pub labels: &'a Texts,
}

impl Group<'_> {
    pub fn has_param(&self, name: &str) -> bool {
        self.params.get(name).is_some_and(|value| !value.is_empty())
    }

    pub fn containers(&self) -> List<'_> {
        self.list("template.spec.containers", &self.template["spec"]["containers"])
    }

    pub fn volumes(&self) -> List<'_> {
        self.list("template.spec.volumes", &self.template["spec"]["volumes"])
    }

    pub fn ray_env(&self) -> List<'_> {
        self.list("template.spec.containers[0].env", &self.template["spec"]["containers"][0]["env"])
    }

    pub fn ray_mounts(&self) -> List<'_> {
        self.list("template.spec.containers[0].volumeMounts", &self.template["spec"]["containers"][0]["volumeMounts"])
    }

    pub fn never_restarts(&self, when: &str) -> Checked {
        let restarts = !matches!(self.template["spec"]["restartPolicy"].as_str(), None | Some("" | "Never"));
        reject!(restarts, self.path, "template.spec.restartPolicy", Forbidden, "must be Never or unset {when}");
        Ok(())
    }

    fn list<'a>(&'a self, field: &'static str, value: &'a Value) -> List<'a> {
        List { parent: &self.path, field, items: value.as_array().map(Vec::as_slice).unwrap_or_default() }
    }
}

/// A list of named objects, such as variables or mounts.
pub(super) struct List<'a> {
    pub parent: &'a Place<'a>,
    pub field: &'static str,
    pub items: &'a [Value],
}

impl List<'_> {
    pub fn forbid_names(&self, names: &[&str], why: &str) -> Checked {
        names.iter().try_for_each(|name| self.forbid("name", name, why))
    }

    pub fn forbid_mount(&self, name: &str, mount_path: &str, why: &str) -> Checked {
        self.forbid("name", name, why)?;
        self.forbid("mountPath", mount_path, why)
    }

    fn forbid(&self, key: &str, value: &str, why: &str) -> Checked {
        for (index, item) in self.items.iter().enumerate() {
            let field = format_args!("{}[{index}].{key}", self.field);
            reject!(item[key] == value, self.parent, field, ForbiddenItem, "must not be {value} {why}");
        }
        Ok(())
    }
}
