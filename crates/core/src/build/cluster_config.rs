//! Everything that a cluster's pods, Services and other children are built from.

use std::collections::BTreeMap;

use rayward_api::{AutoscalerVersion, RayClusterSpec, RayVersion};

use crate::build::pod::{self, Group, Port, container};
use crate::{Config, Kind, Meta, Options, keys, names};

pub(crate) const AUTOSCALER_V2_VARIABLE: &str = "RAY_enable_autoscaler_v2";
/// From this release, Ray picks autoscaler v2 under the environment that every pod is given.
const V2_BY_DEFAULT: RayVersion = RayVersion::new(2, 47, 0);

#[derive(Clone, Copy)]
pub struct ClusterConfig<'a> {
    pub meta: &'a Meta,
    pub spec: &'a RayClusterSpec,
    pub config: &'a Config,
    pub options: &'a Options,
}

impl<'a> ClusterConfig<'a> {
    pub fn head_service_name(self) -> String {
        names::custom_head_service(self.spec).map_or_else(|| names::head_service(&self.meta.name), str::to_owned)
    }

    pub fn head_fqdn(self) -> String {
        format!("{}.{}.svc.{}", self.head_service_name(), self.meta.namespace, self.config.cluster_domain)
    }

    /// The GCS's port. It is shell text, as the user wrote it, if only the pod can tell the number.
    pub fn gcs_port(self) -> String {
        let head = Group::head(self.spec);
        let moved = Port::GCS.moved_in(head).map(|number| number.to_string());
        moved.or_else(|| head.params.get(Port::GCS.option).cloned()).unwrap_or_else(|| Port::GCS.default.to_string())
    }

    /// The port of the head pod that leads to the dashboard.
    pub fn dashboard_port(self) -> u16 {
        let (head, port) = (Group::head(self.spec), Port::DASHBOARD);
        port.offered_by(head).unwrap_or_else(|| pod::named_port(head.template, port.name, port.default))
    }

    /// The same for a container of the head pod, which needs no proxy in between.
    pub fn local_dashboard_port(self) -> u16 {
        Port::DASHBOARD.moved_in(Group::head(self.spec)).unwrap_or_else(|| self.dashboard_port())
    }

    /// What the manifest says of Ray's version. It may be missing or stale, so nothing may break if it is wrong.
    pub fn declared_ray_version(self) -> Option<RayVersion> {
        let tag = || RayVersion::parse(pod::ray_image(&self.spec.head_group_spec.template).rsplit_once(':')?.1);
        RayVersion::parse(&self.spec.ray_version).or_else(tag)
    }

    /// The kind of resource that the cluster was made for.
    pub fn origin(self) -> Kind {
        match self.meta.label(keys::ORIGIN_KIND) {
            Some("RayJob") => Kind::RayJob,
            Some("RayService") => Kind::RayService,
            // Its pods must be what a job's would be.
            _ if self.meta.annotations.contains_key(keys::COPY) => Kind::RayJob,
            _ => Kind::RayCluster,
        }
    }

    pub fn is_autoscaling(self) -> bool {
        self.spec.enable_in_tree_autoscaling
    }

    /// Whether Ray will run autoscaler v2, asked for or not. False if that depends on a Ray version that is not known.
    pub fn uses_autoscaler_v2(self) -> bool {
        if !self.is_autoscaling() {
            return false;
        }
        if let Some(version) = self.spec.autoscaler_options.as_ref().and_then(|options| options.version) {
            return version == AutoscalerVersion::V2;
        }
        let template = &self.spec.head_group_spec.template;
        let own = container::variable(pod::ray_container(template), AUTOSCALER_V2_VARIABLE);
        let default = || self.config.default_container_env.iter().find(|it| it["name"] == AUTOSCALER_V2_VARIABLE);
        if let Some(variable) = own.or_else(default) {
            return variable["value"].as_str().is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
        }
        self.declared_ray_version().is_some_and(|version| version >= V2_BY_DEFAULT)
    }

