//! A Helm release of the chart, whose pod is one end-to-end test's operator.
//!
//! It has a namespace of its own, so that the test's holds only what the test and the operator make.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::api::{Api, Kind, MERGE_PATCH, must};
use crate::command::{run, signal};
use crate::install::{self, CHART};
use crate::json::Json;
use crate::outage::FIRST_NODE;
use crate::runtime::block_on;

const NAME: &str = "operator";
const PATIENCE: Duration = Duration::from_secs(240);

pub(crate) struct Release {
    api: Api,
    pub namespace: String,
    is_cluster_wide: bool,
}

impl Release {
    /// With no pod yet. It watches only `watched`, and has the Roles that the chart gives it there.
    pub fn install(
        api: &Api,
        watched: &str,
        flags: &[String],
        env: &[(String, String)],
        history: Option<PathBuf>,
    ) -> Self {
        let namespace = format!("{watched}-{NAME}");
        let (repository, tag) = install::operator_image();
        let mut values = json!({
            "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
            "crds": {"enabled": false},
            "fullnameOverride": NAME,
            "serviceAccount": {"name": NAME},
            "singleNamespaceInstall": true,
            "watchNamespace": [watched],
            "replicas": 0,
            // There the test can find its process, and no node's loss takes it along.
            "nodeSelector": {"kubernetes.io/hostname": FIRST_NODE},
            // The successor of a killed operator would wait for its Lease to run out.
            "leaderElectionEnabled": false,
            "env": env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Value>(),
        });
        set_flags(&mut values, flags);
        if let Some(folder) = &history {
            offer_volume(api, &namespace, folder);
            values["singleNamespaceInstall"] = false.into();
            values["history"] = json!({"persistence": {"enabled": true}});
        }
        let place = ["--namespace", &namespace, "--create-namespace"];
        run("helm", &[&["install", NAME, CHART, "--values=-"][..], &place].concat(), &values.to_string()).ok();
        Self { api: api.clone(), namespace, is_cluster_wide: history.is_some() }
    }

    /// Starts a pod. Returns its process ID, and a command that prints its log until it ends.
    pub fn start(&self) -> (u32, Command) {
        must(self.scale(1));
        let running = self.poll(|pods| {
            let pod = pods.iter().find(|pod| is_live(pod))?;
            let container = pod.text("/status/containerStatuses/0/containerID").strip_prefix("containerd://")?;
            let file = format!("/run/containerd/io.containerd.runtime.v2.task/k8s.io/{container}/init.pid");
            Some((fs::read_to_string(file).ok()?.parse().ok()?, pod.name().to_owned()))
        });
        let Some((pid, pod)) = running else {
            let inspect =
                |args: &[&str]| run("kubectl", &[&["--namespace", &self.namespace], args].concat(), "").stdout;
            let log = inspect(&["logs", &format!("deployment/{NAME}")]);
            panic!("the operator's pod does not run:\n{}{log}", inspect(&["get", "pods,events"]));
        };
        let mut follow = Command::new("kubectl");
        follow.args(["logs", "--follow", "--namespace", &self.namespace, &pod]);
        (pid, follow)
    }

    /// The kubelet would restart a killed process. So it is frozen for good, and the kubelet kills it with its pod.
    pub fn kill(&self, pid: u32) {
        signal("STOP", pid.into());
        let is_down =
            block_on(self.scale(0)).is_ok() && self.poll(|pods| (!pods.iter().any(is_live)).then_some(())).is_some();
        assert!(is_down || thread::panicking(), "the operator's pod is not removed");
        let _ = block_on(self.api.delete_now(&Kind::POD.collection(&self.namespace)));
    }

    async fn scale(&self, replicas: u32) -> crate::api::Result {
        let path = format!("{}/scale", Kind::DEPLOYMENT.path(&self.namespace, NAME));
        self.api.patch(&path, MERGE_PATCH, &json!({"spec": {"replicas": replicas}})).await
    }

    fn poll<T>(&self, look: impl Fn(&[Value]) -> Option<T>) -> Option<T> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let pods = block_on(self.api.list(&Kind::POD.collection(&self.namespace)));
            if let Some(found) = pods.ok().and_then(|pods| look(&pods)) {
                return Some(found);
            }
            sleep(Duration::from_millis(100));
        }
        None
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        // Its namespace's deletion would leave the other tests' users with a history that does not answer.
        if self.is_cluster_wide {
            run("kubectl", &["delete", "crd", "tickets.history.rayward", "--wait=false"], "");
        }
    }
}

/// The lab has no provisioner.
fn offer_volume(api: &Api, namespace: &str, folder: &Path) {
    fs::create_dir(folder)
        .and_then(|()| fs::set_permissions(folder, fs::Permissions::from_mode(0o777)))
        .expect("the test's folder is ours");
    let spec = json!({
        "capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": folder},
        "claimRef": {"namespace": namespace, "name": format!("{NAME}-history")},
    });
    must(api.post("/api/v1/persistentvolumes", &json!({"metadata": {"name": namespace}, "spec": spec})));
}

fn is_live(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
}

/// A flag on which the chart's roles depend has to be given as its value.
fn set_flags(values: &mut Value, flags: &[String]) {
    let gate = |setting: &str| {
        let (name, is_on) = setting.split_once('=').expect("a gate is NAME=BOOL");
        json!({"name": name, "enabled": is_on == "true"})
    };
    let mut others = Vec::new();
    for flag in flags {
        match flag.split_once('=').unwrap_or((flag, "true")) {
            ("--feature-gates", gates) => values["featureGates"] = gates.split(',').map(gate).collect(),
            ("--batch-scheduler", name) => values["batchScheduler"]["name"] = name.into(),
            ("--use-kubernetes-proxy", is_on) => values["useKubernetesProxy"] = (is_on == "true").into(),
            ("--enable-leader-election", is_on) => values["leaderElectionEnabled"] = (is_on == "true").into(),
            _ => others.push(flag),
        }
    }
    values["extraArgs"] = json!(others);
}
