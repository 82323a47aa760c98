use serde_json::json;

use super::rig::{Rig, incremental, version};
use crate::{Kind, json};

fn upgraded_to(traffic: i64) -> Rig {
    let mut rig = Rig::serving(incremental(50, 25));
    rig.edit(version("two"));
    rig.run_until(|rig| rig.shares.last().is_some_and(|shares| shares.2 == traffic));
    rig
}

fn weights(rig: &Rig) -> Vec<i64> {
    let backends = json::items(rig.world.json(Kind::HttpRoute, "demo-httproute"), "/spec/rules/0/backendRefs");
    backends.iter().map(|backend| backend["weight"].as_i64().unwrap()).collect()
}

#[test]
fn capacity_and_traffic_take_turns() {
    let mut rig = upgraded_to(25);
    rig.run(10);
    assert_eq!(weights(&rig), [75, 25]);
    rig.run(50);
    let steps = [(100, 0, 0), (100, 50, 0), (100, 50, 25), (100, 50, 50), (50, 50, 50), (50, 100, 50)];
    assert_eq!(rig.shares, [&steps[..], &[(50, 100, 75), (50, 100, 100), (0, 100, 100)]].concat());
    assert_eq!((weights(&rig), rig.selected("demo-head-svc")), (vec![100], rig.active().as_str()));
}

#[test]
fn any_steps_finish_within_the_surge_and_never_send_the_old_cluster_the_new_config() {
    for (surge, step, forgetful) in [(100, 100, false), (100, 30, true), (30, 30, true), (35, 20, false)] {
        let mut rig = Rig { forgetful, ..Rig::serving(incremental(surge, step)) };
        let old = rig.active();
        rig.edit(version("two"));
        rig.run_until(|rig| !rig.names(Kind::RayCluster).contains(&old));
        for (active, pending, traffic) in &rig.shares {
            assert!(active + pending <= 100 + i64::from(surge) && traffic <= pending && 100 - traffic <= *active);
        }
        assert_eq!((rig.deployed_to(&old), rig.deployed_to(&rig.active())), (vec!["one"], vec!["two"]));
        assert_eq!((&rig.running[&old]["target_capacity"], weights(&rig)), (&json!(0), vec![100]));
    }
}

#[test]
fn a_revert_or_a_third_spec_rolls_back_first() {
    for name in ["one", "three"] {
        let mut rig = upgraded_to(75);
        let (old, new) = (rig.active(), rig.pending());
        rig.shares.clear();
        rig.edit(version(name));
        rig.run(1);
        assert_eq!(rig.condition("RollbackInProgress"), "True DesiredClusterSpecChanged");
        rig.run_until(|rig| rig.pending() != new);
        let steps =
            [(50, 100, 75), (50, 100, 50), (50, 50, 50), (100, 50, 50), (100, 50, 25), (100, 50, 0), (100, 0, 0)];
        assert_eq!(rig.shares, steps);
        assert_eq!((rig.deployed_to(&old), rig.deployed_to(&new)), (vec!["one"], vec!["two"]));
        rig.run(130);
        assert_eq!((rig.deployed_to(&rig.active()), rig.active() == old), (vec![name], name == "one"));
        assert_eq!((rig.names(Kind::RayCluster).len(), rig.condition("RollbackInProgress")), (1, "".into()));
    }
}

#[test]
fn a_rollback_is_cancelled_by_the_spec_that_began_the_upgrade() {
    let mut rig = upgraded_to(75);
    let new = rig.pending();
    rig.edit(version("one"));
    rig.run(25);
    rig.edit(version("two"));
    rig.run(70);
    assert_eq!(rig.active(), new);
}

