//! The pods and Services of a RayCluster, and its status when all is well.

use rayward_testkit::*;

const TEMPLATE_HASH: &str = "state.rayward/template-hash";

#[test]
fn a_cluster_gets_a_head_workers_and_a_service() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 2));
    let uid = cluster.wait_ready().uid().to_owned();

    let (head, worker) = (cluster.head().get(), cluster.wait_for_workers(2)[0].get());
    for (pod, prefix, group) in [(&head, "demo-head-", "headgroup"), (&worker, "demo-small-worker-", "small")] {
        assert!(pod.name().starts_with(prefix), "{}", pod.name());
        assert_eq!(pod.controller()["uid"], uid);
        assert_eq!(pod.label("ray.io/group"), group);
        assert_eq!(pod.label("ray.io/is-ray-node"), "yes");
        assert_eq!(pod.label("app.kubernetes.io/name"), "kuberay");
        assert_eq!(pod.label("app.kubernetes.io/created-by"), "kuberay-operator");
        assert_eq!(pod.text("/spec/containers/0/livenessProbe/httpGet/path"), "/api/healthz");
    }
    assert_eq!(worker.text("/spec/containers/0/readinessProbe/httpGet/path"), "/api/healthz");
    assert!(head.text("/spec/containers/0/readinessProbe/exec/command/2").contains("8265 /api/gcs_healthz"));
    let gcs = format!("demo-head-svc.{}.svc.cluster.local:6379", t.namespace());
    assert!(pod::command_line(&head).contains("ray start --head "));
    assert!(pod::command_line(&worker).contains(&format!("--address={gcs}")));
    assert_eq!(pod::env(&head, "RAY_ADDRESS")["value"], "127.0.0.1:6379");
    assert_eq!(pod::env(&worker, "RAY_ADDRESS")["value"], gcs);
    assert_eq!(worker.text("/spec/initContainers/0/name"), "wait-gcs-ready");

    let service = t.resource(Kind::SERVICE, "demo-head-svc").get();
    assert_eq!(service.controller()["uid"], uid);
    assert_eq!(service["spec"]["clusterIP"], "None");
    for (key, value) in service["spec"]["selector"].as_object().unwrap() {
        assert_eq!(value, head.label(key), "{key}");
    }
    for (name, port) in
        [("client", 10001), ("gcs-server", 6379), ("dashboard", 8265), ("serve", 8000), ("metrics", 8080)]
    {
        assert_eq!(service.named("/spec/ports", name)["port"], port);
    }
    for reason in ["CreatedService", "CreatedHeadPod", "CreatedWorkerPod"] {
        assert_eq!(cluster.wait_for_event(&[reason])["type"], "Normal");
    }
    assert_eq!(cluster.warnings(), [Value::Null; 0]);
}

#[test]
fn the_status_describes_the_cluster() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 2));

    let ready = cluster.wait_ready();

    let (status, head) = (&ready["status"], cluster.head().get());
    for (field, count) in [("desired", 2), ("available", 2), ("ready", 2), ("max", 10)] {
        assert_eq!(status[format!("{field}WorkerReplicas")], count, "{field}");
    }
    assert_eq!(status["desiredCPU"], "1500m");
    assert_eq!(status["desiredMemory"], "768Mi");
    assert_eq!(status["endpoints"]["dashboard"], "8265");
    let ip = head.text("/status/podIP");
    assert_eq!(
        status["head"],
        json!({"podName": head.name(), "podIP": ip, "serviceName": "demo-head-svc", "serviceIP": ip})
    );
    assert!(status.time("/stateTransitionTimes/ready") <= status.time("/lastUpdateTime"));
    for (kind, truth, reason) in [
        ("HeadPodReady", "True", "HeadPodRunningAndReady"),
        ("RayClusterProvisioned", "True", "AllPodRunningAndReadyFirstTime"),
        ("RayClusterSuspending", "False", "RayClusterSuspending"),
        ("RayClusterSuspended", "False", "RayClusterSuspended"),
    ] {
        assert_eq!((ready.condition(kind).text("/status"), ready.condition(kind).text("/reason")), (truth, reason));
    }
    assert_eq!(ready.condition("Ready")["observedGeneration"], 1);
    for absent in ["SpecInvalid", "OptionsInvalid", "ReplicaFailure"] {
        assert_eq!(*ready.condition(absent), Value::Null);
    }
    t.kubectl(&["wait", "raycluster/demo", "--for=condition=Ready", "--timeout=60s"]).ok();
}

