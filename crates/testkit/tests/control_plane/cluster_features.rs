//! The objects of each optional feature, as a real API server takes them.

use rayward_testkit::*;

const GATES: &str = "--feature-gates=RayClusterNetworkPolicy=true,RayClusterMTLS=true,RayClusterHistoryServer=true,\
                     GCSFaultToleranceEmbeddedStorage=true";

fn with_gates() -> Test {
    Setup::control_plane().flag(GATES).start()
}

#[track_caller]
fn expect_to_come_back(child: &Resource) {
    let old = child.wait_exists();
    child.delete();
    child.wait("is recreated", |new| new.uid() != old.uid());
}

#[test]
fn the_head_service_follows_the_spec() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo"));
    cluster.wait_ready();
    let service = t.resource(Kind::SERVICE, "demo-head-svc");

    cluster.set("/spec/headServiceAnnotations", json!({"team": "search"}));
    service.wait_for("/metadata/annotations/team", "search");
    cluster.set("/spec/headGroupSpec/serviceType", "NodePort");

    let port = service.wait_for("/spec/type", "NodePort").named("/spec/ports", "dashboard").number("/nodePort");
    cluster.wait_for("/status/endpoints/dashboard", port.to_string());
}

#[test]
fn the_autoscalers_permissions_are_narrow_restored_and_follow_the_spec() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").set("/spec/enableInTreeAutoscaling", true));
    cluster.wait_ready();
    let on_cluster =
        |verb, name| t.may("demo", json!({"group": "ray.io", "resource": "rayclusters", "verb": verb, "name": name}));
    let on_pods = |verb| t.may("demo", json!({"resource": "pods", "verb": verb}));

    for kind in [Kind::ROLE, Kind::ROLE_BINDING, Kind::SERVICE_ACCOUNT] {
        expect_to_come_back(&t.resource(kind, "demo"));
    }

    t.until("it may scale its cluster", || on_cluster("patch", "demo") && on_pods("list"));
    assert!(!(on_cluster("get", "other") || on_cluster("delete", "demo") || on_pods("patch") || on_pods("delete")));
    cluster.set("/spec/idleTerminationOptions", json!({"timeoutSeconds": 3600, "policy": "Delete"}));
    t.until("it may delete its cluster", || on_cluster("delete", "demo"));
}

#[test]
fn a_budget_keeps_a_drain_from_the_head_alone() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 1).annotate("rayward/protect-head", "true"));
    cluster.wait_ready();
    if !t.has_added_fields() {
        cluster.wait_for_condition("Degraded", "True", &["may not list PodDisruptionBudget"]);
        t.grant("operator", Kind::DISRUPTION_BUDGET, &["list", "watch", "get", "create", "update", "delete"]);
        cluster.wait_for_no_condition("Degraded");
    }
    let budget = t.resource(Kind::DISRUPTION_BUDGET, "demo-head");
    budget.wait_for("/status/currentHealthy", 1);

    assert!(cluster.head().evict().error().contains("disruption budget"));
    cluster.wait_for_workers(1)[0].evict().ok();

    cluster.remove("/metadata/annotations/rayward~1protect-head");
    budget.wait_gone();
    cluster.head().evict().ok();
}

#[test]
fn network_policies_precede_their_pods_and_follow_the_groups() {
    let t = with_gates();
    let (pods, policies) = (t.record(Kind::POD), t.record(Kind::NETWORK_POLICY));
    let dns = json!({"ports": [{"protocol": "UDP", "port": 53}]});
    let cluster =
        t.create(cluster("demo").workers("small", 1).set("/spec/networkPolicy/worker/egressRules/-", dns.clone()));
    cluster.wait_ready();

    let first_pod = pods.first(|_| true).revision();
    for name in ["demo-head", "demo-workers-small"] {
        let policy = policies.first(|change| change.object.name() == name);
        assert!(policy.revision() < first_pod, "{name}");
        assert_eq!(policy.object["spec"]["policyTypes"], json!(["Ingress", "Egress"]));
    }
    let of_workers = t.resource(Kind::NETWORK_POLICY, "demo-workers-small");
    assert_eq!(of_workers.field("/spec/egress/1"), dns);
    cluster.set("/spec/networkPolicy/mode", "DenyAllEgress");
    of_workers.wait_for("/spec/policyTypes", json!(["Egress"]));
    cluster.remove("/spec/workerGroupSpecs/0");
    of_workers.wait_gone();
}

