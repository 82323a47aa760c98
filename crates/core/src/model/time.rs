//! Time arithmetic that cannot overflow, whatever number a user writes.

use std::time::Duration;

pub use jiff::Timestamp;
pub use rayward_api::whole_seconds;

pub fn after(start: Timestamp, delay: Duration) -> Timestamp {
    start.checked_add(delay).unwrap_or(Timestamp::MAX)
}

/// Zero if `end` is not later than `start`.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// A count of seconds from a spec. A negative one is zero.
pub fn seconds(count: impl Into<i64>) -> Duration {
    Duration::from_secs(count.into().try_into().unwrap_or(0))
}

/// `first` after one failure, doubling with each further one, up to `limit`.
pub fn doubling(first: Duration, limit: Duration, failures: u32) -> Duration {
    match failures.checked_sub(1) {
        Some(doublings) => first.saturating_mul(1 << doublings.min(31)).min(limit),
        None => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_their_limit() {
        let delay = |failures| doubling(seconds(2), seconds(10), failures).as_secs();
        assert_eq!([0, 1, 2, 3, 4, u32::MAX].map(delay), [0, 2, 4, 8, 10, 10]);
    }

    #[test]
    fn extreme_inputs_saturate() {
        assert_eq!(after(Timestamp::UNIX_EPOCH, Duration::MAX), Timestamp::MAX);
        assert_eq!(between(Timestamp::MAX, Timestamp::MIN), Duration::ZERO);
        assert_eq!(seconds(-5), Duration::ZERO);
    }
}
