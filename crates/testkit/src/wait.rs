//! Waiting for something to happen, and showing that nothing does.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::operator::{Operator, Request};
use crate::test::Test;

/// Longer than the pause of a loop that polls or retries.
const QUIET_PERIOD: Duration = Duration::from_secs(5);

impl Test {
    /// Polls until `look` finds something.
    #[track_caller]
    pub fn wait<T>(&self, what: &str, look: impl FnMut() -> Option<T>) -> T {
        self.wait_longer(Duration::ZERO, what, look)
    }

    /// As [`Self::wait`], for something that is meant to take `delay`.
    #[track_caller]
    pub fn wait_longer<T>(&self, delay: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = look() {
                return found;
            }
            if let Some(status) = self.operator.as_ref().and_then(Operator::crash) {
                panic!("the operator ended ({status}) while waiting until {what}");
            }
            assert!(
                start.elapsed() < self.patience + delay,
                "gave up after {:.0?} waiting until {what}",
                start.elapsed()
            );
            sleep((start.elapsed() / 8).clamp(Duration::from_millis(40), Duration::from_millis(400)));
        }
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        self.wait(what, || holds().then_some(()));
    }

    /// Fails unless `holds` is true now and for a few seconds.
    #[track_caller]
    pub fn steadily(&self, what: &str, holds: impl FnMut() -> bool) {
        self.throughout(QUIET_PERIOD, what, holds);
    }

    #[track_caller]
    pub fn throughout(&self, period: Duration, what: &str, mut holds: impl FnMut() -> bool) {
        let start = Instant::now();
        while start.elapsed() < period {
            assert!(holds(), "after {:.1?} it was no longer true that {what}", start.elapsed());
            sleep(Duration::from_millis(400));
        }
    }

    /// Lets the operator finish what it is doing, then demands that it makes no request and logs nothing.
    #[track_caller]
    pub fn expect_silence(&self) {
        let activity = || (work(self.operator().requests()), self.operator().log());
        self.until("the audit log shows the operator", || !self.operator().requests().is_empty());
        let (mut before, mut since) = (activity(), Instant::now());
        self.until("the operator falls silent", || {
            let now = activity();
            if now != before {
                (before, since) = (now, Instant::now());
            }
            since.elapsed() > Duration::from_secs(3)
        });
        sleep(QUIET_PERIOD);
        let (requests, log) = activity();
        assert_eq!(requests[before.0.len()..], [], "requests for settled resources");
        assert_eq!(log[before.1.len()..], [""; 0], "log lines for settled resources");
    }

    /// Restarts the operator, and demands that it writes nothing and logs nothing about the named resources.
    #[track_caller]
    pub fn expect_silent_restart(&self, names: &[&str]) {
        let operator = self.operator();
        operator.kill();
        let (requests, lines) = (operator.requests().len(), operator.log().len());
        operator.start();
        self.until("the new operator watches pods", || {
            operator.requests()[requests..].iter().any(|request| request.verb == "watch" && request.resource == "pods")
        });
        self.expect_silence();
        // Asking about its own permissions is a `create` that stores nothing.
        let is_write = |request: &&Request| {
            !matches!(request.verb.as_str(), "get" | "list" | "watch") && !request.resource.ends_with("reviews")
        };
        let writes: Vec<_> = operator.requests()[requests..].iter().filter(is_write).cloned().collect();
        assert_eq!(writes, [], "writes after a restart");
        for line in &operator.log()[lines..] {
            assert!(!names.iter().any(|name| line.contains(name)), "logged after a restart: {line}");
        }
    }
}

/// Watches are renewed now and then whatever happens.
fn work(mut requests: Vec<Request>) -> Vec<Request> {
    requests.retain(|request| request.verb != "watch");
    requests
}
