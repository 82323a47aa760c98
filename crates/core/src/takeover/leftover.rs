//! The rule for what KubeRay left undone, and the words for it.

use crate::options::Options;
use crate::pass::Pass;
use crate::{Cause, CauseKind};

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
    Cause::new(
        CauseKind::LeftByKubeRay,
        format!("{OPENING} {what}; the annotation rayward/adopt: Now lets Rayward act on it"),
    )
}
