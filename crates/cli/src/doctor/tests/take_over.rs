use rayward_api::JobStatus;

use super::*;
use crate::doctor::report::{Holdings, Verdict};
use crate::doctor::{display, source};

fn driver(status: JobStatus) -> Option<JobInfo> {
    let (start_time, end) = (EARLIER.parse().ok(), "2026-01-01T11:30:00Z".parse().ok());
    Some(JobInfo { status, start_time, end_time: end.filter(|_| status.is_terminal()), ..JobInfo::default() })
}

fn of_check(report: &Report, wanted: &str) -> Vec<String> {
    told(report, |check, _| check == wanted)
}

#[test]
fn a_job_whose_driver_has_ended_is_stuck_and_its_cluster_would_go() {
    let mut cluster = Cluster::with_job();
    cluster.put("rayjobs", "demo", json!({"spec": {"shutdownAfterJobFinishes": true}}));
    cluster.driver = driver(JobStatus::Running);
    assert_lines(&of_check(&cluster.examine(), "stuck"), &[]);

    cluster.driver = driver(JobStatus::Succeeded);
    let report = cluster.examine();
    assert_lines(&of_check(&report, "stuck"), &["RayJob ml/demo*SUCCEEDED 30 min ago*make it Complete"]);
    assert_eq!(report.findings[0].holds, Some(Holdings { pods: 2, gpus: 4 }));
    assert!(of_check(&report, "change").iter().any(|line| line.contains("delete RayCluster demo-c")), "{report:#?}");
}

#[test]
fn a_job_that_cannot_start_names_the_cause() {
    let mut cluster = Cluster::with_job();
    let waiting =
        json!({"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}});
    let status = json!({"phase": "Pending", "conditions": [], "containerStatuses": [waiting]});
    cluster.put("pods", "worker", json!({"status": status})).put("jobs", "demo", Value::Null);
    cluster.put("rayclusters", "demo-c", json!({"status": {"state": null}}));
    cluster.put("rayjobs", "demo", json!({"status": {"jobDeploymentStatus": "Initializing", "jobStatus": null}}));
    cluster.put(
        "services",
        "demo-c-head-svc",
        json!({"metadata": {"ownerReferences": owned_by("RayCluster", "demo-c")}}),
    );
    assert_lines(&of_check(&cluster.examine(), "stuck"), &["began 60 min ago*worker*no such image"]);
}

#[test]
fn what_would_change_ray_is_reported_and_never_sent() {
    let mut cluster = Cluster::with_job();
    cluster.put("rayjobs", "demo", json!({"spec": {"activeDeadlineSeconds": 60}}));
    cluster.driver = driver(JobStatus::Running);
    let changes = of_check(&cluster.examine(), "change").join("\n");
    assert!(changes.contains("make it Failed") && changes.contains("stop the driver"), "{changes}");
    assert!(!cluster.calls.borrow().is_empty() && cluster.calls.borrow().iter().all(source::only_reads));
}

#[test]
fn leaks() {
    let failed = |spec| {
        let status = json!({"jobDeploymentStatus": "Failed", "reason": "DeadlineExceeded", "endTime": EARLIER});
        ("rayjobs", "demo", json!({"spec": spec, "status": status}))
    };
    let rule = json!({"policy": "DeleteCluster", "condition": {"jobStatus": "FAILED"}});
    let shutdown = |ttl| json!({"shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": ttl});
    let guest = json!({"status": {"jobDeploymentStatus": "Running", "rayClusterName": "demo-c"}});
    let labels = json!({keys::ORIGIN_KIND: "RayJob", keys::ORIGIN_NAME: "demo"});
    let orphan = |plural, name| (plural, name, json!({"metadata": {"ownerReferences": null, "labels": labels}}));
    let rejected = json!({"spec": {"backoffLimit": -1}, "status": {"jobDeploymentStatus": "ValidationFailed"}});
    for (edits, patterns) in [
        (vec![], vec![]),
        (vec![failed(json!({"deletionStrategy": {"deletionRules": [rule]}}))], vec!["Warning*skips*rayward/adopt=Now"]),
        (vec![failed(shutdown(0))], vec!["Warning*DeadlineExceeded*at once"]),
        (vec![failed(shutdown(7200))], vec![]),
        (vec![failed(json!({}))], vec!["Warning*no further clean-up*kubectl delete -n ml raycluster demo-c"]),
        (vec![failed(json!({})), ("rayjobs", "guest", guest)], vec![]),
        (vec![("rayjobs", "demo", rejected)], vec!["Warning*is ValidationFailed"]),
        (vec![("rayjobs", "demo", Value::Null), orphan("rayclusters", "demo-c")], vec!["owns it no more"]),
        (vec![("rayclusters", "demo-c", Value::Null), orphan("pods", "head"), orphan("pods", "worker")], vec!["gone"]),
    ] {
        let mut cluster = Cluster::with_job();
        edits.into_iter().for_each(|(plural, name, patch)| _ = cluster.put(plural, name, patch));
        let report = cluster.examine();
        assert_lines(&of_check(&report, "leak"), &patterns);
        let verdict = display::lines(&report, 120).last().unwrap().render(false);
        assert_eq!(verdict.ends_with("Leaked clusters hold 2 pods and 4 GPUs."), !patterns.is_empty(), "{verdict}");
    }
}

#[test]
fn what_waits_for_adoption_is_told_apart_from_what_happens_at_once() {
    let mut cluster = Cluster::with_cluster();
    cluster.pod("stale", "worker", "removed").put("pods", "worker", Value::Null);
    let metadata = json!({"ownerReferences": owned_by("RayCluster", "demo-c")});
    let spec = json!({"clusterIP": "None", "selector": {keys::CLUSTER: "demo-c"}});
    cluster.put("services", "demo-c-head-svc", json!({"metadata": metadata, "spec": spec}));
    let report = cluster.examine();
    assert_lines(&of_check(&report, "change"), &["Rayward would create 1 Pod"]);
    assert_lines(&of_check(&report, "left-undone"), &["delete Pod stale*raycluster demo-c rayward/adopt=Now"]);
}

#[test]
fn kuberays_wider_role_for_the_autoscaler_is_no_finding() {
    let mut cluster = Cluster::with_cluster();
    cluster.put("rayclusters", "demo-c", json!({"spec": {"enableInTreeAutoscaling": true}}));
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]}]);
    let metadata = json!({"ownerReferences": owned_by("RayCluster", "demo-c"), "labels": {keys::CLUSTER: "demo-c"}});
    cluster.put("roles", "demo-c", json!({"metadata": metadata, "rules": rules}));
    let told = told(&cluster.examine(), |_, _| true);
    assert!(told.iter().any(|it| it.contains("create RoleBinding demo-c")), "{told:?}");
    assert!(!told.iter().any(|it| it.contains("Role demo-c")), "{told:?}");
}

