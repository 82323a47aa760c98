//! Taking over from KubeRay.

pub mod lease;
pub mod leftover;
