//! Children that KubeRay made.

use super::leftover;
use crate::options::Options;
use crate::pass::Pass;
use crate::{Cause, Kind, keys};

/// Adopts the resource's orphans. A cluster that KubeRay leaked waits, because its new owner would delete it.
pub fn claim_orphans(pass: &mut Pass, options: &Options) {
    for cluster in pass.claim_orphans(options.adopt) {
        leftover::report(pass, &format!("RayCluster {} with no owner", cluster.meta.name));
    }
}

/// Holds back the changes that the plan makes to KubeRay's children of these kinds. Returns what to report.
pub fn hold_back(pass: &mut Pass, kinds: &[Kind]) -> Option<Cause> {
    let held =
        pass.hold_back(|child| kinds.contains(&child.kind) && child.meta.annotation(keys::CONTENT_HASH).is_none());
    // KubeRay's Role always differs: it grants more than ours.
    let action = held.iter().find(|action| action.kind != Kind::Role)?;
    Some(leftover::cause(&format!("{} {} out of step with the spec", action.kind, action.name)))
}
