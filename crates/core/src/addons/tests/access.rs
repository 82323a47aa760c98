//! Tokens, NetworkPolicies, Ingress and the disruption budget.

use super::*;
use crate::addons::auth;
use crate::keys;

fn with_token() -> Sample {
    Sample::new().with("authOptions.mode", json!("token"))
}

#[test]
fn a_plain_cluster_needs_nothing_and_reads_only_built_in_kinds() {
    let (outcome, plan) = Scene::new(Sample::new()).pass(crate::addons::reconcile);
    assert_eq!((outcome, plan.actions, plan.needs, plan.questions), Default::default());
    let built_in = ["v1", "rbac.authorization.k8s.io/v1", "networking.k8s.io/v1", "policy/v1"];
    assert!(plan.reads.iter().all(|read| built_in.contains(&read.kind.api().version)), "{:?}", plan.reads);
}

#[test]
fn somebody_elses_secret_is_trusted_only_when_named() {
    let mut scene = Scene::new(with_token());
    scene.world.put(Kind::Secret, json!({"metadata": {"name": "demo"}}));
    let outcome = scene.settle();
    assert_eq!(outcome.brief(), (true, vec!["NameTaken"]));
    assert!(outcome.problems[0].message.contains("authOptions.secretName"));
    scene.edit(json!({"spec": {"authOptions": {"secretName": "demo"}}}));
    assert_eq!(scene.settle(), Outcome::default());
}

#[test]
fn a_token_made_after_the_head_started_is_reported() {
    let mut scene = Scene::new(with_token());
    scene.settle();
    scene.start(Role::Head, "head", "10.0.0.1");
    assert_eq!(scene.settle(), Outcome::default());
    scene.world.wait(5);
    scene.world.remove(Kind::Secret, "demo");
    assert_eq!(scene.settle().brief(), (false, vec!["TokenOutdated"]));
}

