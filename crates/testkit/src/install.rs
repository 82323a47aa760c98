//! The CRDs, the operator's permissions and its image, each installed once per test run.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use crate::command::{rayward_binary, run};
use crate::json::Json;
use crate::runtime::lock;

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/rayward");
const IMAGE_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/operator-image");

/// The flags on which the operator's permissions depend.
const FEATURE_FLAGS: [&str; 4] =
    ["--feature-gates", "--batch-scheduler", "--enable-batch-scheduler", "--use-kubernetes-proxy"];

const READ: &str = "get list watch";
const ALL: &str = "get list watch create update patch delete";
const ALL_BUT_PATCH: &str = "get list watch create update delete";

/// API group, resources, verbs.
type Rule = (&'static str, &'static str, &'static str);

/// What KubeRay 1.7.0's chart grants in the namespaces that it watches.
const KUBERAY_RULES: &[Rule] = &[
    ("ray.io", "rayclusters rayjobs raycronjobs rayservices", ALL),
    ("ray.io", "rayclusters/status rayjobs/status raycronjobs/status rayservices/status", "get update patch"),
    ("ray.io", "rayclusters/finalizers rayjobs/finalizers raycronjobs/finalizers rayservices/finalizers", "update"),
    ("", "pods pods/status services persistentvolumeclaims", ALL),
    ("", "pods", "deletecollection"),
    ("", "pods/resize", "patch"),
    ("", "pods/proxy services/proxy services/status", "get update patch"),
    ("", "services/proxy", "create"),
    ("", "secrets", ALL_BUT_PATCH),
    ("", "serviceaccounts", "get list watch create delete"),
    ("batch", "jobs", ALL),
    ("events.k8s.io", "events", "create patch"),
    ("coordination.k8s.io", "leases", "get list create update"),
    ("discovery.k8s.io", "endpointslices", READ),
    ("rbac.authorization.k8s.io", "roles", ALL_BUT_PATCH),
    ("rbac.authorization.k8s.io", "rolebindings", "get list watch create delete"),
    ("networking.k8s.io", "ingresses", ALL),
    ("networking.k8s.io", "ingressclasses", READ),
    ("networking.k8s.io", "networkpolicies", ALL_BUT_PATCH),
    ("route.openshift.io", "routes", ALL),
    ("gateway.networking.k8s.io", "gateways httproutes", ALL_BUT_PATCH),
    ("cert-manager.io", "certificates", "get list watch create update"),
    ("cert-manager.io", "certificates/status", "get"),
    ("cert-manager.io", "issuers", "get list watch create"),
];

const KUBERAY_CLUSTER_STATUS: &str = "state reason conditions endpoints head observedGeneration lastUpdateTime \
    stateTransitionTimes readyWorkerReplicas availableWorkerReplicas desiredWorkerReplicas minWorkerReplicas \
    maxWorkerReplicas desiredCPU desiredMemory desiredGPU desiredTPU";
const KUBERAY_JOB_STATUS: &str = "jobId jobStatus jobDeploymentStatus reason message startTime endTime succeeded \
    failed observedGeneration dashboardURL rayClusterName rayClusterStatus rayJobInfo jobStatusCheckFailureStartTime";
const KUBERAY_CRON_JOB_STATUS: &str = "lastScheduleTime";

/// Whether this run has only KubeRay's permissions and status fields.
pub fn is_kuberay() -> bool {
    match std::env::var("RAYWARD_TEST_INSTALL").as_deref() {
        Ok("kuberay") => true,
        Ok("rayward" | "") | Err(_) => false,
        Ok(other) => panic!("RAYWARD_TEST_INSTALL must be `rayward` or `kuberay`, not `{other}`"),
    }
}

pub fn ensure() {
    static OUTCOME: LazyLock<Result<(), String>> = LazyLock::new(install);
    if let Err(error) = &*OUTCOME {
        panic!("cannot install the CRDs: {error}");
    }
}

fn install() -> Result<(), String> {
    let call = |program: &str, args: &[&str], input: &str| {
        let output = run(program, args, input);
        if output.succeeded { Ok(output.stdout) } else { Err(format!("{program} {}: {}", args[0], output.stderr)) }
    };
    if let Ok(folder) = std::env::var("RAYWARD_TEST_CRDS") {
        call("kubectl", &["apply", "--server-side", "-f", &folder], "")?;
    } else {
        let mut crds = call(&rayward_binary(), &["crds"], "")?;
        if is_kuberay() {
            let mut items = objects_in(&crds);
            items.iter_mut().for_each(keep_kuberay_status);
            crds = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        }
        call("kubectl", &["apply", "-f", "-"], &crds)?;
    }
    // Waiting for a condition fails at once on a CRD that has none yet. The first ones come with the accepted names.
    call(
        "kubectl",
        &["wait", "crd", "--all", "--for=jsonpath={.status.acceptedNames.singular}", "--timeout=120s"],
        "",
    )?;
    call("kubectl", &["wait", "crd", "--all", "--for=condition=Established", "--timeout=120s"], "").map(drop)
}

/// The objects of a YAML stream, as kubectl reads them.
pub fn objects_in(yaml: &str) -> Vec<Value> {
    let stream =
        run("kubectl", &["patch", "--local", "--type=merge", "--patch={}", "--output=json", "-f", "-"], yaml).ok();
    serde_json::Deserializer::from_str(&stream).into_iter().map(|it| it.expect("kubectl prints JSON")).collect()
}

/// The repository and tag of the binary's image, which the cluster has from then on.
pub fn operator_image() -> (&'static str, &'static str) {
    static IMAGE: LazyLock<(&str, &str)> = LazyLock::new(|| {
        let (repository, tag) = ("lab.local/rayward", "test");
        run(IMAGE_SCRIPT, &[&rayward_binary(), &format!("{repository}:{tag}")], "").ok();
        (repository, tag)
    });
    *IMAGE
}

/// The name of a ClusterRole with all that this run's kind of installation grants an operator with these flags.
pub fn cluster_role(flags: &[String]) -> String {
    static ROLES: Mutex<BTreeMap<Vec<String>, String>> = Mutex::new(BTreeMap::new());
    let matters = |flag: &&String| !is_kuberay() && FEATURE_FLAGS.iter().any(|name| flag.starts_with(name));
    let mut roles = lock(&ROLES);
    let role = roles.entry(flags.iter().filter(matters).cloned().collect()).or_insert_with_key(|flags| {
        let name = format!("rayward-under-test-{:08x}", fastrand::u32(..));
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name},
            "rules": if is_kuberay() { kuberay_rules() } else { rayward_rules(flags) },
        });
        run("kubectl", &["create", "-f", "-"], &role.to_string()).ok();
        name
    });
    role.clone()
}

