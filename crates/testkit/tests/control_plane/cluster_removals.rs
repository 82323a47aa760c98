//! Which pods of a RayCluster go, when, and how soon they come back.

use std::time::Duration;

use rayward_testkit::*;

const REPLICAS: &str = "/spec/workerGroupSpecs/0/replicas";

#[test]
fn a_group_sheds_pending_then_unready_then_its_newest_workers_gracefully() {
    let t = Test::control_plane();
    let cluster =
        t.create(cluster("demo").workers("small", 4).in_group("/template/spec/terminationGracePeriodSeconds", 77));
    cluster.wait_ready();
    let worker = |index: u32| {
        let selector = format!("ray.io/worker-group-replica-index={index}");
        t.resource(Kind::POD, t.wait("the worker exists", || t.select(Kind::POD, &selector).pop()).name())
    };
    let (unready, mut ready) = (worker(0), [worker(1), worker(3)]);
    // They are made side by side, so either may be the newer. Within one second, the higher index is.
    ready.sort_by_key(|pod| pod.get().text("/metadata/creationTimestamp").to_owned());
    let [spared, newest] = ready;
    t.node().hold(Pods::Named(unready.name().into()), Hold::NotReady);
    t.node().hold(Pods::Workers, Hold::Unschedulable);
    let replaced = worker(2);
    replaced.delete();
    replaced.wait_gone();
    let pending = worker(2);
    cluster.wait_for("/status/readyWorkerReplicas", 2);
    if t.has_added_fields() {
        let counts = |cluster: &Value| {
            ["desired", "ready", "pending"].map(|it| cluster["status"]["workerGroups"][0][it].clone())
        };
        cluster.wait("counts each kind of worker", |cluster| counts(cluster) == [4, 2, 1]);
    }
    let pods = t.record(Kind::POD);

    for (replicas, victim, why) in [(3, &pending, "pending"), (2, &unready, "not ready"), (1, &newest, "newest")] {
        cluster.set(REPLICAS, replicas);
        cluster.wait_for_event(&["DeletedWorkerPod", victim.name(), why]);
        cluster.wait_for_workers(replicas);
    }

    assert!(spared.is_live());
    let deletion = pods.first(|change| change.object.name() == newest.name() && change.object.is_terminating());
    assert_eq!(deletion.object["metadata"]["deletionGracePeriodSeconds"], 77);
}

crate::cases!(only_the_pods_of_one_group_go_when_it_is: removed = false, suspended = true);

fn only_the_pods_of_one_group_go_when_it_is(suspended: bool) {
    let t = Test::control_plane();
    let neighbour = t.create(cluster("other").workers("first", 1));
    let cluster = t.create(cluster("demo").workers("first", 2).workers("second", 1));
    cluster.wait_ready();
    neighbour.wait_ready();
    let pods = t.record(Kind::POD);

    match suspended {
        true => cluster.set("/spec/workerGroupSpecs/0/suspend", true),
        false => cluster.remove("/spec/workerGroupSpecs/0"),
    }

    assert_eq!(cluster.wait_for_workers(1)[0].get().label("ray.io/group"), "second");
    assert_eq!(cluster.wait_ready()["status"]["desiredWorkerReplicas"], 1);
    assert_eq!((pods.count(Json::is_terminating), pods.count(|_| true)), (2, 6));
}

#[test]
fn another_clusters_worker_survives_workers_to_delete_with_a_warning() {
    let t = Test::control_plane();
    let theirs = t.create(cluster("other").workers("small", 1)).wait_for_workers(1).remove(0);
    let listing = json!({"workersToDelete": [theirs.name()]});

    let cluster = t.create(cluster("demo").workers("small", 1).in_group("/scaleStrategy", listing));

    cluster.wait_for_warning(&["WorkerToDeleteNotOwned", theirs.name()]);
    cluster.wait_ready();
    assert!(theirs.is_live());
}

