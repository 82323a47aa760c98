//! A stall: work that waits inside Ray for something that will not come. And what is known of one between passes.

use std::collections::BTreeMap;
use std::time::Duration;

use rayward_api::Conditions;

use crate::Cause;
use crate::time::Timestamp;

pub const STALLED: &str = "Stalled";

#[derive(Clone, Debug, PartialEq)]
pub struct Stall {
    pub cause: Cause,
    /// When it was first reported.
    pub since: Timestamp,
}

/// What the looks at one head have found so far. A healthy resource may cost no write, so this is only in memory.
/// Without it, a stall takes longer to be reported or cleared, and none is acted on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    pub began: Timestamp,
    pub waits: Waits,
    /// By actor id.
    pub streaks: BTreeMap<String, Streak>,
    pub worker_exit: Option<WorkerExit>,
    pub installs: Installs,
}

/// The looks at the work that waits for resources.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Waits {
    pub looks: u32,
    pub last_look: Timestamp,
    pub next_look: Timestamp,
    /// What the last question about tasks cost the head, if it found some running.
    pub last_scan: Duration,
    pub next_scan: Timestamp,
    /// A hash of what waited at the last look. Zero after a gap in which there was nothing to look at.
    pub demand: u64,
    pub suspect: Option<Suspect>,
    /// The latest looks have not found the stall, or have failed. It is given up at this time.
    pub doubted_until: Option<Timestamp>,
    /// A stall that the status still tells of is over.
    pub is_refuted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub cause: Cause,
    /// A hash of what must stay the same from one look to the next.
    pub evidence: u64,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
}

/// One actor's restarts, each soon after the one before.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Streak {
    pub class: String,
    pub restarts: u32,
    /// How many answers have shown more restarts than the one before.
    pub rises: u32,
    pub first_seen: Timestamp,
    pub last_rise: Timestamp,
    pub pid: u32,
    pub dead_pid: u32,
}

/// Why one of an actor's processes died.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorkerExit {
    pub actor: String,
    pub pid: u32,
    pub asked: Timestamp,
    pub words: Option<String>,
}

/// The looks at runtime environments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installs {
    pub looks: u32,
    pub next_look: Timestamp,
    /// A hash of what was reserved at the last look.
    pub reserved: u64,
    /// The last look found one.
    pub is_suspected: bool,
    /// Its fields, once two looks in a row have found one.
    pub slow: Option<String>,
}

impl Stall {
    /// As a RayCluster or a RayService stores it.
    pub fn in_conditions(conditions: &Conditions) -> Option<Self> {
        let condition = conditions.get(STALLED).filter(|_| conditions.is_true(STALLED))?;
        Some(Self { cause: condition.into(), since: condition.last_transition_time })
    }
}
