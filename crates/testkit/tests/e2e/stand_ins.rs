//! Proof that the control-plane tier's stand-ins behave as the real kubelet and real Ray do.

use rayward_testkit::*;

use crate::pod_outlines::*;

fn bare_pod(name: &str, restart_policy: &str, script: &str) -> Manifest {
    let container = json!({"name": "main", "image": ray_image(), "command": ["bash", "-c", script]});
    let spec = json!({"restartPolicy": restart_policy, "terminationGracePeriodSeconds": 1, "containers": [container]});
    object(Kind::POD, name).set("/spec", spec)
}

#[test]
#[ignore = "slow"]
fn the_real_node_shows_pods_as_the_stand_in_does() {
    let t = Setup::end_to_end().without_operator().start();
    let idle = |name, policy| bare_pod(name, policy, "sleep infinity");
    let failing_init = json!({"name": "setup", "image": ray_image(), "command": ["false"]});
    let with_scratch = |pod: Manifest| {
        pod.set("/spec/volumes/-", json!({"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}))
            .set("/spec/containers/0/volumeMounts/-", json!({"name": "scratch", "mountPath": "/scratch"}))
    };
    let greedy = |name, policy| {
        let script = "[ -e /scratch/again ] && sleep infinity; touch /scratch/again; sleep 2; exec tail /dev/zero";
        with_scratch(bare_pod(name, policy, script)).set("/spec/containers/0/resources/limits/memory", "32Mi")
    };
    let cases = [
        (idle("running", "Always"), RUNNING),
        (idle("unready", "Always").set("/spec/containers/0/readinessProbe/tcpSocket/port", 1), NOT_READY),
        (bare_pod("succeeded", "Never", "exit 0"), SUCCEEDED),
        (bare_pod("failed", "Never", "exit 3"), FAILED),
        (bare_pod("crashing", "Always", "exit 1"), CRASH_LOOP),
        (idle("unschedulable", "Always").set("/spec/containers/0/resources/requests/cpu", "9999"), UNSCHEDULABLE),
        (idle("image", "Always").set("/spec/containers/0/image", crate::MISSING_IMAGE), IMAGE_PULL),
        (idle("config", "Always").set("/spec/containers/0/envFrom/-/configMapRef/name", "settings"), CONFIG_ERROR),
        (idle("init", "Always").set("/spec/initContainers/-", failing_init.clone()), INIT_FAILING),
        (idle("init-once", "Never").set("/spec/initContainers/-", failing_init), INIT_FAILED),
        (greedy("oom", "Never"), OOM_KILLED),
        (greedy("oom-once", "OnFailure"), OOM_RESTARTED),
        (with_scratch(bare_pod("evicted", "Always", "head -c 2M /dev/zero >/scratch/full; sleep infinity")), EVICTED),
    ];
    let history = t.record(Kind::POD);

    for (pod, outline) in cases.map(|(manifest, outline)| (t.create(manifest), outline)) {
        // The kubelet may remove an evicted container before it has read how that ended.
        let lost = "ContainerStatusUnknown 137 after ContainerStatusUnknown 137";
        let shown =
            |object: &Value| object.name() == pod.name() && pod::outline(object).replace(lost, "Error 137") == outline;
        t.until(&format!("{pod} has shown `{outline}`"), || history.count(shown) == 1);
    }
}

#[test]
fn real_ray_replies_as_the_stand_in_does() {
    let t = Setup::end_to_end().without_operator().start();
    let start =
        "ray start --head --block --dashboard-host=0.0.0.0 --num-cpus=0 --no-monitor --object-store-memory=78643200";
    let head = t.create(
        object(Kind::POD, "head")
            .set("/spec", pod_template()["spec"].take())
            .set("/spec/terminationGracePeriodSeconds", 1)
            .set("/spec/containers/0/command", json!(["bash", "-c", start]))
            .set("/spec/containers/0/env/-", json!({"name": "RAY_AUTH_MODE", "value": "token"}))
            .set("/spec/containers/0/env/-", json!({"name": "RAY_AUTH_TOKEN", "value": "sesame"})),
    );
    head.wait_for_output("Ray runtime started");
    let real = DashboardClient::new(&head.wait_for_text("/status/podIP"));
    let _stand_in = t.ray().start_head("demo", "127.82.65.1:8265".parse().unwrap(), Some("sesame".into()));

    let from_real = converse(&t, &real, |_, _| {});
    let from_stand_in =
        converse(&t, &DashboardClient::new("127.82.65.1"), |number, code| t.driver(number).print("hello").exit(code));

    let differences: Vec<_> =
        from_stand_in.iter().zip(&from_real).filter(|(stand_in, real)| stand_in != real).collect();
    assert!(differences.is_empty(), "the stand-in comes first: {differences:#?}");
}

/// Uses every route that the stand-in has. `end_driver` does for the stand-in what the entrypoint does on real Ray.
fn converse(t: &Test, anonymous: &DashboardClient, end_driver: impl Fn(usize, i32)) -> Vec<String> {
    let ray = anonymous.with_token("sesame");
    let submit = |body: Value| ray.post("/api/jobs/", &body);
    let once = |id: &str, status: &str| {
        t.wait(&format!("job {id} is {status}"), || {
            Some(ray.get(&format!("/api/jobs/{id}"))).filter(|r| r.json()["status"] == status)
        })
    };
    let full = json!({
        "submission_id": "good", "entrypoint": "echo hello", "metadata": {"team": "search"},
        "runtime_env": {"env_vars": {"MODE": "fast"}}, "entrypoint_num_cpus": null,
    });
    t.until("the dashboard answers", || {
        anonymous.call("GET", "/api/gcs_healthz", &Value::Null).is_ok_and(|r| r.code == 200)
    });
    let mut replies = vec![
        ("health needs no token", anonymous.get("/api/gcs_healthz")),
        ("no token", anonymous.get("/api/version")),
        ("wrong token", anonymous.with_token("guess").get("/api/jobs/")),
        ("version", anonymous.with_token_in("x-ray-authorization", "sesame").get("/api/version")),
        ("no jobs", ray.get("/api/jobs/")),
        ("unknown route", ray.get("/api/nothing")),
        ("unknown job", ray.get("/api/jobs/no%20body")),
        ("unknown job's logs", ray.get("/api/jobs/nobody/logs")),
        ("unknown job's stop", ray.post("/api/jobs/nobody/stop", &Value::Null)),
        ("no entrypoint", submit(json!({"submission_id": "bad"}))),
        ("unknown field", submit(json!({"entrypoint": "true", "colour": "red"}))),
        ("wrong type", submit(json!({"entrypoint": "true", "metadata": {"count": 1}}))),
        ("submit", submit(full.clone())),
        ("duplicate", submit(full)),
        ("submit a failing job", submit(json!({"submission_id": "failing", "entrypoint": "echo hello; exit 3"}))),
        ("submit an endless job", submit(json!({"submission_id": "endless", "entrypoint": "sleep 600"}))),
    ];
    end_driver(1, 0);
    end_driver(2, 3);
    let node = once("failing", "FAILED").json().text("/driver_node_id").to_owned();
    let log_file = |query: &str, expected: &str| {
        let reply = ray.get(&format!("/api/v0/logs/file?{query}"));
        Reply { body: format!("{expected}: {}", reply.body.contains(expected)), ..reply }
    };
    // Now and then Ray loses its agent's error, and tells of an empty file.
    let no_file = t.wait("Ray refuses a file that is not there", || {
        Some(log_file(&format!("node_id={node}&filename=none"), "A file is not found")).filter(|it| it.code != 200)
    });
    // Ray's line that names the entrypoint may land after the output of a quick one.
    let tail = ray.get(&format!("/api/v0/logs/file?node_id={node}&filename=job-driver-failing.log&lines=2"));
    let last_lines: Vec<_> = tail.body.lines().filter(|line| !line.starts_with("Running entrypoint")).collect();
    replies.extend([
        ("succeeded", once("good", "SUCCEEDED")),
        ("failed", once("failing", "FAILED")),
        ("logs", ray.get("/api/jobs/failing/logs")),
        ("last lines", Reply { body: last_lines.join("\n"), ..tail }),
        ("no such file", no_file),
        ("no node", log_file("submission_id=failing", "hello")),
        ("running", once("endless", "RUNNING")),
        ("stop", ray.post("/api/jobs/endless/stop", &Value::Null)),
        ("stopped", once("endless", "STOPPED")),
    ]);
    replies.iter().map(|(step, reply)| format!("{step}: {} {}", reply.code, essence(reply))).collect()
}

/// A reply without what differs from run to run: times, addresses, Ray's own log lines and tracebacks.
fn essence(reply: &Reply) -> String {
    if reply.body.starts_with("Traceback") {
        return format!("traceback, duplicate: {}", reply.body.contains("already exists"));
    }
    let Value::Object(mut fields) = reply.json() else { return reply.body.clone() };
    for (name, value) in &mut fields {
        match (name.as_str(), &*value) {
            ("start_time" | "end_time", Value::Number(_)) => *value = json!("a time"),
            ("session_name" | "ray_commit" | "driver_node_id" | "driver_agent_http_address", Value::String(_)) => {
                *value = json!("a text");
            }
            ("logs" | "message", Value::String(text)) => {
                *value = text.lines().filter(|line| !is_rays_own(line)).collect()
            }
            _ => {}
        }
    }
    Value::Object(fields).to_string()
}

fn is_rays_own(log_line: &str) -> bool {
    log_line.contains("\tINFO ") || log_line.starts_with("Running entrypoint")
}
