//! What GCS fault tolerance means for pods, whichever backend holds the state.

use super::Feature;
use crate::Blueprint;
use crate::pod::Draft;
use crate::pod::container::{default_env, literal};

const ENABLED: &str = "ray.io/ft-enabled";

pub(super) struct FaultTolerance;

impl Feature for FaultTolerance {
    fn decorate(&self, blueprint: Blueprint, draft: &mut Draft) {
        if draft.group.is_head() {
            draft.annotate(ENABLED, &is_enabled(blueprint).to_string());
        } else if is_enabled(blueprint) {
            // A worker must outlast the replacement of its head, which Ray's own 60 s often do not.
            default_env(draft.ray(), [literal("RAY_gcs_rpc_server_reconnect_timeout_s", "600")]);
        }
    }
}

/// Whether the cluster's state outlives its head.
pub fn is_enabled(blueprint: Blueprint) -> bool {
    blueprint.spec.gcs_fault_tolerance_options.is_some() || blueprint.is_annotated(ENABLED)
}
