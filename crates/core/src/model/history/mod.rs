//! What the history store keeps of a run, and what planners ask of that store.

mod call;
mod record;
#[cfg(test)]
mod tests;
mod usage;

pub use self::call::{HistoryCall, HistoryReply, Keep, Kept, LogSource, folder_name, is_folder_hash};
pub use self::record::{FORMAT, LogEnd, Note, PodRecord, Record, Run, State, Timeline};
pub use self::usage::{Figures, Span};
