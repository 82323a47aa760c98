//! The checks of what is installed: CRDs, operators and their permissions.

pub mod crds;
pub mod operators;
pub mod permissions;
pub mod rbac;
pub mod rivals;
