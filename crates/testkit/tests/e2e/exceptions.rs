//! The exception that ended a real driver leads its job's message.

use rayward_testkit::*;

/// A task fails, and the driver has much to say as it exits.
pub const NOISY_FAILURE: &str = r#"
import atexit, ray
atexit.register(lambda: [print("shutting down part", n, "." * 100) for n in range(150)])
@ray.remote(num_cpus=0)
def train(): raise ValueError("bad batch size")
ray.get(train.remote())
"#;
const ENTRYPOINT: &str = "python /shared/main.py";

fn leads_in(mode: &str) {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    script.write("main.py", NOISY_FAILURE);
    let manifest = script.mount(job("demo")).mode(mode).entrypoint(ENTRYPOINT);
    let job = t.create(if mode == "InteractiveMode" { manifest.without("/spec/entrypoint") } else { manifest });
    if mode == "InteractiveMode" {
        job.wait_for_state("Waiting");
        job.set("/spec/jobId", "mine");
        let body = json!({"entrypoint": ENTRYPOINT, "submission_id": "mine"});
        assert_eq!(job.cluster().dashboard().post("/api/jobs/", &body).code, 200);
    }

    let failed = job.wait_failed("AppFailed");

    let message = failed.text("/status/message");
    assert!(message.starts_with("ValueError: bad batch size\nJob entrypoint command failed"), "{message}");
    assert_eq!(message.matches("ValueError").count(), 1, "Ray's own lines lack it: {message}");
    let screen = run(&rayward_binary(), &["status", "-n", t.namespace(), "demo"], "").ok();
    assert_eq!(screen.lines().nth(2), Some("┃ ValueError: bad batch size"), "{screen}");
}

#[test]
#[ignore = "slow"]
fn in_k8s_job_mode() {
    leads_in("K8sJobMode");
}

#[test]
#[ignore = "slow"]
fn in_http_mode() {
    leads_in("HTTPMode");
}

#[test]
#[ignore = "slow"]
fn in_sidecar_mode() {
    leads_in("SidecarMode");
}

#[test]
#[ignore = "slow"]
fn in_interactive_mode() {
    leads_in("InteractiveMode");
}