#[test]
fn kubernetes_tokens_replace_the_secret() {
    let sample = with_token().with("authOptions.enableK8sTokenAuth", json!(true));
    let mut submitter = json!({"spec": {"containers": [{"name": "submit"}]}});
    auth::wire_client(sample.config(), &mut submitter);
    for (pod, clients) in [(sample.worker(), vec!["wait-gcs-ready", "ray"]), (submitter, vec!["submit"])] {
        assert_eq!((having(&pod, "RAY_ENABLE_K8S_TOKEN_AUTH"), having(&pod, "RAY_AUTH_TOKEN")), (clients, vec![]));
        assert!(pod["spec"]["volumes"].to_string().contains(r#"{"serviceAccountToken":{"path":"token"}}"#));
        assert!(pod::container::mount_at(pod::ray_container(&pod), "/var/run/secrets/ray.io/serviceaccount").is_some());
    }
    let mut scene = Scene::new(sample);
    assert_eq!((scene.settle(), scene.names(Kind::Secret)), (Outcome::default(), vec![]));
}

#[test]
fn pods_wait_for_their_policies_which_outlast_them() {
    let mut scene = Scene::new(Sample::new().with("networkPolicy", json!({})));
    assert!(scene.pass(crate::addons::reconcile).0.hold_pods);
    assert_eq!(scene.settle(), Outcome::default());
    scene.start(Role::Worker, "worker", "10.0.0.2");
    scene.edit(json!({"spec": {"workerGroupSpecs": []}}));
    scene.settle();
    assert_eq!(scene.names(Kind::NetworkPolicy), ["demo-head", "demo-workers-small"]);
    scene.world.remove(Kind::Pod, "worker");
    scene.settle();
    assert_eq!(scene.names(Kind::NetworkPolicy), ["demo-head"]);
    scene.start(Role::Head, "head", "10.0.0.1");
    scene.edit(json!({"spec": {"networkPolicy": null}}));
    scene.settle();
    assert_eq!(scene.names(Kind::NetworkPolicy), [""; 0]);
}

#[test]
fn policies_admit_the_submitter_and_each_groups_own_rules() {
    let port = |port: u16| json!([{"ports": [{"port": port}]}]);
    let config = json!({
        "head": {"ingressRules": port(1)},
        "worker": {"ingressRules": port(2), "egressRules": port(3)},
        "workerGroups": [{"groupName": "small", "egressRules": port(4)}],
    });
    let mut scene = Scene::new(Sample::new().with("networkPolicy", config));
    let owner = json!({"kind": "RayJob", "name": "train", "uid": "job", "controller": true});
    scene.edit(json!({"metadata": {"ownerReferences": [owner], "labels": {keys::SUBMISSION_MODE: "K8sJobMode"}}}));
    scene.settle();
    let ports = |name, direction: &str| -> Value {
        let rules = json::items(scene.world.json(Kind::NetworkPolicy, name), direction);
        rules.iter().map(|rule| rule["ports"][0]["port"].clone()).collect()
    };
    assert_eq!(ports("demo-head", "/spec/ingress"), json!([null, 8265, 1]));
    assert_eq!(ports("demo-workers-small", "/spec/ingress"), json!([null]));
    assert_eq!(ports("demo-workers-small", "/spec/egress"), json!([null, 4]));
    let submitter = &scene.world.json(Kind::NetworkPolicy, "demo-head")["spec"]["ingress"][1]["from"][0];
    assert_eq!(
        submitter["podSelector"]["matchLabels"],
        json!({keys::ORIGIN_NAME: "train", keys::ORIGIN_KIND: "RayJob"})
    );
}

#[test]
fn an_ingress_follows_the_spec() {
    let sample = Sample::new()
        .with("headGroupSpec.enableIngress", json!(true))
        .with("headGroupSpec.headService.spec.ports", json!([{"name": "dashboard", "port": 80, "targetPort": 8265}]));
    let mut scene = Scene::new(sample);
    scene.settle();
    let options = json!({"host": "ray.test", "path": "/ray", "pathType": "Exact", "tls": [{"secretName": "tls"}]});
    scene.edit(json!({
        "metadata": {"annotations": {keys::RECORD: "x"}},
        "spec": {"headGroupSpec": {"ingressOptions": options}},
    }));
    scene.settle();
    let ingress = scene.world.json(Kind::Ingress, "demo-head-ingress");
    let backend = json!({"service": {"name": "demo-head-svc", "port": {"number": 80}}});
    let rule =
        json!({"host": "ray.test", "http": {"paths": [{"path": "/ray", "pathType": "Exact", "backend": backend}]}});
    assert_eq!(ingress["spec"], json!({"rules": [rule], "tls": [{"secretName": "tls"}]}));
    assert_eq!(ingress["metadata"]["annotations"].get(keys::RECORD), None);
    scene.edit(json!({"spec": {"headGroupSpec": {"enableIngress": false}}}));
    scene.settle();
    assert_eq!(scene.names(Kind::Ingress), [""; 0]);
}

#[test]
fn openshift_gets_a_route_and_its_absence_holds_no_pod() {
    let mut scene = Scene::new(Sample::new().with("headGroupSpec.enableIngress", json!(true)));
    scene.world.config.use_routes = true;
    scene.world.unavailable.push(Kind::Route);
    assert_eq!(scene.settle().brief(), (false, vec!["FeatureUnavailable"]));
    scene.world.unavailable.clear();
    scene.settle();
    let to = json!({"kind": "Service", "name": "demo-head-svc", "weight": 100});
    let spec = json!({"to": to, "port": {"targetPort": 8265}, "wildcardPolicy": "None"});
    assert_eq!(
        (&scene.world.json(Kind::Route, "demo-head-route")["spec"], scene.names(Kind::Ingress)),
        (&spec, vec![])
    );
}

#[test]
fn the_head_is_protected_only_on_request() {
    let mut scene = Scene::new(Sample::new());
    scene.edit(json!({"metadata": {"annotations": {"rayward/protect-head": "true"}}}));
    scene.settle();
    let selector = &scene.world.json(Kind::PodDisruptionBudget, "demo-head")["spec"]["selector"]["matchLabels"];
    let is_covered = |pod: Value| json::contains(&pod["metadata"]["labels"], selector);
    assert!(is_covered(Sample::new().head()) && !is_covered(Sample::new().worker()));
    scene.edit(json!({"metadata": {"annotations": null}}));
    scene.settle();
    assert_eq!(scene.names(Kind::PodDisruptionBudget), [""; 0]);
}
