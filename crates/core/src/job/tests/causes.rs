//! What a job's own status says of a fault.

use super::*;
use crate::{Cause, CauseKind, json};

impl Bench {
    fn cause(&self) -> Cause {
        Cause::classify(json::text(self.status(), "/reason"), json::text(self.status(), "/message"))
    }

    fn fail_with(&mut self, message: &str) {
        self.exit(1);
        self.driver.as_mut().unwrap().message = message.into();
        self.run();
    }
}

const FAILED: &str = "Job entrypoint command failed with exit code 1, last available logs:\nActorDiedError: dead";

#[test]
fn a_worker_that_was_lost_just_before_the_driver_failed_is_named() {
    for (end, seconds, kind) in [
        ("OOMKilled", 5, CauseKind::OutOfMemory),
        ("Evicted", 5, CauseKind::TakenAway),
        ("", 5, CauseKind::Terminating),
        ("OOMKilled", 200, CauseKind::DriverFailed),
    ] {
        let mut bench = Bench::running(json!({}), json!({}));
        let worker = bench.world.pods(Role::Worker).remove(0);
        if end.is_empty() {
            bench.world.terminate(&worker, 0)
        } else {
            bench.world.end_pod(&worker, end)
        }
        bench.run();
        bench.wait(seconds);
        bench.fail_with(FAILED);
        let cause = bench.cause();
        assert_eq!((cause.kind, &*bench.state()), (kind, "Failed/FAILED/AppFailed"), "{cause}");
        assert_eq!(cause.message.contains(&worker), seconds == 5, "{cause}");
        assert!(cause.text().ends_with(FAILED));
    }
}

#[test]
fn a_local_path_is_named_with_the_mode() {
    let mut bench = Bench::running(json!({"runtimeEnvYAML": "working_dir: ./src"}), json!({}));
    bench.fail_with("Failed to start supervisor actor a: 'src is not a valid path.'. Full traceback:");
    assert!(bench.cause().kind == CauseKind::LocalPath && bench.cause().message.starts_with("in HTTPMode"));
}

#[test]
fn a_suspended_cluster_blocks_the_job_and_says_how_to_resume() {
    let mut bench = Bench::new(json!({}), json!({}));
    bench.world.patch(Kind::RayCluster, &bench.clusters()[0], json!({"spec": {"suspend": true}}));
    bench.collect_pods();
    assert!(bench.holds("Blocked") && bench.cause().message.contains("spec.suspend to false"), "{}", bench.status());
}

