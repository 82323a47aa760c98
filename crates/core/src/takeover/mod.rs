//! Taking over from KubeRay, which must restart nothing.
//!
//! KubeRay leaves some things undone: it ignores an edit, keeps a removed group's pods, or skips a clean-up. Planners
//! plan these as usual, and say which part of the spec asks for each. This module decides whether the action
//! [waits](leftover::waits), and gives the words that report it.

mod cluster;
pub(crate) mod job;
pub mod lease;
pub mod leftover;
pub(crate) mod service;

pub(crate) use self::cluster::{ClusterTakeover, Surplus};
pub(crate) use self::leftover::{claim_orphans, hold_back};
