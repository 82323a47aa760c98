//! Simulated time.

use rayward_core::time::Timestamp;

/// Milliseconds since the run began, or a span of them.
pub type Millis = u64;

pub const SECOND: Millis = 1000;

/// 2027-01-15T08:00:45Z: a quarter of a minute before a cron tick.
const START_MILLISECOND: i64 = 1_800_000_045_000;

pub fn timestamp(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(START_MILLISECOND.saturating_add_unsigned(at)).unwrap_or(Timestamp::MAX)
}

/// Rounded up, so that a deadline has passed when its time comes.
pub fn millis(time: Timestamp) -> Millis {
    let fraction = i64::from(time.subsec_nanosecond() % 1_000_000 != 0);
    (time.as_millisecond() + fraction - START_MILLISECOND).try_into().unwrap_or(0)
}

/// As Kubernetes writes a time: in whole seconds.
pub fn format(at: Millis) -> String {
    timestamp(at - at % SECOND).to_string()
}

pub fn parse(text: &str) -> Option<Millis> {
    text.parse().ok().map(millis)
}
