//! A job that KubeRay rejected, or ended without the clean-up that we would do.

use rayward_api::RayJobSpec;
use serde_json::json;

use super::leftover;
use crate::build::pod;
use crate::{Options, json};

/// The part of the spec that asks for what KubeRay left undone.
#[derive(Clone, Copy)]
pub enum Part {
    /// Running the job: all of the spec but its size and its suspension.
    Run,
    CleanUp,
}

pub enum Decision {
    /// It is seen for the first time. Record this hash, and do nothing yet.
    Record(String),
    Wait,
    Act,
}

/// `recorded` is the hash of an earlier [`Decision::Record`].
pub fn decide(options: &Options, spec: &RayJobSpec, part: Part, recorded: Option<&String>) -> Decision {
    let now = pod::canonical_hash(&match part {
        Part::Run => {
            let mut run = json!(spec);
            json::object_at(&mut run, &[]).remove("suspend");
            json::set(&mut run, &["rayClusterSpec"], spec.ray_cluster_spec.as_ref().map(pod::recreate_hash).into());
            run
        }
        Part::CleanUp => {
            json!([spec.shutdown_after_job_finishes, spec.ttl_seconds_after_finished, spec.deletion_strategy])
        }
    });
    match recorded {
        _ if !leftover::waits(options, recorded.or(Some(&now)), &now) => Decision::Act,
        None => Decision::Record(now),
        Some(_) => Decision::Wait,
    }
}
