//! Reads, compares and hashes pods and their templates, which stay JSON.

pub mod canonical;
pub mod container;
pub mod fingerprint;
pub mod group;
pub mod hash;
pub mod pod;
pub mod resources;
