//! Tokens and TLS, as real Ray enforces them.

use rayward_testkit::*;

use crate::certificates::{self, openssl};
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
    let t = certificates::start();
    let cluster = t.create(cluster("demo").workers("small", 1).token_auth().set("/spec/tlsOptions/enabled", true));

    certificates::wait_ready(&t, &cluster);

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
