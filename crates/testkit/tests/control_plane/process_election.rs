//! Several replicas, and the Lease that decides between them.

use std::time::{Duration, Instant};

use rayward_testkit::*;

const LEASE: &str = "ray-operator-leader";

fn leader<'t>(t: &'t Test, flags: &[&str]) -> Replica<'t> {
    let replica = t.replica(flags);
    replica.wait_for_metric("rayward_leader", &[], 1.0);
    replica.wait_for_probe("/readyz", 200, "ok");
    replica
}

fn standby(t: &Test) -> Replica<'_> {
    let replica = t.replica(&[]);
    replica.wait_for_log("standing by");
    replica.wait_for_probe("/readyz", 200, "ok");
    replica
}

fn count(t: &Test, verbs: &[&str]) -> usize {
    let is_counted = |it: &&Request| verbs.contains(&it.verb.as_str()) && it.resource != "leases";
    t.operator().requests().iter().filter(is_counted).count()
}

#[test]
fn a_clean_exit_frees_the_lease_and_a_running_job_with_it() {
    let t = Test::control_plane();
    let mut first = leader(&t, &[]);
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_running();
    let second = standby(&t);
    let leases = t.record(Kind::LEASE);

    first.signal("TERM");

    assert!(first.wait_for_exit().success());
    second.wait_for_metric("leader_election_master_status", &[("name", LEASE)], 1.0);
    let was_freed = leases.changes().iter().any(|lease| lease.object["spec"]["holderIdentity"] == "");
    assert!(was_freed, "the Lease was left to expire");
    t.driver(1).succeed();
    job.wait_succeeded();
    assert_eq!(t.ray().starts(), 1);
}

#[test]
fn a_standby_is_warm_and_writes_nothing_while_kuberay_holds_its_lease() {
    let t = Test::control_plane();
    let spec = json!({"holderIdentity": "kuberay-operator-0", "leaseDurationSeconds": 3600});
    let lease = t.create(object(Kind::LEASE, LEASE).set("/spec", spec));
    let _standby = standby(&t);
    let cluster = t.create(cluster("demo"));
    t.steadily("nothing is written", || count(&t, &["create", "update", "patch", "delete"]) == 0);
    let pod_lists = || t.operator().requests().iter().filter(|it| it.verb == "list" && it.resource == "pods").count();
    let before = pod_lists();

    lease.set("/spec/holderIdentity", "");

    cluster.wait_ready();
    assert_eq!(pod_lists(), before, "the new leader has listed again");
}

#[test]
fn another_lease_can_be_named() {
    let t = Test::control_plane();
    let _leader = leader(&t, &["--leader-election-id=canary"]);

    assert_eq!(t.list(Kind::LEASE).iter().map(Json::name).collect::<Vec<_>>(), ["canary"]);
}

#[test]
fn a_leader_whose_lease_is_taken_exits_with_an_error() {
    let t = Test::control_plane();
    let mut leader = leader(&t, &[]);
    let lease = t.resource(Kind::LEASE, LEASE);

    lease.set("/spec/holderIdentity", "another");

    assert_eq!(leader.wait_for_exit().code(), Some(1));
    assert!(leader.log().contains("another holds it now"));
    assert_eq!(lease.field("/spec/holderIdentity"), "another");
}

#[test]
#[ignore = "slow"]
fn a_leader_that_wakes_after_its_term_writes_nothing() {
    let t = Test::control_plane();
    let mut first = leader(&t, &[]);
    t.create(cluster("before")).wait_ready();
    let mut second = standby(&t);

    first.signal("STOP");
    let has_taken_over = || (second.scrape().sum("rayward_leader", &[]) == 1.0).then_some(());
    t.wait_longer(Duration::from_secs(15), "the Lease expires", has_taken_over);
    second.signal("TERM");
    second.wait_for_exit();
    let after = t.create(cluster("after"));
    first.signal("CONT");

    assert_eq!(first.wait_for_exit().code(), Some(1));
    assert!(first.log().contains("lost the lease"));
    t.steadily("the work that it woke to is undone", || {
        t.select(Kind::SERVICE, "ray.io/cluster=after").is_empty() && after.pods().is_empty()
    });
    assert_eq!(after.field("/status"), Value::Null);
}

/// With `--nocapture`, it prints the figures in `docs/performance.md`.
#[test]
#[ignore = "slow"]
fn work_goes_on_through_one_hand_over_after_another() {
    const ROUNDS: usize = 10;
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let mut leading = leader(&t, &[]);
    for round in 0..ROUNDS {
        let next = standby(&t);
        let signalled = Instant::now();
        leading.signal("TERM");
        assert!(leading.wait_for_exit().success());

        t.create(cluster(&format!("round-{round}"))).head();

        println!("from SIGTERM to a pod made by the next leader: {:.2?}", signalled.elapsed());
        leading = next;
    }
    t.until("the history has every head", || pods.count(|_| true) >= ROUNDS);
    assert_eq!((pods.count(|_| true), pods.count(Json::is_terminating)), (ROUNDS, 0));
}
