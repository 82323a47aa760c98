//! Taking over from KubeRay.

mod children;
pub mod lease;
pub mod leftover;

pub(crate) use self::children::{claim_orphans, hold_back};
