//! Tasks and actors that a test starts and ends one by one, on real Ray.

use std::fs;

use serde_json::json;

use crate::json::Json;
use crate::manifest::Manifest;
use crate::real::Script;
use crate::resource::Resource;
use crate::test::Test;

pub struct Tasks<'t> {
    test: &'t Test,
    /// For the files in `/shared`.
    pub script: Script<'t>,
}

impl<'t> Tasks<'t> {
    pub const ENTRYPOINT: &'static str = "python /shared/tasks.py";

    pub fn new(test: &'t Test) -> Self {
        let script = Script::new(test);
        script.write("tasks.py", include_str!("tasks.py"));
        Self { test, script }
    }

    /// Adds the group `small`, whose workers take two tasks each, and tell Ray's state API of them.
    pub fn workers(&self, manifest: Manifest, replicas: u32, grace_seconds: u32) -> Manifest {
        // In place of the variable that switches those reports off.
        let reports = json!({"name": "RAY_task_events_report_interval_ms", "value": "1000"});
        let volume = json!({"name": "shared", "hostPath": {"path": self.script.folder}});
        self.script
            .mount(manifest.workers("small", replicas))
            .in_head("/containers/0/env/1", reports.clone())
            .in_group("/template/spec/containers/0/env/1", reports)
            .in_group("/rayStartParams/num-cpus", "2")
            .in_group("/template/spec/terminationGracePeriodSeconds", grace_seconds)
            .in_group("/template/spec/volumes/-", volume)
            .in_group("/template/spec/containers/0/volumeMounts/-", json!({"name": "shared", "mountPath": "/shared"}))
    }

    /// Starts the driver on a RayCluster. A RayJob has it as its entrypoint.
    pub fn drive(&self, cluster: &Resource) {
        cluster.wait_ready();
        let job = json!({"entrypoint": Self::ENTRYPOINT, "submission_id": "tasks"});
        let dashboard = cluster.dashboard();
        self.test.until("Ray takes the driver", || {
            let _ = dashboard.call("POST", "/api/jobs/", &job);
            dashboard.get("/api/jobs/tasks").code == 200
        });
    }

    /// Asks for a task that runs until it is [finished](Self::finish), on this worker or on any.
    pub fn order(&self, name: &str, worker: Option<&Resource>) {
        self.send(name, "task", worker);
    }

    #[track_caller]
    pub fn start(&self, name: &str, worker: &Resource) {
        self.order(name, Some(worker));
        assert_eq!(self.wait_for_pod(name), worker.name());
    }

    /// It outlives the driver.
    #[track_caller]
    pub fn start_actor(&self, name: &str, worker: &Resource) {
        self.send(name, "actor", Some(worker));
        assert_eq!(self.wait_for_pod(name), worker.name());
    }

    /// Where a task has started.
    #[track_caller]
    pub fn wait_for_pod(&self, name: &str) -> String {
        self.wait_for(&format!("{name}.pod"))
    }

    pub fn has_started(&self, name: &str) -> bool {
        !self.script.read(&format!("{name}.pod")).is_empty()
    }

    /// Lets a task end, and fails unless the driver gets its result.
    #[track_caller]
    pub fn finish(&self, name: &str) {
        self.script.write(&format!("{name}.end"), "");
        assert_eq!(self.wait_for(&format!("{name}.result")), (1 << 20).to_string(), "the result of task {name}");
    }

    /// Waits for a pod that is being deleted to go, and fails if it uses up its grace period.
    #[track_caller]
    pub fn expect_early_end(&self, pod: &serde_json::Value) {
        let end: jiff::Timestamp = pod.text("/metadata/deletionTimestamp").parse().expect("it is being deleted");
        self.test.resource(crate::Kind::POD, pod.name()).wait_gone();
        let left = end.duration_since(jiff::Timestamp::now());
        assert!(left.as_secs() > 5, "{} has waited for the end of its grace period", pod.name());
    }

    fn send(&self, name: &str, kind: &str, worker: Option<&Resource>) {
        let address = worker.map(|worker| worker.wait_for_text("/status/podIP")).unwrap_or_default();
        self.script.write("draft", &format!("{kind},{address}"));
        let folder = &self.script.folder;
        fs::rename(folder.join("draft"), folder.join(format!("{name}.order"))).expect("the folder is ours");
    }

    #[track_caller]
    fn wait_for(&self, file: &str) -> String {
        self.test.wait(&format!("/shared/{file} is there"), || Some(self.script.read(file)).filter(|it| !it.is_empty()))
    }
}
