//! A job that cannot start says why, and forgets it on recovery.

use rayward_testkit::*;

crate::cases!(the_message_names_the_pod_and_the_cause:
    head_image = (Pods::Heads, Hold::ImagePull, "ImagePullBackOff"),
    head_unschedulable = (Pods::Heads, Hold::Unschedulable, "Insufficient cpu"),
    head_config = (Pods::Heads, Hold::MissingConfigMap, "settings"),
    worker_image = (Pods::Workers, Hold::ImagePull, "ImagePullBackOff"),
    worker_unschedulable = (Pods::Workers, Hold::Unschedulable, "Insufficient cpu"),
    worker_init_container = (Pods::Workers, Hold::FailingInitContainer, "wait-gcs-ready"),
    submitter_image = (Pods::Submitters, Hold::ImagePull, "ImagePullBackOff"),
    submitter_unschedulable = (Pods::Submitters, Hold::Unschedulable, "Insufficient cpu"),
    submitter_config = (Pods::Submitters, Hold::MissingConfigMap, "settings"),
);

fn the_message_names_the_pod_and_the_cause((pods, hold, cause): (Pods, Hold, &str)) {
    let t = Test::control_plane();
    t.node().hold(pods.clone(), hold);
    let job = t.create(job("demo").workers("small", 1));
    let held = t.wait("the pod exists", || t.list(Kind::POD).into_iter().find(|pod| pods.includes(pod)));

    let problem = job.wait_for_problem("Blocked", &[held.name(), cause]);
    t.node().release();

    job.wait_running();
    job.wait_for_recovery("Blocked", &problem);
    t.driver(1).succeed();
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
}

crate::cases!(the_message_names_an_exhausted_quota: head = "0", worker = "1", submitter = "2");

fn the_message_names_an_exhausted_quota(room_for_pods: &str) {
    let t = Test::control_plane();
    let quota = t.create(object(Kind::QUOTA, "tight").set("/spec/hard/pods", room_for_pods));
    quota.wait_for("/status/hard/pods", room_for_pods);
    let job = t.create(job("demo").workers("small", 1));
    // Only an event says why a Job has no pod, and KubeRay's permissions do not include reading those.
    let is_known = room_for_pods != "2" || t.has_added_fields();

    let problem = job.wait_for_problem("Blocked", &[if is_known { "exceeded quota: tight" } else { "submitter" }]);
    quota.delete();

    job.wait_running();
    job.wait_for_recovery("Blocked", &problem);
}

#[test]
fn a_job_waits_for_the_cluster_it_selects() {
    let t = Test::control_plane();
    let job = t.create(job("demo").on_cluster("shared"));
    let problem = job.wait_for_problem("Blocked", &["shared"]);
    job.wait_for_warning(&["RayClusterNotFound"]);

    t.create(cluster("shared"));

    job.wait_running();
    job.wait_for_recovery("Blocked", &problem);
}

#[test]
fn a_job_never_takes_over_or_deletes_a_strangers_job_of_the_same_name() {
    let t = Test::control_plane();
    let stranger =
        t.create(object(Kind::JOB, "demo").set("/spec/template", submitter_template()).set("/spec/suspend", true));
    let uid = stranger.get().uid().to_owned();
    let job = t.create(job("demo"));

    job.wait_for_problem("Blocked", &["Job", "demo", "exist|belong|own"]);
    job.delete();

    job.wait_gone();
    assert_eq!((stranger.get().uid(), stranger.get().controller()), (&*uid, &Value::Null));
}

#[test]
fn an_interactive_job_with_an_id_that_ray_does_not_know_says_so() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("InteractiveMode").set("/spec/jobId", "misspelt"));

    job.wait_for_message(&["misspelt"]);
}