#[test]
fn last_words_reach_the_status_and_no_event() {
    let mut bench = Bench::new(json!({}), json!({}));
    let exit =
        json!({"reason": "Error", "exitCode": 2, "message": "Running entrypoint for job a: hidden\nbad value\n"});
    let ray =
        json!({"name": "ray", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": exit}});
    let head = bench.world.pods(Role::Head).remove(0);
    bench.world.patch(Kind::Pod, &head, json!({"status": {"phase": "Running", "containerStatuses": [ray]}}));
    let plan = bench.world.plan(Kind::RayCluster, &bench.clusters()[0]);
    let write = plan.status.unwrap();
    assert!(!format!("{:?}", (plan.warnings, write.events, write.summary)).contains("bad value"));
    bench.run();
    assert_eq!(&*bench.cause().output, "bad value");
}

#[test]
fn a_submitters_own_command_is_named_with_its_last_words() {
    let containers = json!([{"name": "s", "image": "a", "command": ["sumbit"], "args": ["now"]}]);
    let template = json!({"spec": {"restartPolicy": "Never", "containers": containers}});
    let mut bench =
        Bench::running(json!({"submissionMode": "K8sJobMode", "submitterPodTemplate": template}), json!({}));
    let batch = bench.world.json(Kind::Job, NAME).clone();
    let mut pod = batch["spec"]["template"].clone();
    assert_eq!(pod["spec"]["containers"][0]["terminationMessagePolicy"], "FallbackToLogsOnError");
    let exit =
        json!({"reason": "StartError", "exitCode": 128, "message": "exec: \"sumbit\": executable file not found"});
    pod["metadata"]["name"] = "train-a".into();
    pod["metadata"]["ownerReferences"] = json!([bench.world.all(Kind::Job)[0].as_controller()]);
    pod["status"] = json!({"phase": "Failed", "containerStatuses": [{"name": "s", "state": {"terminated": exit}}]});
    bench.world.put(Kind::SubmitterPod, pod);
    bench.world.patch(Kind::Job, NAME, json!({"status": {"conditions": [{"type": "Failed", "status": "True"}]}}));
    bench.wait(10);
    let cause = bench.cause();
    assert!(cause.kind == CauseKind::SubmitterCommandMissing && cause.message.contains("`sumbit now`"), "{cause}");
}

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nValueError: bad size\n";

#[test]
fn the_exception_leads_the_message_with_the_lost_worker_beside_it_and_reaches_no_event() {
    let mut bench = Bench::running(json!({}), json!({}));
    let worker = bench.world.pods(Role::Worker).remove(0);
    bench.world.end_pod(&worker, "OOMKilled");
    bench.run();
    bench.log = TRACEBACK.to_owned() + &format!("{}\n", "shutting down ".repeat(50)).repeat(100);
    bench.exit(1);
    bench.driver.as_mut().unwrap().message = FAILED.into();
    (0..3).for_each(|_| bench.answer());
    let plan = bench.world.plan(Kind::RayJob, NAME);
    let write = plan.status.unwrap();
    assert!(
        !write.events.is_empty() && !format!("{:?}", (plan.warnings, write.events, write.summary)).contains("bad size")
    );
    bench.run();
    let lead = format!("ValueError: bad size\nworker pod {worker} was lost (OOMKilled");
    let failed = json::items(bench.status(), "/conditions").iter().find(|it| it["type"] == "Failed").unwrap();
    for holder in [bench.status(), failed, &bench.status()["attempts"][0]] {
        assert!(json::text(holder, "/message").starts_with(&lead), "{holder}");
    }
    assert!(bench.cause().kind == CauseKind::OutOfMemory && bench.cause().text().ends_with(FAILED));
}

#[test]
fn the_message_stays_rays_without_an_exception_or_leave_to_read_the_log() {
    for (log, lines) in [("nothing wrong\n", "20"), (TRACEBACK, "0")] {
        let mut bench = Bench::running(json!({}), json!({"rayward/log-tail-lines": lines}));
        bench.log = log.into();
        bench.fail_with(FAILED);
        assert_eq!(bench.status()["message"], FAILED);
    }
}

#[test]
fn rays_quote_stands_in_for_a_log_that_cannot_be_read() {
    let mut bench = Bench::running(json!({}), json!({}));
    bench.log.clear();
    bench.fail_with(&format!("{FAILED}\n{TRACEBACK}"));
    assert!(bench.cause().message.starts_with("ValueError: bad size\nJob entrypoint"), "{}", bench.status());
}

#[test]
fn a_node_that_kills_a_worker_in_two_attempts_is_named_and_avoided_in_the_third() {
    let mut bench = Bench::new(json!({"backoffLimit": 2, "rayClusterSpec": spec(&[group("a", 2)])}), json!({}));
    for _ in 0..2 {
        assert!(!bench.holds("BadNodes"));
        bench.world.spread_pods();
        bench.wait(20);
        bench.world.end_pod(&bench.world.pods(Role::Worker)[0], "Error");
        bench.finish(1);
        bench.collect_pods();
        bench.world.departed.clear();
    }
    let pods = [bench.world.pods(Role::Head), bench.world.pods(Role::Worker)].concat();
    assert!(pods.len() == 3 && pods.iter().all(|pod| bench.world.avoided_by(pod) == ["lab-1"]));
    assert!(bench.holds("BadNodes") && bench.status()["conditions"].to_string().contains("node lab-1"));
}
