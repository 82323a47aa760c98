//! Heads that differ from the usual in how they start.

use rayward_testkit::*;

#[test]
#[ignore = "slow"]
fn a_job_runs_with_every_port_moved_after_the_heads_own_command() {
    let t = Test::end_to_end();
    let task =
        "import ray; ray.init(); ray.get(ray.remote(lambda: 1).remote()); print(open('/tmp/my cache/note').read())";
    let script = Script::new(&t);
    script.write("main.py", task);
    let mut manifest = script
        .mount(job("demo"))
        .entrypoint("python /shared/main.py")
        .workers("small", 0)
        .in_cluster("/enableInTreeAutoscaling", true)
        .in_group("/rayStartParams/dashboard-agent-listen-port", "8305")
        .in_head("/containers/0/command", json!(["/bin/bash", "-c"]))
        .in_head("/containers/0/args", json!(["mkdir -p '/tmp/my cache' && echo prepared >'/tmp/my cache/note'"]));
    let options =
        ["dashboard-port", "dashboard-agent-listen-port", "port", "ray-client-server-port", "metrics-export-port"];
    for (option, port) in options.into_iter().zip(8300..) {
        manifest = manifest.in_cluster(&format!("/headGroupSpec/rayStartParams/{option}"), port.to_string());
    }
    let job = t.create(manifest);

    job.wait_succeeded();

    t.resource(Kind::POD, job.submitter_pods()[0].name()).wait_for_output("prepared");
    let expected =
        json!({"dashboard": "8300", "gcs-server": "8302", "client": "8303", "metrics": "8304", "serve": "8000"});
    assert_eq!(job.cluster().field("/status/endpoints"), expected);
}
