//! The words for what KubeRay had left undone before a take-over. It waits for the user, on every kind.

use crate::Cause;

pub const REASON: &str = "LeftByKubeRay";
pub const OPENING: &str = "KubeRay left";

pub fn cause(what: &str) -> Cause {
    Cause::new(REASON, format!("{OPENING} {what}; the annotation rayward/adopt: Now lets Rayward act on it"))
}
