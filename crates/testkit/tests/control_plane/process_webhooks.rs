//! The validating webhooks, called by the real API server.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use rayward_testkit::*;

pub const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const FOLDER: &str = "k8s-webhook-server/serving-certs";

/// Writes a certificate for every address that a replica may have, and returns it.
fn issue(folder: &Path) -> Vec<u8> {
    fs::create_dir_all(folder).unwrap();
    let addresses: Vec<String> = (1..=255).map(|last| format!("IP:127.7.0.{last}")).collect();
    let output = Command::new("openssl")
        .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook".split(' '))
        .args(["-keyout", "tls.key", "-out", "tls.crt", "-addext", &format!("subjectAltName={}", addresses.join(","))])
        .current_dir(folder)
        .output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    fs::read(folder.join("tls.crt")).unwrap()
}

fn serving(t: &Test) -> Replica<'_> {
    let replica = t.replica_with_env(&[], &[("ENABLE_WEBHOOKS", "true"), ("TMPDIR", t.folder().to_str().unwrap())]);
    replica.wait_for_probe("/readyz", 200, "ok");
    replica
}

/// Has the API server call the replica, and trust only this certificate.
fn register(t: &Test, replica: &Replica, certificate: &[u8]) {
    let hooks = ["raycluster", "rayjob", "rayservice", "raycronjob"].map(|kind| {
        let url = format!("https://{}:9443/validate-ray-io-v1-{kind}", replica.ip());
        let (operations, resources) = (["CREATE", "UPDATE"], [format!("{kind}s")]);
        json!({
            "name": format!("v{kind}.kb.io"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(certificate)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.namespace()}},
            "rules": [{"apiGroups": ["ray.io"], "apiVersions": ["v1"], "operations": operations, "resources": resources}],
        })
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": t.namespace()}, "webhooks": hooks,
    });
    t.kubectl_with_input(&["apply", "-f", "-"], &configuration.to_string()).ok();
}

fn impossible(manifest: Manifest) -> Manifest {
    manifest.workers("small", 1).in_group("/minReplicas", 11)
}

/// A new registration takes a moment to reach admission.
#[track_caller]
fn wait_for_refusal(t: &Test, manifest: &Manifest, words: &str) {
    let path = format!("{}?dryRun=All", manifest.kind().collection(t.namespace()));
    t.until(&format!("a {} is refused for {words:?}", manifest.kind().name), || {
        t.request("POST", &path, manifest.json()).is_err_and(|error| error.message.contains(words))
    });
}

#[test]
fn what_is_invalid_is_refused_and_what_already_was_can_still_be_changed() {
    let t = Test::control_plane();
    let certificate = issue(&t.folder().join(FOLDER));
    let replica = serving(&t);
    let old = t.create(impossible(cluster("old")).set("/metadata/finalizers", json!(["example.com/hold"])));

    register(&t, &replica, &certificate);

    for manifest in [cluster("bad"), job("bad"), service("bad"), cron_job("bad", "@daily")] {
        wait_for_refusal(&t, &impossible(manifest), "workerGroupSpecs[0].minReplicas");
    }
    wait_for_refusal(&t, &cluster("twins").workers("same", 1).workers("same", 1), "groupName");
    wait_for_refusal(&t, &job(&"long".repeat(12)), "metadata.name");
    wait_for_refusal(&t, &cron_job("never", "0 0 30 2 *"), "spec.schedule");
    wait_for_refusal(&t, &service("torn").set("/spec/serveConfigV2", "applications: ["), "spec.serveConfigV2");

    let misspelt = job("demo").mode("HTTPMode").clean_up_after(0).annotate("rayward/retension", "1h");
    let created = t.kubectl_with_input(&["create", "-f", "-"], &misspelt.json().to_string());
    assert!(created.succeeded && created.stderr.contains("Warning: annotation rayward/retension"), "{created:?}");
    let job = t.resource(Kind::RAY_JOB, "demo");
    let refusal = job.try_merge(json!({"spec": {"ttlSecondsAfterFinished": -1}})).unwrap_err();
    assert!(refusal.code == 422 && refusal.message.contains("spec.ttlSecondsAfterFinished"), "{refusal}");
    t.driver(1).succeed();
    job.wait_succeeded();
    job.delete();
    job.wait_gone();

    old.merge(json!({"metadata": {"labels": {"team": "ml"}}}));
    old.set("/spec/suspend", true);
    old.delete();
    old.remove("/metadata/finalizers");
    old.wait_gone();
}

#[test]
fn a_rotated_certificate_is_served_and_a_broken_one_is_not() {
    let t = Test::control_plane();
    let (folder, bad) = (t.folder().join(FOLDER), impossible(cluster("bad")));
    let first = issue(&folder);
    let replica = serving(&t);
    register(&t, &replica, &first);
    wait_for_refusal(&t, &bad, "minReplicas");

    let second = issue(&folder);
    wait_for_refusal(&t, &bad, "x509");
    register(&t, &replica, &second);
    wait_for_refusal(&t, &bad, "minReplicas");

    fs::write(folder.join("tls.crt"), first).unwrap();
    wait_for_refusal(&t, &bad, "minReplicas");
    replica.wait_for_log("tls.crt and tls.key are not a valid pair");
}

#[test]
fn without_a_certificate_the_operator_works_and_waits_for_one() {
    let t = Test::control_plane();
    let replica = serving(&t);
    replica.wait_for_log("cannot read tls.crt");

    register(&t, &replica, &issue(&t.folder().join(FOLDER)));

    wait_for_refusal(&t, &impossible(cluster("bad")), "minReplicas");
}
