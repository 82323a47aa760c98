//! What befalls nodes, on three real ones. These tests take turns, and each leaves the nodes as it found them.

mod bad_nodes;
#[path = "../certificates.rs"]
mod certificates;
mod drains;

use std::fs;

use rayward_testkit::*;

const NODES: [&str; 3] = [FIRST_NODE, "lab-2", "lab-3"];
const BUDGET: Kind = Kind { api_version: "policy/v1", name: "PodDisruptionBudget" };
const HOSTNAME: &str = "kubernetes.io/hostname";

fn start() -> Test {
    Setup::end_to_end().without_operator().start()
}

/// A pod that answers with its name. It leaves a node as soon as Kubernetes gives that node up.
fn web(t: &Test, nodes: &[&str]) -> Value {
    let serve = "hostname >index.html; exec python -m http.server 8000";
    let container = json!({
        "name": "web", "image": ray_image(), "command": ["sh", "-c", serve],
        "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
        "env": [{"name": "TEST", "value": t.namespace()}],
    });
    let place = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": nodes}]});
    json!({
        "containers": [container], "terminationGracePeriodSeconds": 1,
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [place]}}},
        "tolerations": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 0}],
    })
}

fn pod_on<'t>(t: &'t Test, name: &str, node: &str) -> Resource<'t> {
    t.create(object(Kind::POD, name).label("app", name).set("/spec", web(t, &[node])))
}

/// One replica, on either of the nodes that can be killed.
fn deploy(t: &Test) {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": web(t, &NODES[1..])});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    t.create(object(Kind::DEPLOYMENT, "web").set("/spec", spec));
}

#[track_caller]
fn ready_replica(t: &Test, not_on: &str) -> Value {
    let is_wanted = |pod: &Value| pod::is_ready(pod) && node_of(pod) != not_on;
    t.wait("a replica is ready", || t.select(Kind::POD, "app=web").into_iter().find(is_wanted))
}

fn node_of(pod: &Value) -> &str {
    pod.text("/spec/nodeName")
}

fn readiness(t: &Test, node: &str) -> String {
    t.kubectl(&["get", "node", node, r#"--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}"#]).ok()
}

/// How many of the machine's processes are this test's servers.
fn servers(t: &Test) -> usize {
    let mark = format!("TEST={}\0", t.namespace());
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let environments = processes.filter_map(|process| fs::read_to_string(process.path().join("environ")).ok());
    environments.filter(|environment| environment.contains(&mark)).count()
}

fn fetch(t: &Test, from: &str, host: &str) -> Output {
    t.kubectl(&["exec", from, "--", "curl", "--silent", "--show-error", "--max-time", "5", &format!("{host}:8000")])
}

/// Runs `kubectl` with these arguments when dropped.
struct Undo<'a>(Vec<&'a str>);

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        run("kubectl", &self.0, "");
    }
}

#[test]
fn pods_reach_each_others_services_across_nodes_and_have_no_route_out() {
    let t = start();
    let pods = NODES.map(|node| pod_on(&t, node, node));
    for node in NODES {
        let spec = json!({"selector": {"app": node}, "ports": [{"port": 8000}]});
        t.create(object(Kind::SERVICE, node).set("/spec", spec));
    }
    for pod in &pods {
        assert_eq!(node_of(&pod.wait("it is ready", pod::is_ready)), pod.name());
    }

    for from in NODES {
        for to in NODES {
            t.until(&format!("{from} reaches {to}"), || fetch(&t, from, to).stdout.trim() == to);
        }
    }
    for node in &NODES[1..] {
        let folder = format!("{}/state/nodes/{node}", std::env::var("RAYWARD_LAB_RUN").unwrap());
        let pid = fs::read_to_string(format!("{folder}/pid")).unwrap();
        let inside = |command: &[&str]| run("nsenter", &[&["--target", pid.trim(), "--net"], command].concat(), "");
        assert_eq!(inside(&["ip", "route", "show", "default"]).ok().trim(), "unreachable default");
        assert_eq!(inside(&["nft", "list table ip seal"]).ok(), run("nft", &["list table ip seal"], "").ok());
    }
}

