//! Tokens and TLS, as real Ray enforces them.

use std::fs;
use std::process::Command;

use rayward_testkit::*;

use crate::workload;

#[test]
#[ignore = "slow"]
fn kubernetes_tokens_admit_only_accounts_with_the_right_and_jobs_run() {
    let t = Test::end_to_end();
    let reviewer = format!("--serviceaccount={}:default", t.namespace());
    let binding = format!("{}-reviews", t.namespace());
    t.kubectl(&["create", "clusterrolebinding", &binding, "--clusterrole=system:auth-delegator", &reviewer]).ok();
    t.grant("default", Kind::RAY_CLUSTER, &["ray:write"]);
    t.create(object(Kind::SERVICE_ACCOUNT, "stranger"));
    let token = |account| t.kubectl(&["create", "token", account]).ok().trim().to_owned();
    let cluster = t.create(cluster("demo").token_auth().set("/spec/authOptions/enableK8sTokenAuth", true));
    cluster.wait_ready();

    let dashboard = cluster.dashboard();
    assert_eq!(dashboard.get("/api/jobs/").code, 401);
    assert_eq!(dashboard.with_token(&token("stranger")).get("/api/jobs/").code, 403);
    assert_eq!(dashboard.with_token(&token("default")).get("/api/jobs/").code, 200);

    let job = t.create(job("demo").on_cluster("demo").entrypoint("echo admitted"));
    job.wait_for_message(&["Secret demo", "ray:write"]);
    t.create(object(Kind::SECRET, "demo").set("/stringData/auth_token", token("default")));
    job.wait_succeeded();
}

#[test]
#[ignore = "slow"]
fn nodes_talk_over_tls_with_a_shared_token_and_jobs_run() {
    let t = Setup::end_to_end().flag("--feature-gates=RayClusterMTLS=true").start();
    t.install_crd(Kind::ISSUER);
    t.install_crd(Kind::CERTIFICATE);
    openssl(&t, "req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=authority");
    let cluster = t.create(cluster("demo").workers("small", 1).token_auth().set("/spec/tlsOptions/enabled", true));

    t.until("the cluster is ready", || {
        t.list(Kind::CERTIFICATE).iter().for_each(|certificate| issue(&t, certificate));
        cluster.get().condition("Ready")["status"] == "True"
    });

    let job = t.create(job("demo").on_cluster("demo").entrypoint("echo admitted"));
    assert_eq!(workload::run(&t, &cluster, &["count", "a"]), "1", "the head reaches an actor on the worker");
    job.wait_succeeded();
    assert_eq!(cluster.dashboard().without_token().get("/api/jobs/").code, 401);
    let ip = cluster.head().wait_for_text("/status/podIP");
    let client =
        format!("s_client -connect {ip}:6379 -alpn h2 -cert ray-worker-cert-demo.crt -key ray-worker-cert-demo.key");
    let handshake = openssl(&t, &format!("{client} -CAfile ca.crt -verify_ip {ip} -verify_return_error"));
    assert!(handshake.contains("Verification: OK"), "{handshake}");
}

/// Does what cert-manager would for a Certificate whose spec has changed.
fn issue(t: &Test, certificate: &Value) {
    let (name, generation) = (certificate.name(), &certificate["metadata"]["generation"]);
    if certificate.condition("Ready")["observedGeneration"] == *generation {
        return;
    }
    if certificate["spec"]["isCA"] != true {
        let names = |kind, path| certificate.items(path).iter().map(move |name| format!("{kind}:{}", name.text("")));
        let names: Vec<_> = names("DNS", "/spec/dnsNames").chain(names("IP", "/spec/ipAddresses")).collect();
        let key = format!("-newkey rsa:2048 -nodes -keyout {name}.key -out {name}.crt -subj /CN={name}");
        let extensions = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName={}", names.join(","));
        openssl(t, &format!("req -x509 -CA ca.crt -CAkey ca.key {key} {extensions}"));
        let read = |name: &str, ending| fs::read_to_string(t.folder().join(format!("{name}.{ending}"))).unwrap();
        let files = json!({"tls.crt": read(name, "crt"), "tls.key": read(name, "key"), "ca.crt": read("ca", "crt")});
        t.resource(Kind::SECRET, certificate.text("/spec/secretName")).merge(json!({"stringData": files}));
    }
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": generation});
    t.resource(Kind::CERTIFICATE, name).merge_status(json!({"conditions": [ready], "revision": generation}));
    // The kubelet refreshes a mounted Secret once a minute, or when the pod changes.
    t.kubectl(&["annotate", "pods", "--all", "--overwrite", &format!("{name}={generation}")]);
}

#[track_caller]
fn openssl(t: &Test, arguments: &str) -> String {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(t.folder()).output().unwrap();
    assert!(output.status.success(), "openssl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
