use super::*;

#[test]
fn a_job_runs_once_and_keeps_its_history() {
    let mut bench = Bench::new(json!({}), json!({"rayward/log-tail-lines": "1"}));
    assert_eq!(bench.state(), "Initializing");
    bench.start_pods();
    assert_eq!(bench.state(), "Running/RUNNING");
    bench.finish(0);
    assert_eq!((bench.state().as_str(), bench.starts), ("Complete/SUCCEEDED", 1));
    assert!(bench.holds("Complete"));
    assert_eq!(bench.status()["attempts"][0]["logTail"], "two");
    let plan = bench.world.plan(Kind::RayJob, NAME);
    assert!(plan.questions.is_empty() && plan.wake_at.is_none() && plan.status.is_none(), "{plan:?}");
}

#[test]
fn the_stored_record_keeps_its_format() {
    let bench = Bench::running(json!({"shutdownAfterJobFinishes": true, "activeDeadlineSeconds": 9}), json!({}));
    let text = bench.world.all(Kind::RayJob)[0].meta.record.as_deref().unwrap();
    let head = bench.world.json(Kind::Pod, &bench.world.pods(Role::Head)[0]);
    let start = json!({
        "number": 1, "cause": "Initial", "time": "2026-01-01T00:00:00Z", "session": "1",
        "head": {"pod": head["metadata"]["name"], "uid": head["metadata"]["uid"], "restarts": 0},
    });
    let expected = json!({
        "v": 1, "uid": "uid-1", "starts": 1, "disruptions": 0, "wholeEntrypoint": true,
        "terms": {"backoffLimit": 0, "activeDeadline": 9, "cleanup": [{"on": "Any", "policy": "DeleteCluster", "ttl": 0}]},
        "attempt": {
            "cluster": bench.clusters()[0], "shared": false, "mode": "HTTPMode", "cause": "Initial", "resubmissions": 0, "start": start,
        },
    });
    assert_eq!(serde_json::from_str::<Value>(text).unwrap(), expected);
    let cluster = bench.world.all(Kind::RayCluster)[0];
    assert_eq!(cluster.meta.annotation(crate::keys::RECORD), None);
}

#[test]
fn the_submitter_runs_kuberays_command_with_its_defaults() {
    let fields = json!({
        "submissionMode": "K8sJobMode",
        "jobId": "id-1",
        "entrypoint": " python train.py --epochs 3\n",
        "runtimeEnvYAML": "env_vars:\n  MODE: \"fast\"\npip:\n  - numpy\n",
        "metadata": {"team": "search"},
        "entrypointNumCpus": 0.5,
        "entrypointResources": r#"{"licence": 1}"#,
    });
    let bench = Bench::running(fields, json!({"rayward/entrypoint": "Shell"}));
    let address = format!("{}-head-svc.ml.svc.cluster.local:8265", bench.clusters()[0]);
    let job = &bench.world.json(Kind::Job, NAME)["spec"];
    let container = &job["template"]["spec"]["containers"][0];
    let command = [
        "submit",
        r#"--runtime-env-json "{\"env_vars\":{\"MODE\":\"fast\"},\"pip\":[\"numpy\"]}""#,
        r#"--metadata-json "{\"team\":\"search\"}" --submission-id id-1 --entrypoint-num-cpus 0.500000"#,
        r#"--entrypoint-resources "{\"licence\": 1}" -- python train.py --epochs 3"#,
    ];
    says(&container["args"][0], &[&command.join(" ")]);
    assert_eq!(container["command"], json!(["/bin/bash", "-ce", "--"]));
    assert_eq!(container["env"][1], json!({"name": "RAY_DASHBOARD_ADDRESS", "value": address}));
    assert_eq!(container["resources"]["requests"], json!({"cpu": "500m", "memory": "200Mi"}));
    assert_eq!((&job["backoffLimit"], &job["template"]["spec"]["restartPolicy"]), (&json!(2), &json!("Never")));
}

