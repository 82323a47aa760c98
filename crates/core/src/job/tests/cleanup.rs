use super::*;

fn rule(policy: &str, status: &str, ttl: i32) -> Value {
    json!({"policy": policy, "condition": {"jobStatus": status, "ttlSeconds": ttl}})
}

#[test]
fn rules_run_in_order_as_they_fall_due() {
    let rules = [
        rule("DeleteWorkers", "SUCCEEDED", 0),
        rule("DeleteCluster", "SUCCEEDED", 10),
        rule("DeleteSelf", "SUCCEEDED", 20),
    ];
    let mut bench = Bench::running(json!({"deletionStrategy": {"deletionRules": rules}}), json!({}));
    bench.finish(0);
    assert_eq!((bench.world.pods(Role::Worker).len(), bench.clusters().len()), (0, 1));
    bench.wait(10);
    assert_eq!((bench.clusters().len(), bench.world.all(Kind::RayJob).len()), (0, 1));
    bench.wait(10);
    assert!(bench.world.all(Kind::RayJob).is_empty());
}

#[test]
fn a_rule_on_failed_covers_a_deadline_and_the_driver_is_stopped() {
    let strategy = json!({"deletionRules": [rule("DeleteCluster", "FAILED", 60)]});
    let mut bench = Bench::running(json!({"activeDeadlineSeconds": 5, "deletionStrategy": strategy}), json!({}));
    bench.wait(5);
    assert_eq!(bench.state(), "Failed/RUNNING/DeadlineExceeded");
    assert_eq!((bench.driver.as_ref().unwrap().status, bench.clusters().len()), (JobStatus::Stopped, 1));
    bench.wait(60);
    assert_eq!(bench.clusters().len(), 0);
}

#[test]
fn a_stopped_job_gets_what_both_success_and_failure_would() {
    for (on_failure, clusters) in [("DeleteNone", 1), ("DeleteSelf", 0)] {
        let strategy = json!({"onSuccess": {"policy": "DeleteCluster"}, "onFailure": {"policy": on_failure}});
        let mut bench = Bench::running(json!({"deletionStrategy": strategy}), json!({}));
        bench.driver.as_mut().unwrap().status = JobStatus::Stopped;
        bench.run();
        assert_eq!((bench.state().as_str(), bench.clusters().len()), ("Complete/STOPPED", clusters));
    }
}

#[test]
fn after_an_invalid_edit_the_last_valid_clean_up_runs() {
    let mut bench = Bench::running(json!({"shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": 5}), json!({}));
    bench.edit(json!({"shutdownAfterJobFinishes": false}));
    assert!(bench.holds("SpecInvalid"));
    bench.finish(0);
    bench.wait(5);
    assert_eq!((bench.state().as_str(), bench.clusters().len()), ("Complete/SUCCEEDED", 0));
}

#[test]
fn the_finalizer_stops_the_driver_first() {
    let mut bench = Bench::running(json!({}), json!({}));
    bench.world.patch(Kind::RayJob, NAME, json!({"metadata": {"deletionTimestamp": bench.world.now}}));
    assert_eq!(bench.world.settle(Kind::RayJob, NAME), []);
    bench.run();
    assert_eq!(bench.driver.as_ref().unwrap().status, JobStatus::Stopped);
    assert_eq!(bench.world.all(Kind::RayJob)[0].meta.finalizers, [""; 0]);
}
