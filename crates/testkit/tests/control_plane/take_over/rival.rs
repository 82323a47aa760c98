use super::*;

#[test]
#[ignore = "slow"]
fn a_namespace_is_left_alone_while_kuberay_writes_in_it() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("a", 1));
    cluster.wait_ready();
    let write_as_kuberay = |round: usize| {
        let patch = json!({"status": {"reason": round.to_string()}});
        t.request("PATCH", &format!("{}/status?fieldManager=kuberay-operator", cluster.path()), &patch)
            .expect("a write");
    };
    let is_write = |it: &&Request| !["get", "list", "watch"].contains(&it.verb.as_str()) && it.resource != "events";
    let writes = || t.operator().requests().iter().filter(is_write).count();
    t.expect_silence();
    let before = writes();

    write_as_kuberay(0);
    cluster.wait_for_warning(&["RivalOperator", t.namespace(), "--watch-namespace"]);
    t.until("it is logged", || t.operator().log().iter().any(|line| line.contains("KubeRay also watches")));
    cluster.set("/spec/workerGroupSpecs/0/replicas", 2);
    write_as_kuberay(1);
    t.steadily("it does nothing", || cluster.workers().len() == 1);
    assert_eq!(writes(), before);

    cluster.wait_for_event(&["RivalOperatorGone"]);
    cluster.wait_for_workers(2);
    t.expect_silence();
}
