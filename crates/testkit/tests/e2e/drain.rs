//! A worker's own hook drains it. The tests that cordon a node are in the `nodes` tier.

use rayward_testkit::*;

/// Longer than any wait, so that a pod which waits for nothing fails its test.
const GRACE: u32 = 600;
const HOOK: &str = "/template/spec/containers/0/lifecycle/preStop";

#[test]
fn an_evicted_worker_finishes_its_task_and_a_deleted_cluster_waits_for_none() {
    let t = Test::end_to_end();
    let tasks = Tasks::new(&t);
    let own_hook = json!({"exec": {"command": ["sh", "-c", "echo 'it ran' >/shared/hook"]}});
    let cluster = t.create(tasks.workers(cluster("demo"), 1, GRACE).in_group(HOOK, own_hook));
    tasks.drive(&cluster);
    let old = cluster.wait_for_workers(1).remove(0);
    tasks.start("long", &old);

    old.evict().ok();

    cluster.wait_for_condition("Draining", "True", &[old.name(), "waits for 1 task"]);
    assert_eq!(tasks.script.read("hook"), "it ran\n");
    tasks.order("next", None);
    assert_ne!(tasks.wait_for_pod("next"), old.name(), "the replacement takes it, while the old worker has room");
    let leaving = old.get();
    tasks.finish("long");
    tasks.expect_early_end(&leaving);
    cluster.wait_for_no_condition("Draining");

    cluster.delete();
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn it_needs_no_operator_no_python_on_the_path_and_no_variable_that_only_the_command_sets() {
    let t = Test::end_to_end();
    let tasks = Tasks::new(&t);
    let token = "export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=secret PATH=/usr/local/bin:/usr/bin";
    let server = "cd /shared; python -m http.server 8080 2>/shared/requests &";
    let manifest = tasks.workers(job("demo").entrypoint(Tasks::ENTRYPOINT).mode("HTTPMode"), 1, GRACE);
    let variable = |name, value| json!({"name": name, "value": value});
    let ray = |path| format!("/template/spec/containers/0{path}");
    let job = t.create(
        manifest
            .in_head("/containers/0/env/-", variable("RAY_AUTH_MODE", "token"))
            .in_head("/containers/0/env/-", variable("RAY_AUTH_TOKEN", "secret"))
            .in_group(&ray("/env/-"), variable("RAY_AUTH_MODE", "disabled"))
            .in_group(&ray("/env/-"), variable("PATH", "/nowhere"))
            .in_group(&ray("/args"), json!([format!("{token}; {server}")]))
            .in_group(&ray("/readinessProbe"), json!({"tcpSocket": {"port": 52365}, "periodSeconds": 1}))
            .in_group(&ray("/ports/-"), json!({"name": "web", "containerPort": 8080}))
            .in_group("/template/spec/initContainers/-", json!({"name": "wait-gcs-ready", "image": ray_image()}))
            .in_group(HOOK, json!({"httpGet": {"port": "web", "path": "goodbye"}})),
    );
    let cluster = t.resource(Kind::RAY_CLUSTER, &job.wait_for_text("/status/rayClusterName"));
    let worker = cluster.wait_for_workers(1).remove(0);
    tasks.start("long", &worker);
    t.operator().kill();

    worker.delete();

    t.until("the worker's own hook has run", || tasks.script.read("requests").contains("GET /goodbye"));
    tasks.order("next", Some(&worker));
    t.steadily("it takes no new work", || !tasks.has_started("next"));
    let leaving = worker.get();
    tasks.finish("long");
    tasks.expect_early_end(&leaving);
}

#[test]
#[ignore = "slow"]
fn an_actor_holds_its_pod_for_the_grace_period_at_most_and_not_at_all_once_the_job_has_ended() {
    let t = Test::end_to_end();
    let tasks = Tasks::new(&t);
    let rule = json!({"policy": "DeleteWorkers", "condition": {"jobStatus": "SUCCEEDED"}});
    let job = t.create(
        tasks
            .workers(job("demo").entrypoint(Tasks::ENTRYPOINT).mode("HTTPMode"), 2, 30)
            .set("/spec/deletionStrategy/deletionRules/-", rule)
            .in_group("/maxReplicas", 2)
            .in_group(HOOK, json!({"exec": {"command": ["/bin/sh", "-c", "echo ran >/shared/hook; ray stop"]}})),
    );
    let cluster = t.resource(Kind::RAY_CLUSTER, &job.wait_for_text("/status/rayClusterName"));
    let [first, second] = &cluster.wait_for_workers(2)[..] else { unreachable!() };
    tasks.start_actor("first", first);
    tasks.start("long", first);
    tasks.start_actor("second", second);

    first.delete();

    cluster.wait_for_condition("Draining", "True", &[first.name(), "1 task and 1 actor"]);
    assert_eq!(cluster.workers().len(), 2, "maxReplicas leaves no room for a replacement yet");
    tasks.finish("long");
    assert_eq!(tasks.script.read("hook"), "", "ray stop waits for the drain");
    first.wait_gone();
    assert_eq!(tasks.script.read("hook"), "ran\n");

    let pods = t.record(Kind::POD);
    tasks.script.exit(0);
    second.wait_gone();
    let deleted = pods.first(|change| change.object.name() == second.name() && change.object.is_terminating());
    tasks.expect_early_end(&deleted.object);
}
