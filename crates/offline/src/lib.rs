//! What needs no cluster: reading manifests as kubectl does, judging them, and showing what they would become.
//!
//! [`input`] gives documents. [`lint`] judges them by the CRDs' schemas and the operator's own validation, and
//! [`render`] hands them to the operator's own planners, through the [`stopped`] engine. Nothing here prints.

pub mod input;
pub mod lint;
pub mod render;
pub mod stopped;
#[cfg(test)]
mod tests;
