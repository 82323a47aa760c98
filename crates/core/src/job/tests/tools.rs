//! Jobs under admission policies, GitOps tools and backups.

use super::*;
use crate::keys;
use crate::pass::Verb;

const DENIAL: &str = "admission webhook denied the request";

impl Bench {
    fn refuse(&mut self, verb: Verb, kind: Kind, subject: &str) {
        self.world.refusals.push((verb, kind, subject.into(), DENIAL.into()));
    }

    /// As `kubectl replace` does.
    fn replace(&mut self) {
        self.world.patch(Kind::RayJob, NAME, json!({"metadata": {"annotations": null, "finalizers": null}}));
    }

    fn restore(&mut self, name: &str) {
        self.world.restore(name);
        (self.driver, self.session) = (None, self.session + 1);
        self.adopt();
    }

    fn meta(&self) -> &crate::Meta {
        &self.world.all(Kind::RayJob)[0].meta
    }
}

#[test]
fn a_job_that_cannot_be_updated_says_so_and_goes_on() {
    let mut bench = Bench::new(json!({"shutdownAfterJobFinishes": true}), json!({}));
    bench.refuse(Verb::Update, Kind::RayJob, NAME);
    bench.replace();
    bench.start_pods();
    bench.lose_head("Evicted");
    assert_eq!(bench.state(), "Running");
    bench.wait(30);
    bench.start_pods();
    bench.finish(0);
    assert_eq!((bench.state().as_str(), bench.starts, bench.clusters().len()), ("Complete/SUCCEEDED", 2, 0));
    says(&bench.status()["message"], &["exit 0", "cannot update RayJob train", DENIAL]);
    bench.world.refusals.clear();
    bench.run();
    assert_eq!((&bench.status()["message"], bench.holds("WriteRefused")), (&json!("exit 0"), false));
}

#[test]
fn a_job_that_cannot_delete_itself_still_deletes_its_cluster() {
    let delete = json!({"policy": "DeleteSelf"});
    let mut bench = Bench::running(json!({"deletionStrategy": {"onSuccess": delete, "onFailure": delete}}), json!({}));
    bench.refuse(Verb::Delete, Kind::RayJob, NAME);
    bench.finish(0);
    says(&bench.status()["message"], &["cannot delete RayJob train", DENIAL]);
    assert_eq!(bench.clusters(), [""; 0]);
}

#[test]
fn replacing_a_job_does_not_renew_its_budget() {
    let mut bench = Bench::running(json!({"submitterConfig": {"backoffLimit": 1}}), json!({}));
    for _ in 0..2 {
        bench.replace();
        bench.run();
        assert!(bench.meta().has_finalizer(keys::JOB_FINALIZER));
        bench.lose_head("Evicted");
        bench.wait(30);
        bench.start_pods();
    }
    assert_eq!((bench.state().as_str(), bench.starts), ("Failed/FAILED/AppFailed", 2));
}

#[test]
fn a_record_in_the_annotation_is_moved_whole() {
    let mut bench = Bench::running(json!({}), json!({}));
    let record = bench.world.record(Kind::RayJob, NAME).unwrap();
    bench.world.set_record(Kind::RayJob, NAME, None);
    bench.world.patch(Kind::RayJob, NAME, json!({"metadata": {"annotations": {keys::RECORD: record.to_string()}}}));
    bench.run();
    assert_eq!((bench.world.record(Kind::RayJob, NAME), bench.starts), (Some(record), 1));
}

#[test]
fn a_record_of_a_later_format_is_reported_and_left_alone() {
    for is_in_status in [true, false] {
        let mut bench = Bench::running(json!({}), json!({}));
        let later = json!({"v": 2, "uid": bench.meta().uid, "attempt": 7});
        if is_in_status {
            bench.world.set_record(Kind::RayJob, NAME, Some(&later));
        } else {
            bench.world.patch(
                Kind::RayJob,
                NAME,
                json!({"metadata": {"annotations": {keys::RECORD: later.to_string()}}}),
            );
        }
        let before = (bench.meta().record.clone(), bench.meta().annotations.clone());
        bench.lose_head("Evicted");
        says(&bench.status()["message"], &["format version 2"]);
        assert_eq!((bench.meta().record.clone(), bench.meta().annotations.clone()), before);
    }
}

#[test]
fn a_restored_job_stays_ended_and_a_copy_of_it_runs() {
    let mut bench = Bench::running(json!({"shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": 60}), json!({}));
    bench.finish(3);
    let clusters = bench.clusters();
    for restore in ["first", "second"] {
        bench.restore(restore);
        assert_eq!(
            (bench.state().as_str(), bench.starts, bench.clusters()),
            ("Failed/FAILED/AppFailed", 1, clusters.clone())
        );
    }
    bench.wait(60);
    assert_eq!(bench.clusters(), [""; 0]);

    // The same label as before is no new restore.
    bench.collect_pods();
    bench.restore("second");
    bench.start_pods();
    assert_eq!((bench.state().as_str(), bench.starts), ("Running/RUNNING", 2));
}

