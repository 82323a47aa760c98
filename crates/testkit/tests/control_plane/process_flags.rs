//! Flags that change where and how fast the operator works.

use std::fs;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use rayward_testkit::*;

#[test]
fn only_the_listed_namespaces_are_read_or_written() {
    let (one, two) = (Test::control_plane(), Test::control_plane());
    let other = Setup::control_plane().without_operator().start();
    two.operator().kill();
    let _replica = one.replica(&[&format!("--watch-namespace={},{}", one.namespace(), two.namespace())]);

    let [first, second, ignored] = [&one, &two, &other].map(|t| t.create(cluster("demo")));

    first.wait_ready();
    second.wait_ready();
    assert_eq!((ignored.field("/status"), ignored.pods()), (Value::Null, Vec::new()));
    // A Role in each namespace would do.
    let is_namespaced =
        |uri: &str| [&one, &two].iter().any(|t| uri.contains(&format!("/namespaces/{}/", t.namespace())));
    let mut strays = one.operator().requests();
    strays.retain(|request| !request.resource.is_empty() && !is_namespaced(&request.uri));
    assert_eq!(strays, []);
}

#[test]
fn the_configuration_file_and_the_environment_reach_the_pods() {
    let t = Test::control_plane();
    let sidecar = |name| json!([{"name": name, "image": "fluent-bit"}]);
    let configuration = json!({
        "apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration",
        "watchNamespace": t.namespace(), "enableLeaderElection": false, "metricsAddr": "0", "probeAddr": "0",
        "headSidecarContainers": sidecar("head-logs"), "workerSidecarContainers": sidecar("worker-logs"),
        "defaultContainerEnvs": [{"name": "SITE", "value": "north"}],
        "defaultPodLabels": {"team": "ml"}, "defaultPodAnnotations": {"owner": "search"},
    });
    let file = t.folder().join("config.yaml");
    fs::write(&file, configuration.to_string()).unwrap();
    let env = [
        ("ENABLE_INIT_CONTAINER_INJECTION", "false"),
        ("ENABLE_PROBES_INJECTION", "false"),
        ("ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE", "true"),
        ("CLUSTER_DOMAIN", "north.test"),
    ];
    let _replica = t.replica_with_env(&[&format!("--config={}", file.display())], &env);

    let cluster = t.create(cluster("demo").workers("small", 1));

    let (head, worker) = (cluster.head().get(), cluster.wait_for_workers(1)[0].get());
    for (pod, sidecar) in [(&head, "head-logs"), (&worker, "worker-logs")] {
        assert_eq!(pod.text("/spec/containers/1/name"), sidecar);
        assert_eq!(pod.named("/spec/containers/0/env", "SITE")["value"], "north");
        assert_eq!([pod.text("/metadata/labels/team"), pod.text("/metadata/annotations/owner")], ["ml", "search"]);
        assert!(pod.items("/spec/initContainers").is_empty() && pod.at("/spec/containers/0/readinessProbe").is_null());
    }
    assert!(worker.named("/spec/containers/0/env", "FQ_RAY_IP").text("/value").ends_with(".svc.north.test"));
    assert_ne!(t.resource(Kind::SERVICE, "demo-head-svc").wait_exists().text("/spec/clusterIP"), "None");
    assert_eq!(t.list(Kind::LEASE), [Value::Null; 0]);
}

#[test]
fn kuberays_concurrency_of_one_does_not_hold_requests_back() {
    const CLUSTERS: usize = 10;
    let t = Setup::control_plane().flag("--reconcile-concurrency=1").start();
    // It never answers, so each connection to it is a create that is still in flight.
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    webhook.set_nonblocking(true).unwrap();
    let hook = json!({
        "name": "hang.rayward.test", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://{}/", webhook.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.namespace()}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let mut canary = hook.clone();
    (canary["name"], canary["timeoutSeconds"]) = ("canary.rayward.test".into(), 1.into());
    canary["rules"][0]["resources"] = json!(["secrets"]);
    let configuration = json!({"metadata": {"name": t.namespace()}, "webhooks": [hook, canary]});
    t.request("POST", crate::process_webhooks::CONFIGURATIONS, &configuration).unwrap();
    let trial = format!("{}?dryRun=All", Kind::SECRET.collection(t.namespace()));
    t.until("the webhooks are in force", || {
        t.request("POST", &trial, &json!({"metadata": {"name": "trial"}})).is_err()
    });
    webhook.incoming().map_while(Result::ok).for_each(drop);

    for number in 0..CLUSTERS {
        t.create(cluster(&format!("demo-{number}")));
    }

    // One at a time, each would take the 10 s of a TLS handshake's time-out, and this wait would give up.
    let mut connections = Vec::new();
    t.until("many creates are in flight", || {
        connections.extend(webhook.incoming().map_while(Result::ok));
        connections.len() >= CLUSTERS
    });
}

#[test]
fn qps_and_burst_limit_the_rate() {
    let t = Setup::control_plane().flag("--qps=4").flag("--burst=2").start();
    let start = Instant::now();

    t.create(cluster("demo").workers("small", 9)).wait_for_workers(9);

    // A busy machine only makes it take longer.
    assert!(start.elapsed() >= Duration::from_secs(9 - 2) / 4, "{:?}", start.elapsed());
}

#[test]
fn ray_can_be_reached_through_the_api_servers_proxy() {
    let t = Setup::control_plane().flag("--use-kubernetes-proxy").start();
    let service = json!({"ports": [{"name": "dashboard", "port": 80, "targetPort": 8265}]});
    let job = t.create(
        job("demo").mode("InteractiveMode").token_auth().in_cluster("/headGroupSpec/headService/spec", service),
    );
    job.wait_for_state("Waiting");
    job.cluster().dashboard().post("/api/jobs/", &json!({"entrypoint": "true", "submission_id": "mine"}));
    job.set("/spec/jobId", "mine");

    job.wait_running();
    t.driver(1).succeed();

    job.wait_succeeded();
    let is_proxied = |request: &Request| request.uri.ends_with(":8265/proxy/api/jobs/mine") && request.code == 200;
    t.until("the audit log shows the proxy", || t.operator().requests().iter().any(is_proxied));
}

#[test]
fn a_job_is_submitted_through_the_proxy() {
    let t = Setup::control_plane().flag("--use-kubernetes-proxy").start();
    let job = t.create(job("demo").mode("HTTPMode"));
    let is_submission = |request: &Request| request.verb == "create" && request.uri.ends_with("/proxy/api/jobs/");

    t.until("the audit log shows the submission", || t.operator().requests().iter().any(is_submission));

    // KubeRay's permissions leave only a Service's proxy, whose endpoints the API server may take a while to see.
    t.driver(1).succeed();
    job.wait_succeeded();
}