#[test]
fn a_jobs_network_policy_admits_its_submitter() {
    let t = with_gates();
    let job = t.create(job("demo").in_cluster("/networkPolicy/mode", "DenyAllIngress"));

    let submitter = job.running_submitter(None).get();

    let rule = t.resource(Kind::NETWORK_POLICY, &format!("{}-head", job.cluster().name())).field("/spec/ingress/1");
    assert_eq!(rule["ports"][0]["port"], 8265);
    for (key, value) in rule.at("/from/0/podSelector/matchLabels").as_object().unwrap() {
        assert_eq!(value, submitter.label(key), "{key}");
    }
}

#[test]
fn an_ingress_leads_to_the_dashboard_and_follows_the_spec() {
    // Another test installs OpenShift's CRD.
    let t = Setup::control_plane().env("USE_INGRESS_ON_OPENSHIFT", "true").start();
    let manifest = cluster("demo").annotate("kubernetes.io/ingress.class", "nginx");
    let cluster = t.create(manifest.set("/spec/headGroupSpec/enableIngress", true));
    let ingress = t.resource(Kind::INGRESS, "demo-head-ingress");

    let backend = json!({"name": "demo-head-svc", "port": {"number": 8265}});
    ingress.wait_for("/spec/rules/0/http/paths/0/backend/service", backend);
    assert_eq!(ingress.field("/spec/ingressClassName"), "nginx");
    cluster.set("/spec/headGroupSpec/ingressOptions", json!({"host": "ray.example.com"}));
    ingress.wait_for("/spec/rules/0/host", "ray.example.com");
    cluster.set("/spec/headGroupSpec/enableIngress", false);
    ingress.wait_gone();
}

#[test]
fn on_openshift_a_route_takes_the_place_of_the_ingress() {
    let t = Test::control_plane();
    t.install_crd(Kind::ROUTE);
    t.until("discovery lists it", || t.kubectl(&["api-versions"]).stdout.contains(Kind::ROUTE.api_version));
    t.operator().restart();

    let cluster = t.create(cluster("demo").set("/spec/headGroupSpec/enableIngress", true));

    let route = t.wait("there is a Route", || t.list(Kind::ROUTE).pop());
    assert_eq!((route.text("/spec/to/name"), route.number("/spec/port/targetPort")), ("demo-head-svc", 8265));
    assert_eq!(route.controller()["uid"], cluster.wait_ready().uid());
    assert_eq!(t.list(Kind::INGRESS).len(), 0);
}

#[test]
fn tls_alone_waits_for_cert_manager_and_then_for_its_certificates() {
    let t = with_gates();
    let plain = t.create(cluster("plain"));
    let cluster = t.create(cluster("demo").workers("small", 1).set("/spec/tlsOptions/enabled", true));
    cluster.wait_for_condition("Ready", "False", &["FeatureUnavailable", "cert-manager", "not installed"]);
    assert_eq!(*plain.wait_ready().condition("Degraded"), Value::Null);

    t.install_crd(Kind::ISSUER);
    t.install_crd(Kind::CERTIFICATE);

    cluster.wait_for_condition("Ready", "False", &["MTLSCertsNotReady"]);
    t.until("all is asked for", || (t.list(Kind::ISSUER).len(), t.list(Kind::CERTIFICATE).len()) == (2, 3));
    assert_eq!(cluster.pods().len(), 0);
    for certificate in t.list(Kind::CERTIFICATE) {
        // As cert-manager does under `enableCertificateOwnerRef`.
        let owner = json!({
            "apiVersion": "cert-manager.io/v1", "kind": "Certificate", "name": certificate.name(),
            "uid": certificate.uid(), "controller": true,
        });
        t.resource(Kind::SECRET, certificate.text("/spec/secretName")).set("/metadata/ownerReferences/-", owner);
        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
        t.resource(Kind::CERTIFICATE, certificate.name()).merge_status(json!({"conditions": [ready], "revision": 1}));
    }
    for (role, pod) in [("head", cluster.head()), ("worker", cluster.wait_for_workers(1).remove(0))] {
        let ip = json!(pod.wait_for_text("/status/podIP"));
        t.resource(Kind::CERTIFICATE, &format!("ray-{role}-cert-demo"))
            .wait("names the pod", |certificate| certificate.items("/spec/ipAddresses").contains(&ip));
    }

    // Without that option, the cluster is a Secret's only owner.
    let secret = t.resource(Kind::SECRET, "ray-head-secret-demo");
    secret.merge(json!({"metadata": {"ownerReferences": [secret.field("/metadata/ownerReferences/0")]}}));
    cluster.delete();
    secret.wait_gone();
}

