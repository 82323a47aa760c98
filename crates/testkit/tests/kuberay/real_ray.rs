use super::*;

#[test]
fn no_job_reruns_and_no_request_fails_across_a_take_over_in_mid_upgrade_and_a_hand_back() {
    let t = Setup::end_to_end().stopped().start();
    let (script, kuberay) = (Script::new(&t), t.start_kuberay(&[]));
    script.write("echo.py", include_str!("../e2e/echo.py"));
    let code = json!({"name": "PYTHONPATH", "value": "/shared"});
    let service = t.create(script.mount(service("demo")).in_head("/containers/0/env/-", code));
    // Heads are costly, so three of the jobs share one.
    let first = t.create(script.drive(job("k8s")));
    let shared = first.cluster();
    first.wait_running();
    let sidecar = t.create(script.drive(job("sidecar")).mode("SidecarMode"));
    let [http, interactive] = [("http", "HTTPMode"), ("interactive", "InteractiveMode")]
        .map(|(name, mode)| t.create(job(name).mode(mode).entrypoint(Script::ENTRYPOINT).on_cluster(shared.name())));
    submit_by_hand(&interactive, Script::ENTRYPOINT);
    let jobs = [first, sidecar, http, interactive];
    jobs.iter().for_each(|job| _ = job.wait_running());
    let old = service.wait_serving();
    let load = Load::through(&t, "demo-serve-svc");
    load.expect_only("one");
    service.merge(upgrade("2", &serve_config("two")));
    let new = service.pending_cluster();
    new.head();

    let (clusters, pods) = (t.record(Kind::RAY_CLUSTER), t.record(Kind::POD));
    drop(kuberay);
    t.operator().start();
    jobs.iter().for_each(wait_adopted);
    assert_eq!(service.wait_upgraded(&old).name(), new.name());
    t.until("the old pods are gone", || old.pods().is_empty());
    load.expect_only("two");
    script.exit(0);
    jobs.iter().for_each(|job| assert_eq!(job.wait_succeeded().number("/status/failed"), 0));

    t.operator().kill();
    let _kuberay = t.start_kuberay(&[]);
    service
        .wait("is KubeRay's again", |it| it.condition("Ready").text("/message") != "at least one pod takes requests");
    load.expect_only("two");
    load.expect_only("two");
    assert_eq!((script.starts(), clusters.count(|_| true), pods.count(pod::is_head)), (4, 4, 4));
    assert!(t.ray_pods().iter().all(|pod| pod.number("/status/containerStatuses/0/restartCount") == 0));
}
