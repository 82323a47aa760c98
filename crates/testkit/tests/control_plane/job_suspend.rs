//! Suspending and resuming a RayJob, as Kueue does.

use std::time::Duration;

use rayward_testkit::*;

fn suspendable() -> Manifest {
    job("demo").workers("small", 1).clean_up_after(0)
}

#[test]
fn a_job_created_suspended_starts_with_the_templates_it_has_at_admission() {
    let t = Test::control_plane();
    let clusters = t.record(Kind::RAY_CLUSTER);
    let job = t.create(suspendable().set("/spec/suspend", true).in_submitter("/nodeSelector/pool", "any"));
    job.wait_for_state("Suspended");
    assert_eq!(clusters.count(|_| true), 0);

    let admitted = json!({"spec": {"nodeSelector": {"pool": "spot"}}});
    let cluster = json!({"headGroupSpec": {"template": admitted}});
    job.merge(json!({"spec": {"suspend": false, "rayClusterSpec": cluster, "submitterPodTemplate": admitted}}));

    job.wait_running();
    for pod in [job.cluster().head(), job.running_submitter(None)] {
        assert_eq!(pod.field("/spec/nodeSelector/pool"), "spot");
    }
}

crate::cases!(a_running_job_is_suspended_and_resumed:
    k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode",
);

fn a_running_job_is_suspended_and_resumed(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(suspendable().mode(mode));
    job.wait_running();

    job.set("/spec/suspend", true);

    let suspended = job.wait_for_state("Suspended");
    assert_eq!((t.list(Kind::POD).len(), t.list(Kind::RAY_CLUSTER).len(), t.list(Kind::JOB).len()), (0, 0, 0));
    assert!(!t.driver(1).is_running());
    for cleared in ["jobId", "jobStatus", "rayClusterName", "dashboardURL", "rayClusterStatus/state"] {
        assert_eq!(suspended.text(&format!("/status/{cleared}")), "", "{cleared}");
    }
    assert_eq!(suspended.condition("Suspended")["status"] == "True", t.has_added_fields());

    job.set("/spec/suspend", false);

    t.driver(2).succeed();
    let done = job.wait_succeeded();
    assert_eq!(done.number("/status/failed"), 0);
    assert_ne!(done.condition("Suspended")["status"], "True");
    if let Some(attempts) = job.attempts() {
        assert_eq!(attempts.len(), 2);
        assert!(attempts[1].text("/cause").to_lowercase().contains("resum"), "{attempts:?}");
    }
}

crate::cases!(quota_is_held_until_the_last_pod_is_gone: worker = Pods::Workers, submitter = Pods::Submitters);

fn quota_is_held_until_the_last_pod_is_gone(slow: Pods) {
    let t = Test::control_plane();
    let job = t.create(suspendable());
    job.wait_running();
    t.node().hold(slow, Hold::Termination);

    job.set("/spec/suspend", true);

    job.wait_for_state("Suspending");
    t.steadily("the job is still suspending", || job.state() == "Suspending");
    t.node().release();
    job.wait_for_state("Suspended");
}

#[test]
fn a_quick_resume_waits_for_the_old_pods() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let job = t.create(suspendable());
    job.wait_running();
    t.node().hold(Pods::All, Hold::Termination);
    job.set("/spec/suspend", true);
    job.wait_for_state("Suspending");

    job.set("/spec/suspend", false);

    t.steadily("no second driver starts", || t.ray().starts() == 1);
    t.node().release();
    t.driver(2);
    assert_eq!((pods.most_at_once(|pod| pod.label("ray.io/cluster")), t.ray().most_running_at_once()), (1, 1));
}

#[test]
fn a_pod_on_a_dead_node_delays_a_suspension_only_for_a_time() {
    let t = Test::control_plane();
    let job = t.create(suspendable().in_group("/template/spec/terminationGracePeriodSeconds", 1));
    job.wait_running();
    t.node().strike(&job.cluster().wait_for_workers(1)[0], Fault::NodeLost);

    job.set("/spec/suspend", true);

    t.wait_longer(Duration::from_secs(31), "the job is suspended", || (job.state() == "Suspended").then_some(()));
}

#[test]
fn a_waiting_job_can_be_suspended() {
    let t = Test::control_plane();
    let job = t.create(suspendable().mode("InteractiveMode"));
    job.wait_for_state("Waiting");

    job.set("/spec/suspend", true);

    job.wait_for_state("Suspended");
    assert_eq!(t.ray_pods().len(), 0);
}

#[test]
fn a_deadline_sleeps_during_a_suspension_and_restarts_after_it() {
    let t = Test::control_plane();
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    let job = t.create(suspendable().set("/spec/suspend", true).set("/spec/activeDeadlineSeconds", 3));
    job.wait_for_state("Suspended");
    t.steadily("the job stays suspended", || job.state() == "Suspended");

    let resumed = jiff::Timestamp::now().as_second();
    job.set("/spec/suspend", false);

    assert!(job.wait_failed("DeadlineExceeded").time("/status/endTime").as_second() >= resumed + 3);
}

#[test]
fn suspending_a_job_on_a_shared_cluster_stops_its_driver_and_spares_the_cluster() {
    let t = Test::control_plane();
    let shared = t.create(cluster("shared"));
    let job = t.create(job("demo").on_cluster("shared").clean_up_after(0));
    job.wait_running();

    job.set("/spec/suspend", true);

    t.driver(1).wait_stopped();
    job.wait_for_state("Suspended");
    assert!(shared.is_live());
}