#[test]
fn a_spec_that_only_kuberay_accepts_is_an_error() {
    let mut cluster = Cluster::with_cluster();
    let group = &cluster_spec()["workerGroupSpecs"][0];
    cluster.put("rayclusters", "demo-c", json!({"spec": {"workerGroupSpecs": [group, group]}}));
    assert_lines(&of_check(&cluster.examine(), "invalid"), &["Error*spec.workerGroupSpecs[1].groupName"]);
}

#[test]
fn what_cannot_be_read_is_said_and_not_taken_for_a_fault() {
    let unchecked = |report: &Report| report.unchecked.iter().map(|it| it.message.clone()).collect::<Vec<_>>();
    let mut cluster = Cluster::with_job();
    let report = cluster.examine();
    assert_lines(&unchecked(&report), &["no answer from head pod ml/head: no route"]);
    assert_lines(&of_check(&report, "stuck"), &[]);

    cluster.forbidden.push("/pods");
    let report = cluster.examine();
    assert_lines(&unchecked(&report), &["cannot list pods*not judged*denied"]);
    assert_eq!((report.verdict, report.verdict as u8), (Verdict::Incomplete, 4));

    let mut cluster = Cluster::with_cluster();
    cluster.put("rayclusters", "demo-c", json!({"spec": {"rayVersion": "2.55.0", "authOptions": {"mode": "token"}}}));
    cluster.forbidden.push("/secrets");
    let report = cluster.examine();
    assert_lines(&unchecked(&report), &["cannot list secrets*in part"]);
    assert_lines(&told(&report, |_, _| true).into_iter().filter(|it| it.contains("Secret")).collect::<Vec<_>>(), &[]);

    // Nor is the job or the service that waits for such a cluster blamed.
    let token = json!({"rayVersion": "2.55.0", "authOptions": {"mode": "token"}});
    let mut with_job = Cluster::with_job();
    with_job.put("rayclusters", "demo-c", json!({"spec": token, "status": null})).put("pods", "head", Value::Null);
    with_job.put(
        "rayjobs",
        "demo",
        json!({"spec": {"rayClusterSpec": token}, "status": {"jobDeploymentStatus": "Initializing", "jobStatus": ""}}),
    );
    let mut with_service = Cluster::new();
    let spec = json!({"serveConfigV2": "applications: []", "rayClusterConfig": cluster_spec()});
    with_service.put(
        "rayservices",
        "demo",
        json!({"spec": spec, "status": {"pendingServiceStatus": {"rayClusterName": "demo-c"}}}),
    );
    with_service.put("rayservices", "demo", json!({"spec": {"rayClusterConfig": token}}));
    with_service.put(
        "rayclusters",
        "demo-c",
        json!({"metadata": {"ownerReferences": owned_by("RayService", "demo")}, "spec": cluster_spec()}),
    );
    with_service.put("rayclusters", "demo-c", json!({"spec": token}));
    for mut owned in [with_job, with_service] {
        owned.forbidden.push("/secrets");
        let mut told = told(&owned.examine(), |_, _| true);
        told.retain(|it| it.contains("Secret"));
        assert_lines(&told, &[]);
    }

    let mistyped = cluster.try_examine(|request| request.namespaces = vec!["m1".into()]);
    assert_eq!(mistyped.unwrap_err().to_string(), "there is no namespace \"m1\"");
}

#[test]
fn nothing_from_the_cluster_reaches_the_terminal_as_a_control_code() {
    let mut cluster = Cluster::with_cluster();
    let name = "\x1b]0;title\x07\u{9b}2J\r\nERROR forged";
    let group = json!({"groupName": "gpu", "template": template(), "scaleStrategy": {"workersToDelete": [name]}});
    cluster.put("rayclusters", "demo-c", json!({"spec": {"workerGroupSpecs": [group]}}));
    let text = crate::text::render(&display::lines(&cluster.examine(), 400), false);
    assert!(text.contains("forged") && !text.contains("\nERROR"), "{text}");
    assert!(!text.contains(|it: char| it.is_control() && it != '\n'), "{text:?}");
}
