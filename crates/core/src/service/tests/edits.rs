use serde_json::{Value, json};

use super::rig::{NAME, Rig, config, group, version};
use crate::{Kind, json, keys};

fn groups(groups: &[Value]) -> Value {
    json!({"rayClusterConfig": {"workerGroupSpecs": groups}})
}

fn small(path: &[&str], value: Value) -> Value {
    let mut group = group("small");
    json::set(&mut group, path, value);
    group
}

fn live(rig: &Rig) -> &Value {
    &rig.world.json(Kind::RayCluster, &rig.active())["spec"]
}

#[test]
fn tuning_keeps_what_the_autoscaler_and_kueue_wrote() {
    let mut rig = Rig::serving(json!({"rayClusterConfig": {"enableInTreeAutoscaling": true}}));
    let cluster = rig.active();
    let mut theirs = small(&["replicas"], json!(3));
    theirs["scaleStrategy"] = json!({"workersToDelete": ["a"]});
    theirs["rayStartParams"] = json!({});
    theirs["template"]["spec"]["tolerations"] = json!([{"key": "kueue"}]);
    theirs["template"]["spec"]["nodeSelector"] = json!({"flavor": "spot"});
    rig.world.patch(Kind::RayCluster, &cluster, json!({"spec": {"suspend": true, "workerGroupSpecs": [theirs]}}));

    let mut edited = small(&["template", "spec", "tolerations"], json!([{"key": "gpu"}]));
    (edited["minReplicas"], edited["maxReplicas"], edited["replicas"]) = (json!(2), json!(9), json!(2));
    rig.edit(groups(&[edited, group("added")]));
    rig.run(1);
    let mut expected = theirs.clone();
    (expected["minReplicas"], expected["maxReplicas"]) = (json!(2), json!(9));
    expected["template"]["spec"]["tolerations"] = json!([{"key": "kueue"}, {"key": "gpu"}]);
    assert_eq!((&live(&rig)["workerGroupSpecs"][0], &live(&rig)["suspend"]), (&expected, &json!(true)));
    assert_eq!(live(&rig)["workerGroupSpecs"][1]["groupName"], "added");

    rig.edit(groups(&[group("small"), group("added")]));
    rig.run(1);
    assert_eq!((&live(&rig)["workerGroupSpecs"][0], rig.active()), (&theirs, cluster));
}

#[test]
fn only_a_change_of_meaning_needs_a_new_cluster() {
    let sized = |cpu: Value| {
        small(&["template", "spec", "containers"], json!([{"name": "ray", "resources": {"limits": {"cpu": cpu}}}]))
    };
    let mut rewritten = sized(json!("1000m"));
    (rewritten["numOfHosts"], rewritten["rayStartParams"]) = (json!(1), json!({}));
    rewritten["template"]["metadata"] = json!({});
    for (edit, upgrades) in [
        (groups(&[rewritten]), false),
        (json!({"rayClusterConfig": {"suspend": true, "enableInTreeAutoscaling": false}}), false),
        (groups(&[sized(json!(2))]), true),
        (groups(&[group("first"), sized(json!(1))]), true),
        (groups(&[]), true),
    ] {
        let mut rig = Rig::serving(groups(&[sized(json!(1))]));
        let old = rig.active();
        rig.edit(edit.clone());
        rig.run(1);
        assert_eq!(rig.active() != old, upgrades, "{edit}");
    }
}

#[test]
fn a_config_that_is_reverted_at_any_pass_is_what_ray_runs() {
    for passes in 0..8 {
        let mut rig = Rig::serving(json!({}));
        rig.edit(json!({"serveConfigV2": config("two")}));
        (0..passes).for_each(|_| _ = rig.step());
        rig.world.answers.clear();
        rig.edit(json!({"serveConfigV2": config("one")}));
        rig.run(1);
        assert_eq!(rig.deployed_to(&rig.active()).last(), Some(&"one"), "after {passes} passes");
    }
}

