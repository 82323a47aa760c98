//! Whole lives of a RayJob as Flyte makes one, with every status judged as Flyte's Ray plugin judges it.

use rayward_testkit::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Queued,
    Initializing,
    Running,
    Success,
    Failure,
    /// Flyte runs the task again at no cost to the user's retries.
    SystemFailure,
}
use Phase::*;

/// Every value that KubeRay 1.7.0 writes, apart from those of [`phase`].
const KUBERAYS_VALUES: [(&str, &[&str]); 3] = [
    ("/status/rayClusterStatus/state", &["", "ready", "suspended"]),
    ("/status/jobStatus", &["", "PENDING", "RUNNING", "STOPPED", "SUCCEEDED", "FAILED"]),
    (
        "/status/reason",
        &["", "SubmissionFailed", "DeadlineExceeded", "PreRunningDeadlineExceeded", "AppFailed", GRACE, CHECK_TIMEOUT],
    ),
];
const GRACE: &str = "JobDeploymentStatusTransitionGracePeriodExceeded";
const CHECK_TIMEOUT: &str = "JobStatusCheckTimeoutExceeded";

/// Flyte's mapping. It fails on `Retrying`, `Waiting` and `ValidationFailed`, which KubeRay never shows for a valid job
/// in the default mode and with no `backoffLimit`.
fn phase(job: &Value) -> Result<Phase, String> {
    if let Some((path, _)) = KUBERAYS_VALUES.iter().find(|(path, values)| !values.contains(&job.text(path))) {
        return Err(format!("{path} is {}", job.at(path)));
    }
    match (job.text("/status/jobDeploymentStatus"), job.text("/status/reason")) {
        ("" | "Suspending" | "Suspended", "") => Ok(Queued),
        ("Initializing", "") => Ok(Initializing),
        ("Running", "") => Ok(Running),
        // Flyte does not look at `jobStatus`, so it would take a failed driver for a success.
        ("Complete", "") if ["SUCCEEDED", "STOPPED"].contains(&job.text("/status/jobStatus")) => Ok(Success),
        ("Failed", GRACE) => Ok(SystemFailure),
        ("Failed", reason) if !reason.is_empty() => Ok(Failure),
        other => Err(format!("the state and reason are {other:?}")),
    }
}

struct Task<'t> {
    t: &'t Test,
    job: Resource<'t>,
    jobs: History<'t>,
    clusters: History<'t>,
}

impl<'t> Task<'t> {
    fn launch(t: &'t Test, vary: impl FnOnce(Manifest) -> Manifest) -> Self {
        let (jobs, clusters) = (t.record(Kind::RAY_JOB), t.record(Kind::RAY_CLUSTER));
        let manifest =
            job("task").workers("a", 1).clean_up_after(0).set("/spec/submitterPodTemplate", submitter_template());
        Self { t, job: t.create(vary(manifest)), jobs, clusters }
    }

    /// Waits for the end, and demands these phases after the first `Queued`.
    #[track_caller]
    fn expect(&self, expected: &[Phase]) {
        let last = self.job.wait("has ended", |job| !job.text("/status/endTime").is_empty());
        self.t.wait_for_no_ray_pods();
        let judge =
            |change: &Change| phase(&change.object).unwrap_or_else(|why| panic!("{why}: {}", change.object["status"]));
        let mut phases: Vec<Phase> = self.jobs.changes().iter().map(judge).collect();
        phases.dedup();
        assert_eq!(phases[1..], *expected);
        assert!(self.clusters.values("/status/state").iter().all(|state| state == "ready"));
        for field in ["jobId", "rayClusterName", "startTime", "message"] {
            assert_ne!(last["status"][field].as_str().unwrap_or_default(), "", "Flyte reads {field}");
        }
    }
}

#[test]
fn the_mapping_rejects_what_flyte_does() {
    for status in [
        json!({"jobDeploymentStatus": "Retrying", "reason": "AppFailed"}),
        json!({"jobDeploymentStatus": "Failed", "reason": "HeadLost"}),
        json!({"jobDeploymentStatus": "Running", "jobStatus": "UNKNOWN"}),
        json!({"jobDeploymentStatus": "Complete", "jobStatus": "FAILED"}),
        json!({"rayClusterStatus": {"state": "failed"}}),
    ] {
        assert!(phase(&json!({"status": status})).is_err(), "{status}");
    }
}

