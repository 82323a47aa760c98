//! Another operator, which Rayward takes over from: live if its binary is given, and otherwise from a recording.

mod record;
mod replay;
mod witness;

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

pub use self::witness::Witness;
use crate::api::Kind;
use crate::serving::{GATEWAY, HTTP_ROUTE};
use crate::test::Test;

/// KubeRay's `manager`, or a released `rayward`.
const KUBERAY: &str = "RAYWARD_KUBERAY_BIN";
const RELEASE: &str = "RAYWARD_RELEASE_BIN";
/// With it, a live stage also rewrites its recording.
const RECORD: &str = "RAYWARD_RECORD";

/// Owners come before what they own.
const KINDS: [Kind; 14] = [
    Kind::RAY_CRON_JOB,
    Kind::RAY_SERVICE,
    Kind::RAY_JOB,
    Kind::RAY_CLUSTER,
    Kind::SERVICE_ACCOUNT,
    Kind::SECRET,
    Kind::ROLE,
    Kind::ROLE_BINDING,
    Kind::SERVICE,
    Kind::INGRESS,
    GATEWAY,
    HTTP_ROUTE,
    Kind::JOB,
    Kind::POD,
];
/// Stands for a script of an operator's own.
const SCRIPT: &str = "<script>";
const SUBMITTER: &str = "ray-job-submitter";

/// A running operator, which is killed when this is dropped.
pub struct Peer(Child);

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Test {
    /// Starts the real KubeRay on this namespace. A later flag overrides an earlier one.
    #[track_caller]
    pub fn start_kuberay(&self, flags: &[&str]) -> Peer {
        let binary = std::env::var(KUBERAY).unwrap_or_else(|_| panic!("{KUBERAY} is not set"));
        self.start_peer(&binary, &[&["--feature-gates=RayCronJob=true"], flags].concat())
    }

    /// Starts an earlier release of Rayward on this namespace.
    #[track_caller]
    pub fn start_release(&self) -> Peer {
        self.start_peer(&std::env::var(RELEASE).unwrap_or_else(|_| panic!("{RELEASE} is not set")), &[])
    }

    /// Leaves the namespace as KubeRay does after `stage`, with no operator running.
    pub fn left_by_kuberay(&self, recording: &str, stage: impl FnOnce()) {
        if std::env::var_os(KUBERAY).is_none() {
            return self.replay(recording);
        }
        let peer = self.start_kuberay(&[]);
        stage();
        drop(peer);
        if std::env::var_os(RECORD).is_some() {
            self.write_recording(recording);
        }
    }

    fn start_peer(&self, binary: &str, flags: &[&str]) -> Peer {
        let log = File::options().create(true).append(true).open(self.folder.join("peer.log")).expect("a log");
        let spawned = Command::new(binary)
            .args(["--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"])
            .arg(format!("--watch-namespace={}", self.namespace))
            .args(flags)
            .stdin(Stdio::null())
            .stderr(log.try_clone().expect("the log can be shared"))
            .stdout(log)
            .spawn();
        Peer(spawned.unwrap_or_else(|error| panic!("cannot run {binary}: {error}")))
    }
}

fn file(recording: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/{recording}.jsonl"))
}
