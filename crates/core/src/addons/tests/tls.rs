use super::*;

const WORKERS: &str = "ray-worker-cert-demo";
const CERTIFICATES: [&str; 3] = ["ray-ca-certificate-demo", "ray-head-cert-demo", WORKERS];

fn with_tls() -> Sample {
    Sample::new().with("tlsOptions.enabled", json!(true))
}

fn set_ready(scene: &mut Scene, name: &str, status: &str) {
    let ready = json!({"type": "Ready", "status": status, "observedGeneration": 1, "message": "reissuing"});
    scene.world.patch(Kind::Certificate, name, json!({"status": {"conditions": [ready], "revision": 1}}));
}

#[test]
fn pods_wait_for_the_first_issue_only() {
    let mut scene = Scene::new(with_tls());
    assert_eq!(scene.settle().brief(), (true, vec!["MTLSCertsNotReady"; 3]));
    assert_eq!(scene.names(Kind::Issuer), ["ray-ca-issuer-demo", "ray-selfsigned-issuer-demo"]);
    assert_eq!(
        scene.names(Kind::Secret),
        ["demo-ca-secret-01234567", "ray-head-secret-demo", "ray-worker-secret-demo"]
    );
    CERTIFICATES.iter().for_each(|name| set_ready(&mut scene, name, "True"));
    assert_eq!(scene.settle(), Outcome::default());
    set_ready(&mut scene, WORKERS, "False");
    assert_eq!(scene.settle().brief(), (false, vec!["MTLSCertsNotReady"]));
}

#[test]
fn only_a_new_address_has_a_certificate_reissued() {
    let mut scene = Scene::new(with_tls());
    let addresses = |scene: &mut Scene, name| {
        scene.settle();
        scene.world.json(Kind::Certificate, name)["spec"]["ipAddresses"].clone()
    };
    scene.start(Role::Head, "head", "10.0.0.1");
    scene.start(Role::Worker, "first", "10.0.0.2");
    assert_eq!(addresses(&mut scene, "ray-head-cert-demo"), json!(["10.0.0.1", "127.0.0.1"]));
    scene.world.remove(Kind::Pod, "first");
    assert_eq!(addresses(&mut scene, WORKERS), json!(["10.0.0.2", "127.0.0.1"]));
    scene.start(Role::Worker, "second", "10.0.0.3");
    assert_eq!(addresses(&mut scene, WORKERS), json!(["10.0.0.3", "127.0.0.1"]));
    scene.world.patch(Kind::Pod, "second", json!({"status": {"podIPs": [{"ip": "10.0.0.3"}, {"ip": "fd00::3"}]}}));
    assert_eq!(addresses(&mut scene, WORKERS), json!(["10.0.0.3", "127.0.0.1", "fd00::3"]));
}

#[test]
fn without_cert_manager_no_pod_starts_unprotected() {
    let mut scene = Scene::new(with_tls());
    scene.world.unavailable.push(Kind::Certificate);
    let outcome = scene.settle();
    assert_eq!(outcome.brief(), (true, vec!["FeatureUnavailable"]));
    assert!(outcome.problems[0].message.contains("cert-manager"));
}

#[test]
fn somebody_elses_secret_is_not_overwritten() {
    let mut scene = Scene::new(with_tls());
    scene.world.put(Kind::Secret, json!({"metadata": {"name": "ray-worker-secret-demo"}}));
    assert!(scene.settle().brief().1.contains(&"NameTaken"));
    assert_eq!(scene.names(Kind::Certificate), CERTIFICATES[..2]);
}

#[test]
fn a_secret_stays_the_clusters_own_when_its_certificate_controls_it() {
    let (mut scene, secret) = (Scene::new(with_tls()), "ray-worker-secret-demo");
    scene.settle();
    let owner = scene.world.json(Kind::Secret, secret)["metadata"]["ownerReferences"][0].clone();
    assert_eq!([&owner["uid"], &owner["controller"]], [&json!("0123456789"), &Value::Null]);

    let certificate = json!({"kind": "Certificate", "name": WORKERS, "uid": "old", "controller": true});
    scene.world.patch(Kind::Secret, secret, json!({"metadata": {"ownerReferences": [owner, certificate]}}));
    scene.world.remove(Kind::Certificate, WORKERS);
    assert_eq!(scene.settle().brief(), (true, vec!["MTLSCertsNotReady"; 3]));

    scene.world.remove(Kind::Certificate, WORKERS);
    scene.world.patch(Kind::Secret, secret, json!({"metadata": {"annotations": {"state.rayward/owner": "earlier"}}}));
    assert!(scene.settle().brief().1.contains(&"NameTaken"));
}

#[test]
fn keys_and_tokens_reach_only_the_containers_that_need_them() {
    let sample = with_tls()
        .with("enableInTreeAutoscaling", json!(true))
        .with("authOptions.mode", json!("token"))
        .with("historyServerOptions.collectorOptions.image", json!("collector"))
        .with("headGroupSpec.template.spec.containers", json!([{"name": "ray"}, {"name": "own"}]));
    let (head, worker) = (sample.head(), sample.worker());
    assert_eq!(having(&head, "RAY_TLS_SERVER_KEY"), ["ray", "autoscaler"]);
    assert_eq!(having(&head, "RAY_AUTH_TOKEN"), ["ray", "autoscaler", "ray-history-collector"]);
    assert_eq!(having(&worker, "RAY_USE_TLS"), ["wait-gcs-ready", "ray"]);
    assert_eq!(worker["spec"]["initContainers"][0]["name"], "wait-for-tls-ip-san");
    assert!(worker["spec"]["volumes"].to_string().contains("ray-worker-secret-demo"));
}
