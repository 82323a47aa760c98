//! Small valid manifests, which work on the stand-ins and on real Ray alike, and ways to vary them.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::api::Kind;
use crate::command::required;
use crate::json::{self, Json};

/// The Ray that the cluster was started with.
pub fn ray_version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| required("RAYWARD_LAB_RAY"));
    &VERSION
}

pub fn ray_image() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| format!("rayproject/ray:{}", ray_version()));
    &NAME
}

#[derive(Clone, Debug)]
#[must_use]
pub struct Manifest {
    kind: Kind,
    json: Value,
}

/// Any object, with nothing but its name.
pub fn object(kind: Kind, name: &str) -> Manifest {
    Manifest { kind, json: json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}) }
}

/// A RayCluster with a head and no workers.
pub fn cluster(name: &str) -> Manifest {
    object(Kind::RAY_CLUSTER, name).set("/spec", cluster_spec())
}

/// A pool whose copies suit a [`job`].
pub fn pool(name: &str, size: usize) -> Manifest {
    cluster(name).set("/spec/suspend", true).annotate("rayward/pool-size", &size.to_string())
}

/// A RayJob in the default mode, on a head of its own.
pub fn job(name: &str) -> Manifest {
    object(Kind::RAY_JOB, name).set("/spec", json!({"entrypoint": "python train.py", "rayClusterSpec": cluster_spec()}))
}

/// A RayCronJob whose jobs use HTTPMode and remove their cluster.
pub fn cron_job(name: &str, schedule: &str) -> Manifest {
    let template = job(name).mode("HTTPMode").clean_up_after(0).json["spec"].take();
    object(Kind::RAY_CRON_JOB, name).set("/spec", json!({"schedule": schedule, "jobTemplate": template}))
}

/// A Ray pod with whatever a test does not need turned off, because several share two processors.
pub fn pod_template() -> Value {
    let env = [
        ("RAY_enable_metrics_collection", "false"),
        ("RAY_task_events_report_interval_ms", "0"),
        ("RAY_memory_monitor_refresh_ms", "0"),
        ("RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "0"),
        // On a busy machine a dashboard can miss Ray's own time limits, and its head then never gets ready.
        ("RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT", "200"),
        ("RAY_DASHBOARD_STARTUP_TIMEOUT_S", "200"),
    ];
    json!({"spec": {"containers": [{
        "name": "ray", "image": ray_image(),
        "env": env.map(|(name, value)| json!({"name": name, "value": value})),
        "resources": {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "3Gi"}},
    }]}})
}

/// A `submitterPodTemplate` that leaves the command to the operator.
pub fn submitter_template() -> Value {
    json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "submitter", "image": ray_image()}]}})
}

fn start_params(cpus: &str) -> Value {
    let mut params = json!({"num-cpus": cpus, "num-gpus": "0", "object-store-memory": "78643200"});
    // Ray 2.9 does not have this option, and 2.46 does.
    if ray_version().split('.').nth(1).and_then(|minor| minor.parse().ok()) >= Some(46) {
        params["include-log-monitor"] = json!("false");
    }
    params
}

fn cluster_spec() -> Value {
    let mut params = start_params("0");
    params["no-monitor"] = json!("true");
    json!({"rayVersion": ray_version(), "headGroupSpec": {"rayStartParams": params, "template": pod_template()}})
}

impl Manifest {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Writes at a JSON pointer, creating objects on the way. A last step of `-` appends to a list.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        json::set(&mut self.json, path, value.into());
        self
    }

    pub fn without(mut self, path: &str) -> Self {
        let (parent, field) = path.rsplit_once('/').expect("a JSON pointer");
        let parent = self.json.pointer_mut(parent).and_then(Value::as_object_mut);
        parent.and_then(|object| object.remove(field)).expect("the field is there");
        self
    }

    pub fn annotate(mut self, key: &str, value: &str) -> Self {
        self.json["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.json["metadata"]["labels"][key] = value.into();
        self
    }

    /// As [`Self::set`], below the cluster spec of any kind.
    pub fn in_cluster(self, path: &str, value: impl Into<Value>) -> Self {
        let root = match self.kind {
            Kind::RAY_JOB => "/spec/rayClusterSpec",
            Kind::RAY_CRON_JOB => "/spec/jobTemplate/rayClusterSpec",
            Kind::RAY_SERVICE => "/spec/rayClusterConfig",
            _ => "/spec",
        };
        self.set(&format!("{root}{path}"), value)
    }

    /// As [`Self::set`], below the head's pod spec.
    pub fn in_head(self, path: &str, value: impl Into<Value>) -> Self {
        self.in_cluster(&format!("/headGroupSpec/template/spec{path}"), value)
    }

    /// As [`Self::set`], below the first worker group.
    pub fn in_group(self, path: &str, value: impl Into<Value>) -> Self {
        self.in_cluster(&format!("/workerGroupSpecs/0{path}"), value)
    }

    /// Adds a worker group, with one CPU per worker.
    pub fn workers(self, group: &str, replicas: u32) -> Self {
        let group = json!({
            "groupName": group, "replicas": replicas, "minReplicas": 0, "maxReplicas": 10,
            "rayStartParams": start_params("1"), "template": pod_template(),
        });
        self.in_cluster("/workerGroupSpecs/-", group)
    }

    pub fn token_auth(self) -> Self {
        self.in_cluster("/authOptions/mode", "token")
    }

    pub fn mode(self, submission_mode: &str) -> Self {
        self.set("/spec/submissionMode", submission_mode)
    }

    pub fn entrypoint(self, command: &str) -> Self {
        self.set("/spec/entrypoint", command)
    }

    pub fn backoff_limit(self, retries: i32) -> Self {
        self.set("/spec/backoffLimit", retries)
    }

    /// Sets `shutdownAfterJobFinishes` and its TTL.
    pub fn clean_up_after(self, seconds: i32) -> Self {
        self.set("/spec/shutdownAfterJobFinishes", true).set("/spec/ttlSecondsAfterFinished", seconds)
    }

    /// Runs the job on an existing cluster.
    pub fn on_cluster(self, name: &str) -> Self {
        self.without("/spec/rayClusterSpec").set("/spec/clusterSelector", json!({"ray.io/cluster": name}))
    }

    /// As [`Self::set`], below the pod spec of a [`submitter_template`].
    pub fn in_submitter(mut self, path: &str, value: impl Into<Value>) -> Self {
        if self.json.at("/spec/submitterPodTemplate").is_null() {
            self = self.set("/spec/submitterPodTemplate", submitter_template());
        }
        self.set(&format!("/spec/submitterPodTemplate/spec{path}"), value)
    }

    /// Replaces the operator's submitter command with a shell script.
    pub fn submitter_script(self, script: &str) -> Self {
        self.in_submitter("/containers/0/command", json!(["bash", "-ec", script]))
    }
}
