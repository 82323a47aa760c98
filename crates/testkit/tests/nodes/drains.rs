//! Nodes with busy Ray workers are drained, and no work is lost.

use std::process::{Child, Command};

use rayward_testkit::*;

use crate::{HOSTNAME, NODES, Undo, certificates, node_of};

const GRACE: u32 = 600;

/// The head stays on the first node, and workers keep off it.
fn placed(manifest: Manifest) -> Manifest {
    let place = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": NODES[1..]}]});
    let required = "/template/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    manifest
        .in_head("/nodeSelector", json!({HOSTNAME: FIRST_NODE}))
        .in_group(required, json!({"nodeSelectorTerms": [place]}))
}

/// `kubectl drain` of a worker's node. It leaves the operator's pod alone. The node is uncordoned when this is dropped.
struct Drain {
    node: String,
    kubectl: Child,
}

impl Drain {
    fn of(worker: &Resource) -> Self {
        let node = node_of(&worker.get()).to_owned();
        let flags = ["--pod-selector=ray.io/node-type=worker", "--delete-emptydir-data", "--timeout=240s"];
        Self { kubectl: Command::new("kubectl").args(["drain", &node]).args(flags).spawn().unwrap(), node }
    }

    fn wait(mut self) {
        assert!(self.kubectl.wait().unwrap().success());
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        let _ = self.kubectl.kill().and_then(|()| self.kubectl.wait());
        drop(Undo(vec!["uncordon", &self.node]));
    }
}

/// Ends a task once its worker drains, and expects the worker to go then.
fn finish_while_draining(tasks: &Tasks, cluster: &Resource, name: &str, worker: &Resource) {
    cluster.wait_for_condition("Draining", "True", &[worker.name(), "1 task"]);
    let leaving = worker.get();
    tasks.finish(name);
    tasks.expect_early_end(&leaving);
}

#[test]
fn a_drain_a_roll_and_a_lower_replicas_lose_no_task() {
    let t = Test::end_to_end();
    let tasks = Tasks::new(&t);
    let manifest = tasks.workers(cluster("demo").annotate("rayward/update-strategy", "RollingUpdate"), 1, GRACE);
    let cluster = t.create(placed(manifest));
    tasks.drive(&cluster);
    let only_worker = || cluster.wait_for_workers(1).remove(0);

    let worker = only_worker();
    tasks.start("drained", &worker);
    let drain = Drain::of(&worker);
    cluster.wait_for_condition("Draining", "True", &[worker.name(), "1 task"]);
    let status = run(&rayward_binary(), &["status", "raycluster/demo", "--namespace", t.namespace()], "").stdout;
    println!("{status}");
    assert!(status.contains("Draining") && status.contains("waits for 1 task"), "{status}");
    finish_while_draining(&tasks, &cluster, "drained", &worker);
    drain.wait();

    let worker = only_worker();
    tasks.start("rolled", &worker);
    cluster.set("/spec/workerGroupSpecs/0/template/metadata", json!({"labels": {"version": "2"}}));
    finish_while_draining(&tasks, &cluster, "rolled", &worker);

    let worker = only_worker();
    assert_eq!(worker.field("/metadata/labels/version"), "2");
    tasks.start("surplus", &worker);
    cluster.set("/spec/workerGroupSpecs/0/replicas", 0);
    finish_while_draining(&tasks, &cluster, "surplus", &worker);
    assert_eq!(cluster.workers().len(), 0);
}

/// Serve on Ray 2.55 ignores a drain, and fails this.
#[test]
fn serve_answers_every_request_while_the_node_of_its_only_replica_is_drained() {
    let t = Test::end_to_end();
    let tasks = Tasks::new(&t);
    tasks.script.write("echo.py", include_str!("../e2e/echo.py"));
    let on_a_worker =
        serve_config("one").replace(r#""name":"Echo""#, r#""name":"Echo","ray_actor_options":{"num_cpus":1}"#);
    let path = json!({"name": "PYTHONPATH", "value": "/shared"});
    let manifest = tasks.workers(service("demo").set("/spec/serveConfigV2", on_a_worker), 1, 120);
    let manifest = manifest.in_head("/containers/0/env/-", path.clone());
    let service = t.create(placed(manifest.in_group("/template/spec/containers/0/env/-", path)));
    let cluster = service.wait_serving();
    service.wait_for("/status/numServeEndpoints", 2);
    let load = Load::through(&t, "demo-serve-svc");
    let worker = cluster.wait_for_workers(1).remove(0);

    let drain = Drain::of(&worker);

    tasks.expect_early_end(&worker.wait("is being deleted", Json::is_terminating));
    drain.wait();
    load.expect_only("one");
}

#[test]
fn under_tokens_and_tls_a_protected_worker_stays_until_it_is_idle_or_its_limit_is_over() {
    let t = certificates::start();
    // A test's operator has only Roles.
    let (name, accounts) = (t.namespace(), format!("--group=system:serviceaccounts:{}", t.operator().namespace()));
    t.kubectl(&["create", "clusterrole", name, "--verb=list,watch", "--resource=nodes"]).ok();
    t.kubectl(&["create", "clusterrolebinding", name, "--clusterrole", name, &accounts]).ok();
    let tasks = Tasks::new(&t);
    let manifest = cluster("demo").token_auth().set("/spec/tlsOptions/enabled", true);
    let cluster = t.create(placed(tasks.workers(manifest.annotate("rayward/protect-workers", "true"), 1, GRACE)));
    certificates::wait_ready(&t, &cluster);
    tasks.drive(&cluster);
    let start_protected = |name| {
        let worker = cluster.wait_for_workers(1).remove(0);
        tasks.start(name, &worker);
        worker.wait_for("/metadata/labels/state.rayward~1protected", "true");
        worker
    };

    let worker = start_protected("long");
    assert!(worker.evict().error().contains("disruption budget"));
    let drain = Drain::of(&worker);
    cluster.wait_for_condition("Draining", "True", &[worker.name(), "1 task", "protected until"]);
    tasks.order("next", None);
    certificates::wait_ready(&t, &cluster);
    assert_ne!(tasks.wait_for_pod("next"), worker.name());
    assert!(worker.is_live());
    tasks.finish("next");
    tasks.finish("long");
    drain.wait();

    let worker = start_protected("too-long");
    cluster.merge(json!({"metadata": {"annotations": {"rayward/protect-workers-limit": "0s"}}}));
    let drain = Drain::of(&worker);
    worker.wait("is evicted", Json::is_terminating);
    finish_while_draining(&tasks, &cluster, "too-long", &worker);
    drain.wait();
}
