//! Kills a real node, with every test's pods on it. Only a test with a cluster of its own may.

use std::thread;

use crate::command::run;

const POWER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/power");

/// It has the control plane and the operators' pods, and cannot be killed. The others are `lab-2`, `lab-3` and so on.
pub const FIRST_NODE: &str = "lab";

/// As after a power cut: its processes are gone, and nobody was told. It starts again with the disk that it had.
pub struct KilledNode(String);

impl KilledNode {
    #[track_caller]
    pub fn now(name: &str) -> Self {
        run(POWER, &["kill", name], "").ok();
        Self(name.to_owned())
    }
}

impl Drop for KilledNode {
    fn drop(&mut self) {
        let started = run(POWER, &["start", &self.0], "");
        if !thread::panicking() {
            started.ok();
        }
    }
}