#[test]
fn a_restored_job_that_was_running_starts_again_when_its_old_cluster_has_gone() {
    let mut bench = Bench::running(json!({}), json!({}));
    bench.restore("first");
    assert_eq!((bench.state().as_str(), bench.clusters().len()), ("", 0));
    says(&bench.status()["message"], &["was restored", "waiting for", "pod"]);
    assert!(bench.world.all(Kind::Pod).iter().all(|pod| pod.meta.owner.is_some()));
    bench.collect_pods();
    bench.adopt();
    bench.start_pods();
    assert_eq!((bench.starts, &bench.status()["attempts"][0]["cause"]), (2, &json!("Restored")));
    assert_eq!(bench.world.all(Kind::RayCluster)[0].meta.label(keys::RESTORE), None);
}

#[test]
fn a_restored_job_with_no_note_waits_for_the_user() {
    let mut bench = Bench::running(json!({}), json!({}));
    bench.world.patch(Kind::RayJob, NAME, json!({"metadata": {"annotations": null}}));
    bench.restore("first");
    says(&bench.status()["message"], &["does not say whether it had ended"]);
    assert_eq!(bench.clusters().len(), 1);
    bench.world.patch(Kind::RayJob, NAME, json!({"metadata": {"annotations": {"rayward/adopt": "Now"}}}));
    bench.run();
    bench.collect_pods();
    bench.adopt();
    assert_eq!(bench.state(), "Initializing");
}

#[test]
fn a_job_does_not_take_an_orphaned_cluster_that_it_selects() {
    let mut bench = Bench::running(json!({}), json!({}));
    let cluster = bench.clusters().remove(0);
    bench.world.patch(Kind::RayCluster, &cluster, json!({"metadata": {"ownerReferences": null}}));
    let spec = json!({"entrypoint": "a", "submissionMode": "HTTPMode", "clusterSelector": {keys::CLUSTER: cluster}});
    bench.world.put(Kind::RayJob, json!({"metadata": {"name": NAME}, "spec": spec}));
    bench.driver = None;
    bench.world.answers.clear();
    bench.adopt();
    assert_eq!((bench.state().as_str(), bench.starts), ("Running/RUNNING", 2));
    assert_eq!(bench.world.all(Kind::RayCluster)[0].meta.owner, None);
}

#[test]
fn a_job_that_kuberay_has_had_back_and_ended_gets_that_in_its_note() {
    let mut bench = Bench::running(json!({}), json!({}));
    let status = json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "rayClusterStatus": null});
    bench.world.patch(Kind::RayJob, NAME, json!({"status": status}));
    bench.run();
    bench.restore("first");
    assert_eq!((bench.state().as_str(), bench.starts), ("Complete/SUCCEEDED", 1));
}

#[test]
fn an_earlier_job_of_the_same_id_does_not_pass_for_this_one() {
    let mut bench = Bench::new(json!({"jobId": "nightly"}), json!({}));
    bench.exit(0);
    bench.start_pods();
    assert_eq!(bench.state(), "Failed//SubmissionFailed");
    says(&bench.status()["message"], &["spec.jobId"]);
}

#[test]
fn an_empty_entrypoint_is_no_success() {
    let bench = Bench::running(json!({"entrypoint": " "}), json!({}));
    assert_eq!((bench.state().as_str(), bench.starts), ("Failed//SubmissionFailed", 0));
}

#[test]
fn the_status_does_not_quote_an_entrypoint_that_the_submitter_has_filled_in() {
    let template = json!({"spec": {"containers": [{"name": "submit"}]}});
    let fields = json!({"entrypoint": "run \\\n--key $KEY", "submitterPodTemplate": template});
    let mut bench = Bench::running(fields, json!({}));
    bench.exit(1);
    bench.driver.as_mut().unwrap().message =
        "failed:\nRunning entrypoint for job a: run \\\n--key hunter2\nError".into();
    bench.run();
    assert_eq!(bench.status()["message"], "failed:\nError");
}

#[test]
fn a_suspension_stops_the_driver_of_a_cluster_that_cannot_be_deleted() {
    let mut bench = Bench::running(json!({"shutdownAfterJobFinishes": true}), json!({}));
    bench.refuse(Verb::Delete, Kind::RayCluster, &bench.clusters()[0]);
    bench.edit(json!({"suspend": true}));
    assert_eq!(bench.status()["jobDeploymentStatus"], "Suspending");
    assert_eq!(bench.driver.unwrap().status, JobStatus::Stopped);
}

#[test]
fn a_job_that_began_suspended_removes_a_cluster_that_comes_back_later() {
    let earlier = Bench::new(json!({}), json!({}));
    let mut cluster = earlier.world.json(Kind::RayCluster, &earlier.clusters()[0]).clone();
    let mut bench = Bench::new(json!({"suspend": true, "shutdownAfterJobFinishes": true}), json!({}));
    cluster["metadata"]["ownerReferences"] = json!([bench.world.all(Kind::RayJob)[0].as_controller()]);
    cluster["metadata"]["labels"][keys::RESTORE] = "first".into();
    bench.world.put(Kind::RayCluster, cluster);
    bench.run();
    assert_eq!((bench.state().as_str(), bench.clusters().len()), ("Suspended", 0));
}
