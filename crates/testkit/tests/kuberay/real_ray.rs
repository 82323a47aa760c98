use super::*;

const IMAGE_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/operator-image");

fn echo_service(script: &Script) -> Manifest {
    script.write("echo.py", include_str!("../e2e/echo.py"));
    script.mount(service("demo")).in_head("/containers/0/env/-", json!({"name": "PYTHONPATH", "value": "/shared"}))
}

fn wait_taken_back(service: &Resource) {
    service.wait("is KubeRay's again", |it| it.condition("Ready").text("/message").contains("serve endpoints"));
}

/// Its operator watches every namespace, so nothing else may run meanwhile.
#[test]
fn helm_upgrades_a_kuberay_release_and_rolls_it_back_under_load() {
    let t = Setup::end_to_end().without_operator().start();
    let helm = |args: &[&str]| run("helm", &[args, &["--namespace", t.namespace()]].concat(), "").ok();
    let given = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    run(IMAGE_SCRIPT, &[&given("RAYWARD_KUBERAY_BIN"), "lab.local/kuberay/operator:v1.7.0"], "").ok();
    helm(&["install", "ray", &given("RAYWARD_KUBERAY_CHART"), "--set=image.repository=lab.local/kuberay/operator"]);
    let script = Script::new(&t);
    let service = t.create(echo_service(&script));
    let (repository, tag) = operator_image();

    // Heads are costly, so the jobs share the service's. Each ends under the operator that did not start it.
    let cluster = service.wait_serving();
    let start = |name: &str, mode| {
        script.write(name, &format!("echo >>/shared/starts; until [ -e /shared/{name}.end ]; do sleep 1; done"));
        t.create(job(name).mode(mode).entrypoint(&format!("sh /shared/{name}")).on_cluster(cluster.name()))
    };
    let finish = |job: &Resource| {
        script.write(&format!("{}.end", job.name()), "");
        assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    };
    let theirs = [start("k8s", "K8sJobMode"), start("http", "HTTPMode")];
    theirs.iter().for_each(|job| _ = job.wait_running());
    let (load, witness) = (Load::through(&t, "demo-serve-svc"), Witness::of(&t));
    println!("{}", doctor(&t, &[]).ok());

    helm(&[
        "upgrade",
        "ray",
        CHART,
        "--reset-then-reuse-values",
        &format!("--set=image.repository={repository},image.tag={tag}"),
    ]);
    theirs.iter().chain([&service, &cluster]).for_each(wait_adopted);
    let ours = start("ours", "K8sJobMode");
    theirs.iter().for_each(finish);
    ours.wait_running();
    println!("{}", doctor(&t, &["--hand-back"]).ok());

    helm(&["rollback", "ray", "1"]);
    wait_taken_back(&service);
    finish(&ours);
    load.expect_only("one");
    witness.expect_no_harm();
    assert_eq!(script.starts(), 3);
    helm(&["uninstall", "ray"]);
}
