//! Incremental upgrades of a RayService. The test plays the Gateway's controller.

use std::sync::Once;

use rayward_testkit::*;

const SHARE: &str = "/status/pendingServiceStatus/trafficRoutedPercent";

/// The two kinds, with no schema. An end-to-end test uses the real ones.
pub fn install_gateway_api(t: &Test) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for kind in [GATEWAY, HTTP_ROUTE] {
            let (group, plural) = ("gateway.networking.k8s.io", format!("{}s", kind.name.to_lowercase()));
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let version = json!({
                "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}},
            });
            let names = json!({"kind": kind.name, "plural": plural});
            let annotations = json!({"api-approved.kubernetes.io": "unapproved"});
            let crd = json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.{group}"), "annotations": annotations},
                "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
            });
            t.kubectl_with_input(&["apply", "-f", "-"], &crd.to_string()).ok();
            t.until("the kind is served", || t.request("GET", &kind.collection(t.namespace()), &Value::Null).is_ok());
        }
    });
}

/// Accepts every Gateway and route, until `done`.
#[track_caller]
pub fn program_until(t: &Test, what: &str, done: impl Fn() -> bool) {
    t.until(what, || {
        for (kind, second) in [(GATEWAY, "Programmed"), (HTTP_ROUTE, "ResolvedRefs")] {
            for object in t.list(kind) {
                let generation = &object["metadata"]["generation"];
                let conditions = ["Accepted", second]
                    .map(|it| json!({"type": it, "status": "True", "observedGeneration": generation}));
                let parent = json!({"parentRef": {"name": "demo-gateway"}, "conditions": conditions});
                let status =
                    if kind == GATEWAY { json!({"conditions": conditions}) } else { json!({"parents": [parent]}) };
                if object["status"] != status {
                    t.resource(kind, object.name()).merge_status(status);
                }
            }
        }
        done()
    });
}

fn capacities(t: &Test, cluster: &Resource, word: &str) -> Vec<i64> {
    let configs = t.ray().serve_configs(cluster.name());
    assert!(configs.iter().all(|it| it.text("/applications/0/deployments/0/user_config/word") == word), "{configs:?}");
    let mut capacities: Vec<_> = configs.iter().map(|config| config.number("/target_capacity")).collect();
    capacities.dedup();
    capacities
}

/// The successive weights of one cluster in the route.
pub fn weights(routes: &History, cluster: &Resource) -> Vec<i64> {
    let backend = format!("{}-serve-svc", cluster.name());
    let weight = |change: &Change| change.object.named("/spec/rules/0/backendRefs", &backend)["weight"].as_i64();
    let mut weights: Vec<_> = routes.changes().iter().filter_map(weight).collect();
    weights.dedup();
    weights
}

#[test]
fn capacity_and_traffic_move_in_steps_across_restarts() {
    let t = Test::control_plane();
    install_gateway_api(&t);
    let routes = t.record(HTTP_ROUTE);
    let service = t.create(service("demo").incremental("any", 1).workers("small", 1));
    let first = service.wait_serving();

    service.merge(upgrade("2", &serve_config("two")));
    let second = service.pending_cluster();
    service.wait_for_condition("Blocked", "True", &["demo-gateway", "Accepted"]);
    assert_eq!(second.wait_exists().number("/spec/workerGroupSpecs/0/replicas"), 0);
    for share in [25, 50, 75] {
        program_until(&t, "traffic moves", || service.get().number(SHARE) >= share);
        t.operator().restart();
    }
    program_until(&t, "the old cluster goes", || !first.is_live());

    assert_eq!(service.wait_serving().name(), second.name());
    assert_eq!(weights(&routes, &second), [0, 25, 50, 75, 100]);
    assert_eq!(capacities(&t, &first, "one"), [100, 50, 0]);
    // Its head may come up after the first step.
    assert!(matches!(capacities(&t, &second, "two")[..], [0, 50, 100] | [50, 100]));
    assert_eq!(t.resource(Kind::SERVICE, "demo-head-svc").field("/spec/selector/ray.io~1cluster"), second.name());
    t.expect_silence();

    service.set("/spec/suspend", true);
    service.wait_for_condition("Suspended", "True", &[]);
    assert!(t.list(GATEWAY).is_empty() && t.list(HTTP_ROUTE).is_empty());
}

#[test]
fn a_revert_moves_the_traffic_back_in_steps() {
    let t = Test::control_plane();
    install_gateway_api(&t);
    let (routes, clusters) = (t.record(HTTP_ROUTE), t.record(Kind::RAY_CLUSTER));
    let service = t.create(service("demo").incremental("any", 1).workers("small", 1));
    let first = service.wait_serving();
    service.merge(upgrade("2", &serve_config("two")));
    let second = service.pending_cluster();
    program_until(&t, "most traffic has moved", || service.get().number(SHARE) >= 75);

    service.merge(upgrade("", &serve_config("one")));
    service.wait_for_condition("RollbackInProgress", "True", &["DesiredClusterSpecChanged"]);
    program_until(&t, "the pending cluster goes", || !second.is_live());

    assert_eq!(service.wait_serving().name(), first.name());
    service.wait_for_no_condition("RollbackInProgress");
    assert!(weights(&routes, &first).ends_with(&[25, 50, 75, 100]), "{:?}", weights(&routes, &first));
    assert_eq!(capacities(&t, &first, "one"), [100, 50, 100]);
    assert_eq!(capacities(&t, &second, "two").last(), Some(&0));
    assert_eq!(clusters.count(|_| true), 2);
}
