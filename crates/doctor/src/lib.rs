//! `rayward doctor`: what a move from KubeRay to Rayward, or back, would do to a cluster as it is now.
//!
//! It only reads. Start with `examine`. What Rayward would do comes from `dry_run`, which drives the operator's own
//! engine; `take_over` and `hand_back` turn that into findings, and `install` checks CRDs, operators and permissions.

mod command;
mod display;
mod dry_run;
mod examine;
mod hand_back;
mod install;
mod report;
mod scene;
mod source;
mod take_over;
#[cfg(test)]
mod tests;
mod words;

pub use self::command::{Flags, HELP, run};
pub use self::install::operators::{Launch, Resolver, Settings};
