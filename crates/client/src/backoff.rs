//! Waits between the tries of something that keeps failing.

use std::time::Duration;

use rayward_core::time;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
    /// A lasting fault is logged once.
    reported: Option<String>,
}

impl Backoff {
    /// Whether this failure differs from the last.
    pub fn is_news(&mut self, why: &str) -> bool {
        self.reported.replace(why.to_owned()).is_none_or(|last| last != why)
    }

    /// The jitter keeps watches that broke together from coming back together.
    pub async fn wait(&mut self) {
        self.failures = self.failures.saturating_add(1);
        tokio::time::sleep(time::doubling(FIRST, LONGEST, self.failures).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
    }

    /// Returns whether a failure had been reported.
    pub fn reset(&mut self) -> bool {
        std::mem::take(self).reported.is_some()
    }
}
