//! What pods ask of a node.

use std::collections::BTreeMap;

use rayward_api::Quantity;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;

/// Amounts by resource name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources(pub BTreeMap<String, Quantity>);

impl Resources {
    /// What the scheduler counts for a pod or template, once the API server has taken limits for missing requests.
    pub fn of(template: &Value) -> Self {
        let spec = &template["spec"];
        let (mut total, mut peak) = (Self::default(), Self::default());
        for container in json::items(spec, "/initContainers") {
            // It runs beside the sidecars before it.
            let mut running = Self::asked_by(container);
            running.add(&total, 1);
            peak.raise_to(&running);
            if container["restartPolicy"] == "Always" {
                total = running;
            }
        }
        json::items(spec, "/containers").iter().for_each(|container| total.add(&Self::asked_by(container), 1));
        total.raise_to(&peak);
        // A pod's own limit stands for its request where no container has one, and always for huge pages.
        let mut own = Self::read(&spec["resources"]["limits"]);
        own.0.retain(|name, _| !total.0.contains_key(name) || name.starts_with("hugepages-"));
        total.0.extend(own.0.into_iter().chain(Self::read(&spec["resources"]["requests"]).0));
        total.add(&Self::read(&spec["overhead"]), 1);
        total
    }

    /// A container's requests, or else its limits.
    pub fn asked_by(container: &Value) -> Self {
        let [limits, requests] = ["limits", "requests"].map(|list| Self::read(&container["resources"][list]).0);
        Self(limits.into_iter().chain(requests).collect())
    }

    fn read(list: &Value) -> Self {
        Self(json::fields(list).filter_map(|(name, it)| Some((name.into(), Quantity::from_json(it).ok()?))).collect())
    }

    fn raise_to(&mut self, other: &Self) {
        for (name, amount) in &other.0 {
            self.0.entry(name.clone()).and_modify(|own| *own = (*own).max(*amount)).or_insert(*amount);
        }
    }

    pub fn add(&mut self, each: &Self, count: i64) {
        for (name, amount) in &each.0 {
            *self.0.entry(name.clone()).or_default() += *amount * count;
        }
    }
}

/// Whether a resource name stands for GPUs, whole or in NVIDIA's slices such as `nvidia.com/mig-1g.5gb`.
pub fn is_gpu(name: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let slice = || name.rsplit_once("nvidia.com/mig-")?.1.strip_suffix("gb")?.split_once("g.");
    name.ends_with("gpu") || slice().is_some_and(|(units, memory)| is_number(units) && is_number(memory))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_counts_as_the_scheduler_counts_it() {
        let cpu = |amount: u32| json!({"resources": {"requests": {"cpu": amount}, "limits": {"cpu": 99}}});
        let sidecar = |amount: u32| json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": amount}}});
        for (more, expected) in [
            (json!({}), json!({"cpu": "3"})),
            (json!({"initContainers": [cpu(2)]}), json!({"cpu": "3"})),
            (json!({"initContainers": [cpu(5), cpu(4)]}), json!({"cpu": "5"})),
            (json!({"initContainers": [sidecar(1), sidecar(2)]}), json!({"cpu": "6"})),
            (json!({"initContainers": [sidecar(1), cpu(9), sidecar(2)]}), json!({"cpu": "10"})),
            (json!({"resources": {"requests": {"cpu": 7}}, "overhead": {"cpu": 1}}), json!({"cpu": "8"})),
            (json!({"resources": {"limits": {"cpu": 7, "memory": "1Gi"}}}), json!({"cpu": "3", "memory": "1Gi"})),
        ] {
            let mut template = json!({"spec": more});
            template["spec"]["containers"] = json!([cpu(1), cpu(2)]);
            assert_eq!(json!(Resources::of(&template)), expected, "{template}");
        }
    }
}
