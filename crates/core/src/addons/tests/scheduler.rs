use super::*;
use crate::addons::scheduler;
use crate::config::BatchScheduler;
use crate::keys;

const GANG: (&str, &str) = ("ray.io/gang-scheduling-enabled", "true");

/// Three replicas of two hosts, though five are asked for.
fn under(scheduler: BatchScheduler, labels: &[(&str, &str)]) -> Sample {
    let sizes = [("replicas", 5), ("minReplicas", 1), ("maxReplicas", 3), ("numOfHosts", 2)];
    let size = |sample: Sample, (field, count)| sample.with(&format!("workerGroupSpecs.0.{field}"), json!(count));
    let mut sample = sizes.into_iter().fold(Sample::new(), size);
    sample.config.batch_scheduler = Some(scheduler);
    sample.meta.labels = labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    sample
}

fn job(sample: Sample, mode: &str) -> Scene {
    let spec = json!({"submissionMode": mode, "rayClusterSpec": sample.spec});
    let mut scene = Scene::of(Kind::RayJob, json!({"metadata": {"name": "train", "uid": "job"}, "spec": spec}));
    scene.world.config = sample.config;
    scene
}

fn submitter() -> Value {
    json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": "1"}}}]}})
}

fn size(scene: &Scene, kind: Kind, name: &str) -> Value {
    let spec = &scene.world.json(kind, name)["spec"];
    json!([spec["minMember"], spec["minResources"]["cpu"]])
}

#[test]
fn volcano_follows_the_clusters_size_and_keeps_its_own_fields() {
    let labels = [
        ("volcano.sh/queue-name", "gpu"),
        ("volcano.sh/network-topology-mode", "hard"),
        ("volcano.sh/network-topology-highest-tier-allowed", "2"),
    ];
    let sample = under(BatchScheduler::Volcano, &labels);
    let annotations = json!({"scheduling.k8s.io/group-name": "ray-demo-pg", "volcano.sh/task-spec": "small"});
    let expected = json!({
        "metadata": {"labels": {labels[0].0: "gpu"}, "annotations": annotations},
        "spec": {"schedulerName": "volcano"},
    });
    assert!(json::contains(&sample.worker(), &expected));

    let (mut scene, kind) = (Scene::new(sample), Kind::VolcanoPodGroup);
    assert_eq!((scene.settle(), size(&scene, kind, "ray-demo-pg")), (Outcome::default(), json!([7, "7"])));
    scene.world.patch(kind, "ray-demo-pg", json!({"status": {"phase": "Running"}}));
    for (edit, expected) in [("enableInTreeAutoscaling", json!([3, "3500m"])), ("suspend", json!([0, null]))] {
        scene.edit(json!({"spec": {edit: true}}));
        assert_eq!((scene.settle(), size(&scene, kind, "ray-demo-pg")), (Outcome::default(), expected));
    }
    let spec = json!({"queue": "gpu", "networkTopology": {"mode": "hard", "highestTierAllowed": 2}});
    assert!(json::contains(
        scene.world.json(kind, "ray-demo-pg"),
        &json!({"spec": spec, "status": {"phase": "Running"}})
    ));
    scene.edit(json!({"metadata": {"labels": {labels[2].0: "high"}}}));
    assert_eq!(scene.settle().brief(), (true, vec!["InvalidLabel"]));
}

#[test]
fn volcano_holds_room_for_a_job_only_while_it_is_used() {
    let (mut scene, kind) = (job(under(BatchScheduler::Volcano, &[]), "K8sJobMode"), Kind::VolcanoPodGroup);
    let prepare = |scene: &mut Scene| {
        scene.run(|pass, job, _| scheduler::configured(pass.config).prepare_job(pass, job, Some(&submitter()))).0
    };
    let release = |scene: &mut Scene| {
        scene.run(|pass, _, _| scheduler::configured(pass.config).release_job(pass));
        size(scene, kind, "ray-train-pg")
    };
    assert_eq!((prepare(&mut scene), size(&scene, kind, "ray-train-pg")), (Outcome::default(), json!([7, "7500m"])));

    let cluster = under(BatchScheduler::Volcano, &[(keys::ORIGIN_KIND, "RayJob"), (keys::ORIGIN_NAME, "train")]);
    assert_eq!(cluster.head()["metadata"]["annotations"]["scheduling.k8s.io/group-name"], "ray-train-pg");
    let owner = json!({"kind": "RayJob", "name": "train", "uid": "job", "controller": true});
    scene
        .world
        .put(Kind::RayCluster, json!({"metadata": {"name": "demo", "ownerReferences": [owner]}, "spec": cluster.spec}));
    assert_eq!(Scene::new(cluster).pass(crate::addons::reconcile).1.actions, []);
    assert_eq!(release(&mut scene), json!([7, "7"]));
    scene.world.remove(Kind::RayCluster, "demo");
    assert_eq!(release(&mut scene), json!([0, null]));
    prepare(&mut scene);
    assert_eq!(size(&scene, kind, "ray-train-pg"), json!([7, "7500m"]));
}

