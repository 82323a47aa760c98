//! Rayward starts on what KubeRay has left. See `tests/recordings/README.md`.

mod clusters;
mod jobs;
mod rival;
mod services;

use rayward_testkit::*;

const LEFT: &str = "LeftByKubeRay";

fn stopped() -> Test {
    Setup::control_plane().stopped().start()
}

/// Without what only real Ray needs, which keeps recordings small.
fn small(mut manifest: Manifest) -> Manifest {
    let roots = ["/spec", "/spec/rayClusterSpec", "/spec/rayClusterConfig", "/spec/jobTemplate/rayClusterSpec"];
    for group in ["headGroupSpec", "workerGroupSpecs/0", "workerGroupSpecs/1"] {
        for path in roots.map(|root| format!("{root}/{group}")) {
            if !manifest.json().at(&path).is_null() {
                manifest = manifest
                    .without(&format!("{path}/template/spec/containers/0/env"))
                    .set(&format!("{path}/rayStartParams"), json!({"num-cpus": "1"}));
            }
        }
    }
    manifest
}

fn adopt(resource: &Resource) {
    resource.merge(json!({"metadata": {"annotations": {"rayward/adopt": "Now"}}}));
}

/// Fails if the operator has deleted anything, or made or changed anything but Ray's resources and events.
#[track_caller]
fn expect_no_child_written(t: &Test) {
    let is_harmless = |request: &Request| match request.verb.as_str() {
        "get" | "list" | "watch" => true,
        "patch" => request.resource.starts_with("ray"),
        _ => request.resource == "events" || request.resource.ends_with("reviews"),
    };
    assert_eq!(Vec::from_iter(t.operator().requests().into_iter().filter(|request| !is_harmless(request))), []);
}

#[test]
fn an_upgrade_from_the_release_restarts_and_rewrites_nothing() {
    let t = stopped();
    t.left_by_release("release", || {
        let recreated = cluster("recreated").workers("a", 1).set("/spec/upgradeStrategy/type", "Recreate");
        t.create(small(recreated.token_auth().in_cluster("/enableInTreeAutoscaling", true))).wait_ready();
        t.create(small(cluster("rolling").workers("a", 1).annotate("rayward/update-strategy", "RollingUpdate")))
            .wait_ready();
        t.create(small(job("running"))).wait_running();
        t.create(small(service("serving"))).wait_serving();
    });
    let witness = Witness::of(&t);
    let job = t.resource(Kind::RAY_JOB, "running");
    t.operator().start();

    for name in ["recreated", "rolling"] {
        assert_eq!(*t.resource(Kind::RAY_CLUSTER, name).wait_ready().condition("PodsOutdated"), Value::Null);
    }
    let active = t.resource(Kind::RAY_SERVICE, "serving").wait_serving();
    t.driver_of(&job).succeed();
    job.wait_succeeded();
    t.expect_silence();
    witness.expect_no_harm();
    expect_no_child_written(&t);
    assert_eq!((t.ray().starts(), t.ray().serve_configs(active.name()).len()), (1, 1));
}
