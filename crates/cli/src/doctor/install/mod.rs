//! The checks of what is installed: CRDs, operators and their permissions.

pub mod conflicts;
pub mod crds;
pub mod operators;
pub mod permissions;
pub mod rbac;
