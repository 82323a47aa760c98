//! A driver that a test controls on real Ray, and real faults.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::command::run;
use crate::manifest::Manifest;
use crate::resource::Resource;
use crate::test::Test;

const DRIVER: &str = r#"
trap 'echo stop >>/shared/stops; exit 143' TERM
echo start >>/shared/starts
echo "the driver has started"
until [ -s /shared/exit-code ]; do sleep 0.2; done
echo "the driver is ending"
exit "$(cat /shared/exit-code)"
"#;

/// A driver that runs until told to end. It counts its starts in a folder of the node, which outlives any head.
pub struct Script<'t> {
    test: &'t Test,
    pub(crate) folder: PathBuf,
}

impl<'t> Script<'t> {
    pub const ENTRYPOINT: &'static str = "sh /shared/driver.sh";

    pub fn new(test: &'t Test) -> Self {
        let folder = test.folder.join("shared");
        fs::create_dir(&folder).expect("one script per test");
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).expect("the folder is ours");
        let script = Self { test, folder };
        script.write("driver.sh", DRIVER);
        script
    }

    /// Puts a file in `/shared`.
    pub fn write(&self, name: &str, text: &str) {
        let file = self.folder.join(name);
        fs::write(&file, text)
            .and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o644)))
            .expect("a file");
    }

    /// Reads a file in `/shared`.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    /// Gives the head `/shared`.
    pub fn mount(&self, manifest: Manifest) -> Manifest {
        manifest
            .in_head("/volumes/-", json!({"name": "shared", "hostPath": {"path": self.folder}}))
            .in_head("/containers/0/volumeMounts/-", json!({"name": "shared", "mountPath": "/shared"}))
    }

    /// Makes this script the driver of a job with a cluster of its own.
    pub fn drive(&self, job: Manifest) -> Manifest {
        self.mount(job).entrypoint(Self::ENTRYPOINT)
    }

    pub fn starts(&self) -> usize {
        self.read("starts").lines().count()
    }

    #[track_caller]
    pub fn wait_for_start(&self, number: usize) {
        self.test.until(&format!("the driver has started {number} times"), || self.starts() >= number);
    }

    /// Waits until Ray has signalled the driver to stop.
    #[track_caller]
    pub fn wait_for_stop(&self) {
        self.test.until("the driver is stopped", || !self.read("stops").is_empty());
    }

    /// Ends the running driver, and each later one at once.
    pub fn exit(&self, code: i32) {
        self.write("exit-code", &code.to_string());
    }
}

/// Packets from the operator to one pod's dashboard vanish until this is dropped.
pub struct DroppedPackets {
    /// The operator's process, in whose network the rule is.
    pid: String,
    table: String,
}

impl DroppedPackets {
    pub fn to_dashboard(head: &Resource) -> Self {
        let ip = head.wait_for_text("/status/podIP");
        let table = format!("drop_{}", ip.replace('.', "_"));
        let rules = format!(
            "add table ip {table}
             add chain ip {table} out {{ type filter hook output priority 0; }}
             add rule ip {table} out ip daddr {ip} tcp dport 8265 drop\n"
        );
        let pid = head.test.operator().pid().to_string();
        run("nsenter", &["--target", &pid, "--net", "nft", "-f", "-"], &rules).ok();
        Self { pid, table }
    }
}

impl Drop for DroppedPackets {
    fn drop(&mut self) {
        run("nsenter", &["--target", &self.pid, "--net", "nft", "delete", "table", "ip", &self.table], "");
    }
}
