//! A bad resource says what is wrong with it, hurts nobody else, and recovers when it is fixed.

use rayward_testkit::*;

const CPU: &str = "/containers/0/resources/requests/cpu";
/// The CRD's pattern admits this, but it is no quantity.
const UNDECODABLE: &str = "1e1.5";

#[test]
fn an_undecodable_resource_hurts_only_itself_even_across_a_restart() {
    let t = Test::control_plane();
    let bad_cluster = t.create(cluster("bad").in_head(CPU, UNDECODABLE));
    let bad_job = t.create(job("bad").in_head(CPU, UNDECODABLE));
    let bad_cron = t.create(cron_job("bad", "@yearly").in_head(CPU, UNDECODABLE));
    let field = ["headGroupSpec", "requests", "cpu"];

    bad_cluster.wait_for_condition("SpecInvalid", "True", &field);
    bad_job.wait_for_state("ValidationFailed");
    bad_job.wait_for_problem("SpecInvalid", &field);
    bad_cluster.wait_for_warning(&["InvalidRayClusterSpec", "cpu"]);
    bad_job.wait_for_warning(&["InvalidRayJobSpec", "cpu"]);
    bad_cron.wait_for_warning(&["InvalidRayCronJobSpec", "cpu"]);
    t.create(cluster("before")).wait_ready();
    t.operator().restart();
    t.create(job("after")).wait_running();
    assert_eq!(t.ray_pods().len(), 2);

    bad_cluster.set(&format!("/spec/headGroupSpec/template/spec{CPU}"), "1");
    bad_job.set(&format!("/spec/rayClusterSpec/headGroupSpec/template/spec{CPU}"), "1");

    assert_eq!(*bad_cluster.wait_ready().condition("SpecInvalid"), Value::Null);
    let fixed = bad_job.wait_running();
    assert_eq!((fixed.text("/status/reason"), fixed.condition("SpecInvalid")), ("", &Value::Null));
}

#[test]
fn an_invalid_cluster_names_the_field_and_gets_no_pod() {
    let t = Test::control_plane();
    let group = |name| cluster(name).workers("small", 1);
    let cases = [
        (cluster(&"a".repeat(54)), "name"),
        (cluster("1st"), "name"),
        (cluster("no-container").in_head("/containers", json!([])), "containers"),
        (group("bounds").in_group("/minReplicas", 11), "minReplicas"),
        (group("negative").in_group("/minReplicas", -1), "minReplicas"),
        (group("twins").workers("small", 1), "groupName"),
        (group("resources").in_group("/resources", json!({"CPU": "1"})), "num-cpus"),
        (group("labels").in_group("/labels", json!({"not a label": "x"})), "labels"),
        (cluster("old-auth").token_auth().set("/spec/rayVersion", "2.51.0"), "rayVersion"),
    ];

    for (cluster, field) in cases.map(|(manifest, field)| (t.create(manifest), field)) {
        cluster.wait_for_condition("SpecInvalid", "True", &[field]);
        cluster.wait_for_warning(&["InvalidRayClusterSpec|InvalidRayClusterMetadata", field]);
    }
    assert_eq!(t.list(Kind::POD).len(), 0);
}

