//! The stand-in node and Ray on their own, with no operator.

use std::time::Duration;

use rayward_testkit::*;

use crate::pod_outlines::*;

fn bare_pod(name: &str, restart_policy: &str) -> Manifest {
    let spec = json!({"restartPolicy": restart_policy, "containers": [{"name": "main", "image": ray_image()}]});
    object(Kind::POD, name).set("/spec", spec)
}

fn head(name: &str) -> Manifest {
    let needs_no_token = bare_pod(name, "Always").set("/spec/containers/0/image", "rayproject/ray:2.55.0");
    needs_no_token.label("ray.io/node-type", "head").label("ray.io/cluster", "demo")
}

#[track_caller]
fn expect(pod: &Resource, outline: &str) {
    pod.wait(&format!("shows `{outline}`"), |pod| pod::outline(pod) == outline);
}

#[test]
fn held_pods_look_as_on_a_real_node_and_start_when_released() {
    let t = Setup::control_plane().without_operator().start();
    let with_init = |pod: Manifest| pod.set("/spec/initContainers/-", json!({"name": "setup", "image": ray_image()}));
    let cases = [
        (bare_pod("unschedulable", "Always"), Hold::Unschedulable, UNSCHEDULABLE),
        (bare_pod("image", "Always"), Hold::ImagePull, IMAGE_PULL),
        (bare_pod("config", "Always"), Hold::MissingConfigMap, CONFIG_ERROR),
        (bare_pod("unready", "Always"), Hold::NotReady, NOT_READY),
        (bare_pod("crashing", "Always"), Hold::Crashing, CRASH_LOOP),
        (with_init(bare_pod("init", "Always")), Hold::FailingInitContainer, INIT_FAILING),
    ];
    let pods = cases.map(|(manifest, hold, outline)| {
        t.node().hold(Pods::Named(manifest.json().name().into()), hold);
        let pod = t.create(manifest);
        expect(&pod, outline);
        pod
    });
    t.node().hold(Pods::Named("init-once".into()), Hold::FailingInitContainer);
    expect(&t.create(with_init(bare_pod("init-once", "Never"))), INIT_FAILED);

    t.node().release();
    for pod in pods {
        pod.wait("is ready", pod::is_ready);
    }
}

#[test]
fn struck_pods_look_as_on_a_real_node() {
    let t = Setup::control_plane().without_operator().start();
    let cases = [
        ("Never", Fault::Exit { container: 0, code: 0 }, SUCCEEDED),
        ("Never", Fault::Exit { container: 0, code: 3 }, FAILED),
        ("Never", Fault::OomKilled, OOM_KILLED),
        ("OnFailure", Fault::OomKilled, OOM_RESTARTED),
        ("Always", Fault::Evicted, EVICTED),
    ];
    for (number, (policy, fault, outline)) in cases.into_iter().enumerate() {
        let pod = t.create(bare_pod(&format!("pod-{number}"), policy));
        expect(&pod, RUNNING);
        t.node().strike(&pod, fault);
        assert_eq!(pod::outline(&pod.get()), outline);
    }
}

#[test]
fn deleted_pods_go_unless_held_or_on_a_lost_node() {
    let t = Setup::control_plane().without_operator().start();
    let history = t.record(Kind::POD);
    let [preempted, slow] = ["preempted", "slow"].map(|name| t.create(bare_pod(name, "Always")));
    let lost = t.create(head("lost"));
    t.node().hold(Pods::Named("slow".into()), Hold::Termination);
    expect(&slow, RUNNING);

    slow.delete();
    t.node().strike(&lost, Fault::NodeLost);
    t.node().strike(&preempted, Fault::Preempted);
    preempted.wait_gone();
    let last_seen = history.first(|change| change.deleted).object;
    assert_eq!(last_seen.condition("DisruptionTarget")["reason"], "PreemptionByScheduler");
    t.steadily("the other two stay", || t.list(Kind::POD).len() == 2);

    t.node().release();
    slow.wait_gone();
    expect(&lost, "Running; terminating; not Ready; DisruptionTarget DeletionByTaintManager; main: running");
    let node = t.request("GET", &format!("/api/v1/nodes/{}", lost.get().text("/spec/nodeName")), &Value::Null).unwrap();
    assert_eq!(node.condition("Ready")["status"], "Unknown");
    assert_eq!(history.most_at_once(Json::name), 3);
}

