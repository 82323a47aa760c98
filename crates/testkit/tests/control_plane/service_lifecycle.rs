//! A RayService with one cluster: its children, edits in place, faults, suspension and deletion.

use rayward_testkit::*;

const CONFIG: &str = "/spec/serveConfigV2";
const GROUP: &str = "/spec/rayClusterConfig/workerGroupSpecs/0";
const APPLICATION: &str = "/status/activeServiceStatus/applicationStatuses/echo";

#[test]
fn a_service_serves_and_then_falls_silent() {
    let t = Test::control_plane();
    let service = t.create(service("quiet").workers("small", 1).token_auth());
    let cluster = service.wait_serving();

    let status = service.wait_for("/status/numServeEndpoints", 2);
    assert_eq!(status["status"]["serviceStatus"], "Running");
    assert_eq!(status.condition("UpgradeInProgress")["reason"], "NoPendingCluster");
    service.wait_for(
        APPLICATION,
        json!({"status": "RUNNING", "serveDeploymentStatuses": {"Echo": {"status": "HEALTHY"}}}),
    );
    let serve = t.resource(Kind::SERVICE, "quiet-serve-svc");
    assert_eq!(serve.field("/spec/selector"), json!({"ray.io/cluster": cluster.name(), "ray.io/serve": "true"}));
    assert_eq!(t.resource(Kind::SERVICE, "quiet-head-svc").field("/spec/selector/ray.io~1cluster"), cluster.name());
    service.wait_for_event(&["UpdatedServeApplications"]);

    t.expect_silence();
    t.expect_silent_restart(&["quiet"]);
    assert_eq!(t.ray().serve_configs(cluster.name()).len(), 1);
}

#[test]
fn edits_reach_the_live_cluster_and_keep_what_others_wrote() {
    let t = Test::control_plane();
    let service = t.create(service("demo").workers("small", 1));
    let cluster = service.wait_serving();
    let toleration = json!([{"key": "spot", "operator": "Exists"}]);
    cluster.set("/spec/workerGroupSpecs/0/replicas", 3);
    cluster.set("/spec/workerGroupSpecs/0/template/spec/tolerations", toleration.clone());

    service.set(&format!("{GROUP}/maxReplicas"), 7);
    let group = cluster.wait_for("/spec/workerGroupSpecs/0/maxReplicas", 7).at("/spec/workerGroupSpecs/0").clone();
    assert_eq!((&group["replicas"], &group["template"]["spec"]["tolerations"]), (&json!(3), &toleration));

    service.set(
        "/spec/rayClusterConfig/workerGroupSpecs/-",
        json!({"groupName": "more", "replicas": 1, "template": pod_template()}),
    );
    cluster.wait_for_workers(4);
    service.set("/spec/excludeHeadPodFromServeSvc", true);
    cluster.head().wait_for("/metadata/labels/ray.io~1serve", "false");
    service.set(CONFIG, serve_config("two"));
    t.until("Ray has the new config", || t.ray().serve_configs(cluster.name()).len() == 2);
    assert_eq!(service.wait_serving().name(), cluster.name());
    assert_eq!(t.list(Kind::RAY_CLUSTER).len(), 1);
}

#[test]
fn an_edit_of_the_serve_service_applies_at_once() {
    let t = Test::control_plane();
    let service = t.create(service("demo"));
    service.wait_serving();
    let usual = t.resource(Kind::SERVICE, "demo-serve-svc");
    let address = usual.field("/spec/clusterIP");

    let ports = json!([{"name": "serve", "port": 80, "targetPort": 8000}]);
    service.set("/spec/serveService", json!({"spec": {"type": "NodePort", "ports": ports}}));
    assert_eq!(usual.wait_for("/spec/ports/0/port", 80)["spec"]["clusterIP"], address);

    service.set("/spec/serveService/metadata", json!({"name": "Not a name"}));
    service.wait_for_condition("Degraded", "True", &["Not a name"]);
    assert!(usual.is_live());

    service.set("/spec/serveService/metadata/name", "front");
    t.resource(Kind::SERVICE, "front").wait_for("/spec/type", "NodePort");
    usual.wait_gone();
    service.wait_for_no_condition("Degraded");
    service.wait_serving();
}

#[test]
fn an_invalid_config_is_reported_and_a_new_head_gets_the_last_valid_one() {
    let t = Test::control_plane();
    let service = t.create(service("demo"));
    let cluster = service.wait_serving();

    service.set(CONFIG, "applications: [");
    service.wait_for_condition("ServeConfigInvalid", "True", &["spec.serveConfigV2"]);
    service.set(CONFIG, "applications: [{name: echo}]");
    service.wait_for_condition("ServeConfigInvalid", "True", &["Field required"]);
    t.expect_silence();
    service.wait_serving();

    t.node().hold(Pods::Heads, Hold::Unschedulable);
    cluster.head().delete();
    service.wait_for_condition("Ready", "False", &["ZeroServeEndpoints", "Unschedulable"]);
    t.node().release();
    service.wait_serving();
    let configs = t.ray().serve_configs(cluster.name());
    assert!(configs.len() > 1 && configs.iter().all(|config| *config == configs[0]), "{configs:?}");

    service.set(CONFIG, serve_config("two"));
    service.wait_for_no_condition("ServeConfigInvalid");
}

#[test]
fn an_error_from_serve_is_reported_until_it_ends() {
    let t = Test::control_plane();
    let service = t.create(service("demo"));
    service.wait_serving();

    t.ray().serve(ServeMood::Errs);
    service.wait_for_condition("Degraded", "True", &["ServeError", "503"]);
    service.wait_serving();
    t.ray().serve(ServeMood::Runs);
    service.wait_for_no_condition("Degraded");
}

