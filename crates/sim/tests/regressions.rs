//! Scenarios that once broke a promise. They are written out, because a seed changes its meaning with the model.

use rayward_core::Kind;
use rayward_sim::scenario::{Scenario, When, manifest};
use rayward_sim::{Act, Death, Fault, Role, SECOND, Simulation, sweep};
use serde_json::{Value, json};

/// Runs it with many different timings.
#[track_caller]
fn assert_holds(scenario: &Scenario) {
    let simulation = |seed| Simulation::new(scenario.clone(), seed);
    if let Some((seed, _)) = sweep(0..25, 1, simulation).failures.first() {
        panic!("{}", simulation(*seed).explain());
    }
}

/// A RayJob named `job`, with more fields merged into its spec.
fn with_job(mode: &str, entrypoint: &str, fields: Value) -> Scenario {
    let (mut scenario, mut job) = (Scenario::default(), manifest::job("job", mode, entrypoint));
    json_patch::merge(&mut job["spec"], &fields);
    scenario.act(When::At(0), Act::Create(Kind::RayJob, job));
    scenario
}

fn fault_tolerance() -> Value {
    json!({"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}})
}

#[test]
fn a_job_whose_head_service_is_refused_says_so() {
    assert_holds(
        with_job("K8sJobMode", "run 2 0", json!({})).fault(When::At(0), Fault::Quota(Kind::Service, 30 * SECOND)),
    );
}

#[test]
fn a_deleted_cluster_is_made_again_only_when_its_pods_have_gone() {
    let mut scenario = with_job("HTTPMode", "run 9 0", json!({"rayClusterSpec": manifest::cluster_spec(2)}));
    assert_holds(scenario.act(When::DriverStart(SECOND), Act::DeleteChild(Kind::RayCluster)));
}

#[test]
fn a_head_that_may_not_be_replaced_is_named() {
    assert_holds(
        with_job("SidecarMode", "run 2 0", json!({}))
            .fault(When::DriverEnd(9 * SECOND), Fault::Death(Role::Head, Death::NodeLost)),
    );
}

#[test]
fn a_job_with_a_warning_starts_again_after_its_head_is_lost() {
    let mut scenario = with_job("HTTPMode", "run 9 0", json!({}));
    let typo = json!({"metadata": {"annotations": {"rayward/retry-dealy": "1s"}}});
    scenario.act(When::At(1), Act::Patch(Kind::RayJob, "job", typo));
    assert_holds(scenario.fault(When::DriverStart(3 * SECOND), Fault::Death(Role::Head, Death::Evicted)));
}

#[test]
fn a_sidecar_head_that_dies_before_its_name_is_stored_is_not_replaced() {
    // One of these writes creates the head.
    for write in 5..=7 {
        let mut scenario = with_job("SidecarMode", "run 30 0", json!({}));
        scenario.fault(When::Write(write), Fault::Crash(15 * SECOND));
        assert_holds(scenario.fault(When::DriverStart(0), Fault::Death(Role::Head, Death::Evicted)));
    }
}

#[test]
fn a_job_that_waits_for_a_new_head_says_what_holds_that_up() {
    let mut scenario = with_job("HTTPMode", "run 30 0", json!({"rayClusterSpec": fault_tolerance()}));
    scenario.fault(When::DriverStart(3 * SECOND), Fault::Quota(Kind::Pod, 20 * SECOND));
    assert_holds(scenario.fault(When::DriverStart(3 * SECOND), Fault::Death(Role::Head, Death::Evicted)));
}

#[test]
fn a_driver_that_died_with_its_head_does_not_keep_a_shared_cluster_busy() {
    let mut cluster = manifest::cluster("shared", 0);
    json_patch::merge(&mut cluster["spec"], &fault_tolerance());
    cluster["spec"]["idleTerminationOptions"] = json!({"timeoutSeconds": 20});
    let selector = json!({"rayClusterSpec": null, "clusterSelector": {"ray.io/cluster": "shared"}});
    let mut scenario = with_job("HTTPMode", "run 30 0", selector);
    scenario.act(When::At(0), Act::Create(Kind::RayCluster, cluster));
    assert_holds(scenario.fault(When::DriverStart(3 * SECOND), Fault::Death(Role::Head, Death::Evicted)));
}
