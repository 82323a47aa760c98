//! The ray.io resource types, their CRDs and their validation. Nothing here does I/O.
//!
//! Start at [`RayClusterSpec`] and [`RayJobSpec`]. A field's doc comment is also its text in `kubectl explain`.
//! An empty string, list or map means that the field is unset. Kubernetes objects inside a spec, such as pod
//! templates, stay raw JSON, so that fields newer than this crate reach the pods.
//!
//! `object!` derives what every type here needs. `sparse!` also makes each field optional, and leaves it out when unset,
//! unless it has `skip_apply`.

pub mod cluster;
pub mod condition;
pub mod crd;
pub mod cron;
mod duration;
mod error;
mod gates;
pub mod job;
pub mod quantity;
pub mod service;
pub mod validate;
mod version;
mod wire;
pub mod yaml;

pub use cluster::*;
pub use condition::*;
pub use cron::*;
pub use duration::{DurationError, parse_duration};
pub use error::{FieldError, Violation, decode};
pub use gates::{FeatureGateError, FeatureGates, parse_bool};
pub use job::*;
pub use quantity::*;
pub use service::*;
pub use version::RayVersion;
pub use wire::whole_seconds;
