//! The parsers and the planners, on generated and on mangled input.

mod parsers;
mod resources;
