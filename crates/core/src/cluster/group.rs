//! One worker group during one pass.

use rayward_api::WorkerGroupSpec;

use super::inheritance::Inheritance;
use super::replica::Target;
use crate::RayPod;
use crate::build::ClusterConfig;

pub struct Group<'a> {
    pub cluster: ClusterConfig<'a>,
    pub spec: &'a WorkerGroupSpec,
    pub target: Target,
    pub head: Option<RayPod<'a>>,
    pub inherited: &'a Inheritance,
}