#[test]
fn a_worker_that_keeps_dying_comes_back_ever_more_slowly() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    t.node().hold(Pods::Workers, Hold::Crashing);
    let cluster = t.create(cluster("demo").workers("small", 1).in_group("/template/spec/restartPolicy", "Never"));

    cluster.wait_for_condition("Ready", "False", &["ReplacementBackOff", "after 4 deaths", "waits 8s"]);

    if t.has_added_fields() {
        let last = cluster.field("/status/lastTermination");
        assert_eq!((last.text("/reason"), last.number("/exitCode")), ("Error", 1));
    }
    t.node().release();
    cluster.wait_ready();
    let changes = pods.changes();
    let mut births: Vec<_> = changes.iter().map(|change| change.object.time("/metadata/creationTimestamp")).collect();
    births.dedup();
    let [.., fourth, fifth] = births[..] else { panic!("too few pods") };
    assert!(fifth.duration_since(fourth).as_secs() >= 7, "{births:?}");
}

#[test]
fn a_stuck_head_is_reported_and_no_second_one_starts() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").in_head("/terminationGracePeriodSeconds", 1));
    cluster.wait_ready();
    let stuck = cluster.head();

    t.node().strike(&stuck, Fault::NodeLost);

    cluster.wait_for_condition("Ready", "False", &["HeadPodStuck", stuck.name(), "--force"]);
    t.steadily("there is one head", || cluster.pods().len() == 1);
    stuck.delete_now();
    cluster.head_after(&stuck);
}

#[test]
fn a_cluster_is_idle_only_when_ray_says_so_and_resumes_when_told() {
    let t = Test::control_plane();
    t.ray().dashboards(Dashboard::Refuses);
    let cluster = t.create(cluster("demo").set("/spec/idleTerminationOptions/timeoutSeconds", 2));
    let mut spec = cluster.wait_ready()["spec"].take();
    t.throughout(Duration::from_secs(6), "silence is not idleness", || cluster.field("/spec") == spec);

    t.ray().dashboards(Dashboard::Answers);

    spec["idleSuspend"] = json!(true);
    assert_eq!(cluster.wait_for("/status/state", "suspended")["spec"], spec);
    cluster.wait_for_event(&["IdleRayCluster"]);
    cluster.merge(json!({"spec": {"idleSuspend": null, "idleTerminationOptions": {"timeoutSeconds": 600}}}));
    cluster.wait_ready();
}

#[test]
fn an_idle_cluster_is_deleted_once_its_job_has_ended() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo"));
    t.create(job("work").on_cluster("demo").mode("HTTPMode")).wait_running();

    cluster.set("/spec/idleTerminationOptions", json!({"timeoutSeconds": 1, "policy": "Delete"}));

    t.steadily("the job keeps it", || cluster.is_live());
    t.driver(1).succeed();
    cluster.wait_gone();
}

#[test]
fn a_jobs_cluster_is_idle_only_once_the_job_has_ended_and_never_for_rays_autoscaler() {
    let t = Test::control_plane();
    t.node().hold(Pods::Submitters, Hold::ImagePull);
    let job = t.create(job("work").in_cluster("/idleTerminationOptions/timeoutSeconds", 1));
    let cluster = t.resource(Kind::RAY_CLUSTER, &job.wait_for_text("/status/rayClusterName"));
    let spec = cluster.wait_ready()["spec"].take();
    assert_eq!(spec["idleTerminationOptions"], Value::Null);
    t.throughout(Duration::from_secs(5), "it waits for the submitter", || cluster.field("/spec") == spec);

    t.node().release();
    t.driver(1).succeed();

    cluster.wait_for("/status/state", "suspended");
    assert_eq!(job.field("/status/jobStatus"), "SUCCEEDED");
}

#[test]
fn idle_termination_says_when_it_has_no_token_to_ask_with() {
    let t = Test::control_plane();
    let manifest = cluster("demo").token_auth().set("/spec/authOptions/enableK8sTokenAuth", true);
    let cluster = t.create(manifest.set("/spec/idleTerminationOptions/timeoutSeconds", 1));

    cluster.wait_for_condition("Degraded", "True", &["idleTerminationOptions", "Secret demo", "ray:write"]);

    t.create(object(Kind::SECRET, "demo").set("/stringData/auth_token", "of-an-account"));
    cluster.wait_for("/status/state", "suspended");
}

#[test]
fn the_finalizer_that_ray_leaves_on_an_idle_cluster_is_released() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").set("/metadata/finalizers/-", "ray.io/idle-termination-cleanup-finalizer"));
    cluster.wait_ready();

    cluster.delete();

    cluster.wait_gone();
}