#[test]
fn a_cordoned_node_keeps_its_pods_and_takes_no_more() {
    let t = start();
    let old = pod_on(&t, "old", "lab-2");
    old.wait("it is ready", pod::is_ready);

    let cordon = Undo(vec!["uncordon", "lab-2"]);
    t.kubectl(&["cordon", "lab-2"]).ok();
    t.until("the node is tainted", || t.kubectl(&["get", "node/lab-2", "-ojson"]).ok().contains("io/unschedulable"));
    let new = pod_on(&t, "new", "lab-2");

    new.wait_for_condition("PodScheduled", "False", &["unschedulable"]);
    assert_eq!(fetch(&t, "old", "localhost").ok().trim(), "old");
    drop(cordon);
    new.wait("it is ready", pod::is_ready);
}

#[test]
fn a_drain_moves_a_pod_once_its_budget_allows() {
    let t = start();
    deploy(&t);
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    let budget = t.create(object(BUDGET, "web").set("/spec", spec));
    let first = ready_replica(&t, "");
    let node = node_of(&first);
    let _cordon = Undo(vec!["uncordon", node]);
    let drain = |timeout| t.kubectl(&["drain", node, "--pod-selector=app=web", timeout]);

    t.until("the budget refuses", || drain("--timeout=3s").error().contains("disruption budget"));
    assert!(t.resource(Kind::POD, first.name()).is_live());
    budget.delete();
    drain("--timeout=240s").ok();

    ready_replica(&t, node);
    assert_eq!((t.list(Kind::POD).len(), servers(&t)), (1, 1));
}

#[test]
fn a_taint_evicts_the_pods_that_do_not_tolerate_it() {
    let t = start();
    deploy(&t);
    let first = ready_replica(&t, "");
    let node = node_of(&first);
    let tolerant = pod_on(&t, "tolerant", node);
    tolerant.set("/spec/tolerations/-", json!({"key": "repair", "operator": "Exists"}));
    tolerant.wait("it is ready", pod::is_ready);

    let _taint = Undo(vec!["taint", "node", node, "repair-"]);
    t.kubectl(&["taint", "node", node, "repair:NoExecute"]).ok();

    t.resource(Kind::POD, first.name()).wait_gone();
    ready_replica(&t, node);
    assert!(tolerant.is_live());
    assert_eq!(servers(&t), 2);
}

#[test]
fn a_job_runs_where_every_node_has_a_taint_that_its_head_tolerates() {
    let t = Test::end_to_end();
    let _taint = Undo(vec!["taint", "nodes", "--all", "pool-"]);
    t.kubectl(&["taint", "nodes", "--all", "pool=ml:NoSchedule"]).ok();
    let tolerations = json!([{"key": "pool", "value": "ml", "effect": "NoSchedule"}]);
    t.create(job("demo").entrypoint("true").in_head("/tolerations", tolerations)).wait_succeeded();
}

#[test]
fn a_lost_nodes_pod_dies_unreported_and_is_replaced_and_goes_when_the_node_is_back() {
    let t = start();
    deploy(&t);
    pod_on(&t, "client", FIRST_NODE).wait("it is ready", pod::is_ready);
    let first = ready_replica(&t, "");
    let (node, address) = (node_of(&first), first.text("/status/podIP"));
    assert_eq!((fetch(&t, "client", address).ok().trim(), servers(&t)), (first.name(), 2));

    let killed = KilledNode::now(node);

    assert_eq!(servers(&t), 1);
    fetch(&t, "client", address).error();
    t.until("the node is given up", || readiness(&t, node) == "Unknown");
    ready_replica(&t, node);
    let lost = t.resource(Kind::POD, first.name());
    t.steadily("no kubelet confirms the pod's end", || lost.field("/status/phase") == "Running" && !lost.is_live());

    drop(killed);

    lost.wait_gone();
    // A node loses its taints some time after it is back, and until then they evict the pod.
    t.until("the node has no taint", || {
        t.kubectl(&["get", "node", node, "--output=jsonpath={.spec.taints}"]).ok().is_empty()
    });
    let back = pod_on(&t, "back", node).wait("it is ready", pod::is_ready);
    assert_eq!(fetch(&t, "client", back.text("/status/podIP")).ok().trim(), "back");
}
