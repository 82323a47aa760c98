use rayward_core::ray::{Activity, Host, RayCall, RayError, RayReply};
use rayward_core::time::Timestamp;
use serde_json::{Value, json};

use crate::mock::{Dashboard, VERSION};

const HEALTHY: (&str, u16, &str) = ("GET /api/gcs_healthz", 200, "success");

fn listing(items: Value, flaw: Option<(&str, Value)>) -> String {
    let count = items.as_array().unwrap().len();
    let mut listing = json!({
        "result": items, "total": count, "num_after_truncation": count, "num_filtered": count,
        "partial_failure_warning": "", "warnings": null,
    });
    if let Some((field, value)) = flaw {
        listing[field] = value;
    }
    json!({"result": true, "msg": "", "data": {"result": listing}}).to_string()
}

fn nodes() -> String {
    let node = |id: &str, last: u8, state| {
        let ip = format!("10.0.0.{last}");
        json!({"node_id": id, "node_ip": ip, "state": state, "is_head_node": id.contains("head")})
    };
    let nodes = json!([
        node("old-head", 1, "DEAD"),
        node("idle", 10, "ALIVE"),
        node("head", 2, "ALIVE"),
        node("with-task", 3, "ALIVE"),
        node("with-actor", 4, "ALIVE"),
        node("beside-the-actor", 4, "ALIVE"),
    ]);
    listing(nodes, None)
}

#[tokio::test]
async fn a_session_needs_a_healthy_gcs() {
    let healthy = Dashboard::with(&[HEALTHY, VERSION]).await;
    assert_eq!(healthy.call(RayCall::Session).await, Ok(RayReply::Session("s1".into())));
    let sick = Dashboard::with(&[("GET /api/gcs_healthz", 503, "failed"), VERSION]).await;
    assert_eq!(sick.call(RayCall::Session).await, Err(RayError::Refused { status: 503, message: "failed".into() }));
}

