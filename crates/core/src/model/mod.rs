//! What is observed, and the words for it: objects, pods, Ray's facts, causes, options and time.

pub mod cause;
pub mod config;
pub mod exception;
pub mod hash;
pub mod history;
pub mod json;
pub mod keys;
pub mod kind;
pub mod names;
pub mod object;
pub mod options;
pub mod pruning;
pub mod ray;
pub mod ray_pod;
pub mod ray_state;
pub mod stall;
pub mod template;
pub mod text;
pub mod time;
