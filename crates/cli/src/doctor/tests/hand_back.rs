use super::*;
use crate::doctor::report::Verdict;

type Edits<'a> = &'a [(&'a str, &'a str, Value)];

#[track_caller]
fn expect(mut cluster: Cluster, edits: Edits, flags: &[&str], patterns: &[&str]) {
    edits.iter().for_each(|(plural, name, patch)| _ = cluster.put(plural, name, patch.clone()));
    let flags = flags.iter().map(|flag| flag.to_string()).collect();
    let report = cluster.try_examine(|request| (request.hand_back, request.flags) = (true, flags)).unwrap();
    assert_lines(&told(&report, |_, severity| severity != Severity::Note), patterns);
    assert_eq!(report.verdict, if patterns.is_empty() { Verdict::Clear } else { Verdict::Findings }, "{report:#?}");
    assert_eq!(*cluster.calls.borrow(), []);
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

#[test]
fn clusters() {
    let cluster = |patch| ("rayclusters", "demo-c", patch);
    let spec = |spec| cluster(json!({"spec": spec}));
    let group = |more| {
        let mut group = cluster_spec()["workerGroupSpecs"][0].take();
        json::merge(&mut group, more);
        spec(json!({"workerGroupSpecs": [group]}))
    };
    let recreating =
        || cluster(json!({"metadata": {"generation": 2}, "spec": {"upgradeStrategy": {"type": "Recreate"}}}));
    let stamped = |version| ("pods", "head", annotated(keys::KUBERAY_VERSION, version));
    let dead_head = ("pods", "head", json!({"status": {"phase": "Failed"}}));
    let bad_cpu = json!({"template": {"spec": {"containers": [{"resources": {"limits": {"cpu": "1e1.5"}}}]}}});
    let finalizer = json!({"metadata": {"finalizers": ["ray.io/idle-termination-cleanup-finalizer"]}});
    let cases: &[(Edits, &[&str])] = &[
        (&[], &[]),
        (&[cluster(annotated("rayward/paused", "true"))], &["Error option*at once*rayward/paused-"]),
        (&[cluster(annotated("rayward/paused", "false"))], &[]),
        (&[cluster(annotated("rayward/retry-delay", "1m"))], &[]),
        (&[cluster(annotated("rayward/update-strategy", "RollingUpdate"))], &["Warning option*no worker"]),
        (&[cluster(finalizer)], &["Error finalizer"]),
        (&[spec(json!({"idleSuspend": true}))], &["Error idle-termination*\"suspend\":true"]),
        (&[spec(json!({"idleTerminationOptions": {"timeoutSeconds": 9}}))], &["Warning idle-termination"]),
        (&[("pods", "worker", json!({"metadata": {"ownerReferences": null}}))], &["Error foreign-pod*worker"]),
        (&[group(json!({"scaleStrategy": {"workersToDelete": ["db"]}}))], &["Error foreign-pod*db"]),
        (&[group(json!({"groupName": "headgroup"}))], &["Error surplus*the head"]),
        (&[group(bad_cpu)], &["Error invalid*no RayCluster at all"]),
        (&[recreating(), stamped("v1.7.0")], &["Error recreate*pod head ray.io/kuberay-version=rayward-1"]),
        (&[recreating(), stamped("rayward-1")], &[]),
        (&[cluster(annotated(keys::DISABLE_HEAD_RESTART, "true")), dead_head], &["Warning dead-head"]),
        (&[spec(json!({"managedBy": "kueue.x-k8s.io/multikueue", "idleSuspend": true}))], &[]),
    ];
    cases.iter().for_each(|(edits, patterns)| expect(Cluster::with_cluster(), edits, &[], patterns));

    let mut replaced = Cluster::with_cluster();
    replaced.pod("stuck", "worker", "gpu").put("pods", "stuck", json!({"metadata": {"deletionTimestamp": EARLIER}}));
    expect(replaced, &[], &[], &["Error surplus*group gpu"]);
}

#[test]
fn jobs() {
    let job = |patch| ("rayjobs", "demo", patch);
    let (spec, status) = (|spec| job(json!({"spec": spec})), |status| job(json!({"status": status})));
    let record =
        |attempt| job(annotated(keys::RECORD, &json!({"v": 1, "uid": "rayjobs-demo", "attempt": attempt}).to_string()));
    let finished = ("jobs", "demo", json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}));
    let http = || spec(json!({"submissionMode": "HTTPMode"}));
    let shared = || spec(json!({"clusterSelector": {keys::CLUSTER: "demo-c"}}));
    let ended = |result| status(json!({"jobDeploymentStatus": "Failed", "jobStatus": result, "endTime": NOW}));
    let on_failure = |policy| {
        let rule = json!({"policy": policy, "condition": {"jobStatus": "FAILED", "ttlSeconds": 600}});
        spec(json!({"deletionStrategy": {"deletionRules": [rule]}}))
    };
    let terms = json!({"cleanup": [{"on": "AppFailure", "policy": "DeleteCluster", "ttl": 600}]});
    let ours = || job(annotated(keys::RECORD, &json!({"v": 1, "uid": "rayjobs-demo", "terms": terms}).to_string()));
    let two = json!({"spec": {"containers": [{"name": "submit"}, {"name": "mesh"}]}});
    let exited = json!({"name": keys::SUBMITTER_CONTAINER, "state": {"terminated": {"exitCode": 0}}});
    let sidecar = (
        "pods",
        "head",
        json!({
            "spec": {"containers": [{"name": "ray"}, {"name": keys::SUBMITTER_CONTAINER}]},
            "status": {"containerStatuses": [exited]},
        }),
    );
    let waiting = job(json!({
        "spec": {"submissionMode": "InteractiveMode", "activeDeadlineSeconds": 9999},
        "status": {"jobDeploymentStatus": "Waiting"},
    }));
    let protected = |plural, name| (plural, name, annotated("rayward/protect-head", "true"));
    let cases: &[(Edits, &[&str])] = &[
        (&[], &[]),
        (&[("jobs", "demo", Value::Null)], &["Error submitter*for ever"]),
        (&[("jobs", "demo", Value::Null), http()], &[]),
        (&[finished], &["Error submitter*has finished"]),
        (&[spec(json!({"submissionMode": "SidecarMode"})), sidecar], &["Error submitter*has finished"]),
        (&[spec(json!({"submitterPodTemplate": two}))], &["Warning submitter*5 min"]),
        (&[record(json!({"cluster": "demo-c"}))], &[]),
        (&[record(json!({"cluster": "demo-c", "loss": {}}))], &["Error between-starts*was lost"]),
        (&[record(json!({"cluster": "demo-next"}))], &["Error between-starts*was lost"]),
        (&[("pods", "head", Value::Null)], &["Error between-starts*head is gone"]),
        (&[shared(), status(json!({"jobDeploymentStatus": "Suspending"}))], &["Error between-starts*shared cluster"]),
        (&[status(json!({"jobStatusCheckFailureStartTime": NOW}))], &["Error ray-unreachable"]),
        (&[waiting], &["Warning deadline"]),
        (&[shared(), spec(json!({"suspend": true}))], &["Error invalid*spec.suspend*ValidationFailed for good"]),
        (&[ours(), on_failure("DeleteCluster"), ended("RUNNING")], &["Warning clean-up*raycluster demo-c"]),
        (&[ours(), on_failure("DeleteCluster"), ended("FAILED")], &[]),
        (&[shared(), on_failure("DeleteSelf")], &["Warning clean-up*DeleteSelf"]),
        (&[protected("rayjobs", "demo"), protected("rayclusters", "demo-c")], &["Warning option RayJob"]),
        (&[job(annotated("rayward/retry-delay", "1m")), ended("FAILED")], &[]),
        (&[job(annotated("rayward/retention", "1h")), ended("FAILED")], &["Warning option*would stay"]),
    ];
    cases.iter().for_each(|(edits, patterns)| expect(Cluster::with_job(), edits, &[], patterns));
    let default = ["--default-option=rayward/on-head-loss=Fail"];
    expect(Cluster::with_job(), &[], &default, &["Warning option*the operator's default"]);
    expect(Cluster::with_job(), &[job(annotated("rayward/on-head-loss", "Resubmit"))], &default, &[]);
}

