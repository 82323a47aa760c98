//! The engine's time.

use std::time::Instant;

use rayward_core::time::{self, Timestamp};

/// Wall time that never goes backwards. After the system's clock is set back, this one runs at half speed until they
/// meet, so that timers neither stall nor stay out of step with the API server's timestamps.
pub(crate) struct Clock {
    last: Timestamp,
    read_at: Instant,
}

impl Clock {
    pub fn new() -> Self {
        Self { last: Timestamp::now(), read_at: Instant::now() }
    }

    pub fn now(&mut self) -> Timestamp {
        self.advance(Timestamp::now(), Instant::now())
    }

    fn advance(&mut self, wall: Timestamp, instant: Instant) -> Timestamp {
        self.last = wall.max(time::after(self.last, instant.duration_since(self.read_at) / 2));
        self.read_at = instant;
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_is_waited_for_at_half_speed() {
        let (start, wall) = (Instant::now(), |second| Timestamp::from_second(second).unwrap());
        let mut clock = Clock { last: wall(100), read_at: start };
        let readings = [(110, 10), (100, 20), (110, 30), (130, 50), (500, 51)]
            .map(|(second, elapsed)| clock.advance(wall(second), start + time::seconds(elapsed)).as_second());
        assert_eq!(readings, [110, 115, 120, 130, 500]);
    }
}
