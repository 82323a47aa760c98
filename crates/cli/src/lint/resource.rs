//! One of Ray's resources as the API server would store it, and where its parts are in each kind.

use rayward_core::{Kind, json, keys};
use serde_json::{Value, json};

use super::field::Field;

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    /// With defaults and a name, and without a status or unknown fields.
    pub value: Value,
}

impl Resource {
    pub fn name(&self) -> &str {
        json::text(&self.value, "/metadata/name")
    }

    pub fn namespace(&self) -> &str {
        json::text(&self.value, "/metadata/namespace")
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.kind, self.name())
    }

    pub fn selected_cluster(&self) -> Option<&str> {
        self.job()?.value["clusterSelector"][keys::CLUSTER].as_str()
    }

    /// A copy that nothing holds back, with one replica in each group: it makes every sort of pod that the resource
    /// ever could.
    pub fn at_work(&self) -> Self {
        let mut copy = self.clone();
        json::object_at(&mut copy.value, &["metadata", "annotations"]).insert("rayward/paused".into(), "false".into());
        let specs = [Some(self.at("spec")), self.job(), self.cluster()].into_iter().flatten();
        for pointer in specs.map(|spec| format!("/{}", spec.path.replace('.', "/"))) {
            let Some(spec) = copy.value.pointer_mut(&pointer) else { continue };
            json::merge(spec, json!({"suspend": null, "idleSuspend": null, "managedBy": null}));
            for group in spec.get_mut("workerGroupSpecs").and_then(Value::as_array_mut).into_iter().flatten() {
                let hosts = group["numOfHosts"].as_i64().unwrap_or(1).clamp(1, 2);
                json::merge(group, json!({"minReplicas": 1, "maxReplicas": 1, "numOfHosts": hosts, "suspend": null}));
            }
        }
        copy
    }

    pub(super) fn at(&self, names: &str) -> Field<'_> {
        Field::root(&self.value).at(names)
    }

    /// A RayJob's spec, or the template for one.
    pub(super) fn job(&self) -> Option<Field<'_>> {
        match self.kind {
            Kind::RayJob => Some(self.at("spec")),
            Kind::RayCronJob => Some(self.at("spec.jobTemplate")),
            _ => None,
        }
    }

    /// The spec of the cluster that would be made.
    pub(super) fn cluster(&self) -> Option<Field<'_>> {
        let spec = match self.job() {
            Some(_) if self.selected_cluster().is_some() => return None,
            Some(job) => job.at("rayClusterSpec"),
            None if self.kind == Kind::RayService => self.at("spec.rayClusterConfig"),
            None => self.at("spec"),
        };
        spec.is_set().then_some(spec)
    }

    /// The head's group, and then the workers'.
    pub(super) fn groups(&self) -> Vec<Field<'_>> {
        let Some(cluster) = self.cluster() else { return Vec::new() };
        [vec![cluster.at("headGroupSpec")], cluster.at("workerGroupSpecs").items()].concat()
    }
}