#[test]
fn the_initializing_timeout_fires_without_a_head_and_a_resume_starts_afresh() {
    let t = Test::control_plane();
    t.node().hold(Pods::Heads, Hold::ImagePull);
    let service = t.create(service("demo"));
    service.wait_for_condition("Blocked", "True", &["ErrImagePull|ImagePullBackOff"]);

    service.merge(json!({"metadata": {"annotations": {"ray.io/initializing-timeout": "1s"}}}));

    service.wait_for_condition("Ready", "False", &["InitializingTimeout", "ErrImagePull|ImagePullBackOff"]);
    service.wait_for_warning(&["RayServiceInitializingTimeout"]);
    t.until("its cluster is gone", || t.list(Kind::RAY_CLUSTER).is_empty());

    t.node().release();
    service
        .merge(json!({"metadata": {"annotations": {"ray.io/initializing-timeout": "1h"}}, "spec": {"suspend": true}}));
    service.wait_for_condition("Suspended", "True", &["SuspendComplete"]);
    service.set("/spec/suspend", false);
    service.wait_serving();
}

#[test]
fn suspension_and_deletion_leave_nothing() {
    let t = Test::control_plane();
    let service = t.create(service("demo").workers("small", 1));
    let first = service.wait_serving();

    t.node().hold(Pods::Workers, Hold::Termination);
    service.set("/spec/suspend", true);
    service.wait_for_condition("Suspending", "True", &["worker pod"]);
    t.node().release();
    service.wait_for_condition("Suspended", "True", &[]);
    assert!(t.ray_pods().is_empty() && t.resource(Kind::SERVICE, "demo-serve-svc").try_get().is_none());

    service.set("/spec/suspend", false);
    service.wait_upgraded(&first);
    service.delete();
    service.wait_gone();
    assert_eq!(t.list(Kind::RAY_CLUSTER).len(), 0);
}

#[test]
fn a_load_balancer_keeps_its_class_and_still_follows_an_upgrade() {
    let t = Test::control_plane();
    let spec = json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/first"});
    let service = t.create(service("demo").set("/spec/serveService/spec", spec));
    let first = service.wait_serving();
    let serve = t.resource(Kind::SERVICE, "demo-serve-svc");

    service.set("/spec/serveService/spec/loadBalancerClass", "example.com/second");
    service.wait_for_warning(&["ImmutableField", "loadBalancerClass"]);
    // From here on it is as if a webhook had set the class.
    service.remove("/spec/serveService/spec/loadBalancerClass");
    service.merge(upgrade("2", &serve_config("two")));

    let second = service.wait_upgraded(&first);
    assert_eq!(serve.field("/spec/selector/ray.io~1cluster"), second.name());
    assert_eq!(serve.field("/spec/loadBalancerClass"), "example.com/first");
}

#[test]
fn a_service_that_kueue_evicts_has_no_pod_until_it_is_admitted_again() {
    let t = Test::control_plane();
    let kueue = |is_admitted: bool| {
        let labels = json!({"kueue.x-k8s.io/podset": is_admitted.then_some("head")});
        let head = json!({"template": {"metadata": {"labels": labels}}});
        json!({"spec": {"rayClusterConfig": {"suspend": !is_admitted, "headGroupSpec": head}}})
    };
    let service = t.create(service("demo").workers("small", 1).in_cluster("/suspend", true));
    service.pending_cluster().wait_for("/status/state", "suspended");
    service.merge(kueue(true));
    let cluster = service.wait_serving();
    let address = t.resource(Kind::SERVICE, "demo-serve-svc").field("/spec/clusterIP");

    service.merge(kueue(false));
    service.wait_for_condition("Ready", "False", &["suspend"]);
    t.wait_for_no_ray_pods();

    service.merge(kueue(true));
    assert_eq!(service.wait_serving().name(), cluster.name());
    t.until("Serve has its configuration again", || t.ray().serve_configs(cluster.name()).len() == 2);
    assert_eq!(t.resource(Kind::SERVICE, "demo-serve-svc").field("/spec/clusterIP"), address);
    assert_eq!(t.list(Kind::RAY_CLUSTER).len(), 1);
}

#[test]
fn probes_and_endpoints_follow_the_proxies() {
    let t = Test::control_plane();
    let config = |options| serve_config_with("one", options);
    let service =
        t.create(service("demo").workers("small", 1).set(CONFIG, config(json!({"proxy_location": "HeadOnly"}))));
    let first = service.wait_serving();
    first.wait_for_condition("Ready", "True", &[]);
    assert_eq!(first.workers()[0].label("ray.io/serve"), "false");

    service.set(CONFIG, config(json!({"http_options": {"port": 8100}})));
    let second = service.wait_upgraded(&first);
    service.wait_for("/status/numServeEndpoints", 2);
    for (name, number) in [("demo-serve-svc", 8000), ("demo-head-svc", 8100)] {
        let port = t.resource(Kind::SERVICE, name).get().named("/spec/ports", "serve").clone();
        assert_eq!([&port["port"], &port["targetPort"]], [number, 8100], "{name}");
    }

    service.set(CONFIG, config(json!({"proxy_location": "Disabled"})));
    service.wait_upgraded(&second).wait_for_condition("Ready", "True", &[]);
    service.wait_for_condition("Ready", "True", &["ApplicationsRunning"]);
}
