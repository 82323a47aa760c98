//! Services under GitOps tools, backups and an upgrade of the operator.

use serde_json::{Value, json};

use super::rig::{NAME, Rig, config, incremental, version};
use crate::service::revision::SHAPE_HASH;
use crate::{Kind, keys};

fn with_head(pod: Value) -> Value {
    json!({"rayClusterConfig": {"headGroupSpec": {"template": {"spec": pod}}}})
}

fn as_written() -> Value {
    let container = json!({
        "name": "ray", "image": "one",
        "env": [{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data", "readOnly": false}],
        "livenessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 0},
    });
    with_head(json!({"hostNetwork": false, "serviceAccountName": "", "containers": [container]}))
}

fn as_go_writes_it() -> Value {
    let container = json!({
        "name": "ray", "image": "one", "resources": {},
        "env": [{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "0"}}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "livenessProbe": {"exec": {"command": ["true"]}},
    });
    with_head(json!({"hostNetwork": null, "serviceAccountName": null, "containers": [container]}))
}

/// Starts an upgrade that cannot finish, and restarts the active cluster's head. Returns what that then runs.
fn runs_after_head_loss(rig: &mut Rig) -> Value {
    rig.edit(version("broken"));
    rig.run(2);
    let active = rig.active();
    rig.behead(&active);
    rig.run(2);
    rig.headless.clear();
    rig.run(10);
    rig.running[&active]["applications"][0]["import_path"].clone()
}

#[test]
fn a_go_clients_rewrite_starts_no_upgrade() {
    let mut rig = Rig::serving(as_written());
    rig.edit(as_go_writes_it());
    rig.run(2);
    assert_eq!(rig.actions, []);
}

#[test]
fn what_the_first_release_stored_is_read_whole() {
    let mut rig = Rig::serving(as_written());
    let active = rig.active();
    let mut record = rig.world.record(Kind::RayService, NAME).unwrap();
    record["clusters"][&active] = json!({"config": config("one"), "deployed": record["clusters"][&active]["deployed"]});
    rig.world.set_record(Kind::RayService, NAME, None);
    rig.annotate(keys::RECORD, record.to_string());
    rig.world.remove(Kind::Secret, &rig.names(Kind::Secret)[0]);
    rig.world.patch(Kind::RayCluster, &active, json!({"metadata": {"annotations": {SHAPE_HASH: "cf9373b2ee43124e"}}}));
    rig.run(2);
    rig.edit(as_go_writes_it());
    rig.run(2);
    assert_eq!((rig.names(Kind::RayCluster), rig.accepted.len()), (vec![active], 1));
    assert!(rig.service()["metadata"]["annotations"][keys::RECORD].is_null());
    assert_eq!(runs_after_head_loss(&mut rig), "one");
}

#[test]
fn a_configuration_that_the_first_release_did_not_keep_is_kept_now() {
    let mut rig = Rig::serving(json!({}));
    let mut record = rig.world.record(Kind::RayService, NAME).unwrap();
    record["clusters"][rig.active()].as_object_mut().unwrap().remove("accepted").unwrap();
    rig.world.set_record(Kind::RayService, NAME, Some(&record));
    rig.run(2);
    assert_eq!(runs_after_head_loss(&mut rig), "one");
}

#[test]
fn a_large_configuration_is_kept_in_a_secret_alone() {
    let mut rig = Rig::serving(json!({}));
    rig.edit(json!({"serveConfigV2": format!("  {}\n  # {}", config("large"), "x".repeat(400 << 10))}));
    rig.run(2);
    assert_eq!(rig.names(Kind::Secret).len(), 1);
    assert!(rig.service()["metadata"].to_string().len() + rig.service()["status"].to_string().len() < 4096);
    assert_eq!(runs_after_head_loss(&mut rig), "large");
}

#[test]
fn a_rejection_that_passes_leaves_no_mark() {
    let mut rig = Rig::serving(json!({}));
    rig.rejects_everything = true;
    rig.edit(json!({"serveConfigV2": config("two")}));
    rig.run(5);
    assert_eq!(rig.condition("ServeConfigInvalid"), "True InvalidServeConfig");
    rig.rejects_everything = false;
    rig.run(2);
    assert_eq!(rig.condition("ServeConfigInvalid"), "");
    assert_eq!(rig.running[&rig.active()]["applications"][0]["import_path"], "two");
}

#[test]
fn an_edit_of_the_proxies_options_is_an_upgrade() {
    let mut rig = Rig::serving(json!({}));
    let first = rig.active();
    rig.edit(json!({"serveConfigV2": format!("{}\nhttp_options: {{root_path: /api}}", config("one"))}));
    rig.run(2);
    assert_ne!(rig.active(), first);
}

#[test]
fn a_restored_service_goes_on_with_its_clusters_where_it_was() {
    for strategy in [json!({}), incremental(50, 25)] {
        let mut rig = Rig::serving(strategy.clone());
        rig.edit(version(if strategy == json!({}) { "broken" } else { "two" }));
        rig.run(12);
        let place = |rig: &Rig| {
            let share = rig.service()["status"]["pendingServiceStatus"]["trafficRoutedPercent"].clone();
            (rig.active(), rig.pending(), share, rig.names(Kind::RayCluster))
        };
        let before = place(&rig);
        rig.names(Kind::Pod).iter().for_each(|pod| rig.world.remove(Kind::Pod, pod));
        rig.running.clear();
        rig.world.restore("first");
        rig.gateway_is_stuck = true;
        rig.run(3);
        assert_eq!(place(&rig), before);
        assert_eq!(rig.running[&rig.active()]["applications"][0]["import_path"], "one");
        let children = [Kind::RayCluster, Kind::HttpRoute, Kind::Gateway].into_iter().flat_map(|it| rig.world.all(it));
        assert_eq!(children.filter(|child| child.meta.owner.is_none()).count(), 0);
    }
}

#[test]
fn a_service_that_is_restored_while_paused_keeps_its_active_clusters_configuration() {
    let mut rig = Rig::serving(json!({}));
    let old = rig.active();
    rig.annotate("rayward/paused", "true");
    rig.edit(version("broken"));
    rig.world.restore("first");
    rig.running.clear();
    rig.run(1);
    rig.annotate("rayward/paused", "false");
    rig.run(2);
    assert_eq!((rig.active(), rig.running.contains_key(&old)), (old.clone(), true));
}