#[test]
fn embedded_storage_gets_a_claim_that_can_outlive_the_cluster() {
    let t = with_gates();
    let stored = |name, policy| {
        let options = json!({"backend": "rocksdb", "storage": {"size": "2Gi", "deletionPolicy": policy}});
        t.create(cluster(name).set("/spec/gcsFaultToleranceOptions", options))
    };
    let (kept, dropped) = (stored("kept", "Retain"), stored("dropped", "DeleteWithCluster"));

    for cluster in [&kept, &dropped] {
        let head = cluster.head().get();
        assert_eq!(pod::env(&head, "RAY_gcs_storage")["value"], "rocksdb");
        let claim = head.named("/spec/volumes", "gcs-storage").text("/persistentVolumeClaim/claimName");
        assert_eq!(t.resource(Kind::CLAIM, claim).field("/spec/resources/requests/storage"), "2Gi");
        cluster.delete();
    }

    t.wait_for_no_ray_pods();
    t.until("one claim goes", || !t.resource(Kind::CLAIM, "dropped-gcs-pvc").is_live());
    assert!(t.resource(Kind::CLAIM, "kept-gcs-pvc").is_live());
}

#[test]
fn every_pod_of_a_job_gets_the_history_collector() {
    let t = with_gates();
    let env = json!([{"name": "STORAGE_BACKEND", "value": "s3"}, {"name": "S3_REGION", "value": "local"}]);
    let options = json!({"image": "collector:1", "env": env});
    let job = t.create(job("demo").workers("small", 1).in_cluster("/historyServerOptions/collectorOptions", options));

    job.wait_running();

    let variable = |pod: &Value, name| {
        pod.named("/spec/containers", "ray-history-collector").named("/env", name).text("/value").to_owned()
    };
    let mut seen: Vec<_> =
        t.ray_pods().iter().map(|pod| ["RAY_ROLE", "OWNER_NAME"].map(|it| variable(pod, it))).collect();
    seen.sort();
    assert_eq!(seen, [["Head", "demo"], ["Worker", "demo"]]);
}

#[test]
fn no_token_or_password_reaches_a_log_an_event_or_a_status() {
    const PASSWORD: &str = "correct-horse-battery";
    let t = Setup::control_plane().flag("--zap-log-level=debug").start();
    let histories = [Kind::RAY_CLUSTER, Kind::RAY_JOB, Kind::EVENT].map(|kind| t.record(kind));
    let in_options =
        json!({"redisAddress": format!("redis://:{PASSWORD}@redis:6379"), "redisPassword": {"value": PASSWORD}});
    let in_params = |name| cluster(name).in_cluster("/headGroupSpec/rayStartParams/redis-password", PASSWORD);

    let invalid = t.create(in_params("invalid").set("/spec/gcsFaultToleranceOptions", in_options.clone()));
    let refused = t.create(in_params("refused").in_head("/containers/0/name", "Not A Name"));
    let annotated = t.create(in_params("annotated").annotate("ray.io/ft-enabled", "true"));
    let job = t.create(job("demo").token_auth().in_cluster("/gcsFaultToleranceOptions", in_options));
    invalid.wait_for_condition("SpecInvalid", "True", &["redis-password"]);
    refused.wait_for_condition("ReplicaFailure", "True", &[]);
    t.node().strike(&annotated.head(), Fault::Evicted);
    annotated.wait_for_event(&["DeletedHeadPod"]);
    annotated.delete();
    annotated.wait_for_event(&["CreatedRedisCleanupJob"]);
    job.wait_running();
    let token = pod::secret_value(&t.resource(Kind::SECRET, job.cluster().name()).get(), "auth_token").unwrap();
    t.driver(1).succeed();
    job.wait_succeeded();

    let mut public = t.operator().log();
    for change in histories.iter().flat_map(History::changes) {
        public.extend(["/status", "/message", "/metadata/annotations"].map(|path| change.object.at(path).to_string()));
    }
    public.retain(|text| text.contains(PASSWORD) || text.contains(&token));
    assert_eq!(public, [""; 0]);
}
