//! Changes to a running cluster, several to a test because a start is slow.

use std::time::Duration;

use rayward_testkit::*;

use crate::workload;

const REPLICAS: &str = "/spec/workerGroupSpecs/0/replicas";

#[test]
#[ignore = "slow"]
fn a_multi_host_group_is_replaced_whole_recreated_and_suspended() {
    let t = Test::end_to_end();
    let pods = t.record(Kind::POD);
    let manifest = cluster("demo").workers("hosts", 1).in_group("/numOfHosts", 2);
    let cluster = t.create(manifest.set("/spec/upgradeStrategy/type", "Recreate"));
    workload::wait_joined(&t, &cluster);
    let (first_head, hosts) = (cluster.head(), cluster.wait_for_workers(2));
    let lookup = format!("demo-headless.{}.svc.cluster.local", t.namespace());
    t.until("the hosts find each other by DNS", || {
        let found = t.kubectl(&["exec", hosts[0].name(), "--", "getent", "hosts", &lookup]).stdout;
        found.split_whitespace().any(|word| hosts[1].field("/status/podIP") == word)
    });

    hosts[0].delete();
    hosts.iter().for_each(Resource::wait_gone);
    let hosts = cluster.wait_for_workers(2);

    cluster.set("/spec/headGroupSpec/template/spec/containers/0/env/-", json!({"name": "EDITION", "value": "2"}));
    hosts.iter().for_each(Resource::wait_gone);
    let head = cluster.head_after(&first_head);
    workload::wait_joined(&t, &cluster);
    assert_eq!(pod::env(&head.get(), "EDITION")["value"], "2");

    cluster.set("/spec/workerGroupSpecs/0/suspend", true);
    cluster.wait_for_workers(0);
    cluster.wait_ready();
    assert!(head.is_live());
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker)), (2, 6));
}

#[test]
#[ignore = "slow"]
fn busy_workers_are_spared_and_an_idle_cluster_is_suspended_then_deleted() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    script.write("workload.py", workload::SOURCE);
    // The usual template turns off the reports from which Ray lists tasks.
    let report_tasks = json!([{"name": "RAY_enable_metrics_collection", "value": "false"}]);
    let manifest = script.mount(cluster("demo")).workers("small", 3).in_head("/containers/0/env", report_tasks.clone());
    let cluster = t.create(manifest.in_group("/template/spec/containers/0/env", report_tasks));
    workload::wait_joined(&t, &cluster);
    let mut workers = cluster.workers();
    let age = |pod: &Value| {
        (pod.time("/metadata/creationTimestamp"), pod.label("ray.io/worker-group-replica-index").to_owned())
    };
    workers.sort_by_key(age);
    let [_, second, newest] = [0, 1, 2].map(|index| workers[index].text("/status/podIP"));
    let entrypoint = format!("python /shared/workload.py occupy {second} {newest}");
    cluster.dashboard().post("/api/jobs/", &json!({"submission_id": "busy", "entrypoint": entrypoint}));
    t.until("Ray shows the task", || {
        workload::listed(&cluster, "tasks", "RUNNING").iter().any(|task| task["name"] == "sleep")
    });

    cluster.set(REPLICAS, 2);

    cluster.wait_for_event(&["DeletedWorkerPod", workers[0].name(), "idle"]);
    cluster.wait_for_workers(2);

    cluster.set("/spec/idleTerminationOptions", json!({"timeoutSeconds": 4}));
    t.throughout(Duration::from_secs(8), "a driver keeps it awake", || cluster.field("/spec/idleSuspend") != true);
    cluster.dashboard().post("/api/jobs/busy/stop", &Value::Null);
    assert_eq!(cluster.wait_for("/status/state", "suspended")["spec"]["idleSuspend"], true);
    assert_eq!(cluster.pods().len(), 0);

    let states = t.record(Kind::RAY_CLUSTER);
    cluster.set(REPLICAS, 0);
    cluster.set("/spec/idleTerminationOptions/policy", "Delete");
    cluster.remove("/spec/idleSuspend");
    cluster.wait_gone();
    assert_eq!(states.values("/status/state"), ["suspended", "ready"]);
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn an_idle_worker_is_known_although_its_node_has_another_address() {
    let t = Test::end_to_end();
    let name = format!("$(hostname -i | tr . -).{}.pod.cluster.local", t.namespace());
    let cluster = t.create(cluster("demo").workers("small", 2).in_group("/rayStartParams/node-ip-address", name));
    t.until("both workers have joined by name", || {
        let nodes = workload::listed(&cluster, "nodes", "ALIVE");
        nodes.iter().filter(|node| node.text("/node_ip").ends_with(".pod.cluster.local")).count() == 2
    });
    cluster.wait_for("/status/readyWorkerReplicas", 2);

    cluster.set(REPLICAS, 1);

    cluster.wait_for_event(&["DeletedWorkerPod", "idle"]);
}
