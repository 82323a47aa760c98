//! GCS fault tolerance on a real Redis.

use rayward_testkit::*;

use crate::workload;

const PASSWORD: &str = "correct-horse-battery";

fn start_redis(t: &Test) -> String {
    let command = ["redis-server", "--save", "", "--requirepass", PASSWORD];
    let container = json!({"name": "redis", "image": "redis:7.4", "command": command});
    let redis = t.create(object(Kind::POD, "redis").set("/spec/containers/-", container));
    format!("{}:6379", redis.wait("is ready", pod::is_ready).text("/status/podIP"))
}

fn keys(t: &Test) -> u32 {
    let count = t.kubectl(&["exec", "redis", "--", "redis-cli", "--no-auth-warning", "-a", PASSWORD, "dbsize"]).ok();
    count.trim().parse().expect("a number")
}

#[test]
#[ignore = "slow"]
fn work_on_a_worker_outlives_the_head_and_the_keys_go_with_the_cluster() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    t.create(object(Kind::SECRET, "redis").set("/stringData/password", PASSWORD));
    let password = json!({"valueFrom": {"secretKeyRef": {"name": "redis", "key": "password"}}});
    let manifest = script.mount(cluster("demo"));
    let with_script = manifest.json().at("/spec/headGroupSpec/template").clone();
    let cluster = t.create(
        manifest
            .workers("small", 1)
            .in_group("/template", with_script)
            .in_group("/rayStartParams/num-cpus", "2")
            .set("/spec/gcsFaultToleranceOptions", json!({"redisAddress": start_redis(&t), "redisPassword": password})),
    );
    cluster.wait_ready();
    let driver = |name| job(name).on_cluster("demo").mode("HTTPMode").entrypoint(Script::ENTRYPOINT);
    let on_head = t.create(driver("on-head"));
    let on_worker = t.create(driver("on-worker").set("/spec/entrypointNumCpus", 1));
    assert_eq!(workload::run(&t, &cluster, &["count", "a"]), "1");
    on_head.wait_running();
    on_worker.wait_running();
    script.wait_for_start(2);
    let old = cluster.head();

    old.delete();

    cluster.head_after(&old);
    on_head.wait_failed("AppFailed");
    on_head.wait_for_message(&[old.name()]);
    assert_eq!(workload::run(&t, &cluster, &["count", "a"]), "2", "the actor has kept its memory");
    assert_eq!(on_worker.state(), "Running");
    script.exit(0);
    assert_eq!(on_worker.wait_succeeded().number("/status/failed"), 0);
    assert_eq!(script.starts(), 2);

    assert!(keys(&t) > 0);
    cluster.delete();
    cluster.wait_gone();
    assert_eq!(keys(&t), 0);
    assert!(!t.report().contains(PASSWORD));
}
