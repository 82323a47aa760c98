//! What each batch scheduler is told of a cluster and of a job. The schedulers themselves do not run.

use rayward_testkit::*;

const REPLICAS: &str = "/spec/workerGroupSpecs/0/replicas";
const VERBS: &[&str] = &["list", "watch", "get", "create", "update", "delete"];

fn scheduled_by(scheduler: &str) -> Test {
    Setup::control_plane().flag(&format!("--batch-scheduler={scheduler}")).start()
}

fn grant_under_kuberay(t: &Test, kind: Kind) {
    if !t.has_added_fields() {
        t.grant("operator", kind, VERBS);
    }
}

fn gang(manifest: Manifest) -> Manifest {
    manifest.workers("small", 2).in_group("/minReplicas", 2).label("ray.io/gang-scheduling-enabled", "true")
}

/// Every pod in the namespace, of which there must be `count`, all given to this scheduler.
#[track_caller]
fn pods_of(t: &Test, scheduler: &str, count: usize) -> Vec<Value> {
    let pods = t.list(Kind::POD);
    assert_eq!(pods.iter().map(|pod| pod.text("/spec/schedulerName")).collect::<Vec<_>>(), vec![scheduler; count]);
    pods
}

#[test]
fn volcano_holds_pods_until_it_may_make_their_pod_group() {
    let t = scheduled_by("volcano");
    t.install_crd(Kind::VOLCANO_GROUP);
    let cluster = t.create(gang(cluster("demo")).label("volcano.sh/queue-name", "research"));
    let job = t.create(gang(job("work")).clean_up_after(0));
    // Rayward's own role follows the flag.
    if !t.has_added_fields() {
        cluster.wait_for_condition("Ready", "False", &["FeatureUnavailable", "may not list PodGroup"]);
        job.wait_for_message(&["may not list PodGroup"]);
        assert_eq!(t.list(Kind::POD).len(), 0);
    }

    grant_under_kuberay(&t, Kind::VOLCANO_GROUP);

    cluster.wait_ready();
    job.wait_running();
    for pod in pods_of(&t, "volcano", 7) {
        let owner = if pod.name().starts_with("demo") { "ray-demo-pg" } else { "ray-work-pg" };
        assert_eq!(pod.annotation("scheduling.k8s.io/group-name"), owner);
    }
    let [of_cluster, of_job] = ["ray-demo-pg", "ray-work-pg"].map(|name| t.resource(Kind::VOLCANO_GROUP, name));
    let resources = json!({"cpu": "1500m", "memory": "768Mi"});
    assert_eq!(of_cluster.field("/spec"), json!({"minMember": 3, "minResources": resources, "queue": "research"}));
    assert_eq!((of_job.field("/spec/minMember"), of_job.field("/spec/minResources/cpu")), (json!(3), json!("2")));
    cluster.set(REPLICAS, 3);
    of_cluster.wait_for("/spec/minMember", 4);
    t.driver(1).succeed();
    of_job.wait_for("/spec/minMember", 0);
}

#[test]
fn scheduler_plugins_need_their_crd_only_for_gangs() {
    let t = scheduled_by("scheduler-plugins");
    grant_under_kuberay(&t, Kind::PLUGINS_GROUP);
    let plain = t.create(cluster("plain"));
    let cluster = t.create(gang(cluster("demo")));
    cluster.wait_for_condition("Ready", "False", &["FeatureUnavailable", "PodGroup is not installed"]);
    plain.wait_ready();

    t.install_crd(Kind::PLUGINS_GROUP);

    cluster.wait_ready();
    let job = t.create(gang(job("work")));
    job.wait_running();
    let pods = pods_of(&t, "scheduler-plugins-scheduler", 8);
    for name in ["demo", job.cluster().name()] {
        assert_eq!(t.resource(Kind::PLUGINS_GROUP, name).field("/spec/minMember"), 3);
        assert_eq!(pods.iter().filter(|pod| pod.label("scheduling.x-k8s.io/pod-group") == name).count(), 3);
    }
    cluster.set(REPLICAS, 3);
    t.resource(Kind::PLUGINS_GROUP, "demo").wait_for("/spec/minMember", 4);
}

#[test]
fn yunikorn_reads_the_same_gang_from_every_pod() {
    let t = scheduled_by("yunikorn");

    t.create(gang(cluster("demo")).label("yunikorn.apache.org/app-id", "demo")).wait_ready();
    t.create(gang(job("work")).label("yunikorn.apache.org/app-id", "work")).wait_running();

    for pod in pods_of(&t, "yunikorn", 7) {
        let groups: Value = serde_json::from_str(pod.annotation("yunikorn.apache.org/task-groups")).unwrap();
        let sizes = ["headgroup", "small", "submittergroup"].map(|name| groups.named("", name).number("/minMember"));
        assert!(pod.name().starts_with(&format!("{}-", pod.label("applicationId"))));
        assert_eq!(sizes, [1, 2, i64::from(pod.label("applicationId") == "work")], "{}", pod.name());
        assert!(groups.named("", pod.annotation("yunikorn.apache.org/task-group-name")).is_object());
    }
}

#[test]
fn kai_gets_the_queue_and_no_job_whose_submitter_comes_late() {
    let t = scheduled_by("kai-scheduler");
    let queued = |manifest: Manifest| t.create(manifest.label("kai.scheduler/queue", "research"));

    queued(job("late")).wait_for_message(&["KAI", "K8sJobMode"]);
    queued(cluster("demo").workers("small", 1)).wait_ready();
    queued(job("work").mode("HTTPMode")).wait_running();

    assert!(pods_of(&t, "kai-scheduler", 3).iter().all(|pod| pod.label("kai.scheduler/queue") == "research"));
}

/// The test cluster is older than this API, and serves no CRD in a built-in group.
#[test]
fn workload_aware_scheduling_needs_its_api_only_for_gangs() {
    let t = Setup::control_plane().flag("--feature-gates=KubernetesWAS=true").start();
    for name in ["Workload", "PodGroup"] {
        grant_under_kuberay(&t, Kind { api_version: "scheduling.k8s.io/v1alpha2", name });
    }
    let plain = t.create(cluster("plain"));
    let cluster = t.create(gang(cluster("demo")));
    let job = t.create(gang(job("work")));

    cluster.wait_for_condition("Ready", "False", &["scheduling.k8s.io/v1alpha2 is not enabled"]);
    job.wait_for_message(&["scheduling.k8s.io/v1alpha2 is not enabled"]);
    plain.wait_ready();
    assert_eq!(t.ray_pods().len(), 1);

    cluster.remove("/metadata/labels/ray.io~1gang-scheduling-enabled");
    cluster.wait_ready();
}
