//! Install, upgrade and uninstall, with the operator as a pod that watches the whole cluster.

use std::fs;
use std::sync::{Mutex, MutexGuard};

use rayward_testkit::*;

use crate::{helm, manifests};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const JOB_SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
const PREDECESSOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/install/predecessor");

/// A cluster with no CRD, which is this test's for as long as it holds the guard.
fn alone() -> (MutexGuard<'static, ()>, Test) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = lock(&TURN);
    let t = Setup::end_to_end().without_operator().start();
    t.kubectl(&["delete", "crd", "--all"]).ok();
    (turn, t)
}

fn image() -> Value {
    let (repository, tag) = operator_image();
    json!({"repository": repository, "tag": tag})
}

/// Ours, as an earlier release might have had them: a RayJob cannot be suspended.
fn old_crds() -> Vec<Value> {
    let mut crds = objects_in(&run(&rayward_binary(), &["crds"], "").ok());
    let job = crds.iter_mut().find(|crd| crd.name() == "rayjobs.ray.io").unwrap();
    job.pointer_mut(JOB_SPEC).and_then(Value::as_object_mut).and_then(|fields| fields.remove("suspend")).unwrap();
    crds
}

fn job_crd(t: &Test) -> Value {
    t.request("GET", &format!("{CRDS}/rayjobs.ray.io"), &Value::Null).unwrap()
}

fn has_new_crds(t: &Test) -> bool {
    job_crd(t).at(JOB_SPEC).get("suspend").is_some()
}

/// Ray would only take time to start: that the status tells of the pull shows an operator at work.
fn imageless(name: &str) -> Manifest {
    cluster(name).in_head("/containers/0/image", "missing:1").in_head("/containers/0/imagePullPolicy", "Never")
}

fn run_a_cluster(t: &Test) -> Resource<'_> {
    let cluster = t.wait("the CRD is served", || t.try_create(imageless("demo")).ok());
    cluster.wait_for_condition("Ready", "False", &["ErrImageNeverPull"]);
    cluster
}

#[track_caller]
fn expect_kept(t: &Test, cluster: &Resource) {
    let crds = t.request("GET", CRDS, &Value::Null).unwrap();
    assert_eq!(crds.items("/items").iter().filter(|crd| crd.at("/metadata/deletionTimestamp").is_null()).count(), 4);
    assert!(cluster.is_live() && cluster.head().is_live());
}

/// A copy of a chart in the test's folder, with the old CRDs in one of its folders.
fn with_old_crds(t: &Test, chart: &str, folder: &str, change: impl Fn(&mut Value)) -> String {
    let copy = t.folder().join("chart").display().to_string();
    run("cp", &["-R", chart, &copy], "").ok();
    fs::create_dir_all(format!("{copy}/{folder}")).unwrap();
    for mut crd in old_crds() {
        change(&mut crd);
        fs::write(format!("{copy}/{folder}/{}.json", crd.name()), crd.to_string()).unwrap();
    }
    copy
}

