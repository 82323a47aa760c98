//! The main paths.

use rayward_testkit::*;

/// Only workers have a CPU, so the task cannot run on the head.
const ACROSS_NODES: &str = r#"
import socket, ray
ray.init()
print("driver on", socket.gethostname())
print("task on", ray.get(ray.remote(lambda: socket.gethostname()).remote()))
"#;

#[test]
fn a_job_runs_across_head_and_worker_and_leaves_no_ray_pod() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    script.write("main.py", ACROSS_NODES);
    let job =
        t.create(script.mount(job("demo")).entrypoint("python /shared/main.py").workers("small", 1).clean_up_after(0));
    let (head, worker) = (job.cluster().head(), job.cluster().wait_for_workers(1).remove(0));

    let done = job.wait_succeeded();

    t.wait_for_no_ray_pods();
    let output = t.resource(Kind::POD, job.submitter_pods()[0].name()).output();
    assert!(output.contains(&format!("driver on {}", head.name())), "{output}");
    assert!(output.contains(&format!("task on {}", worker.name())), "{output}");
    assert_eq!(done.number("/status/succeeded"), 1);
    assert!(job.attempts().is_none_or(|attempts| attempts[0].text("/logTail").contains("task on")));
}

#[test]
#[ignore = "slow"]
fn a_ready_cluster_takes_a_job_at_the_first_try() {
    let t = Test::end_to_end();
    let cluster = t.create(cluster("demo"));
    let dashboard = cluster.dashboard();

    cluster.wait_for("/status/state", "ready");

    assert_eq!(dashboard.post("/api/jobs/", &json!({"entrypoint": "true"})).code, 200);
}

#[test]
fn http_mode_passes_the_runtime_env_and_metadata() {
    let t = Test::end_to_end();
    let manifest = job("demo").mode("HTTPMode").entrypoint(r#"test "$MODE" = fast"#);
    let job =
        t.create(manifest.set("/spec/runtimeEnvYAML", "env_vars: {MODE: fast}").set("/spec/metadata/team", "search"));

    let done = job.wait_succeeded();

    assert_eq!(job.cluster().dashboard().job(done.text("/status/jobId"))["metadata"]["team"], "search");
    assert_eq!(t.list(Kind::JOB).len(), 0);
}

#[test]
fn sidecar_mode_submits_from_the_head_pod() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let job = t.create(script.drive(job("demo")).mode("SidecarMode").clean_up_after(0));
    job.wait_running();
    job.cluster().head().wait_for_output("the driver has started");

    script.exit(0);

    job.wait_succeeded();
    t.wait_for_no_ray_pods();
    assert_eq!((script.starts(), t.list(Kind::JOB).len()), (1, 0));
}

#[test]
#[ignore = "slow"]
fn a_job_runs_on_a_ray_that_demands_a_token() {
    let t = Test::end_to_end();
    let job = t.create(job("demo").token_auth().entrypoint("true"));

    job.wait_succeeded();

    assert_eq!(job.cluster().dashboard().without_token().get("/api/jobs/").code, 401);
}

#[test]
#[ignore = "slow"]
fn interactive_mode_follows_a_job_that_the_user_submits() {
    let t = Test::end_to_end();
    let job = t.create(job("demo").mode("InteractiveMode").without("/spec/entrypoint").clean_up_after(0));
    job.wait_for_state("Waiting");

    job.set("/spec/jobId", "mine");
    let submit = "ray job submit --address http://127.0.0.1:8265 --submission-id mine --no-wait -- true";
    t.kubectl(&["exec", job.cluster().head().name(), "--", "sh", "-c", submit]).ok();

    job.wait_succeeded();
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn verbatim_text_reaches_ray_byte_for_byte() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let note = "it's $HOME, `id`, \"$(PYTHONUNBUFFERED)\", $$ and \\n";
    let entrypoint = "cd /shared && printf %s \"$NOTE\" | cat >note;\necho 'é $(RAY_JOB_SUBMISSION_ID) $$'";
    let manifest = script.mount(job("demo")).annotate("rayward/entrypoint", "Verbatim").entrypoint(entrypoint);
    let env = json!({"env_vars": {"NOTE": note}});
    let job = t.create(manifest.set("/spec/runtimeEnvYAML", env.to_string()).set("/spec/metadata/note", note));

    let done = job.wait_succeeded();

    let record = job.cluster().dashboard().job(done.text("/status/jobId"));
    assert_eq!((record.text("/entrypoint"), record.text("/metadata/note")), (entrypoint, note));
    assert_eq!(record["runtime_env"]["env_vars"]["NOTE"], note);
    assert!(script.read("note").contains("`id`"), "the pipe ran on the head");
}
