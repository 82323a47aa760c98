//! One view of the head group and of a worker group.

use std::collections::BTreeMap;

use rayward_api::{RayClusterSpec, WorkerGroupSpec};
use serde_json::Value;

use crate::{Role, keys};

#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub role: Role,
    pub name: &'a str,
    pub template: &'a Value,
    pub params: &'a BTreeMap<String, String>,
    pub resources: &'a BTreeMap<String, String>,
    pub labels: &'a BTreeMap<String, String>,
}

impl<'a> Group<'a> {
    pub fn head(spec: &'a RayClusterSpec) -> Self {
        let rayward_api::HeadGroupSpec { template, ray_start_params, resources, labels, .. } = &spec.head_group_spec;
        Self { role: Role::Head, name: keys::HEAD_GROUP, template, params: ray_start_params, resources, labels }
    }

    pub fn workers(group: &'a WorkerGroupSpec) -> Self {
        let WorkerGroupSpec { group_name, template, ray_start_params, resources, labels, .. } = group;
        Self { role: Role::Worker, name: group_name, template, params: ray_start_params, resources, labels }
    }

    pub fn is_head(self) -> bool {
        self.role == Role::Head
    }
}