#[test]
fn a_restarted_head_has_a_new_session_and_no_jobs() {
    let t = Setup::control_plane().without_operator().start();
    let head = t.create(head("head"));
    let dashboard = DashboardClient::new(&head.wait_for_text("/status/podIP"));
    let session = || dashboard.get("/api/version").json()["session_name"].clone();
    let first = session();
    dashboard.post("/api/jobs/", &json!({"entrypoint": "work", "submission_id": "a"}));

    t.node().strike(&head, Fault::OomKilled);

    assert_ne!(session(), first);
    assert_eq!(dashboard.get("/api/jobs/a").code, 404);
    assert!(!t.driver(1).is_running());
}

#[test]
fn a_dashboard_can_hang_refuse_and_lose_replies() {
    let t = Setup::control_plane().without_operator().start();
    let dashboard = DashboardClient::new(&t.create(head("head")).wait_for_text("/status/podIP"));
    let submit = |client: &DashboardClient| client.call("POST", "/api/jobs/", &json!({"entrypoint": "work"}));

    t.ray().dashboards(Dashboard::Hangs);
    let error = submit(&dashboard.with_timeout(Duration::from_secs(1))).unwrap_err();
    assert!(error.to_string().contains("deadline"), "{error}");

    t.ray().dashboard_of("demo", Dashboard::Refuses);
    t.until("the port is closed", || format!("{:?}", dashboard.call("GET", "/", &Value::Null)).contains("refused"));
    let before = t.ray().starts();

    t.ray().dashboards(Dashboard::LosesSubmitReplies);
    t.until("the port is open", || dashboard.call("GET", "/", &Value::Null).is_ok());
    assert!(submit(&dashboard).is_err());
    assert_eq!(t.ray().starts(), before + 1);
}

#[test]
fn a_job_pod_runs_its_command_against_whichever_head_the_service_selects() {
    let t = Setup::control_plane().without_operator().start();
    let auth = json!([
        {"name": "RAY_AUTH_MODE", "value": "token"},
        {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "auth_token"}}},
    ]);
    let head = t.create(head("head").set("/spec/containers/0/env", auth.clone()));
    expect(&head, CONFIG_ERROR);
    t.create(object(Kind::SECRET, "token").set("/stringData/auth_token", "sesame"));
    let service = json!({"selector": {"ray.io/cluster": "demo"}, "ports": [{"name": "dashboard", "port": 8265}]});
    t.create(object(Kind::SERVICE, "head").label("ray.io/node-type", "head").set("/spec", service));
    let address = format!("http://head.{}.svc.cluster.local:8265", t.namespace());
    let script =
        format!("until ray job submit --address {address} -- echo '$(RAY_AUTH_MODE) $$(RAY_AUTH_MODE)'; do :; done");
    let submitter = t.create(
        object(Kind::JOB, "submitter")
            .set("/spec/template", submitter_template())
            .set("/spec/template/spec/containers/0/env", auth)
            .set("/spec/template/spec/containers/0/command", json!(["bash", "-c", script])),
    );

    assert_eq!(t.driver(1).request()["entrypoint"], r#"echo "token $(RAY_AUTH_MODE)""#);
    assert_eq!(DashboardClient::new(&head.wait_for_text("/status/podIP")).get("/api/jobs/").code, 401);
    let pod = submitter.running_submitter(None);
    t.node().strike(&head, Fault::OomKilled);
    t.driver(2).print("all done").succeed();

    submitter.wait_for("/status/succeeded", 1);
    assert!(pod.output().contains("all done"));
    assert_eq!((t.ray().starts(), t.ray().most_running_at_once()), (2, 1));
}
