//! Scenarios that once broke a promise. They are written out, because a seed changes its meaning with the model.

use std::time::Duration;

use rayward_core::Kind;
use rayward_sim::api::{Deletion, Install};
use rayward_sim::scenario::{Scenario, Step, When, manifest};
use rayward_sim::{
    Access, Act, CacheFault, Death, Fault, Leftover, Obstacle, Policy, Rare, Role, SECOND, Simulation, TakeOver,
    Undone, sweep,
};
use serde_json::{Value, json};

/// Runs it with many different timings.
#[track_caller]
fn assert_holds(scenario: &Scenario) {
    let simulation = |seed| Simulation::new(scenario.clone(), seed);
    if let Some((seed, _)) = sweep(0..150, 1, simulation).failures.first() {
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

/// An HTTPMode job on the RayCluster `shared`, each with more fields in its spec.
fn on_shared_cluster(mut job_fields: Value, cluster_fields: Value) -> Scenario {
    job_fields["rayClusterSpec"] = Value::Null;
    job_fields["clusterSelector"] = json!({"ray.io/cluster": "shared"});
    let (mut scenario, mut cluster) = (with_job("HTTPMode", "run 30 0", job_fields), manifest::cluster("shared", 0));
    json_patch::merge(&mut cluster["spec"], &cluster_fields);
    scenario.act(When::At(0), Act::Create(Kind::RayCluster, cluster));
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
fn a_sidecar_head_that_runs_and_is_deleted_while_the_operator_is_away_is_no_silent_start() {
    for write in 5..=9 {
        let mut scenario = with_job("SidecarMode", "run 30 0", json!({}));
        scenario.fault(When::Write(write), Fault::Crash(30 * SECOND));
        assert_holds(scenario.fault(When::DriverStart(0), Fault::Death(Role::Head, Death::Deleted)));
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
    let mut cluster = fault_tolerance();
    cluster["idleTerminationOptions"] = json!({"timeoutSeconds": 20});
    let mut scenario = on_shared_cluster(json!({}), cluster);
    assert_holds(scenario.fault(When::DriverStart(3 * SECOND), Fault::Death(Role::Head, Death::Evicted)));
}

#[test]
fn a_driver_that_a_suspension_stopped_does_not_complete_the_resumed_job() {
    let mut scenario = on_shared_cluster(json!({"jobId": "mine"}), json!({}));
    for (seconds, suspend) in [(2, true), (15, false)] {
        scenario.act(
            When::DriverStart(seconds * SECOND),
            Act::Patch(Kind::RayJob, "job", json!({"spec": {"suspend": suspend}})),
        );
    }
    assert_holds(&scenario);
}

#[test]
fn an_idle_cluster_outlasts_the_reading_of_a_result_that_came_while_the_operator_was_away() {
    let idle = json!({"idleTerminationOptions": {"timeoutSeconds": 20, "policy": "Delete"}});
    let mut scenario = on_shared_cluster(json!({"jobId": "mine"}), idle);
    for (time, suspend) in [(29_800, true), (40 * SECOND, false)] {
        scenario.act(When::DriverStart(time), Act::Patch(Kind::RayJob, "job", json!({"spec": {"suspend": suspend}})));
    }
    assert_holds(scenario.fault(When::DriverStart(29_900), Fault::Crash(50 * SECOND)));
}

#[test]
fn a_suspension_does_not_wait_for_the_pods_of_a_shared_cluster_that_is_gone() {
    let mut scenario = on_shared_cluster(json!({}), json!({}));
    scenario.act(When::At(0), Act::Create(Kind::Pod, manifest::bystander("bystander", "shared")));
    scenario.act(When::DriverStart(0), Act::Delete(Kind::RayCluster, "shared", Deletion::Background));
    scenario.act(When::DriverStart(20 * SECOND), Act::Patch(Kind::RayJob, "job", json!({"spec": {"suspend": false}})));
    assert_holds(
        scenario.act(When::DriverStart(0), Act::Patch(Kind::RayJob, "job", json!({"spec": {"suspend": true}}))),
    );
}

#[test]
fn a_users_job_that_dies_with_its_head_while_pending_ends() {
    let mut scenario = with_job("InteractiveMode", "run 30 0", json!({"rayClusterSpec": fault_tolerance()}));
    assert_holds(scenario.fault(When::DriverStart(0), Fault::Death(Role::Head, Death::Evicted)));
}

#[test]
fn a_job_that_has_ended_does_not_read_a_rejected_token_for_ever() {
    let mut scenario = on_shared_cluster(json!({}), json!({"authOptions": {"mode": "token"}}));
    scenario.act(When::DriverStart(0), Act::DeleteChild(Kind::Secret));
    assert_holds(scenario.fault(When::DriverStart(SECOND), Fault::Crash(1)));
}

#[test]
fn a_sidecars_cluster_that_comes_up_while_the_operator_is_away_meets_its_deadline() {
    let mut scenario = with_job("SidecarMode", "run 40 0", json!({"preRunningDeadlineSeconds": 15}));
    assert_holds(scenario.fault(When::At(SECOND), Fault::Crash(20 * SECOND)));
}

#[test]
fn a_status_that_lands_late_is_corrected_at_once() {
    let mut scenario = Scenario::default();
    scenario.act(When::At(0), Act::Create(Kind::RayCluster, manifest::cluster("cluster", 1)));
    // The worker is back before the write that tells of its death has landed, and no other write follows.
    scenario.fault(When::At(20 * SECOND), Fault::BadApi { percent: 100, span: 400 });
    scenario.fault(When::At(20 * SECOND), Fault::Death(Role::Worker, Death::OutOfMemory));
    scenario.install = Install::KubeRay;
    assert_holds(&scenario);
}

#[test]
fn a_reply_in_the_last_moment_of_a_silence_saves_the_job() {
    let mut scenario = with_job("HTTPMode", "run 100 0", json!({}));
    scenario.config.status_check_timeout = Duration::from_secs(5);
    assert_holds(scenario.fault(When::DriverStart(SECOND), Fault::BadRay { percent: 100, span: 50 * SECOND }));
}

fn at(seconds: u64) -> When {
    When::At(seconds * SECOND)
}

fn with_resource(kind: Kind, mut manifest: Value, fields: Value) -> Scenario {
    let mut scenario = Scenario::default();
    json_patch::merge(&mut manifest["spec"], &fields);
    scenario.act(When::At(0), Act::Create(kind, manifest));
    scenario
}

fn with_service() -> Scenario {
    with_resource(Kind::RayService, manifest::service("service", 0), json!({}))
}

fn over_orphans(kind: Kind, name: &str) -> Act {
    Act::RecreateOverOrphans(kind, name.into())
}

#[test]
fn a_proxy_does_not_hold_up_the_redis_clean_up() {
    for how in [Deletion::Background, Deletion::Foreground] {
        let mut scenario = with_resource(Kind::RayCluster, manifest::cluster("cluster", 0), fault_tolerance());
        scenario.has_mesh = true;
        assert_holds(scenario.act(at(10), Act::Delete(Kind::RayCluster, "cluster", how)));
    }
}

#[test]
fn a_cluster_that_missed_its_orphan_finalizer_keeps_its_pods_and_its_keys() {
    let mut scenario = with_resource(Kind::RayCluster, manifest::cluster("cluster", 1), fault_tolerance());
    scenario.fault(at(10), Fault::Cache(Kind::RayCluster, CacheFault::Miss(2 * SECOND)));
    scenario.fault(at(10), Fault::Cache(Kind::Pod, CacheFault::Stall(5 * SECOND)));
    assert_holds(scenario.act(at(10), over_orphans(Kind::RayCluster, "cluster")));
}

#[test]
fn a_service_that_missed_its_orphan_finalizer_keeps_its_cluster() {
    let mut scenario = with_service();
    scenario.fault(at(15), Fault::Cache(Kind::RayService, CacheFault::Miss(2 * SECOND)));
    scenario.fault(at(15), Fault::Cache(Kind::RayCluster, CacheFault::Stall(5 * SECOND)));
    assert_holds(scenario.act(at(15), over_orphans(Kind::RayService, "service")));
}

#[test]
fn a_service_waits_to_see_the_orphan_that_serves() {
    let mut scenario = with_service();
    scenario.fault(at(15), Fault::Cache(Kind::RayCluster, CacheFault::Stall(20 * SECOND)));
    assert_holds(scenario.act(at(15), over_orphans(Kind::RayService, "service")));
}

#[test]
fn a_service_that_is_made_again_knows_which_of_two_configurations_was_accepted() {
    let mut scenario = with_service();
    let version = |image| Act::Patch(Kind::RayService, "service", manifest::version(image, "invalid"));
    // The operator is away before it can delete the copy of the one that Ray rejects.
    scenario.fault(at(14), Fault::BadRay { percent: 100, span: 2 * SECOND }).act(at(14), version("ray"));
    scenario.fault(at(15), Fault::Crash(10 * SECOND)).act(at(16), version("missing"));
    scenario.act(at(17), Act::Patch(Kind::RayService, "service", json!({"metadata": {"finalizers": null}})));
    scenario.act(at(17), over_orphans(Kind::RayService, "service"));
    assert_holds(scenario.fault(at(30), Fault::Death(Role::Head, Death::Evicted)));
}

#[test]
fn a_service_that_is_made_again_does_not_upgrade_to_a_cluster_that_it_had_retired() {
    let delay = json!({"rayClusterDeletionDelaySeconds": 60});
    let mut scenario = with_resource(Kind::RayService, manifest::service("service", 0), delay);
    let version = |image| Act::Patch(Kind::RayService, "service", manifest::version(image, "one"));
    scenario.fault(at(20), Fault::StrandedCluster).act(at(20), version("ray:2")).act(at(45), version("ray"));
    assert_holds(scenario.act(at(45), over_orphans(Kind::RayService, "service")));
}

#[test]
fn a_suspended_service_removes_the_gateway_that_it_finds_orphaned() {
    let mut scenario = with_resource(Kind::RayService, manifest::service("service", 0), manifest::incremental(50, 1));
    scenario.fault(at(20), Fault::Crash(5 * SECOND));
    let edit = json!({"metadata": {"finalizers": null}, "spec": {"suspend": true}});
    scenario.act(at(20), Act::Patch(Kind::RayService, "service", edit));
    assert_holds(scenario.act(at(20), over_orphans(Kind::RayService, "service")));
}

#[test]
fn a_retired_cluster_outlasts_endpoints_that_a_stalled_watch_hides() {
    let no_delay = json!({"rayClusterDeletionDelaySeconds": 0});
    let mut scenario = with_resource(Kind::RayService, manifest::service("service", 0), no_delay);
    let version = |image| Act::Patch(Kind::RayService, "service", manifest::version(image, "one"));
    scenario.fault(at(15), Fault::Cache(Kind::EndpointSlice, CacheFault::Stall(50 * SECOND)));
    assert_holds(scenario.act(at(15), version("ray:2")).act(at(35), version("ray:3")));
}

#[test]
fn a_job_goes_on_while_its_shared_cluster_is_made_again_over_its_orphans() {
    let mut scenario = on_shared_cluster(json!({"submitterConfig": {"backoffLimit": 0}}), json!({}));
    assert_holds(scenario.act(When::DriverStart(3 * SECOND), over_orphans(Kind::RayCluster, "shared")));
}

#[test]
fn a_new_job_waits_for_the_cluster_of_the_last_one_of_its_name() {
    let mut scenario = with_job("HTTPMode", "run 30 0", json!({}));
    scenario.fault(at(10), Fault::Cache(Kind::RayCluster, CacheFault::Stall(10 * SECOND)));
    assert_holds(scenario.act(at(10), over_orphans(Kind::RayJob, "job")));
}

#[test]
fn a_restored_job_leaves_nothing_of_a_cluster_that_it_saw_before_its_pods() {
    let mut scenario = with_job("HTTPMode", "run 30 0", json!({}));
    scenario.act(at(10), Act::Restore(1));
    assert_holds(scenario.fault(at(10), Fault::Lag(20 * SECOND)));
}

#[test]
fn a_restored_job_that_had_ended_is_cleaned_up_though_its_spec_is_invalid() {
    let clean_up = json!({"shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": 20});
    let mut scenario = with_job("HTTPMode", "run 2 0", clean_up);
    let edit = json!({"spec": {"runtimeEnvYAML": "- a"}});
    scenario.act(When::DriverStart(SECOND), Act::Patch(Kind::RayJob, "job", edit));
    assert_holds(scenario.act(When::DriverEnd(5 * SECOND), Act::Restore(1)));
}

#[test]
fn a_restored_cluster_adopts_its_permissions_though_its_spec_is_invalid() {
    let autoscaling = json!({"enableInTreeAutoscaling": true});
    let mut scenario = with_resource(Kind::RayCluster, manifest::cluster("cluster", 1), autoscaling);
    let edit = json!([{"op": "add", "path": "/spec/workerGroupSpecs/0/minReplicas", "value": 9}]);
    scenario.act(at(8), Act::Patch(Kind::RayCluster, "cluster", edit));
    assert_holds(scenario.act(at(10), Act::Restore(1)));
}

#[test]
fn a_job_that_its_cron_job_cannot_record_says_so() {
    let template = manifest::job("job", "HTTPMode", "run 2 0")["spec"].take();
    let cron = manifest::object(Kind::RayCronJob, "cron", json!({"schedule": "* * * * *", "jobTemplate": template}));
    let policy = Policy { refuses: (Access::UpdateStatus, Kind::RayCronJob), is_dead_webhook: false };
    assert_holds(with_resource(Kind::RayCronJob, cron, json!({})).fault(at(5), Fault::Policy(policy, 40 * SECOND)));
}

#[test]
fn a_deleted_job_stops_its_driver_on_a_shared_cluster_that_is_being_made_again() {
    let mut scenario = on_shared_cluster(json!({"entrypoint": "run 100 0"}), json!({}));
    scenario.act(at(10), over_orphans(Kind::RayCluster, "shared"));
    assert_holds(scenario.act(When::At(10_200), Act::Delete(Kind::RayJob, "job", Deletion::Background)));
}

#[test]
fn a_cluster_is_not_idle_for_longer_because_a_stalled_watch_hides_its_restart() {
    let idle = json!({"idleTerminationOptions": {"timeoutSeconds": 20}});
    let mut scenario = on_shared_cluster(json!({"entrypoint": "run 10 0"}), idle);
    scenario.fault(When::DriverEnd(SECOND), Fault::Cache(Kind::Pod, CacheFault::Stall(30 * SECOND)));
    assert_holds(scenario.fault(When::DriverEnd(2 * SECOND), Fault::Death(Role::Head, Death::OutOfMemory)));
}

fn named_front(name: &str) -> Value {
    json!({"serveService": {"metadata": {"name": name}}})
}

#[test]
fn a_restored_service_finds_its_cluster_though_its_serve_service_was_to_be_renamed() {
    let mut scenario = with_resource(Kind::RayService, manifest::service("service", 0), named_front("old"));
    let mut edit = manifest::version("missing", "two");
    json_patch::merge(&mut edit["spec"], &named_front("new"));
    scenario.fault(at(15), Fault::Crash(3 * SECOND)).act(at(15), Act::Patch(Kind::RayService, "service", edit));
    assert_holds(scenario.act(at(16), Act::Restore(1)));
}

#[test]
fn a_restored_service_waits_to_see_its_serve_service() {
    let mut scenario = with_service();
    scenario.act(at(15), Act::Patch(Kind::RayService, "service", manifest::version("missing", "two")));
    assert_holds(scenario.act(at(20), Act::Restore(1)).fault(at(20), Fault::Lag(20 * SECOND)));
}

#[test]
fn a_suspended_service_removes_an_orphaned_serve_service_that_its_user_named() {
    let mut scenario = with_resource(Kind::RayService, manifest::service("service", 0), named_front("front"));
    scenario.fault(at(20), Fault::Crash(5 * SECOND));
    let edit = json!({"metadata": {"finalizers": null}, "spec": {"suspend": true}});
    scenario.act(at(20), Act::Patch(Kind::RayService, "service", edit));
    assert_holds(scenario.act(at(20), over_orphans(Kind::RayService, "service")));
}

#[test]
fn a_service_that_is_being_deleted_drops_a_refusal_that_is_over() {
    let mut service = manifest::service("service", 0);
    service["spec"]["rayClusterConfig"]["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis:6379"});
    let mut scenario = with_resource(Kind::RayService, service, json!({}));
    let policy = Policy { refuses: (Access::Delete, Kind::RayCluster), is_dead_webhook: false };
    scenario.fault(at(0), Fault::Policy(policy, 45 * SECOND));
    scenario.act(at(10), Act::Patch(Kind::RayService, "service", manifest::version("ray:2", "one")));
    scenario.fault(at(40), Fault::Obstacle(Role::RedisCleanup, Obstacle::Image, 30 * SECOND));
    assert_holds(scenario.act(at(40), Act::Delete(Kind::RayService, "service", Deletion::Background)));
}

#[test]
fn a_restored_service_knows_which_of_two_configurations_was_accepted() {
    let mut scenario = with_service();
    scenario.act(at(15), Act::Patch(Kind::RayService, "service", manifest::version("ray", "invalid")));
    assert_holds(scenario.act(When::At(15_030), Act::Restore(1)));
}

#[test]
fn a_job_ends_whose_head_was_lost_before_the_operator_saw_its_driver() {
    let mut scenario = with_job("InteractiveMode", "run 30 0", json!({"rayClusterSpec": fault_tolerance()}));
    scenario.fault(at(3), Fault::Cache(Kind::RayJob, CacheFault::Stall(20 * SECOND)));
    assert_holds(scenario.fault(When::DriverStart(1), Fault::Death(Role::Head, Death::Deleted)));
}

#[test]
fn the_next_head_of_a_restored_cluster_goes_on_with_its_keys_in_redis() {
    let mut service = manifest::service("service", 1);
    service["spec"]["rayClusterConfig"]["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis:6379"});
    let mut scenario = with_resource(Kind::RayService, service, json!({}));
    scenario.act(at(20), Act::Restore(1));
    assert_holds(scenario.fault(at(30), Fault::Death(Role::Head, Death::Deleted)));
}

#[test]
fn an_edit_releases_a_rejected_job_though_the_operator_died_before_reporting_it() {
    let release = (8 * SECOND, json!({"spec": {"metadata": {"edited": "yes"}}}));
    let take_over = TakeOver {
        resource: (Kind::RayJob, "job"),
        gap: SECOND,
        undone: Some(Undone { what: Leftover::RejectedJob, release }),
        afterwards: vec![(1500, Step::Fault(Fault::Crash(10 * SECOND)))],
    };
    let mut scenario = Scenario { ray_is_secure: false, ..with_job("HTTPMode", "run 15 0", json!({})) };
    assert_holds(scenario.act(When::At(0), Act::TakeOver(take_over.into())));
}

#[test]
fn a_retry_stays_in_place_whichever_write_the_operator_is_killed_after() {
    for mode in ["K8sJobMode", "HTTPMode"] {
        let simulation = |seed| {
            let mut scenario = with_job(mode, "run 2 1 1 0", json!({"backoffLimit": 2}));
            scenario.config.default_options.insert("rayward/retry-cluster".into(), "Same".into());
            scenario.fault(When::Write(1 + seed as u32 % 50), Fault::Crash(1 + seed / 50 * 20 * SECOND));
            Simulation::new(scenario, seed)
        };
        let result = sweep(0..150, 1, simulation);
        if let Some((seed, _)) = result.failures.first() {
            panic!("{}", simulation(*seed).explain());
        }
        let runs = [Rare::RetriedInPlace, Rare::RetriedAfterFailure, Rare::Crash].map(|it| result.coverage.runs(it));
        // Some runs end before their crash, so no write was left out.
        assert!(matches!(runs, [150, 0, 30..150]), "{runs:?}");
    }
}
