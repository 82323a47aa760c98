//! Stops the API server itself, for every client. Only a test with a cluster of its own may.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::Value;

use crate::api::Kind;
use crate::command::{lab_folder, signal};
use crate::test::Test;

/// The kernel still takes its connections, and nothing answers.
pub struct FrozenApiServer(i64);

impl FrozenApiServer {
    pub fn now() -> Self {
        let pid = process_id();
        signal("STOP", pid).ok();
        Self(pid)
    }
}

impl Drop for FrozenApiServer {
    fn drop(&mut self) {
        signal("CONT", self.0);
    }
}

/// Its successor has the same etcd, and no memory of earlier changes: a watch that has missed one expires.
pub struct KilledApiServer<'t>(&'t Test);

impl<'t> KilledApiServer<'t> {
    pub fn now(test: &'t Test) -> Self {
        fs::write(down_file(), "").expect("RAYWARD_LAB_RUN is writable");
        signal("KILL", process_id()).ok();
        let killed = Self(test);
        test.until("the API server is gone", || !killed.serves("/version"));
        killed
    }

    fn serves(&self, path: &str) -> bool {
        self.0.request("GET", path, &Value::Null).is_ok()
    }
}

impl Drop for KilledApiServer<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(down_file());
        if !thread::panicking() {
            let kinds = Kind::RAY_KINDS.into_iter().chain([Kind::POD, Kind::JOB, Kind::SERVICE]);
            let lists = kinds.map(|kind| kind.collection(self.0.namespace()));
            for path in ["/readyz".to_owned()].into_iter().chain(lists) {
                self.0.wait_longer(self.0.patience, "the API server is back", || self.serves(&path).then_some(()));
            }
        }
    }
}

/// While it exists, the node does not restart the API server. See `lab/node/control-plane.sh`.
fn down_file() -> PathBuf {
    lab_folder().join("state/kube-apiserver.down")
}

fn process_id() -> i64 {
    assert!(Path::new("/run/rayward-node").exists(), "outside the node, its process ids name strangers");
    let recorded = fs::read_to_string(lab_folder().join("state/kube-apiserver.pid"));
    recorded.ok().and_then(|text| text.trim().parse().ok()).expect("the node records the API server's process id")
}
