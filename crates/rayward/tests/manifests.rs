//! `rayward manifests`, as far as it goes without a cluster.

use std::process::{Command, Output};

use serde_json::{Value, json};

fn manifests(line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_rayward")).arg("manifests").args(line.split_whitespace()).output().unwrap()
}

#[track_caller]
fn objects(options: &str) -> Vec<Value> {
    let Output { status, stdout, stderr } = manifests(&format!("--image=example.com/rayward:1 {options}"));
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    let yaml = format!("\n{}", String::from_utf8(stdout).unwrap());
    yaml.split("\n---\n").skip(1).map(|document| rayward_api::yaml::to_json(document).unwrap()).collect()
}

fn outline(objects: &[Value]) -> Vec<String> {
    let text = |object: &Value, path| object.pointer(path).and_then(Value::as_str).unwrap_or_default().to_owned();
    objects
        .iter()
        .map(|it| ["/kind", "/metadata/namespace", "/metadata/name"].map(|path| text(it, path)).join("/"))
        .collect()
}

#[test]
fn the_crds_come_first_and_are_marked_to_be_kept() {
    let objects = objects("");
    assert_eq!(objects[..4], rayward_api::crd::all());
    for crd in &objects[..4] {
        assert_eq!(crd["metadata"]["annotations"]["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false");
    }
    assert_eq!(
        outline(&objects[4..]),
        [
            "ValidatingAdmissionPolicy//rayward-keep-crds",
            "ValidatingAdmissionPolicyBinding//rayward-keep-crds",
            "Namespace//rayward-system",
            "ServiceAccount/rayward-system/rayward",
            "ClusterRole//rayward",
            "ClusterRoleBinding//rayward",
            "Role/rayward-system/rayward-leader-election",
            "RoleBinding/rayward-system/rayward-leader-election",
            "Service/rayward-system/rayward",
            "Deployment/rayward-system/rayward",
        ]
    );
}

#[test]
fn a_namespaced_installation_needs_no_cluster_wide_right() {
    assert_eq!(
        outline(&objects(
            "--no-crds -n ops --name=r --watch-namespace=b --watch-namespace=a,b -- --leader-election-namespace=l"
        )),
        [
            "ServiceAccount/ops/r",
            "Role/a/r",
            "RoleBinding/a/r",
            "Role/b/r",
            "RoleBinding/b/r",
            "Role/l/r-leader-election",
            "RoleBinding/l/r-leader-election",
            "Service/ops/r",
            "Deployment/ops/r",
        ]
    );
}

#[test]
fn a_feature_brings_its_permissions_only_when_it_is_on() {
    let roles = |flags: &str| {
        let objects = objects(&format!("--no-crds -- {flags}"));
        objects.iter().map(|object| object["rules"].to_string()).collect::<String>()
    };
    let usual = roles("");
    for (flag, word) in [
        ("--use-kubernetes-proxy", "pods/proxy"),
        ("--enable-batch-scheduler", "scheduling.volcano.sh"),
        ("--batch-scheduler scheduler-plugins", "scheduling.x-k8s.io"),
        ("--feature-gates=KubernetesWAS=true", "workloads"),
        ("--feature-gates=RayClusterMTLS=true", "cert-manager.io"),
        ("--feature-gates=GCSFaultToleranceEmbeddedStorage=true", "persistentvolumeclaims"),
    ] {
        assert!(!usual.contains(word) && roles(flag).contains(word), "{flag}");
    }
}

#[test]
fn a_value_that_looks_like_yaml_stays_text() {
    let values = ["on", "true", "0x10", "1e3", "010", "1_000", "~", "", "a=b:#c", "{x}"];
    let options = values.map(|value| format!("--env=X={value}")).join(" ");
    let objects = objects(&format!("--no-crds -n 123 {options}"));
    let deployment = objects.last().unwrap();
    assert_eq!(deployment["metadata"]["namespace"], "123");
    let env = &deployment["spec"]["template"]["spec"]["containers"][0]["env"];
    assert_eq!(*env, json!(values.map(|value| json!({"name": "X", "value": value}))));
}

#[test]
fn what_could_not_run_is_refused_and_prints_nothing() {
    for (line, words) in [
        ("", "no published image"),
        ("--image=<image>", "--image:"),
        ("--image=i -n Ops", "--namespace:"),
        ("--image=i --name=1st", "--name:"),
        ("--image=i --image-pull-secret=a/b", "--image-pull-secret:"),
        ("--image=i --watch-namespace=", "--watch-namespace:"),
        ("--image=i --watch-namespace=a_b", "--watch-namespace:"),
        ("--image=i --memory=1GB", "--memory"),
        ("--image=i --cpu=0", "--cpu"),
        ("--image=i --env=X", "--env"),
        ("--image=i --env=ENABLE_LOGIN_SHELL=maybe", "ENABLE_LOGIN_SHELL"),
        ("--image=i --env=ENABLE_WEBHOOKS=true", "webhooks.enabled"),
        ("--image=i --replicas=2 -- --enable-leader-election=false", "--replicas:"),
        ("--image=i -- --feature-gates=Typo=true", "Typo"),
        ("--image=i -- --no-such-flag", "--no-such-flag"),
        ("--image=i -- --config=/etc/x", "configuration.enabled"),
        ("--image=i -- --log-file-path=/x", "logging.baseDir"),
        ("--image=i -- --kubeconfig=/x", "--kubeconfig"),
        ("--image=i -- --metrics-addr=:1", "--metrics-addr"),
        ("--image=i -- --health-probe-bind-address=0", "--health-probe-bind-address"),
    ] {
        let Output { status, stdout, stderr } = manifests(line);
        let error = String::from_utf8_lossy(&stderr);
        assert!(!status.success() && stdout.is_empty() && error.contains(words), "{line}: {error}");
    }
}