    /// Whether an annotation of the resource says `true`, in any case.
    pub fn is_annotated(self, key: &str) -> bool {
        self.meta.annotation(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The labels that most children carry, and `more`.
    pub fn labels(self, more: &[(&str, &str)]) -> BTreeMap<String, String> {
        let standard = [
            (keys::CLUSTER, self.meta.name.as_str()),
            (keys::APP_NAME, keys::APP_NAME_VALUE),
            (keys::CREATED_BY, keys::CREATED_BY_VALUE),
        ];
        standard.iter().chain(more).map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// The resource's annotations that a child may inherit.
    pub fn inheritable_annotations(self) -> BTreeMap<String, String> {
        let mut annotations = self.meta.annotations.clone();
        annotations.retain(|key, _| !key.starts_with(keys::STATE_PREFIX));
        annotations
    }
}

/// Owns what a [`ClusterConfig`] borrows.
#[cfg(test)]
pub(crate) struct Sample {
    pub meta: Meta,
    pub spec: RayClusterSpec,
    pub config: Config,
    pub options: Options,
}

#[cfg(test)]
impl Sample {
    /// The cluster `demo`, with a head and one worker in the group `small`.
    pub fn new() -> Self {
        let template = serde_json::json!({"spec": {"containers": [
            {"name": "ray", "image": "rayproject/ray:2.55.0", "resources": {"limits": {"cpu": "1", "memory": "2Gi"}}},
        ]}});
        let spec = serde_json::json!({
            "rayVersion": "2.55.0",
            "headGroupSpec": {"template": template},
            "workerGroupSpecs": [{"groupName": "small", "replicas": 1, "template": template}],
        });
        Self {
            meta: Meta { name: "demo".into(), namespace: "ml".into(), uid: "0123456789".into(), ..Meta::default() },
            spec: serde_json::from_value(spec).unwrap(),
            config: Config::default(),
            options: Options::default(),
        }
    }

    /// Sets one field of the spec, named by its path with dots.
    pub fn with(mut self, path: &str, value: serde_json::Value) -> Self {
        let mut spec = serde_json::json!(self.spec);
        *path.split('.').fold(&mut spec, |at, step| match step.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[step],
        }) = value;
        self.spec = serde_json::from_value(spec).unwrap();
        self
    }

    pub fn config(&self) -> ClusterConfig<'_> {
        ClusterConfig { meta: &self.meta, spec: &self.spec, config: &self.config, options: &self.options }
    }

    pub fn head(&self) -> serde_json::Value {
        crate::addons::head_pod(self.config())
    }

    pub fn worker(&self) -> serde_json::Value {
        crate::addons::worker_pod(self.config(), &self.spec.worker_group_specs[0])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_autoscaler_version_is_the_one_ray_will_run() {
        let autoscaling = || Sample::new().with("enableInTreeAutoscaling", json!(true));
        let env = "headGroupSpec.template.spec.containers.0.env";
        let variable = |value| json!([{"name": AUTOSCALER_V2_VARIABLE, "value": value}]);
        let unversioned = || autoscaling().with("rayVersion", json!(""));
        for (case, sample, expected) in [
            ("off", Sample::new().with("autoscalerOptions.version", json!("v2")), false),
            ("new Ray", autoscaling(), true),
            ("old Ray", autoscaling().with("rayVersion", json!("2.9.0")), false),
            ("v1 asked for", autoscaling().with("autoscalerOptions.version", json!("v1")), false),
            ("switched off", autoscaling().with(env, variable("0")), false),
            ("switched on", autoscaling().with("rayVersion", json!("2.20.0")).with(env, variable("1")), true),
            ("by image tag", unversioned(), true),
            ("unknown", unversioned().with("headGroupSpec.template.spec.containers.0.image", json!("mine")), false),
        ] {
            assert_eq!(sample.config().uses_autoscaler_v2(), expected, "{case}");
        }
    }
}