#[test]
fn a_task_succeeds_through_every_passing_fault() {
    let t = Test::control_plane();
    t.node().hold(Pods::Workers, Hold::ImagePull);
    let task = Task::launch(&t, |job| job);
    let job = &task.job;
    job.wait_for_message(&["ImagePull"]);
    t.node().release();
    job.wait_running();
    let head = job.cluster().head();
    assert!(head.name().starts_with("task") && head.name().contains("head"), "Flyte finds the head's logs by name");

    t.ray().dashboards(Dashboard::Refuses);
    job.wait_for_message(&["unreachable"]);
    t.ray().dashboards(Dashboard::Answers);
    job.set("/spec/backoffLimit", -1);
    job.wait_for_message(&["backoffLimit"]);
    job.set("/spec/backoffLimit", 0);
    t.node().strike(&head, Fault::Evicted);
    let second = t.driver(2);
    t.operator().restart();
    second.succeed();

    task.expect(&[Initializing, Running, Success]);
}

#[test]
fn a_task_that_is_queued_preempted_and_disrupted_is_never_retrying() {
    let t = Test::control_plane();
    let task = Task::launch(&t, |job| {
        let job = job.annotate("rayward/disruption-retries", "1").annotate("rayward/on-head-loss", "Fail");
        job.set("/spec/suspend", true)
    });
    let job = &task.job;
    for suspend in [false, true, false] {
        job.wait_for_state(if suspend { "Running" } else { "Suspended" });
        if suspend {
            job.wait_running();
        }
        job.set("/spec/suspend", suspend);
    }
    job.wait_running();
    t.node().strike(&job.cluster().head(), Fault::Preempted);
    t.driver(3).succeed();

    task.expect(&[Initializing, Running, Queued, Initializing, Running, Initializing, Running, Success]);
}

type Fate = fn(&Task);

crate::cases!(a_task_fails_with_a_reason_of_kuberays:
    its_driver_fails = (|job| job, |task| task.t.driver(1).exit(1), "AppFailed"),
    its_head_is_lost = (|job| job.annotate("rayward/on-head-loss", "Fail"), lose_head, "AppFailed"),
    its_submitter_fails =
        (|job| job.submitter_script("exit 1").set("/spec/submitterConfig/backoffLimit", 0), |_| (), "SubmissionFailed"),
    it_takes_too_long = (|job| job, shorten_deadline, "DeadlineExceeded"),
    ray_stays_silent = (|job| job, silence_ray, CHECK_TIMEOUT),
);

fn a_task_fails_with_a_reason_of_kuberays((vary, fate, reason): (fn(Manifest) -> Manifest, Fate, &str)) {
    let t = Setup::control_plane()
        .env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", if reason == CHECK_TIMEOUT { "5" } else { "300" })
        .start();
    let task = Task::launch(&t, vary);
    fate(&task);
    task.job.wait_failed(reason);
    task.expect(&[Initializing, Running, Failure]);
}

fn lose_head(task: &Task) {
    task.job.wait_running();
    task.t.node().strike(&task.job.cluster().head(), Fault::Evicted);
}

fn shorten_deadline(task: &Task) {
    task.job.wait_running();
    task.job.set("/spec/activeDeadlineSeconds", 1);
}

fn silence_ray(task: &Task) {
    task.job.wait_running();
    task.t.ray().dashboards(Dashboard::Refuses);
}

#[test]
fn a_task_that_never_starts_fails_and_can_be_deleted_without_its_finalizers() {
    let t = Test::control_plane();
    t.node().hold(Pods::All, Hold::Unschedulable);
    let task = Task::launch(&t, |job| job.set("/spec/preRunningDeadlineSeconds", 2));
    task.job.wait_failed("PreRunningDeadlineExceeded");
    task.expect(&[Initializing, Failure]);

    task.job.merge(json!({"metadata": {"finalizers": null}}));
    task.job.delete();
    task.job.wait_gone();
}