#[test]
fn bad_input_is_reported_and_what_served_serves_on() {
    for (edit, condition, words) in [
        (json!({"serveConfigV2": config("invalid")}), "ServeConfigInvalid", "import_path is malformed"),
        (json!({"serveConfigV2": "applications: ["}), "ServeConfigInvalid", "spec.serveConfigV2"),
        (json!({"serveConfigV2": ""}), "ServeConfigInvalid", "must be a YAML mapping"),
        (json!({"rayClusterDeletionDelaySeconds": -1, "serveConfigV2": config("two")}), "SpecInvalid", "negative"),
        (json!({"upgradeStrategy": {"type": "Canary"}}), "SpecInvalid", "spec.upgradeStrategy.type"),
    ] {
        let mut rig = Rig::serving(json!({}));
        let cluster = rig.active();
        rig.edit(edit);
        rig.run(10);
        assert!(rig.message(condition).contains(words), "{:#}", rig.service());
        assert_eq!(rig.condition("Ready"), "True NonZeroServeEndpoints");
        assert_eq!((rig.deployed_to(&cluster), rig.names(Kind::RayCluster).len()), (vec!["one"], 1));
    }
}

#[test]
fn the_serve_service_takes_the_users_form_but_not_their_selector() {
    let mut rig = Rig::serving(json!({}));
    let port = json!({"name": "serve", "port": 80, "targetPort": 8000});
    let spec = json!({"type": "NodePort", "selector": {"app": "other"}, "ports": [port, {"name": "other", "port": 1}]});
    rig.edit(json!({"serveService": {"metadata": {"name": "front", "labels": {"team": "ml"}}, "spec": spec}}));
    rig.run(1);

    let front = rig.world.json(Kind::Service, "front");
    let selector = json!({"ray.io/cluster": rig.active(), "ray.io/serve": "true"});
    assert_eq!(front["spec"], json!({"type": "NodePort", "selector": selector, "ports": [port]}));
    assert!(json::contains(&front["metadata"]["labels"], &json!({"team": "ml", "ray.io/serve": "demo-serve"})));
    assert_eq!(rig.names(Kind::Service), ["demo-head-svc", "front"]);
}

#[test]
fn a_first_cluster_that_takes_requests_becomes_active_whatever_is_edited_next() {
    let mut rig = Rig::new(json!({}));
    rig.run_until(|rig| rig.names(Kind::Service).contains(&"demo-serve-svc".to_owned()));
    let first = rig.pending();
    assert_eq!((rig.active().as_str(), rig.selected("demo-serve-svc")), ("", first.as_str()));

    rig.edit(json!({"serveService": {"metadata": {"name": "front"}}}));
    rig.edit(version("two"));
    rig.run_until(|rig| rig.pending() != first);

    assert_eq!(rig.active(), first);
}

#[test]
fn a_new_cluster_ip_does_not_take_the_serve_service_from_its_clients() {
    for (first, second) in
        [(json!("10.0.0.1"), json!("10.0.0.2")), (json!("10.0.0.1"), json!("None")), (json!("None"), Value::Null)]
    {
        let mut rig = Rig::serving(json!({"serveService": {"spec": {"clusterIP": first}}}));
        let uid = rig.world.json(Kind::Service, "demo-serve-svc")["metadata"]["uid"].clone();

        rig.edit(json!({"serveService": {"metadata": {"labels": {"team": "ml"}}, "spec": {"clusterIP": second}}}));
        rig.run(1);

        let front = rig.world.json(Kind::Service, "demo-serve-svc");
        assert_eq!((&front["metadata"]["uid"], &front["spec"]["clusterIP"]), (&uid, &first));
        assert_eq!(front["metadata"]["labels"]["team"], "ml");
        let warnings = rig.world.plan(Kind::RayService, NAME).warnings;
        assert!(warnings.iter().any(|warning| warning.note.contains("serveService.spec.clusterIP")));

        rig.edit(json!({"serveService": {"metadata": {"name": "next"}}}));
        rig.run(1);
        assert_eq!(rig.world.json(Kind::Service, "next")["spec"]["clusterIP"], second);
    }
}

#[test]
fn too_long_a_serve_config_is_refused_while_the_last_one_serves() {
    let mut rig = Rig::serving(json!({}));
    rig.edit(json!({"serveConfigV2": config(&"a".repeat(600_000))}));
    rig.run(1);
    assert!(
        rig.service()["status"]
            .to_string()
            .contains("spec.serveConfigV2: is 600045 bytes long, and the limit is 524288")
    );
    assert_eq!(
        (rig.condition("Ready"), rig.deployed_to(&rig.active())),
        ("True NonZeroServeEndpoints".into(), vec!["one"])
    );
}