#[test]
fn the_manifests_upgrade_the_crds_and_deleting_them_keeps_the_crds() {
    let (_turn, t) = alone();
    let kubectl = |args: &[&str], input: &str| run("kubectl", args, input);
    kubectl(&["apply", "-f", "-"], &json!({"apiVersion": "v1", "kind": "List", "items": old_crds()}).to_string()).ok();
    let (repository, tag) = operator_image();
    let yaml = manifests(&[&format!("--image={repository}:{tag}")]);

    kubectl(&["apply", "-f", "-"], &yaml).ok();

    assert!(has_new_crds(&t));
    kubectl(&["--namespace=rayward-system", "rollout", "status", "deployment/rayward", "--timeout=240s"], "").ok();
    let cluster = run_a_cluster(&t);
    let pods = t.request("GET", &Kind::POD.collection("rayward-system"), &Value::Null).unwrap();
    let lease = t.request("GET", &Kind::LEASE.path("rayward-system", "ray-operator-leader"), &Value::Null).unwrap();
    assert!(lease.text("/spec/holderIdentity").starts_with(pods.at("/items/0").name()), "{lease}");
    let is_guarded = || !t.kubectl(&["delete", "crd/rayjobs.ray.io", "--dry-run=server"]).succeeded;
    t.until("the guard is in force", is_guarded);

    for _ in 0..2 {
        let error = kubectl(&["delete", "-f", "-"], &yaml).error();
        assert_eq!(error.matches("this CRD is kept").count(), 4, "{error}");
        t.steadily("the guard stays in force", is_guarded);
    }
    expect_kept(&t, &cluster);

    assert!(t.request("GET", &Kind::DEPLOYMENT.path("rayward-system", "rayward"), &Value::Null).is_err());
    let guard = ["validatingadmissionpolicybinding/rayward-keep-crds", "validatingadmissionpolicy/rayward-keep-crds"];
    t.kubectl(&[&["patch", "--type=merge", r#"--patch={"metadata":{"finalizers":null}}"#], &guard[..]].concat()).ok();
    t.until("the guard is gone", || !is_guarded());
}

#[test]
#[ignore = "slow"]
fn a_kuberay_release_upgrades_in_place_and_keeps_its_crds_until_they_are_adopted() {
    let (_turn, t) = alone();
    let release = |args: &[&str], values: Value| helm(t.namespace(), args, &values);
    let predecessor = with_old_crds(&t, PREDECESSOR, "crds", |crd| crd["metadata"]["annotations"] = json!({}));
    release(&["install", "ray", &predecessor], json!({})).ok();
    let deployment = t.resource(Kind::DEPLOYMENT, "kuberay-operator");
    let before = deployment.get();
    let upgrade = ["upgrade", "ray", CHART, "--reuse-values"];
    assert!(release(&upgrade, json!({})).error().contains("KubeRay's image"));
    assert_eq!(deployment.field("/spec"), before["spec"]);

    let values = json!({
        "image": image(),
        "logging": {"baseDir": "/logs", "fileName": "operator.log"},
        "configuration": {"enabled": true, "defaultPodLabels": {"team": "ml"}},
    });
    let notes = release(&upgrade, values).ok();

    assert!(notes.contains("NOT upgraded") && !has_new_crds(&t), "{notes}");
    assert_eq!(deployment.get().uid(), before.uid());
    let cluster = run_a_cluster(&t);
    assert_eq!(cluster.head().get().label("team"), "ml");

    let canary = json!({
        "image": image(), "fullnameOverride": "canary", "serviceAccount": {"name": "canary"}, "replicas": 0,
    });
    release(&["install", "canary", CHART], canary).ok();
    run("helm", &["uninstall", "canary", "--namespace", t.namespace()], "").ok();
    t.kubectl(&["get", "clusterrole/rayjob-editor-role"]).ok();

    let adopt = [&upgrade[..], &["--take-ownership", "--force-conflicts"]].concat();
    let notes = release(&adopt, json!({"crds": {"adopt": true}})).ok();
    assert!(!notes.contains("NOT upgraded") && has_new_crds(&t), "{notes}");

    run("helm", &["rollback", "ray", "1", "--namespace", t.namespace()], "").ok();
    assert_eq!(deployment.field("/spec"), before["spec"]);
    expect_kept(&t, &cluster);
}

#[test]
#[ignore = "slow"]
fn a_release_upgrades_its_crds_serves_webhooks_and_leaves_the_crds_behind() {
    let (_turn, t) = alone();
    let release = |args: &[&str], values: Value| helm(t.namespace(), args, &values);
    let earlier = with_old_crds(&t, CHART, "generated", |_| {});
    release(&["install", "ray", &earlier], json!({"image": image()})).ok();
    let cluster = run_a_cluster(&t);
    assert!(!has_new_crds(&t));

    let webhooks = json!({"enabled": true, "secretName": "webhook", "caBundle": make_webhook_secret(&t)});
    release(&["upgrade", "ray", CHART, "--wait"], json!({"image": image(), "replicas": 2, "webhooks": webhooks})).ok();

    assert!(has_new_crds(&t));
    t.wait("the webhook admits a sound cluster", || t.try_create(imageless("sound")).ok());
    let refusal = t.try_create(imageless("twins").workers("small", 0).workers("small", 0)).err().unwrap();
    assert!(refusal.message.contains("denied the request") && refusal.message.contains("groupName"), "{refusal}");
    let stored = t.resource(Kind::SECRET, "sh.helm.release.v1.ray.v2").get().text("/data/release").len() / 4 * 3;
    println!("the release's Secret holds {} KiB", stored >> 10);
    assert!(stored < 768 << 10, "the release takes {stored} bytes of a Secret's 1 MiB");

    release(&["upgrade", "ray", CHART], json!({"image": image(), "crds": {"enabled": false}})).ok();
    expect_kept(&t, &cluster);
    assert!(!release(&["upgrade", "ray", CHART], json!({"image": image()})).ok().contains("NOT upgraded"));
    run("helm", &["uninstall", "ray", "--namespace", t.namespace()], "").ok();
    expect_kept(&t, &cluster);
    assert!(t.list(Kind::DEPLOYMENT).is_empty());
}

/// Returns the certificate, which signs itself.
fn make_webhook_secret(t: &Test) -> String {
    let [key, certificate] = ["tls.key", "tls.crt"].map(|file| t.folder().join(file).display().to_string());
    let host = format!("subjectAltName=DNS:kuberay-operator-webhook.{}.svc", t.namespace());
    let request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=webhook", "-addext", &host];
    run("openssl", &[&request[..], &["-keyout", &key, "-out", &certificate]].concat(), "").ok();
    t.kubectl(&["create", "secret", "tls", "webhook", "--key", &key, "--cert", &certificate]).ok();
    fs::read_to_string(certificate).unwrap()
}
