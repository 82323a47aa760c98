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
    /// The sum over a template's containers of each request, or else limit.
    pub fn of(template: &Value) -> Self {
        let mut total = Self::default();
        for container in json::items(template, "/spec/containers") {
            let entries = |list: &str| container["resources"][list].as_object().into_iter().flatten();
            let amounts = entries("limits").chain(entries("requests"));
            let amounts = amounts.filter_map(|(name, amount)| Some((name.clone(), Quantity::from_json(amount).ok()?)));
            total.add(&Self(amounts.collect()), 1);
        }
        total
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
