//! The random choices that make a scenario.

use std::ops::RangeInclusive;

use super::When;
use crate::clock::{Millis, SECOND};

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.0.u8(..100) < percent
    }

    pub fn number(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.u64(range)
    }

    /// List a choice twice to make it twice as likely.
    pub fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.0.choice(choices).expect("there is a choice")
    }

    /// As often a blink as long enough to outlast a time-out.
    pub fn span(&mut self) -> Millis {
        let longest = self.pick([SECOND, 8 * SECOND, 25 * SECOND, 50 * SECOND]);
        self.number(longest / 5..=longest)
    }

    /// Races are likeliest around a write, and around a driver's start and end.
    pub fn moment(&mut self) -> When {
        let longest = self.pick([20, SECOND, 5 * SECOND]);
        let delay = self.number(0..=longest);
        match self.number(0..=9) {
            0..=2 => When::Write(self.number(1..=30) as u32),
            3..=4 => When::DriverStart(delay),
            5 => When::DriverEnd(delay),
            6..=7 => When::At(self.number(1..=12 * SECOND)),
            _ => When::At(self.number(1..=45 * SECOND)),
        }
    }

    /// Two moments, the second no earlier than the first.
    pub fn period(&mut self) -> (When, When) {
        let (start, span) = (self.moment(), self.span().min(14 * SECOND));
        let end = match start {
            When::At(time) => When::At(time + span),
            When::DriverStart(delay) => When::DriverStart(delay + span),
            When::DriverEnd(delay) => When::DriverEnd(delay + span),
            When::Write(number) => When::Write(number + self.number(1..=4) as u32),
        };
        (start, end)
    }
}
