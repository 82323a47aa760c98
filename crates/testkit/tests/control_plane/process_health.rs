//! Probes, logs and the exit.

use std::fs;

use rayward_testkit::*;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const ALONE: &str = "--enable-leader-election=false";

/// Carries connections to the API server until it is dropped.
fn relay(port: u16, server: &str) -> (Task, u16) {
    let listener = block_on(TcpListener::bind(("127.7.255.1", port))).unwrap();
    let (port, server) = (listener.local_addr().unwrap().port(), server.to_owned());
    let task = Task::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = TcpStream::connect(&server).await.unwrap();
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (task, port)
}

#[test]
fn it_is_alive_but_unready_while_the_api_server_is_out_of_reach() {
    let t = Test::control_plane();
    let mut config: Value = serde_json::from_slice(&fs::read(t.folder().join("kubeconfig")).unwrap()).unwrap();
    let cluster = &mut config["clusters"][0]["cluster"];
    let server = cluster.text("/server").trim_start_matches("https://").to_owned();
    let (link, port) = relay(0, &server);
    cluster["server"] = format!("https://127.7.255.1:{port}").into();
    cluster["tls-server-name"] = "kubernetes.default".into();
    let file = t.folder().join("relayed");
    fs::write(&file, config.to_string()).unwrap();
    let replica = t.replica(&[ALONE, &format!("--kubeconfig={}", file.display())]);
    replica.wait_for_probe("/readyz", 200, "ok");

    drop(link);

    replica.wait_for_probe("/readyz", 503, "the API server does not answer");
    replica.wait_for_probe("/healthz", 200, "ok");
    let scrape = replica.wait_for_metric("rayward_ready", &[], 0.0);
    assert!(scrape.sum("rest_client_requests_total", &[("code", "<error>")]) > 0.0);
    let _link = relay(port, &server);
    replica.wait_for_probe("/readyz", 200, "ok");
}

#[test]
fn it_is_unready_without_a_permission_and_names_it() {
    let t = Test::control_plane();
    t.operator().kill();
    let binding = format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{}", t.namespace());
    t.request("DELETE", &binding, &Value::Null).unwrap();
    let user = format!("--as=system:serviceaccount:{}:operator", t.namespace());
    t.until("the permission is gone", || !t.kubectl(&["auth", "can-i", "list", "rayclusters.ray.io", &user]).succeeded);

    let replica = t.replica(&[ALONE]);

    replica.wait_for_probe("/readyz", 503, "the operator may not list");
    replica.wait_for_probe("/healthz", 200, "ok");
}

#[test]
fn it_is_unready_if_it_could_never_lead() {
    let t = Test::control_plane();
    let replica = t.replica(&["--leader-election-namespace=rayward-absent"]);

    replica.wait_for_probe("/readyz", 503, "cannot acquire the lease");
}

#[test]
fn a_hung_dashboard_does_not_hold_up_the_exit_and_both_logs_tell_of_it() {
    let t = Test::control_plane();
    let file = t.folder().join("file.log");
    let mut replica = t.replica(&["--log-stdout-encoder=console", &format!("--log-file-path={}", file.display())]);
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_running();
    t.ray().dashboards(Dashboard::Hangs);
    job.wait_for_problem("RayUnreachable", &["no answer"]);

    replica.signal("TERM");

    assert!(replica.wait_for_exit().success());
    assert_eq!(t.resource(Kind::LEASE, "ray-operator-leader").get().text("/spec/holderIdentity"), "");
    let lines: Vec<Value> = fs::read_to_string(file).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines.iter().any(|line| line["resource"] == format!("RayJob {}/demo", t.namespace())));
    assert_eq!(lines.last().unwrap()["msg"], "stopped");
    assert!(replica.log().ends_with(" INFO  stopped\n"));
}
