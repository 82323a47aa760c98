//! Whole check-ups of an invented cluster.

mod hand_back;
mod install;
mod take_over;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use futures::FutureExt;
use rayward_core::config::Election;
use rayward_core::ray::{JobInfo, RayCall, RayError, RayReply, RayRequest};
use rayward_core::{json, keys};
use rayward_engine::ApiResponse;
use serde_json::{Value, json};

use crate::doctor::examine::{Request, examine};
use crate::doctor::report::{Report, Severity};
use crate::doctor::source::Source;
use crate::launch::{Launch, Settings};

const NOW: &str = "2026-01-01T12:00:00Z";
const EARLIER: &str = "2026-01-01T11:00:00Z";

/// Objects by plural and name. All are in the namespace `ml`, unless they say otherwise.
#[derive(Default)]
struct Cluster {
    objects: BTreeMap<(String, String), Value>,
    forbidden: Vec<&'static str>,
    /// What Ray says of every job. Without it, Ray does not answer.
    driver: Option<JobInfo>,
    calls: RefCell<Vec<RayCall>>,
}

impl Source for Cluster {
    async fn get(&self, url: &str, _: &'static str) -> ApiResponse {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let (rest, last) = path.rsplit_once('/').unwrap();
        if self.forbidden.iter().any(|word| path.contains(word)) {
            return Ok((403, String::new()));
        }
        if query.is_empty() {
            let found = self.objects.get(&(rest.rsplit('/').next().unwrap().into(), last.into()));
            return Ok(found.map_or((404, String::new()), |object| (200, object.to_string())));
        }
        let namespace = rest.split_once("/namespaces/").map(|(_, namespace)| namespace);
        let is_listed = |(plural, _): &(String, String), object: &Value| {
            plural == last
                && !query.contains("RayJob")
                && namespace.is_none_or(|it| object["metadata"]["namespace"] == it)
        };
        let mut items = self.objects.iter().filter(|(key, object)| is_listed(key, object)).map(|(_, object)| object);
        // One item to a page.
        let page: usize = query.split_once("continue=").map_or(0, |(_, page)| page.parse().unwrap());
        let (item, next) = (Vec::from_iter(items.nth(page)), items.next().map(|_| (page + 1).to_string()));
        Ok((200, json!({"metadata": {"continue": next}, "items": item}).to_string()))
    }

    async fn ask_ray(&self, request: &RayRequest) -> Result<RayReply, RayError> {
        self.calls.borrow_mut().push(request.call.clone());
        match (&request.call, &self.driver) {
            (RayCall::Job { .. }, Some(driver)) => Ok(RayReply::Job(driver.clone())),
            (_, Some(_)) => Ok(RayReply::Text(String::new())),
            (_, None) => Err(RayError::Unreachable("no route".into())),
        }
    }
}

/// Reads the few flags that these tests use.
fn resolve(launch: &Launch) -> anyhow::Result<Settings> {
    let election = Election { lease: "ray-operator-leader".into(), namespace: None };
    let mut settings = Settings { election: Some(election), ..Settings::default() };
    for flag in &launch.arguments {
        match flag.split_once('=') {
            Some(("--watch-namespace", names)) => settings.namespaces = names.split(',').map(Into::into).collect(),
            Some(("--feature-gates", gates)) => settings.config.gates = gates.parse()?,
            Some(("--default-option", option)) => {
                settings.config.default_options.extend(option.split_once('=').map(|(it, is)| (it.into(), is.into())));
            }
            _ => anyhow::bail!("unknown flag {flag}"),
        }
    }
    Ok(settings)
}

fn template() -> Value {
    let limits = json!({"cpu": "1", "nvidia.com/gpu": "2"});
    json!({"spec": {"containers": [{"name": "ray", "image": "ray", "resources": {"limits": limits}}]}})
}

fn cluster_spec() -> Value {
    let group = json!({"groupName": "gpu", "replicas": 1, "template": template()});
    json!({"headGroupSpec": {"template": template()}, "workerGroupSpecs": [group]})
}

/// Pods' schemas are most of a CRD, and reading them would be most of a test.
fn empty_templates(schema: &mut Value) {
    match schema {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match name.as_str() {
            "template" | "submitterPodTemplate" => *field = json!({}),
            _ => empty_templates(field),
        }),
        Value::Array(items) => items.iter_mut().for_each(empty_templates),
        _ => {}
    }
}

fn owned_by(kind: &str, name: &str) -> Value {
    json!([{"kind": kind, "name": name, "uid": format!("{}s-{name}", kind.to_lowercase()), "controller": true}])
}

