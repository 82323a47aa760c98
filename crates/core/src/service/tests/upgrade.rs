use serde_json::json;

use super::rig::{NAME, Rig, config, version};
use crate::Kind;
use crate::pass::{Verb, Write};

const FRONT: &str = "demo-serve-svc";

fn clusters_made(rig: &Rig) -> usize {
    rig.actions.iter().filter(|it| it.kind == Kind::RayCluster && matches!(it.write, Write::Create(_))).count()
}

#[test]
fn traffic_moves_to_a_serving_cluster_and_the_old_one_outlives_that() {
    for forgetful in [false, true] {
        let mut rig = Rig { forgetful, ..Rig::serving(json!({})) };
        let old = rig.active();
        rig.edit(version("two"));

        rig.run_until(|rig| rig.selected(FRONT) != old);
        let new = rig.pending();
        assert_eq!(rig.world.json(Kind::Pod, &format!("{new}-head"))["metadata"]["labels"]["ray.io/serve"], "true");
        rig.run(63);
        assert_eq!((rig.active().as_str(), rig.selected("demo-head-svc")), (new.as_str(), new.as_str()));
        assert_eq!(rig.names(Kind::RayCluster).len(), 2);
        rig.run(1);
        assert_eq!(rig.names(Kind::RayCluster), std::slice::from_ref(&new));
        assert_eq!((rig.deployed_to(&old), rig.deployed_to(&new)), (vec!["one"], vec!["two"]));
    }
}

#[test]
fn the_old_cluster_gives_its_last_request_the_whole_delay() {
    for (delay, lifetime) in [(0, 5), (2, 5), (10, 13)] {
        let mut rig = Rig::serving(json!({"rayClusterDeletionDelaySeconds": delay}));
        let old = rig.active();
        rig.edit(version("two"));
        rig.run_until(|rig| rig.selected(FRONT) != old);
        rig.run(lifetime);
        assert!(rig.names(Kind::RayCluster).contains(&old), "a delay of {delay} s");
        rig.run(1);
        assert!(!rig.names(Kind::RayCluster).contains(&old), "a delay of {delay} s");
    }
}

#[test]
fn a_revert_at_any_pass_ends_with_one_cluster_that_runs_the_spec() {
    for passes in 0..25 {
        let mut rig = Rig::serving(json!({}));
        let old = rig.active();
        rig.edit(version("two"));
        (0..passes).for_each(|_| _ = rig.step());
        let has_switched = rig.selected(FRONT) != old;
        rig.world.answers.clear();
        rig.edit(version("one"));
        rig.run(if has_switched { 70 } else { 1 });

        assert_eq!(rig.names(Kind::RayCluster), [rig.active()], "after {passes} passes");
        assert_eq!((rig.deployed_to(&old), rig.deployed_to(&rig.active())), (vec!["one"], vec!["one"]));
        assert!(has_switched || (rig.active() == old && clusters_made(&rig) <= 1), "after {passes} passes");
    }
}

#[test]
fn a_third_spec_replaces_the_pending_cluster() {
    let mut rig = Rig::serving(json!({}));
    let old = rig.active();
    rig.edit(version("broken"));
    rig.run(1);
    let broken = rig.pending();
    rig.edit(version("three"));
    rig.run(1);
    assert_eq!((rig.deployed_to(&old), rig.deployed_to(&rig.active())), (vec!["one"], vec!["three"]));
    assert!(!rig.names(Kind::RayCluster).contains(&broken));
}

#[test]
fn what_holds_an_upgrade_back_is_named_until_its_deadline_frees_the_cluster() {
    type Fault = fn(&mut Rig, &str);
    let bad_image: Fault = |rig, pending| {
        rig.behead(pending);
        let ready = json!({
            "type": "Ready", "status": "False", "reason": "ErrImagePull", "message": "head pod x: no such image",
            "lastTransitionTime": rig.world.now,
        });
        rig.world.patch(Kind::RayCluster, pending, json!({"status": {"conditions": [ready]}}));
    };
    let cases: [(&str, Fault, &str, &str); 4] = [
        ("two", bad_image, "ErrImagePull", "head pod x: no such image"),
        ("broken", |_, _| {}, "ApplicationFailed", "application echo is DEPLOY_FAILED: no such module"),
        ("invalid", |_, _| {}, "InvalidServeConfig", "import_path is malformed"),
        ("two", |rig, _| rig.serve_errs = true, "ServeError", "the controller is dead"),
    ];
    for (name, fault, reason, words) in cases {
        let mut rig = Rig { forgetful: true, ..Rig::serving(json!({})) };
        let old = rig.active();
        rig.annotate("rayward/upgrade-deadline", "1m");
        rig.edit(version(name));
        rig.run_until(|rig| rig.names(Kind::RayCluster).len() == 2);
        let pending = rig.pending();
        fault(&mut rig, &pending);

        rig.run(60);
        assert_eq!(rig.condition("Blocked"), format!("True {reason}"));
        assert!(rig.message("Blocked").contains(words), "{}", rig.message("Blocked"));
        rig.run(30);
        assert!(rig.message("UpgradeAbandoned").contains(words), "{:#}", rig.service());
        assert_eq!((rig.names(Kind::RayCluster), clusters_made(&rig)), (vec![old.clone()], 1));
        assert_eq!((rig.selected(FRONT), rig.deployed_to(&old)), (old.as_str(), vec!["one"]));

        rig.serve_errs = false;
        rig.edit(version("three"));
        rig.run(1);
        assert_eq!((rig.deployed_to(&rig.active()), rig.condition("UpgradeAbandoned")), (vec!["three"], "".into()));
    }
}