#[test]
fn a_template_reaches_its_pod_whole_and_the_spec_is_never_written() {
    let t = Test::control_plane();
    let fields = json!({
        "hostAliases": [{"ip": "10.245.0.1", "hostnames": ["store"]}],
        "nodeSelector": {"pool": "ray"},
        "dnsConfig": {"options": [{"name": "ndots", "value": "2"}]},
        "securityContext": {"fsGroup": 100, "fsGroupChangePolicy": "OnRootMismatch"},
        "enableServiceLinks": false,
    });
    let fields = fields.as_object().unwrap();
    let manifest = fields
        .iter()
        .fold(cluster("demo"), |manifest, (name, value)| manifest.in_head(&format!("/{name}"), value.clone()));
    let cluster = t.create(manifest.in_cluster("/headGroupSpec/template/metadata/labels/team", "search"));

    assert_eq!(cluster.wait_ready()["metadata"]["generation"], 1);

    let head = cluster.head().get();
    assert_eq!(head.label("team"), "search");
    for (name, value) in fields {
        assert_eq!(head["spec"][name], *value, "{name}");
    }
}

#[test]
fn each_pod_carries_the_hash_of_the_template_it_was_made_from() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 1));
    let hash = |pod: &Resource| pod.get().annotation(TEMPLATE_HASH).to_owned();
    let first = cluster.wait_for_workers(1).remove(0);
    assert_ne!(hash(&cluster.head()), "");

    cluster.set("/spec/workerGroupSpecs/0/replicas", 2);
    let scaled = cluster.wait_for_workers(2);
    assert_eq!(hash(&scaled[0]), hash(&scaled[1]));

    cluster.set("/spec/workerGroupSpecs/0/template/spec/containers/0/image", "rayproject/ray:2.56.0");
    cluster.set("/spec/workerGroupSpecs/0/replicas", 3);
    let hashes: Vec<_> = cluster.wait_for_workers(3).iter().map(hash).collect();
    assert_eq!(hashes.iter().filter(|each| **each == hash(&first)).count(), 2, "an edit restarts nothing: {hashes:?}");
    assert!(!hashes.contains(&String::new()));
}

#[test]
fn a_two_part_ray_version_is_understood() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").token_auth().set("/spec/rayVersion", "2.52"));

    cluster.wait_ready();

    assert!(cluster.head().field("/spec/containers/0/readinessProbe/exec").is_object(), "2.52 has no /api/healthz");
}

#[test]
fn a_deleted_service_comes_back() {
    let t = Test::control_plane();
    t.create(cluster("demo")).wait_ready();
    let service = t.resource(Kind::SERVICE, "demo-head-svc");
    let old = service.get();

    service.delete();

    service.wait("is recreated", |new| new.uid() != old.uid());
}

#[test]
fn deleting_a_cluster_removes_its_children() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 2).token_auth());
    cluster.wait_ready();

    cluster.delete();

    t.until("nothing is left", || [Kind::POD, Kind::SERVICE, Kind::SECRET].iter().all(|kind| t.list(*kind).is_empty()));
}

#[test]
fn resources_managed_by_multikueue_are_left_alone() {
    let t = Test::control_plane();
    let foreign = [cluster("foreign"), job("foreign")]
        .map(|each| t.create(each.set("/spec/managedBy", "kueue.x-k8s.io/multikueue")));

    t.create(job("ours").set("/spec/managedBy", "ray.io/kuberay-operator")).wait_running();

    t.steadily("they are untouched", || {
        foreign
            .iter()
            .map(Resource::get)
            .all(|each| each["status"].is_null() && each.items("/metadata/finalizers").is_empty())
    });
    assert_eq!((t.list(Kind::RAY_CLUSTER).len(), t.ray_pods().len()), (2, 1));
}