#[test]
fn no_traffic_moves_while_something_is_not_ready() {
    type Fault = fn(&mut Rig);
    let cases: [(Fault, &str); 4] = [
        (|rig| rig.gateway_is_stuck = true, "GatewayNotReady"),
        (|rig| rig.world.unavailable.push(Kind::Gateway), "FeatureUnavailable"),
        (|rig| rig.edit(version("broken")), "ApplicationFailed"),
        (|rig| rig.edit(incremental(50, 0)), "StepSizeZero"),
    ];
    for (fault, reason) in cases {
        let mut rig = Rig::serving(json!({"rayClusterConfig": {"enableInTreeAutoscaling": true}}));
        let old = rig.active();
        rig.edit(incremental(50, 25));
        rig.edit(version("two"));
        fault(&mut rig);
        rig.run(30);
        assert_eq!((rig.condition("Blocked"), weights(&rig)), (format!("True {reason}"), vec![100, 0]));
        rig.edit(version("one"));
        rig.run(1);
        assert_eq!((rig.names(Kind::RayCluster), rig.selected("demo-serve-svc")), (vec![old.clone()], old.as_str()));
    }
}

#[test]
fn the_survivor_takes_all_the_traffic_when_a_cluster_is_lost_midway() {
    for (loses_active, is_deleted) in [(true, false), (true, true), (false, true), (false, false)] {
        let mut rig = upgraded_to(75);
        let (lost, survivor) = if loses_active { (rig.active(), rig.pending()) } else { (rig.pending(), rig.active()) };
        if is_deleted {
            rig.world.remove(Kind::RayCluster, &lost);
        } else {
            rig.behead(&lost);
        }
        rig.run_until(|rig| weights(rig).contains(&100));
        rig.run_until(|rig| rig.running[&survivor]["target_capacity"] == 100 && rig.active() == survivor);
        assert!(rig.world.now < "2026-01-01T00:01:00Z".parse().unwrap());
    }
}

#[test]
fn a_fix_is_not_held_up_by_a_rollback_to_a_dead_cluster() {
    let mut rig = upgraded_to(25);
    rig.behead(&rig.active());
    rig.edit(version("three"));
    rig.run(200);
    assert_eq!((rig.deployed_to(&rig.active()), rig.names(Kind::RayCluster).len()), (vec!["three"], 1));
}

#[test]
fn no_traffic_moves_to_a_cluster_whose_capacity_a_late_request_has_cut() {
    let mut rig = upgraded_to(75);
    let pending = rig.pending();
    rig.running.get_mut(&pending).unwrap()["target_capacity"] = 50.into();
    rig.run_until(|rig| rig.running[&pending]["target_capacity"] == 100);
    assert_eq!(weights(&rig), [25, 75]);
    rig.run_until(|rig| rig.active() == pending);
}

#[test]
fn edited_weights_are_restored() {
    let mut rig = Rig::serving(incremental(50, 25));
    let mut route = rig.world.json(Kind::HttpRoute, "demo-httproute").clone();
    route["spec"]["rules"][0]["backendRefs"][0]["weight"] = 0.into();
    rig.world.put(Kind::HttpRoute, route);
    rig.run(1);
    assert_eq!(weights(&rig), [100]);
}

#[test]
fn an_upgrade_that_stalls_past_its_deadline_is_rolled_back() {
    let mut rig = upgraded_to(50);
    let (old, new) = (rig.active(), rig.pending());
    rig.annotate("rayward/upgrade-deadline", "1m");
    rig.behead(&new);
    rig.run(180);
    assert_eq!((rig.names(Kind::RayCluster), weights(&rig)), (vec![old.clone()], vec![100]));
    assert_eq!(rig.condition("UpgradeAbandoned"), "True UpgradeDeadlineExceeded");
    assert_eq!((rig.deployed_to(&old), &rig.running[&old]["target_capacity"]), (vec!["one"], &json!(100)));
}

#[test]
fn no_traffic_moves_to_a_service_without_endpoints() {
    let mut rig = Rig { endpoints_are_stuck: true, ..Rig::serving(incremental(50, 25)) };
    rig.edit(version("two"));
    rig.run(3);
    assert_eq!(weights(&rig), [100, 0]);
    rig.endpoints_are_stuck = false;
    rig.run(1);
    assert_eq!(weights(&rig), [75, 25]);
}
