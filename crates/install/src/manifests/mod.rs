//! The objects that `rayward manifests` prints.

mod guard;
mod installation;
mod rbac;
mod workload;

use serde_json::{Value, json};

pub use self::installation::Installation;

impl Installation<'_> {
    /// In the order in which they are applied.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        if self.crds {
            objects = rayward_api::crd::all();
            objects.extend(guard::of(&objects));
        }
        if self.create_namespace {
            objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}));
        }
        objects.extend(rbac::objects(self));
        objects.extend([workload::service(self), workload::deployment(self)]);
        objects
    }
}