/// KubeRay 1.7.0's, with no batch scheduler.
pub fn kuberay_rules() -> Vec<Value> {
    let words = |text: &'static str| text.split(' ').collect::<Vec<_>>();
    let rule = |rule: &Rule| json!({"apiGroups": [rule.0], "resources": words(rule.1), "verbs": words(rule.2)});
    KUBERAY_RULES.iter().map(rule).collect()
}

fn rayward_rules(flags: &[String]) -> Vec<Value> {
    let args = ["manifests", "--no-crds", "--image=none", "--"].into_iter().chain(flags.iter().map(String::as_str));
    let objects = objects_in(&run(&rayward_binary(), &args.collect::<Vec<_>>(), "").ok());
    objects.iter().flat_map(|object| object.items("/rules")).cloned().collect()
}

fn keep_kuberay_status(crd: &mut Value) {
    let fields = match crd.text("/spec/names/kind") {
        "RayCluster" => Some(KUBERAY_CLUSTER_STATUS),
        "RayJob" => Some(KUBERAY_JOB_STATUS),
        "RayCronJob" => Some(KUBERAY_CRON_JOB_STATUS),
        _ => None,
    };
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        if let Some(status) = version.pointer_mut("/schema/openAPIV3Schema/properties/status") {
            keep_only(status, fields);
        }
    }
}

fn keep_only(schema: &mut Value, fields: Option<&str>) {
    let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) else { return };
    properties.retain(|name, _| fields.is_none_or(|fields| fields.split(' ').any(|field| field == name)));
    for (name, property) in properties {
        keep_only(property, (name == "rayClusterStatus").then_some(KUBERAY_CLUSTER_STATUS));
    }
}