#[test]
fn yunikorn_sees_one_list_of_groups_on_all_of_a_jobs_pods() {
    const GROUPS: &str = "/metadata/annotations/yunikorn.apache.org~1task-groups";
    let mut sample = under(BatchScheduler::YuniKorn, &[GANG, ("yunikorn.apache.org/app-id", "app")]);
    let (mut cluster, mut template) = (json!({}), submitter());
    scheduler::configured(&sample.config).decorate_job_cluster(sample.config(), &template, &mut cluster);
    scheduler::configured(&sample.config).decorate_submitter(sample.config(), &mut template);
    sample.meta.annotations = serde_json::from_value(cluster["metadata"]["annotations"].clone()).unwrap();
    let worker = sample.worker();
    assert_eq!(json::text(&worker, GROUPS), json::text(&template, GROUPS));
    assert_eq!([&worker["metadata"]["labels"]["applicationId"], &worker["spec"]["schedulerName"]], ["app", "yunikorn"]);
    let node = json!({"cpu": "1", "memory": "2Gi"});
    let expected = json!([
        {"name": "headgroup", "minMember": 1, "minResource": node},
        {"name": "small", "minMember": 2, "minResource": node},
        {"name": "submittergroup", "minMember": 1, "minResource": {"cpu": "500m"}},
    ]);
    assert_eq!(json::text(&worker, GROUPS), expected.to_string());
    assert_eq!(json::text(&under(BatchScheduler::YuniKorn, &[]).worker(), GROUPS), "");
}

#[test]
fn yunikorn_gets_no_empty_group_and_room_for_the_autoscaler() {
    let sample = under(BatchScheduler::YuniKorn, &[GANG])
        .with("enableInTreeAutoscaling", json!(true))
        .with("workerGroupSpecs.0.minReplicas", json!(0));
    let groups = json!([{"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1500m", "memory": "2560Mi"}}]);
    for (pod, name) in [(sample.head(), json!("headgroup")), (sample.worker(), Value::Null)] {
        let annotations = &pod["metadata"]["annotations"];
        assert_eq!(annotations["yunikorn.apache.org/task-groups"], groups.to_string());
        assert_eq!(annotations["yunikorn.apache.org/task-group-name"], name);
    }
}

#[test]
fn kai_takes_the_queue_and_refuses_a_late_submitter() {
    let sample = || under(BatchScheduler::Kai, &[("kai.scheduler/queue", "gpu")]);
    let head = sample().head();
    assert_eq!(
        [&head["metadata"]["labels"]["kai.scheduler/queue"], &head["spec"]["schedulerName"]],
        ["gpu", "kai-scheduler"]
    );
    for (mode, expected) in [("K8sJobMode", (true, vec!["SubmissionModeUnsupported"])), ("HTTPMode", (false, vec![]))] {
        assert_eq!(
            job(sample(), mode)
                .pass(|pass, job, _| scheduler::configured(pass.config).prepare_job(pass, job, None))
                .0
                .brief(),
            expected
        );
    }
}

#[test]
fn scheduler_plugins_get_a_group_that_follows_the_cluster() {
    let sample = under(BatchScheduler::SchedulerPlugins, &[GANG]);
    assert_eq!(sample.head()["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"], "demo");
    let (mut scene, kind) = (Scene::new(sample), Kind::PluginsPodGroup);
    scene.world.unavailable.push(kind);
    assert_eq!(scene.settle().brief(), (true, vec!["FeatureUnavailable"]));
    scene.world.unavailable.clear();
    assert_eq!((scene.settle(), size(&scene, kind, "demo")), (Outcome::default(), json!([7, "7"])));
    scene.edit(json!({"spec": {"workerGroupSpecs": []}}));
    assert_eq!((scene.settle(), size(&scene, kind, "demo")), (Outcome::default(), json!([1, "1"])));
}

#[test]
fn a_workload_is_replaced_on_a_new_size_and_removed_under_the_autoscaler() {
    let sample = under(BatchScheduler::Workload, &[GANG]);
    assert_eq!(sample.head()["spec"]["schedulingGroup"], json!({"podGroupName": "demo-cluster"}));
    let (mut scene, kind) = (Scene::new(sample), Kind::WorkloadPodGroup);
    let count =
        |scene: &Scene| scene.world.json(kind, "demo-cluster")["spec"]["schedulingPolicy"]["gang"]["minCount"].clone();
    assert_eq!((scene.settle(), count(&scene)), (Outcome::default(), json!(7)));
    scene.edit(json!({"spec": {"workerGroupSpecs": []}}));
    assert_eq!((scene.settle(), count(&scene)), (Outcome::default(), json!(1)));

    let protected =
        json!({"deletionTimestamp": scene.world.now, "finalizers": ["scheduling.k8s.io/podgroup-protection"]});
    scene.world.patch(kind, "demo-cluster", json!({"metadata": protected}));
    scene.edit(json!({"spec": {"enableInTreeAutoscaling": true}}));
    scene.settle();
    assert_eq!(scene.names(Kind::Workload), [""; 0]);
    assert_eq!(scene.world.json(kind, "demo-cluster")["metadata"]["finalizers"], json!([]));
}