#[test]
fn the_operators_absence_does_not_count_against_an_upgrade() {
    let mut rig = Rig::serving(json!({}));
    rig.annotate("rayward/upgrade-deadline", "1m");
    rig.edit(version("two"));
    rig.run_until(|rig| rig.names(Kind::RayCluster).len() == 2);
    rig.world.wait(3600);
    rig.world.started = rig.world.now;
    rig.run(1);
    assert_eq!(rig.deployed_to(&rig.active()), ["two"]);
}

#[test]
fn an_outgoing_cluster_that_loses_its_head_gets_its_own_config_again() {
    let mut rig = Rig::serving(json!({}));
    let old = rig.active();
    rig.edit(version("broken"));
    rig.run(1);
    rig.behead(&old);
    rig.run(1);
    assert_eq!(rig.condition("Ready"), "False ZeroServeEndpoints");
    rig.headless.clear();
    rig.run(10);
    assert_eq!((rig.condition("Ready"), rig.deployed_to(&old)), ("True NonZeroServeEndpoints".into(), vec!["one"]));
}

#[test]
fn a_dead_or_deleted_active_cluster_is_replaced() {
    for is_deleted in [false, true] {
        let mut rig = Rig::serving(json!({}));
        let old = rig.active();
        if is_deleted {
            rig.world.remove(Kind::RayCluster, &old);
        } else {
            rig.behead(&old);
            rig.edit(version("two"));
        }
        rig.run(1);
        assert_ne!(rig.active(), old);
        assert_eq!(rig.condition("Ready"), "True NonZeroServeEndpoints");
    }
}

#[test]
fn the_old_cluster_stays_while_the_switch_is_refused() {
    let mut rig = Rig::serving(json!({"rayClusterDeletionDelaySeconds": 0}));
    let old = rig.active();
    rig.world.refusals.push((Verb::Update, Kind::Service, FRONT.into(), "denied by policy".into()));
    rig.edit(version("two"));
    rig.run(30);
    assert_eq!((rig.active(), rig.names(Kind::RayCluster).len()), (old, 2));
    assert!(rig.message("Blocked").contains("denied by policy"));
}

#[test]
fn without_upgrades_only_the_serve_config_is_applied() {
    for (strategy, zero_downtime) in [(json!("None"), true), (json!(null), false)] {
        let mut rig = Rig::serving(json!({"upgradeStrategy": {"type": strategy}}));
        rig.world.config.zero_downtime = zero_downtime;
        rig.edit(version("two"));
        rig.run(1);
        assert_eq!((clusters_made(&rig), rig.deployed_to(&rig.active())), (0, vec!["one", "two"]));
        assert_eq!(rig.condition("Outdated"), "True UpgradesDisabled");
    }
}

#[test]
fn an_answer_from_before_a_deployment_is_not_readiness() {
    let mut rig = Rig::serving(json!({}));
    let old = rig.active();
    rig.edit(version("two"));
    rig.run_until(|rig| rig.world.plan(Kind::RayService, NAME).actions.iter().any(|it| it.name == FRONT));
    rig.edit(json!({"serveConfigV2": config("broken")}));
    rig.run(5);
    assert_eq!((rig.selected(FRONT), rig.condition("Blocked")), (old.as_str(), "True ApplicationFailed".into()));
}

#[test]
fn a_cluster_that_was_given_up_becomes_active_if_its_serve_service_lands_late() {
    let mut rig = Rig::new(json!({}));
    rig.run_until(|rig| rig.names(Kind::Service).contains(&"demo-serve-svc".into()));
    let (first, late) = (rig.pending(), rig.world.json(Kind::Service, "demo-serve-svc").clone());
    rig.world.remove(Kind::Service, "demo-serve-svc");
    rig.world.refusals.push((crate::pass::Verb::Delete, Kind::RayCluster, first.clone(), "not now".into()));
    rig.edit(version("broken"));
    rig.run(2);
    assert!(rig.active().is_empty() && rig.pending() != first);

    rig.world.put(Kind::Service, late);
    rig.world.refusals.clear();
    rig.run(2);
    assert_eq!((rig.active(), rig.deployed_to(&first)), (first.clone(), vec!["one"]));

    rig.edit(version("two"));
    rig.run(10);
    assert!(rig.active() != first && rig.names(Kind::RayCluster).contains(&first), "its requests get their delay");
}

#[test]
fn an_abandoned_upgrade_is_taken_up_again_if_the_active_cluster_can_never_serve() {
    let mut rig = Rig::serving(json!({}));
    let old = rig.active();
    rig.annotate("rayward/upgrade-deadline", "20s");
    rig.edit(version("two"));
    rig.deploys_time_out = true;
    rig.run(22);
    assert!(rig.pending().is_empty() && rig.active() == old);

    rig.deploys_time_out = false;
    rig.names(Kind::Secret).iter().for_each(|copy| rig.world.remove(Kind::Secret, copy));
    rig.running.clear();
    rig.run(3);
    assert_eq!(rig.deployed_to(&rig.active()), ["two"]);
}
