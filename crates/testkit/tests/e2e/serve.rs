//! RayService on real Ray Serve, under a stream of requests of which none may fail.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};

use rayward_testkit::*;

use crate::MISSING_IMAGE;

const CONFIG_MAP: Kind = Kind { api_version: "v1", name: "ConfigMap" };
const CONFIG: &str = "/spec/serveConfigV2";
const HEAD_IMAGE: &str = "/spec/rayClusterConfig/headGroupSpec/template/spec/containers/0/image";
const SHARE: &str = "/status/pendingServiceStatus/trafficRoutedPercent";

/// Mounts the application in the head and in every worker.
pub fn with_application(t: &Test, mut service: Manifest) -> Manifest {
    t.create(object(CONFIG_MAP, "code").set("/data", json!({"echo.py": include_str!("echo.py")})));
    let workers = 0..service.json().items("/spec/rayClusterConfig/workerGroupSpecs").len();
    for group in workers.map(|at| format!("workerGroupSpecs/{at}")).chain(["headGroupSpec".to_owned()]) {
        let pod = |path| format!("/{group}/template/spec{path}");
        service = service
            .in_cluster(&pod("/volumes/-"), json!({"name": "code", "configMap": {"name": "code"}}))
            .in_cluster(&pod("/containers/0/volumeMounts/-"), json!({"name": "code", "mountPath": "/code"}))
            .in_cluster(&pod("/containers/0/env/-"), json!({"name": "PYTHONPATH", "value": "/code"}));
    }
    service
}

#[test]
fn no_request_fails_during_config_changes_and_an_upgrade() {
    let t = Test::end_to_end();
    let service = t.create(with_application(&t, service("demo").token_auth()));
    let first = service.wait_serving();
    let load = Load::through(&t, "demo-serve-svc");

    service.set(CONFIG, serve_config("two"));
    load.expect_only("two");

    service.set(CONFIG, "applications: [{name: echo}]");
    service.wait_for_condition("ServeConfigInvalid", "True", &["import_path"]);
    load.expect_only("two");
    assert_eq!(service.wait_serving().name(), first.name());

    service.merge(upgrade("2", &serve_config("three")));
    service.wait_upgraded(&first);
    t.until("the old pods are gone", || first.pods().is_empty());
    load.expect_only("three");
}