#[tokio::test]
async fn an_old_rays_session_is_its_living_head() {
    let version = ("GET /api/version", 200, r#"{"version": "4", "ray_version": "2.9.3"}"#);
    let dashboard = Dashboard::with(&[HEALTHY, version, ("GET /api/v0/nodes", 200, &nodes())]).await;
    assert_eq!(dashboard.call(RayCall::Session).await, Ok(RayReply::Session("head".into())));
    let headless = Dashboard::with(&[HEALTHY, version, ("GET /api/v0/nodes", 200, &listing(json!([]), None))]).await;
    assert!(headless.call(RayCall::Session).await.is_err());
}

#[tokio::test]
async fn nodes_are_idle_only_by_a_whole_listing() {
    for flaw in [
        None,
        Some(("total", json!(9))),
        Some(("num_after_truncation", json!(10_000))),
        Some(("num_filtered", json!(9))),
        Some(("partial_failure_warning", json!("a node did not answer"))),
        Some(("warnings", json!(["the GCS is overloaded"]))),
    ] {
        // For tasks, `total` counts the finished ones that the GCS has dropped.
        let is_whole = flaw.as_ref().is_none_or(|(field, _)| *field == "total");
        let expected =
            [2, 10].into_iter().filter(|_| is_whole).map(|last| Host::Address([10, 0, 0, last].into())).collect();
        let dashboard = Dashboard::with(&[
            ("GET /api/v0/nodes", 200, &nodes()),
            ("GET /api/v0/tasks", 200, &listing(json!([{"node_id": "with-task"}, {"node_id": null}]), flaw)),
            ("GET /api/v0/actors", 200, &listing(json!([{"node_id": "with-actor"}]), None)),
        ])
        .await;
        assert_eq!(dashboard.call(RayCall::IdleNodes).await, Ok(RayReply::IdleNodes(expected)));
        let Ok(RayReply::Workers(workers)) = dashboard.call(RayCall::Workers).await else { panic!("no workers") };
        let seen: Vec<_> = workers.iter().map(|it| (&*it.node, it.running.map(|it| (it.tasks, it.actors)))).collect();
        let all = [("with-task", (1, 0)), ("beside-the-actor", (0, 0)), ("with-actor", (0, 1)), ("idle", (0, 0))];
        assert_eq!(seen, all.map(|(node, running)| (node, is_whole.then_some(running))));
    }
}

#[tokio::test]
async fn a_node_is_known_by_its_pod_and_only_else_by_its_address() {
    let node = |id: &str| json!({"raylet": {"nodeId": id, "instanceId": if id == "idle" { String::new() } else { format!("pod-{id}") }}});
    let summary = ["idle", "head", "with-task", "with-actor", "beside-the-actor"].map(node);
    let dashboard = Dashboard::with(&[
        ("GET /nodes", 200, &json!({"data": {"summary": summary}}).to_string()),
        ("GET /api/v0/nodes", 200, &nodes()),
        ("GET /api/v0/tasks", 200, &listing(json!([{"node_id": "with-task"}]), None)),
        ("GET /api/v0/actors", 200, &listing(json!([{"node_id": "with-actor"}]), None)),
    ])
    .await;
    let idle =
        [Host::Pod("pod-beside-the-actor".into()), Host::Pod("pod-head".into()), Host::Address([10, 0, 0, 10].into())];
    assert_eq!(dashboard.call(RayCall::IdleNodes).await, Ok(RayReply::IdleNodes(idle.into())));
    for (node, pod) in [("head", "pod-head"), ("idle", ""), ("forgotten", "")] {
        assert_eq!(dashboard.call(RayCall::PodOf { node: node.into() }).await, Ok(RayReply::Text(pod.into())));
    }
    assert_eq!(dashboard.lines().iter().filter(|line| *line == "GET /nodes").count(), 5, "once more for a stale cache");
}

#[tokio::test]
async fn activity_counts_drivers_and_submitted_jobs() {
    let activity =
        |busy, ended| Some(RayReply::Activity(Activity { busy, last_active: Timestamp::from_second(ended).ok() }));
    for (driver, jobs, expected) in [
        ("INACTIVE", json!([]), activity(false, 5)),
        ("ACTIVE", json!([]), activity(true, 5)),
        ("INACTIVE", json!([{"status": "PENDING", "end_time": null}]), activity(true, 5)),
        ("INACTIVE", json!([{"status": "FAILED", "end_time": 7000}]), activity(false, 7)),
        ("ERROR", json!([]), None),
    ] {
        let activities = json!({"driver": {"is_active": driver, "last_activity_at": 5.0}}).to_string();
        let routes = [("GET /api/component_activities", 200, &*activities), ("GET /api/jobs/", 200, &jobs.to_string())];
        assert_eq!(Dashboard::with(&routes).await.call(RayCall::Activity).await.ok(), expected, "{driver} {jobs}");
    }
}

#[tokio::test]
async fn serve_is_read_deployed_and_probed() {
    let status = json!({"target_capacity": 40, "applications": {"app": {
        "status": "DEPLOYING", "message": "", "deployments": {"model": {"status": "UPDATING", "message": "starting"}},
    }}});
    let dashboard = Dashboard::with(&[
        ("GET /api/serve/applications/", 200, &status.to_string()),
        ("PUT /api/serve/applications/", 200, ""),
        ("GET /-/healthz", 200, "success"),
    ])
    .await;
    let Ok(RayReply::Serve(serve)) = dashboard.call(RayCall::ServeStatus).await else { panic!("no status") };
    assert_eq!((serve.target_capacity, serve.applications["app"].status.as_str()), (Some(40.0), "DEPLOYING"));
    let model = &serve.applications["app"].serve_deployment_statuses["model"];
    assert_eq!((&*model.status, &*model.message), ("UPDATING", "starting"));
    assert_eq!(dashboard.call(RayCall::ServeDeploy { body: "{}".into() }).await, Ok(RayReply::Done));
    assert_eq!(dashboard.call(RayCall::ServeProxyHealth).await, Ok(RayReply::Done));
    let seen = dashboard.seen.lock().unwrap();
    assert_eq!(seen[1].body, "{}");
    assert!(!seen[2].headers.contains_key("x-ray-authorization"));
}