impl Cluster {
    /// With our CRDs, and nothing else.
    fn new() -> Self {
        static CRDS: LazyLock<Vec<Value>> = LazyLock::new(|| {
            let mut crds = rayward_api::crd::all();
            crds.iter_mut().for_each(empty_templates);
            crds
        });
        let mut cluster = Self::default();
        for crd in CRDS.iter() {
            cluster.put("customresourcedefinitions", json::text(crd, "/metadata/name"), crd.clone());
        }
        cluster.put("namespaces", "ml", json!({}));
        cluster
    }

    /// A ready RayCluster `demo-c`, with a head and a worker of two GPUs each.
    fn with_cluster() -> Self {
        let mut cluster = Self::new();
        cluster.put("rayclusters", "demo-c", json!({"spec": cluster_spec(), "status": {"state": "ready"}}));
        cluster.pod("head", "head", keys::HEAD_GROUP).pod("worker", "worker", "gpu");
        cluster
    }

    /// The same, for a RayJob `demo` that is running.
    fn with_job() -> Self {
        let mut cluster = Self::with_cluster();
        let status = json!({
            "jobDeploymentStatus": "Running", "jobStatus": "RUNNING", "rayClusterName": "demo-c", "jobId": "id",
            "dashboardURL": "demo-c-head-svc:8265", "startTime": EARLIER,
        });
        let spec = json!({"entrypoint": "python a.py", "rayClusterSpec": cluster_spec()});
        cluster.put("rayjobs", "demo", json!({"spec": spec, "status": status}));
        cluster.put("rayclusters", "demo-c", json!({"metadata": {"ownerReferences": owned_by("RayJob", "demo")}}));
        cluster.put("jobs", "demo", json!({"metadata": {"ownerReferences": owned_by("RayJob", "demo")}}));
        cluster
    }

    fn pod(&mut self, name: &str, role: &str, group: &str) -> &mut Self {
        let labels = json!({keys::CLUSTER: "demo-c", keys::NODE_TYPE: role, keys::GROUP: group});
        let running = json!({"name": "ray", "ready": true, "state": {"running": {"startedAt": EARLIER}}});
        let status = json!({
            "phase": "Running", "podIP": "10.0.0.1", "containerStatuses": [running],
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        let metadata = json!({"labels": labels, "ownerReferences": owned_by("RayCluster", "demo-c")});
        self.put("pods", name, template());
        self.put("pods", name, json!({"metadata": metadata, "spec": {"nodeName": "node"}, "status": status}))
    }

    /// Merges into the object, which is made if need be. Null removes it.
    fn put(&mut self, plural: &str, name: &str, patch: Value) -> &mut Self {
        let metadata = json!({
            "name": name, "namespace": "ml", "uid": format!("{plural}-{name}"), "resourceVersion": "1", "generation": 1,
            "creationTimestamp": EARLIER,
        });
        let key = (plural.to_owned(), name.to_owned());
        match patch {
            Value::Null => drop(self.objects.remove(&key)),
            _ => json::merge(self.objects.entry(key).or_insert(json!({"metadata": metadata})), patch),
        }
        self
    }

    fn try_examine(&self, change: impl FnOnce(&mut Request)) -> anyhow::Result<Report> {
        let (namespaces, now) = (vec!["ml".into()], NOW.parse().unwrap());
        let mut request =
            Request { hand_back: false, namespaces, operator: None, account: None, flags: vec![], asks_ray: true, now };
        change(&mut request);
        examine(self, &request, &resolve).now_or_never().expect("nothing here waits")
    }

    fn examine(&self) -> Report {
        self.try_examine(|_| {}).unwrap()
    }
}

/// The findings of some checks, one to a line.
fn told(report: &Report, wanted: impl Fn(&str, Severity) -> bool) -> Vec<String> {
    let findings = report.findings.iter().filter(|it| wanted(it.check, it.severity));
    findings
        .map(|it| format!("{:?} {} {}: {} -> {}", it.severity, it.check, it.object, it.message, it.remedy))
        .collect()
}

/// Each line has its pattern's parts, which `*` separates.
#[track_caller]
fn assert_lines(lines: &[String], patterns: &[&str]) {
    let fits = |(line, pattern): (&String, &&str)| pattern.split('*').all(|part| line.contains(part));
    assert!(lines.len() == patterns.len() && lines.iter().zip(patterns).all(fits), "{patterns:#?}\n{lines:#?}");
}