#[test]
fn the_default_submitter_can_run_wherever_the_head_can() {
    let needs = json!({"tolerations": [{"key": "pool", "value": "ml"}], "imagePullSecrets": [{"name": "registry"}]});
    let cluster = json!({"headGroupSpec": {"template": {"spec": needs}}});
    let own = json!({"spec": {"containers": [{"name": "mine", "image": "mine"}]}});
    for (template, expected) in [(Value::Null, needs), (own, json!({}))] {
        let fields =
            json!({"submissionMode": "K8sJobMode", "rayClusterSpec": cluster, "submitterPodTemplate": template});
        let bench = Bench::running(fields, json!({}));
        let pod = &bench.world.json(Kind::Job, NAME)["spec"]["template"]["spec"];
        for field in ["tolerations", "imagePullSecrets"] {
            assert_eq!(pod[field], expected[field]);
        }
    }
}

#[test]
fn a_job_that_began_under_the_submitters_shell_keeps_its_meaning() {
    for (is_old, entrypoint, has_shell) in [(false, "a && b", false), (true, "a && b", true), (true, r"a \$B", false)] {
        let mut bench = Bench::running(json!({"submissionMode": "K8sJobMode", "entrypoint": entrypoint}), json!({}));
        let mut record = bench.world.record(Kind::RayJob, NAME).unwrap();
        if is_old {
            record.as_object_mut().unwrap().remove("wholeEntrypoint").unwrap();
            bench.world.set_record(Kind::RayJob, NAME, Some(&record));
        }
        bench.world.remove(Kind::Job, NAME);
        bench.run();
        let script = &bench.world.json(Kind::Job, NAME)["spec"]["template"]["spec"]["containers"][0]["args"][0];
        assert_eq!(script.as_str().unwrap().contains(entrypoint), has_shell, "{script}");
    }
}

#[test]
fn a_retry_waits_for_the_old_pods_and_then_for_its_delay() {
    let mut bench = Bench::running(json!({"backoffLimit": 1}), json!({"rayward/retry-delay": "10s"}));
    let first = bench.clusters();
    bench.finish(1);
    assert_eq!((bench.state().as_str(), bench.clusters().len()), ("Retrying/FAILED/AppFailed", 0));
    says(&bench.status()["message"], &["exit 1", "waiting for"]);
    bench.collect_pods();
    bench.wait(9);
    assert_eq!(bench.clusters().len(), 0);
    bench.wait(1);
    assert_ne!(bench.clusters(), first);
    bench.start_pods();
    bench.finish(1);
    assert_eq!((bench.state().as_str(), &bench.status()["failed"]), ("Failed/FAILED/AppFailed", &json!(2)));
}

#[test]
fn a_listed_exit_code_is_not_retried() {
    let mut bench = Bench::running(json!({"backoffLimit": 3}), json!({"rayward/no-retry-exit-codes": "42"}));
    bench.finish(42);
    assert_eq!(bench.state(), "Failed/FAILED/AppFailed");
}

#[test]
fn suspended_waits_for_the_pods_but_not_forever() {
    let mut bench = Bench::running(json!({"shutdownAfterJobFinishes": true}), json!({}));
    bench.edit(json!({"suspend": true}));
    for pod in [bench.world.pods(Role::Head), bench.world.pods(Role::Worker)].concat() {
        bench.world.terminate(&pod, 30);
    }
    bench.wait(59);
    assert_eq!(bench.state(), "Suspending/RUNNING");
    bench.wait(1);
    assert_eq!(bench.state(), "Suspended");
    bench.collect_pods();
    bench.edit(json!({"suspend": false}));
    bench.start_pods();
    assert_eq!((bench.starts, &bench.status()["attempts"][1]["cause"]), (2, &json!("Resume")));
}

#[test]
fn an_invalid_new_job_starts_when_it_is_fixed() {
    let mut bench = Bench::new(json!({"backoffLimit": -1}), json!({}));
    assert_eq!((bench.state().as_str(), bench.clusters().len()), ("ValidationFailed//ValidationFailed", 0));
    bench.edit(json!({"backoffLimit": 0}));
    assert_eq!(bench.state(), "Initializing");
}

#[test]
fn a_running_job_of_kuberays_is_adopted_without_a_new_start() {
    let mut bench = Bench::running(json!({}), json!({}));
    let forget = json!({"metadata": {"annotations": {crate::keys::RECORD: null}}, "status": {"attempts": null, "conditions": null}});
    bench.world.set_record(Kind::RayJob, NAME, None);
    bench.world.patch(Kind::RayJob, NAME, forget);
    bench.run();
    bench.finish(0);
    assert_eq!((bench.state().as_str(), bench.starts), ("Complete/SUCCEEDED", 1));
}