/// It asks for nothing that an old Ray lacks.
#[test]
#[ignore = "slow"]
fn only_a_head_only_proxy_takes_requests_and_none_fails_when_it_moves() {
    let t = Test::end_to_end();
    let head_only = serve_config_with("one", json!({"proxy_location": "HeadOnly"}));
    let service = t.create(with_application(&t, service("demo").workers("small", 1).set(CONFIG, head_only)));
    let first = service.wait_serving();
    first.wait_for_condition("Ready", "True", &[]);
    let load = Load::through(&t, "demo-serve-svc");
    load.expect_only("one");
    assert_eq!(service.field("/status/numServeEndpoints"), 1);

    // A worker has a proxy only while it has a replica.
    let moved = serve_config_with("two", json!({"http_options": {"port": 8100}}));
    service.set(CONFIG, moved.replace(r#""name":"Echo""#, r#""name":"Echo","ray_actor_options":{"num_cpus":1}"#));
    service.wait_upgraded(&first);
    service.wait_for("/status/numServeEndpoints", 2);
    load.expect_only("two");
}

#[test]
#[ignore = "slow"]
fn no_request_fails_during_an_upgrade() {
    let t = Test::end_to_end();
    let service = t.create(with_application(&t, service("demo")));
    let first = service.wait_serving();
    let load = Load::through(&t, "demo-serve-svc");
    load.expect_only("one");

    service.merge(upgrade("2", &serve_config("two")));

    service.wait_upgraded(&first);
    t.until("the old pods are gone", || first.pods().is_empty());
    load.expect_only("two");
}

#[test]
#[ignore = "slow"]
fn no_request_fails_during_broken_upgrades_or_with_the_operator_killed_at_each_stage() {
    let t = Test::end_to_end();
    let service = t.create(with_application(&t, service("demo")));
    let first = service.wait_serving();
    let load = Load::through(&t, "demo-serve-svc");

    service.set(HEAD_IMAGE, MISSING_IMAGE);
    let broken = service.pending_cluster();
    service.wait_for_condition(
        "Blocked",
        "True",
        &[&format!("{}-head", broken.name()), "ErrImagePull|ImagePullBackOff"],
    );
    service.set(HEAD_IMAGE, ray_image());
    broken.wait_gone();

    service.merge(upgrade("2", &serve_config("two").replace("echo:app", "missing:app")));
    let broken = service.pending_cluster();
    service.wait_for_condition("Blocked", "True", &["echo", "DEPLOY_FAILED", "missing"]);
    service.merge(upgrade("", &serve_config("one")));
    broken.wait_gone();
    assert_eq!(service.wait_serving().name(), first.name());

    service.merge(upgrade("3", &serve_config("three")));
    let second = service.pending_cluster();
    t.operator().restart();
    second.head();
    t.operator().restart();
    second.wait_ready();
    t.operator().restart();
    service.wait_for_text("/status/pendingServiceStatus/applicationStatuses/echo/status");
    t.operator().restart();
    t.resource(Kind::SERVICE, "demo-serve-svc").wait_for("/spec/selector/ray.io~1cluster", second.name());
    t.operator().restart();
    service.wait_upgraded(&first);
    t.operator().restart();
    t.until("the old pods are gone", || first.pods().is_empty());
    load.expect_only("three");
}

#[test]
#[ignore = "slow"]
fn no_request_fails_when_a_fault_tolerant_head_is_killed() {
    let t = Test::end_to_end();
    let command = ["redis-server", "--protected-mode", "no", "--save", ""];
    let redis = json!({"name": "redis", "image": "redis:7.4", "command": command});
    let redis = t.create(object(Kind::POD, "redis").set("/spec/containers/-", redis));
    let address = format!("{}:6379", redis.wait_for_text("/status/podIP"));
    // The head has no CPU, so the replica runs on the worker.
    let config = serve_config("one").replace(r#""name":"Echo""#, r#""name":"Echo","ray_actor_options":{"num_cpus":1}"#);
    let manifest = service("demo")
        .workers("small", 1)
        .in_cluster("/gcsFaultToleranceOptions/redisAddress", address)
        .set("/spec/excludeHeadPodFromServeSvc", true)
        .set(CONFIG, config.as_str());
    let service = t.create(with_application(&t, manifest));
    let cluster = service.wait_serving();
    let load = Load::through(&t, "demo-serve-svc");
    load.expect_only("one");

    let head = cluster.head();
    head.delete_now();
    service.wait_for("/status/activeServiceStatus/applicationStatuses", Value::Null);
    cluster.head_after(&head);
    service.wait_for("/status/activeServiceStatus/applicationStatuses/echo/status", "RUNNING");

    service.set(CONFIG, config.replace("one", "two"));
    load.expect_only("two");
    assert_eq!(service.wait_serving().name(), cluster.name());
}

#[test]
#[ignore = "slow"]
fn no_request_through_a_gateway_fails_during_an_incremental_upgrade_and_a_change_of_mind() {
    let t = Test::end_to_end();
    let _traefik = Traefik::start(&t);
    let manifest = service("demo").incremental("traefik", 4).workers("small", 0);
    let service = t.create(with_application(&t, manifest));
    let first = service.wait_serving();
    let load = Load::to(&t, Traefik::ADDRESS.parse().expect("an address"));
    load.expect_only("one");

    service.merge(upgrade("2", &serve_config("two")));
    let second = service.pending_cluster();
    service.wait_for(SHARE, 50);
    service.merge(upgrade("", &serve_config("one")));
    service.wait_for_condition("RollbackInProgress", "True", &[]);
    service.wait_for(SHARE, 25);
    t.operator().restart();
    service.merge(upgrade("2", &serve_config("two")));

    assert_eq!(service.wait_upgraded(&first).name(), second.name());
    t.until("the old pods are gone", || first.pods().is_empty());
    load.expect_only("two");
    let mut turns = load.answers();
    turns.dedup();
    assert!(turns.len() > 10, "the two clusters did not share the requests: {turns:?}");
}

/// A real Gateway implementation, as a process on the node.
struct Traefik(Child);

impl Traefik {
    /// Traefik matches a listener to an entry point by port.
    const ADDRESS: &str = "127.0.0.1:80";

    fn start(t: &Test) -> Self {
        let home = PathBuf::from(std::env::var_os("RAYWARD_LAB_HOME").expect("./dev names its cache"));
        t.kubectl(&["apply", "--server-side", "-f", &home.join("gateway-api").to_string_lossy()]).ok();
        t.until("its kinds are served", || t.kubectl(&["get", "gatewayclasses,gateways,httproutes"]).succeeded);
        let class = json!({
            "apiVersion": GATEWAY.api_version, "kind": "GatewayClass", "metadata": {"name": "traefik"},
            "spec": {"controllerName": "traefik.io/gateway-controller"},
        });
        t.kubectl_with_input(&["apply", "-f", "-"], &class.to_string()).ok();
        let log = File::create(t.folder().join("traefik.log")).expect("the test's folder is writable");
        let process = Command::new(home.join("traefik/bin/traefik"))
            .args(["--global.checknewversion=false", "--global.sendanonymoususage=false"])
            .arg(format!("--entrypoints.web.address={}", Self::ADDRESS))
            .arg(format!("--providers.kubernetesgateway.namespaces={}", t.namespace()))
            .stdout(log)
            .spawn();
        Self(process.expect("lab/install has fetched Traefik"))
    }
}

impl Drop for Traefik {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
