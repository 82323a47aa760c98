use std::time::Duration;

use super::*;

/// KubeRay looks at each job and service every few seconds.
const FEW_ROUNDS: Duration = Duration::from_secs(10);

#[test]
fn kuberay_takes_everything_back() {
    let t = Test::control_plane();
    let manifest = cluster("plain").workers("a", 1).token_auth().set("/spec/upgradeStrategy/type", "Recreate");
    let cluster = t.create(manifest.in_cluster("/enableInTreeAutoscaling", true));
    let service = t.create(service("demo").workers("a", 1));
    let jobs = ["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"]
        .map(|mode| t.create(job(&mode.to_lowercase()).mode(mode).clean_up_after(0)));
    submit_by_hand(&jobs[3], "true");
    jobs.iter().for_each(|job| _ = job.wait_running());
    cluster.wait_ready();
    let active = service.wait_serving();
    doctor(&t, &["--hand-back"]).ok();

    let witness = Witness::of(&t);
    t.operator().kill();
    let kuberay = t.start_kuberay(&[]);
    for restamped in [cluster.head(), active.clone()] {
        restamped.wait_for("/metadata/annotations/ray.io~1kuberay-version", "v1.7.0");
    }
    t.throughout(FEW_ROUNDS, "the jobs run", || jobs.iter().all(|job| job.state() == "Running"));
    witness.expect_no_harm();
    assert_eq!(service.wait_serving().name(), active.name());
    cluster.set("/spec/workerGroupSpecs/0/replicas", 2);
    cluster.wait_for_workers(2);
    let (early, late) = jobs.split_at(3);
    early.iter().for_each(|job| t.driver_of(job).succeed());
    for job in early {
        job.wait_succeeded();
        job.cluster().wait_gone();
    }
    t.until("their pods are gone", || t.ray_pods().len() == 6);

    let witness = Witness::of(&t);
    drop(kuberay);
    t.operator().start();
    wait_adopted(&cluster);
    t.expect_silence();
    witness.expect_no_harm();
    assert_eq!(*cluster.wait_ready().condition("Degraded"), Value::Null);
    t.driver_of(&late[0]).succeed();
    late[0].wait_succeeded();
    assert_eq!((service.wait_serving().name(), t.ray().starts()), (active.name(), 4));
}

#[test]
fn kuberay_starts_an_upgrade_over_as_doctor_warns() {
    let t = Test::control_plane();
    let service = t.create(service("demo"));
    let old = service.wait_serving();
    t.ray().serve_on(old.name(), ServeMood::Runs);
    t.ray().serve(ServeMood::Deploys);
    service.merge(upgrade("2", &serve_config("two")));
    service.wait_for("/status/pendingServiceStatus/applicationStatuses/echo/status", "DEPLOYING");
    let (pending, clusters) = (service.pending_cluster(), t.record(Kind::RAY_CLUSTER));
    let warning = doctor(&t, &["--hand-back"]);
    assert!(!warning.succeeded && warning.stdout.contains("upgrade"), "{warning:?}");

    t.operator().kill();
    let _kuberay = t.start_kuberay(&[]);
    service.wait("has another pending cluster", |it| {
        !["", pending.name()].contains(&it.text("/status/pendingServiceStatus/rayClusterName"))
    });
    t.ray().serve(ServeMood::Runs);
    service.wait_upgraded(&old);
    assert_eq!(clusters.count(|_| true), 3);
}

/// Its Lease is seen from every namespace, so nothing else may run meanwhile.
#[test]
fn a_namespace_moves_over_and_back_beside_kuberay() {
    let [canary, rest] = [(); 2].map(|()| Setup::control_plane().stopped().start());
    let crds = || canary.kubectl(&["get", "crd", "--output=jsonpath={..resourceVersion}"]).ok();
    let kuberay_for = |namespaces: &[&Test]| {
        let watched = Vec::from_iter(namespaces.iter().map(|t| t.namespace())).join(",");
        let (watch, home) =
            (format!("--watch-namespace={watched}"), format!("--leader-election-namespace={}", rest.namespace()));
        rest.start_kuberay(&["--enable-leader-election=true", &watch, &home])
    };
    let scale = |cluster: &Resource, replicas: usize| {
        cluster.set("/spec/workerGroupSpecs/0/replicas", replicas);
        cluster.wait_for_workers(replicas);
    };
    let (crds_before, kuberay) = (crds(), kuberay_for(&[&canary, &rest]));
    let [moved, staying] = [&canary, &rest].map(|t| t.create(cluster("plain").workers("a", 1)));
    let (job, service) = (canary.create(job("train").mode("HTTPMode")), canary.create(service("demo")));
    job.wait_running();
    service.wait_serving();
    moved.wait_for("/status/state", "ready");

    // Rayward comes too early, and KubeRay has nothing to write.
    let witness = Witness::of(&canary);
    canary.operator().start();
    moved.wait_for_warning(&["RivalOperator"]);
    canary.throughout(3 * FEW_ROUNDS, "Rayward writes only events", || {
        let requests = canary.operator().requests();
        requests.iter().all(|it| ["get", "list", "watch"].contains(&it.verb.as_str()) || it.resource == "events")
    });

    drop(kuberay);
    let kuberay = kuberay_for(&[&rest]);
    moved.wait_for_event(&["RivalOperatorGone"]);
    [&moved, &job, &service].into_iter().for_each(wait_adopted);
    scale(&staying, 2);
    canary.expect_silence();
    canary.expect_silent_restart(&[]);
    witness.expect_no_harm();
    scale(&moved, 2);
    moved.wait_ready();

    // KubeRay comes back too early.
    let witness = Witness::of(&canary);
    drop(kuberay);
    let _kuberay = kuberay_for(&[&canary, &rest]);
    canary.until("the second alarm", || {
        moved.warnings().iter().filter(|it| it["reason"] == "RivalOperator").count() == 2
    });
    canary.operator().kill();
    canary.driver_of(&job).succeed();
    job.wait_succeeded();
    service.wait_serving();
    witness.expect_no_harm();
    scale(&moved, 3);
    assert_eq!((crds(), canary.ray().starts()), (crds_before, 1));
}
