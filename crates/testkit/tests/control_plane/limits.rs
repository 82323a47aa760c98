//! Past a limit, a resource is refused in its own status, and nothing is lost.

use rayward_testkit::*;

#[test]
fn each_kind_past_a_limit_names_the_field_and_the_limit_and_can_be_deleted() {
    let t = Test::control_plane();
    let huge = |manifest: Manifest| manifest.in_group("/replicas", i32::MAX).in_group("/maxReplicas", i32::MAX);
    let large_yaml = format!("a: {}", "b".repeat(600_000));
    let replicas = t.create(huge(cluster("replicas").workers("small", 1)));
    let size = t.create(cluster("size").in_head("/containers/0/args", json!(["a".repeat(1_100_000)])));
    let env = t.create(job("env").mode("HTTPMode").set("/spec/runtimeEnvYAML", large_yaml));
    let command = t.create(job("command").set("/spec/metadata/note", "a".repeat(140_000)));
    let cron = t.create(huge(cron_job("cron", "@every 1s").workers("small", 1)));
    let serve = t.create(huge(service("serve").workers("small", 1)));

    replicas.wait_for_condition("SpecInvalid", "True", &["workerGroupSpecs[0].replicas", "50000"]);
    size.wait_for_condition("SpecInvalid", "True", &["spec", "1048576"]);
    env.wait_for_problem("SpecInvalid", &["runtimeEnvYAML", "524288"]);
    command.wait_for_problem("SpecInvalid", &["spec.metadata", "126976"]);
    cron.wait_for_warning(&["workerGroupSpecs[0].replicas", "50000"]);
    serve.wait_for_condition("SpecInvalid", "True", &["workerGroupSpecs[0].replicas", "50000"]);
    t.create(job("bystander").mode("HTTPMode")).wait_running();
    assert_eq!(t.ray_pods().len(), 1);

    for refused in [replicas, size, env, command, cron, serve] {
        refused.delete();
        refused.wait_gone();
    }
}

#[test]
fn an_edit_past_a_limit_keeps_the_pods_until_it_is_undone() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 2).in_group("/maxReplicas", i32::MAX));
    cluster.wait_ready();
    let pods = t.record(Kind::POD);

    cluster.set("/spec/workerGroupSpecs/0/replicas", i32::MAX);
    cluster.wait_for_condition("SpecInvalid", "True", &["replicas", "2147483647", "50000"]);
    cluster.set("/spec/workerGroupSpecs/0/replicas", 3);

    cluster.wait_for_no_condition("SpecInvalid");
    cluster.wait_for_workers(3);
    assert_eq!((pods.count(|_| true), pods.count(Json::is_terminating)), (4, 0));
}
