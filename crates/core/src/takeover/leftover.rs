//! The rule for what KubeRay left undone, the words for it, and the children that it left.

use crate::{Cause, CauseKind, Kind, Options, Pass, keys};

pub const OPENING: &str = "KubeRay left";

/// It waits while the part of the spec that asks for it has the hash that it had at the take-over, unless the user has
/// set `rayward/adopt: Now`.
pub fn waits(options: &Options, at_take_over: Option<impl AsRef<str>>, now: &str) -> bool {
    !options.adopt && at_take_over.is_some_and(|hash| hash.as_ref() == now)
}

/// Emits a warning, and returns its cause for the status.
pub fn report(pass: &mut Pass, what: &str) -> Cause {
    let cause = cause(what);
    pass.warn_of(&cause);
    cause
}

pub fn cause(what: &str) -> Cause {
    let message = format!("{OPENING} {what}; the annotation rayward/adopt: Now lets Rayward act on it");
    Cause::new(CauseKind::LeftByKubeRay, message)
}

/// Adopts the resource's orphans. A cluster that KubeRay leaked waits, because its new owner would delete it.
pub fn claim_orphans(pass: &mut Pass, options: &Options) {
    for cluster in pass.claim_orphans(options.adopt) {
        report(pass, &format!("RayCluster {} with no owner", cluster.meta.name));
    }
}

/// Holds back the changes that the plan makes to KubeRay's children of these kinds. Returns what to report.
pub fn hold_back(pass: &mut Pass, kinds: &[Kind]) -> Option<Cause> {
    let held =
        pass.hold_back(|child| kinds.contains(&child.kind) && child.meta.annotation(keys::CONTENT_HASH).is_none());
    // KubeRay's Role always differs: it grants more than ours.
    let action = held.iter().find(|action| action.kind != Kind::Role)?;
    Some(cause(&format!("{} {} out of step with the spec", action.kind, action.name)))
}
