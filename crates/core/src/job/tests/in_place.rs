//! `rayward/retry-cluster: Same`.

use super::*;

fn running(mut fields: Value, delay: &str) -> Bench {
    fields["backoffLimit"] = 1.into();
    Bench::running(fields, json!({"rayward/retry-cluster": "Same", "rayward/retry-delay": delay}))
}

impl Bench {
    /// The old cluster goes, and the next attempt's cause has the `reason`.
    #[track_caller]
    fn moves(&mut self, reason: &str) {
        let old = self.status()["attempts"][0]["rayClusterName"].clone();
        assert!(!self.clusters().iter().any(|it| *it == old), "{}", self.status());
        self.collect_pods();
        self.wait(60);
        says(&self.world.record(Kind::RayJob, NAME).unwrap()["attempt"]["cause"], &["on a new cluster", reason]);
        assert!(self.status()["rayClusterName"] != old && self.status()["failed"] == 1);
    }
}

#[test]
fn a_retry_keeps_every_pod_takes_a_new_id_and_counts() {
    let mut bench = running(json!({}), "0s");
    let pods = [Role::Head, Role::Worker].map(|role| bench.world.pods(role));
    bench.finish(3);
    assert_eq!((&*bench.state(), bench.starts, &bench.status()["failed"]), ("Running/RUNNING", 2, &json!(1)));
    assert_eq!([Role::Head, Role::Worker].map(|role| bench.world.pods(role)), pods);
    let [first, second] = [0, 1].map(|at| bench.status()["attempts"][at].clone());
    assert!(first["exitCode"] == 3 && second["cause"] == "Retry" && first["jobId"] != second["jobId"]);
    bench.finish(3);
    assert_eq!((&*bench.state(), bench.starts), ("Failed/FAILED/AppFailed", 2));
}

#[test]
fn the_delay_counts_from_the_drivers_end() {
    let mut bench = running(json!({}), "50s");
    bench.finish(1);
    bench.wait(49);
    assert_eq!((&*bench.state(), bench.starts), ("Retrying/FAILED/AppFailed", 1));
    bench.wait(1);
    assert_eq!(bench.starts, 2);
}

#[test]
fn a_hindrance_is_waited_for_and_if_it_lasts_the_retry_moves() {
    type Switch = fn(&mut Bench, bool);
    let worker: Switch = |bench, is_on| match is_on {
        true => bench.world.end_pod(&bench.world.pods(Role::Worker)[0], "OOMKilled"),
        false => bench.world.start_pods(),
    };
    let hindrances: [(Switch, &str, &str); 3] = [
        (|bench, is_on| bench.is_busy = is_on, "a driver still runs", "a driver still runs"),
        (|bench, is_on| bench.reachable = !is_on, "connection refused", "Ray does not answer"),
        (worker, "worker pod", "worker pod"),
    ];
    for (switch, words, reason) in hindrances {
        for lasts in [false, true] {
            let mut bench = running(json!({}), "1s");
            bench.finish(1);
            switch(&mut bench, true);
            bench.wait(30);
            says(&bench.status()["message"], &["exit 1", words]);
            assert_eq!(bench.starts, 1);
            if lasts {
                bench.wait(1);
                bench.moves(reason);
            } else {
                switch(&mut bench, false);
                bench.run();
                assert_eq!(bench.starts, 2, "{words}");
            }
        }
    }
}

#[test]
fn where_it_cannot_work_the_retry_gets_a_new_cluster_and_says_why() {
    let mut bench = running(json!({"jobId": "mine"}), "0s");
    bench.finish(1);
    bench.moves("spec.jobId");

    let mut bench = running(json!({}), "0s");
    bench.edit(json!({"rayClusterSpec": spec(&[group("a", 2)])}));
    bench.finish(1);
    bench.moves("asks for another");

    let mut bench = running(json!({}), "0s");
    bench.exit(1);
    bench.driver.as_mut().unwrap().exit_code = None;
    bench.run();
    bench.moves("not seen the driver exit");

    let mut bench = running(json!({}), "5s");
    bench.finish(1);
    bench.world.terminate(&bench.world.pods(Role::Head)[0], 30);
    bench.run();
    bench.moves("lost its head");
}

#[test]
fn a_suspension_does_not_wait_for_the_delay() {
    let mut bench = running(json!({"shutdownAfterJobFinishes": true}), "5m");
    bench.finish(1);
    bench.edit(json!({"suspend": true}));
    bench.collect_pods();
    assert_eq!((&*bench.state(), bench.clusters().len()), ("Suspended", 0));
}

#[test]
fn workers_that_an_autoscaler_still_waits_for_do_not_hold_the_retry_back() {
    for (autoscales, starts) in [(true, 2), (false, 1)] {
        let mut bench = running(json!({}), "0s");
        let spec = json!({"enableInTreeAutoscaling": autoscales, "workerGroupSpecs": [group("a", 3)]});
        bench.world.patch(Kind::RayCluster, &bench.clusters()[0], json!({"spec": spec}));
        bench.finish(1);
        let cluster = &bench.world.json(Kind::RayCluster, &bench.clusters()[0])["status"];
        assert!(cluster["desiredWorkerReplicas"] == 3 && cluster["readyWorkerReplicas"] == 1, "{cluster}");
        assert_eq!(bench.starts, starts);
    }
}