#[test]
fn services() {
    let serving = || {
        let mut cluster = Cluster::with_cluster();
        let status = json!({"observedGeneration": 1, "activeServiceStatus": {"rayClusterName": "demo-c"}});
        let spec = json!({"rayClusterConfig": cluster_spec(), "serveConfigV2": "applications: []"});
        cluster.put("rayservices", "demo", json!({"spec": spec, "status": status}));
        cluster.put("rayclusters", "demo-c", json!({"metadata": {"ownerReferences": owned_by("RayService", "demo")}}));
        cluster
    };
    let service = |patch| ("rayservices", "demo", patch);
    let pending = || service(json!({"status": {"pendingServiceStatus": {"rayClusterName": "demo-d"}}}));
    let live = |replicas, cpu| {
        let mut spec = cluster_spec();
        spec["workerGroupSpecs"][0]["replicas"] = replicas;
        spec["workerGroupSpecs"][0]["scaleStrategy"] = json!({});
        spec["headGroupSpec"]["template"]["metadata"] = json!({});
        spec["headGroupSpec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = cpu;
        ("rayclusters", "demo-c", json!({"spec": spec}))
    };
    let kuberays = ("rayclusters", "demo-c", annotated(keys::KUBERAY_VERSION, "v1.7.0"));
    let cases: &[(Edits, &[&str])] = &[
        (&[], &[]),
        (&[live(json!(1), json!("1000m"))], &[]),
        (&[live(json!(7), json!("1"))], &["Error overwrite*workerGroupSpecs[0].replicas from 7 to 1"]),
        (&[live(json!(7), json!("1")), kuberays], &[]),
        (&[pending()], &["Error upgrade*demo-d"]),
        (&[pending(), service(json!({"status": {"activeServiceStatus": null}}))], &["Warning upgrade*make another"]),
        (&[service(json!({"spec": {"serveConfigV2": "["}}))], &["Error invalid*serveConfigV2"]),
    ];
    cases.iter().for_each(|(edits, patterns)| expect(serving(), edits, &[], patterns));
}

#[test]
fn cron_jobs() {
    let hourly = || {
        let mut cluster = Cluster::new();
        let spec = json!({"schedule": "@hourly", "jobTemplate": {"rayClusterSpec": cluster_spec()}});
        cluster.put("raycronjobs", "demo", json!({"spec": spec, "status": {"lastScheduleTime": NOW}}));
        cluster
    };
    let cron = |patch| ("raycronjobs", "demo", patch);
    let cases: &[(Edits, &[&str])] = &[
        (&[], &[]),
        (&[cron(json!({"spec": {"suspend": true}}))], &["Warning missed-ticks*When it resumes"]),
        (&[cron(json!({"status": {"lastScheduleTime": "2026-01-01T06:00:00Z"}}))], &["Error missed-ticks*06:00"]),
        (&[cron(json!({"spec": {"schedule": "@every 20s"}}))], &["Warning schedule"]),
        (&[cron(annotated("rayward/concurrency-policy", "Forbid"))], &["Warning option*overlap"]),
    ];
    cases.iter().for_each(|(edits, patterns)| expect(hourly(), edits, &["--feature-gates=RayCronJob=true"], patterns));
    expect(hourly(), &[], &[], &["Error gate"]);
}
