//! A node on which workers keep dying, and one that dies outright.

use rayward_testkit::*;

use crate::{HOSTNAME, Undo, node_of};

const BAD: &str = "lab-2";
const GOOD: &str = "lab-3";

/// Two workers, which the scheduler puts on different nodes while nothing else speaks against that. The head stays on
/// the node that cannot be killed.
fn spread(job: Manifest) -> Manifest {
    let nodes = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [BAD, GOOD]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [nodes]}}});
    job.mode("HTTPMode")
        .workers("small", 2)
        .in_head("/nodeSelector", json!({HOSTNAME: FIRST_NODE}))
        .in_group("/template/spec/affinity", affinity)
        .in_group("/template/spec/restartPolicy", "Never")
        .in_group("/template/spec/terminationGracePeriodSeconds", 1)
        // An empty node wins clearly, as a node does whose pods keep dying.
        .in_group("/template/spec/containers/0/resources/requests/cpu", "20")
}

/// Waits for two ready workers, and returns their nodes.
#[track_caller]
fn nodes_of_workers(t: &Test, cluster: &Resource) -> Vec<String> {
    t.wait("two workers are ready", || {
        let ready = cluster.workers().into_iter().filter(|pod| pod::is_ready(pod) && !pod.is_terminating());
        let mut nodes: Vec<_> = ready.map(|pod| node_of(&pod).to_owned()).collect();
        nodes.sort();
        (nodes.len() == 2).then_some(nodes)
    })
}

#[test]
fn replacements_and_retries_avoid_a_node_that_kills_its_workers_unless_no_other_has_room() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let name = json!({"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
    let fault = format!("if [ $NODE = {BAD} ] && [ ! -e /shared/mended ]; then sleep 2; exit 1; fi");
    let manifest = spread(script.drive(job("demo")))
        .backoff_limit(1)
        .in_group(
            "/template/spec/volumes/-",
            json!({"name": "shared", "hostPath": {"path": t.folder().join("shared")}}),
        )
        .in_group("/template/spec/containers/0/volumeMounts/-", json!({"name": "shared", "mountPath": "/shared"}))
        .in_group("/template/spec/containers/0/env/-", name)
        .in_group("/template/spec/containers/0/command", json!([fault]));
    let pods = t.record(Kind::POD);
    let job = t.create(manifest);
    let first = job.cluster();

    first.wait_for_condition("BadNodes", "True", &[BAD]);
    assert_eq!(nodes_of_workers(&t, &first), [GOOD, GOOD]);
    job.wait_running();
    job.wait_for_condition("BadNodes", "True", &[BAD]);
    let screen = run(&rayward_binary(), &["status", "-n", t.namespace(), "demo"], "").ok();
    assert!(screen.contains("Workers keep dying on one node") && screen.contains(BAD), "{screen}");
    let deaths = pods.count(|pod| node_of(pod) == BAD);

    t.operator().restart();
    script.exit(1);
    job.wait_for("/status/failed", 1);
    script.write("exit-code", "");
    first.wait_gone();
    job.wait("has another cluster", |job| job.text("/status/rayClusterName") != first.name());
    let second = job.cluster();
    assert_eq!(nodes_of_workers(&t, &second), [GOOD, GOOD]);
    second.wait_for_condition("BadNodes", "True", &[BAD]);
    assert_eq!(pods.count(|pod| node_of(pod) == BAD), deaths);

    script.write("mended", "");
    let _cordon = Undo(vec!["uncordon", GOOD]);
    t.kubectl(&["cordon", GOOD]).ok();
    second.wait_for_workers(2)[0].delete();
    assert_eq!(nodes_of_workers(&t, &second), [BAD, GOOD]);
    assert!(second.wait_ready().condition("PodsOutdated").is_null());
    script.exit(0);
    job.wait_succeeded();
}

/// An actor on each worker, which Ray restarts. The driver keeps asking them for their pods' names.
const TWO_ACTORS: &str = r#"
import os, socket, time, ray
@ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=-1)
class Part:
    def pod(self): return socket.gethostname()
parts = [Part.remote() for _ in range(2)]
while not os.path.exists("/shared/go"):
    print(*ray.get([part.pod.remote() for part in parts]), file=open("/shared/pods", "a"), flush=True)
    time.sleep(0.5)
"#;

#[test]
fn a_node_that_dies_outright_is_named_and_the_job_goes_on() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    script.write("main.py", TWO_ACTORS);
    let patience = json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 5}]);
    let manifest = spread(script.mount(job("demo"))).in_group("/template/spec/tolerations", patience);
    let (jobs, job) = (t.record(Kind::RAY_JOB), t.create(manifest.entrypoint("python /shared/main.py")));
    let cluster = job.cluster();
    assert_eq!(nodes_of_workers(&t, &cluster), [BAD, GOOD]);
    let uses_every_worker = || {
        let mut live = cluster.workers().into_iter().filter(|pod| !pod.is_terminating());
        live.all(|pod| script.read("pods").contains(pod.name()))
    };
    t.until("both actors answer", uses_every_worker);

    let killed = KilledNode::now(BAD);

    let is_named = |message: &str| message.contains("NodeLost") && message.contains(&format!("node {BAD}"));
    t.until("the job names the node", || jobs.count(|job| is_named(job.text("/status/message"))) == 1);
    assert_eq!(nodes_of_workers(&t, &cluster), [GOOD, GOOD]);
    t.until("the lost actor answers from the new worker", uses_every_worker);
    script.write("go", "");
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);

    drop(killed);
    t.until("the node has no taint", || {
        t.kubectl(&["get", "node", BAD, "--output=jsonpath={.spec.taints}"]).ok().is_empty()
    });
}
