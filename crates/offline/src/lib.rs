//! What needs no cluster: reading manifests as kubectl does.

pub mod input;
