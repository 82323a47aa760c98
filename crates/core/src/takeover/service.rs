//! The edits of a RayService that KubeRay did not apply.

use serde::{Deserialize, Serialize};

use super::leftover;
use crate::{Cause, CauseKind, Options, Pass};

/// An edit of `rayClusterConfig` that came after KubeRay had stopped. While it waits, no cluster is made or given up.
/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldEdit {
    /// The hash of the cluster that it asks for.
    pub shape: String,
    /// The hash of the `serveConfigV2` that came with it. The active cluster does not get that either.
    pub config: Option<String>,
}

impl HeldEdit {
    /// What still waits, given the spec's present hashes.
    pub fn remaining(self, options: &Options, shape: &str, config: &str) -> Option<Self> {
        leftover::waits(options, Some(&self.shape), shape)
            .then(|| Self { config: self.config.filter(|it| it == config), ..self })
    }

    pub fn report(pass: &mut Pass) -> Cause {
        leftover::report(pass, "an edit of spec.rayClusterConfig undone, which needs a new cluster")
    }
}

/// What to report in place of giving a cluster the replicas and tolerations that KubeRay ignored, if that waits.
pub fn hold_tuning(pass: &mut Pass, options: &Options, cluster: &str) -> Option<Cause> {
    if options.adopt {
        return None;
    }
    let what = "KubeRay left an edit of its replicas or tolerations undone; rayward/adopt: Now applies it";
    let message = format!("RayCluster {cluster}: {what}");
    pass.warn(CauseKind::LeftByKubeRay, &message);
    Some(Cause::new(CauseKind::EditNotAdopted, message))
}