/// Leaves the service as KubeRay would have, after a webhook and the autoscaler changed its cluster.
fn inherited() -> Rig {
    let mut rig = Rig::serving(json!({}));
    let annotations = json!({keys::KUBERAY_VERSION: "v1.7.0", super::super::revision::SHAPE_HASH: "G9I1CPOME0"});
    let mut scaled = small(&["replicas"], json!(3));
    scaled["template"]["spec"]["nodeSelector"] = json!({"flavor": "spot"});
    let patch = json!({"metadata": {"annotations": annotations}, "spec": {"workerGroupSpecs": [scaled]}});
    rig.world.patch(Kind::RayCluster, &rig.active(), patch);
    rig.world.set_record(Kind::RayService, NAME, None);
    rig.world.answers.clear();
    rig.accepted.clear();
    rig
}

#[test]
fn a_take_over_writes_only_to_the_service_and_later_edits_apply() {
    let mut rig = inherited();
    let cluster = rig.active();
    rig.run(10);
    assert!(rig.actions.iter().all(|action| action.name == NAME) && rig.accepted.is_empty(), "{:#?}", rig.actions);

    rig.edit(groups(&[small(&["maxReplicas"], json!(9))]));
    rig.run(1);
    assert!(json::contains(&live(&rig)["workerGroupSpecs"][0], &json!({"replicas": 3, "maxReplicas": 9})));
    assert_eq!((rig.active(), rig.accepted.len()), (cluster, 0));
}

#[test]
fn a_serve_configuration_edited_during_a_take_over_is_deployed() {
    let mut rig = inherited();
    let old = rig.active();
    rig.edit(json!({"serveConfigV2": config("two")}));
    rig.run(1);
    assert_eq!((rig.deployed_to(&old), rig.accepted.len()), (vec!["two"], 1));
}

#[test]
fn a_cluster_edited_during_a_take_over_waits_with_its_configuration() {
    for by_annotation in [true, false] {
        let mut rig = inherited();
        let old = rig.active();
        rig.edit(version("two"));
        rig.run(10);
        rig.edit(groups(&[small(&["maxReplicas"], json!(9))]));
        rig.run(10);
        assert_eq!(live(&rig)["workerGroupSpecs"][0]["maxReplicas"], 9);
        assert_eq!((rig.names(Kind::RayCluster), rig.accepted.len()), (vec![old.clone()], 0));

        if by_annotation {
            rig.annotate("rayward/adopt", json!("Now"));
        } else {
            rig.edit(version("three"));
        }
        rig.run(1);
        assert!(rig.active() != old && rig.deployed_to(&old).is_empty());
    }
}

#[test]
fn while_an_edit_waits_the_cluster_gets_a_newer_configuration_or_one_in_place_of_none() {
    for (is_edited, expected) in [(true, "three"), (false, "two")] {
        let mut rig = inherited();
        let old = rig.active();
        rig.edit(version("two"));
        rig.run(1);
        if is_edited {
            rig.edit(json!({"serveConfigV2": config("three")}));
        } else {
            rig.running.remove(&old);
        }
        rig.run(10);
        assert_eq!((rig.names(Kind::RayCluster), rig.deployed_to(&old)), (vec![old.clone()], vec![expected]));
    }
}

#[test]
fn an_upgrade_that_kuberay_had_begun_goes_on_from_any_pass() {
    for passes in 1..12 {
        let mut rig = Rig::serving(json!({}));
        let old = rig.active();
        rig.edit(version("two"));
        (0..passes).for_each(|_| _ = rig.step());
        let pending = rig.pending();
        for cluster in rig.names(Kind::RayCluster) {
            let annotations = json!({keys::KUBERAY_VERSION: "v1.7.0"});
            rig.world.patch(Kind::RayCluster, &cluster, json!({"metadata": {"annotations": annotations}}));
        }
        rig.world.set_record(Kind::RayService, NAME, None);
        rig.world.answers.clear();
        rig.run(1);
        assert_eq!((rig.deployed_to(&old), rig.deployed_to(&rig.active())), (vec!["one"], vec!["two"]));
        assert!(pending.is_empty() || rig.active() == pending, "after {passes} passes");
    }
}

#[test]
fn a_configuration_that_lands_after_its_successor_is_overwritten() {
    let mut rig = Rig::serving(json!({}));
    rig.deploys_time_out = true;
    rig.edit(json!({"serveConfigV2": config("late")}));
    rig.run(3);
    rig.deploys_time_out = false;
    rig.edit(json!({"serveConfigV2": config("wanted")}));
    rig.run(3);
    let wanted = rig.running.insert(rig.active(), json!({"applications": [{"import_path": "late"}]})).unwrap();
    rig.run(40);
    assert_eq!(rig.running[&rig.active()], wanted);
}
