//! The limit on requests per second.

use std::time::Duration;

use rayward_core::time::{self, Timestamp};

/// A token bucket, kept as the time at which it would be full again.
pub(crate) struct Throttle {
    interval: Duration,
    burst: Duration,
    full_at: Timestamp,
}

impl Throttle {
    /// A rate of zero or less means no limit.
    pub fn new(per_second: f64, burst: u32) -> Self {
        let interval = Duration::try_from_secs_f64(1.0 / per_second).unwrap_or_default();
        Self { interval, burst: interval.saturating_mul(burst.saturating_sub(1)), full_at: Timestamp::MIN }
    }

    /// When the next request may go.
    pub fn open_at(&self) -> Timestamp {
        self.full_at.checked_sub(self.burst).unwrap_or(Timestamp::MIN)
    }

    pub fn spend(&mut self, now: Timestamp) {
        self.full_at = time::after(self.full_at.max(now), self.interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let (mut throttle, now) = (Throttle::new(10.0, 3), Timestamp::UNIX_EPOCH);
        for _ in 0..3 {
            assert!(throttle.open_at() <= now);
            throttle.spend(now);
        }
        assert_eq!(time::between(now, throttle.open_at()), Duration::from_millis(100));
    }
}
