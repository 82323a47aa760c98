//! One worker group during one pass.

use std::collections::BTreeSet;

use rayward_api::WorkerGroupSpec;

use super::{Pods, Target};
use crate::{ClusterConfig, RayPod};

pub struct Group<'a> {
    pub cluster: ClusterConfig<'a>,
    pub spec: &'a WorkerGroupSpec,
    pub target: Target,
    pub head: Option<RayPod<'a>>,
    pub pods: &'a Pods<'a>,
    /// The cluster's workers that `workersToDelete` names.
    pub listed: &'a BTreeSet<&'a str>,
}