#[test]
fn an_invalid_job_names_the_field_and_gets_no_cluster() {
    let t = Test::control_plane();
    let delete_cluster = json!({"deletionRules": [{"policy": "DeleteCluster", "condition": {"jobStatus": "FAILED"}}]});
    let cases = [
        (job(&"a".repeat(48)), "name"),
        (job("suspend").set("/spec/suspend", true), "shutdownAfterJobFinishes"),
        (job("ttl").set("/spec/ttlSecondsAfterFinished", 5), "ttlSecondsAfterFinished"),
        (job("backoff").backoff_limit(-1), "backoffLimit"),
        (job("deadline").set("/spec/activeDeadlineSeconds", 0), "activeDeadlineSeconds"),
        (job("env").set("/spec/runtimeEnvYAML", "- a list"), "runtimeEnvYAML"),
        (job("nowhere").without("/spec/rayClusterSpec"), "rayClusterSpec"),
        (job("mode").mode("TelepathyMode"), "submissionMode"),
        (job("shared-retry").on_cluster("shared").backoff_limit(1), "backoffLimit"),
        (job("shared-sidecar").on_cluster("shared").mode("SidecarMode"), "clusterSelector"),
        (
            job("shared-delete").on_cluster("shared").set("/spec/deletionStrategy", delete_cluster.clone()),
            "DeleteCluster",
        ),
        (job("two-clean-ups").clean_up_after(0).set("/spec/deletionStrategy", delete_cluster), "deletionRules"),
        (job("interactive").mode("InteractiveMode").backoff_limit(1), "backoffLimit"),
        (job("sidecar").mode("SidecarMode").in_submitter("/hostname", "x"), "submitterPodTemplate"),
    ];

    for (job, field) in cases.map(|(manifest, field)| (t.create(manifest), field)) {
        assert_eq!(job.wait_for_state("ValidationFailed")["status"]["reason"], "ValidationFailed");
        job.wait_for_problem("SpecInvalid", &[field]);
        job.wait_for_warning(&["InvalidRayJobSpec|InvalidRayJobMetadata", field]);
    }
    assert_eq!(t.list(Kind::RAY_CLUSTER).len(), 0);
}

#[test]
fn an_invalid_edit_leaves_a_clusters_pods_alone() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 2));
    cluster.wait_ready();
    let pods = t.record(Kind::POD);
    let cpu = format!("/spec/workerGroupSpecs/0/template/spec{CPU}");

    cluster.set(&cpu, UNDECODABLE);
    cluster.wait_for_condition("SpecInvalid", "True", &["workerGroupSpecs", "cpu"]);
    cluster.set(&cpu, "500m");

    cluster.wait_for_no_condition("SpecInvalid");
    cluster.wait_ready();
    assert_eq!((pods.count(|_| true), pods.count(Json::is_terminating)), (3, 0));
}

crate::cases!(a_running_job_finishes_and_is_cleaned_up_after_an_edit_that_is:
    invalid = ("/spec/backoffLimit", json!(-1)),
    undecodable = (&format!("/spec/rayClusterSpec/headGroupSpec/template/spec{CPU}"), json!(UNDECODABLE)),
);

fn a_running_job_finishes_and_is_cleaned_up_after_an_edit_that_is((path, value): (&str, Value)) {
    let t = Test::control_plane();
    let states = t.record(Kind::RAY_JOB);
    let job = t.create(job("demo").clean_up_after(0));
    job.wait_running();

    job.set(path, value);
    job.wait_for_warning(&["InvalidRayJobSpec", path.rsplit('/').next().unwrap()]);
    t.operator().restart();
    t.driver(1).succeed();

    job.wait_succeeded();
    t.wait_for_no_ray_pods();
    assert_eq!(states.values("/status/jobDeploymentStatus"), ["Initializing", "Running", "Complete"]);
}

#[test]
fn an_unknown_or_malformed_option_is_reported_until_it_is_fixed() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").annotate("rayward/colour", "red"));
    let job = t.create(job("demo").annotate("rayward/retry-delay", "soon"));
    let cron = t.create(cron_job("demo", "@yearly").annotate("rayward/concurrency-policy", "Sometimes"));

    cluster.wait_for_condition("OptionsInvalid", "True", &["rayward/colour"]);
    let problem = job.wait_for_problem("OptionsInvalid", &["rayward/retry-delay"]);
    cron.wait_for_warning(&["rayward/concurrency-policy"]);

    cluster.remove("/metadata/annotations/rayward~1colour");
    job.set("/metadata/annotations/rayward~1retry-delay", "10s");

    cluster.wait_for_no_condition("OptionsInvalid");
    job.wait_for_recovery("OptionsInvalid", &problem);
    job.wait_running();
}

#[test]
fn an_invalid_resource_can_be_deleted() {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    job.wait_running();
    job.set(&format!("/spec/rayClusterSpec/headGroupSpec/template/spec{CPU}"), UNDECODABLE);

    job.delete();

    job.wait_gone();
    t.wait_for_no_ray_pods();
}
