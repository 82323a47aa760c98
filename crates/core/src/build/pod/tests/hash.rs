use serde_json::{Value, json};

use super::{HEAD_RAY, WORKER_RAY};
use crate::build::cluster_config::Sample;
use crate::build::pod::{TemplateHash, recreate_hash};

const WORKER_POD: &str = "workerGroupSpecs.0.template.spec";

fn of_workers(sample: &Sample) -> TemplateHash {
    TemplateHash::of_group(&sample.spec, &sample.spec.worker_group_specs[0])
}

fn stamps(sample: &Sample) -> [String; 3] {
    [TemplateHash::of_head(&sample.spec).to_string(), of_workers(sample).to_string(), recreate_hash(&sample.spec)]
}

/// If this fails, an upgrade of the operator would take running pods for outdated, and might restart them.
#[test]
fn stored_hashes_keep_their_bytes() {
    let full = Sample::new()
        .with("enableInTreeAutoscaling", json!(true))
        .with("autoscalerOptions", json!({"version": "v2", "image": "a"}))
        .with("authOptions", json!({"mode": "token"}))
        .with("tlsOptions", json!({"enabled": true}))
        .with("networkPolicy", json!({"head": {"ingressRules": [{}]}}))
        .with("historyServerOptions", json!({"collectorOptions": {"image": "c"}}))
        .with("gcsFaultToleranceOptions", json!({"backend": "rocksdb", "storage": {"size": "2Gi", "subPath": "s"}}))
        .with("headGroupSpec.rayStartParams", json!({"port": "1"}))
        .with("headGroupSpec.ingressOptions", json!({"host": "h"}))
        .with("workerGroupSpecs.0.labels", json!({"zone": "a"}))
        .with("workerGroupSpecs.0.resources", json!({"CPU": "2"}))
        .with(&format!("{WORKER_POD}.nodeSelector"), json!({"pool": ""}))
        .with(&format!("{WORKER_POD}.volumes"), json!([{"name": "v", "emptyDir": {"sizeLimit": "500m"}}]))
        .with(&format!("{WORKER_RAY}.args"), json!(["a", ""]))
        .with(&format!("{WORKER_RAY}.env"), json!([{"name": "A", "value": "1"}]));
    assert_eq!([stamps(&Sample::new()), stamps(&full)], PINNED);
}

const PINNED: [[&str; 3]; 2] = [
    [
        "1:7545ee68e9e868e9e8e814d168e9e868e9e868e9e868e9e86d969b314697",
        "1:7545ee68e9e868e9e8e814d168e9e868e9e868e9e868e9e8b091b4314697",
        "466a3ded2b254281",
    ],
    [
        "1:7545ee68e9e868e9e8e814d168e9e868e9e8e609f768e9e88eeb91314697",
        "1:7545ee66f34ac6a6cbb6de85f9fad97e708d68e9e8068fa332faec314697",
        "3b25c51edb76b8d8",
    ],
];

#[test]
fn an_edit_shows_in_its_own_part() {
    let before = of_workers(&Sample::new()).to_string();
    let all_namespaces = json!({"podAffinity": {"x": [{"namespaceSelector": {}}]}});
    for (path, value, part) in [
        (format!("{WORKER_RAY}.image"), json!("other"), "image"),
        (format!("{WORKER_RAY}.args"), json!([""]), "command"),
        (format!("{WORKER_RAY}.env"), json!([{"name": "A"}]), "env"),
        (format!("{WORKER_RAY}.resources.limits.cpu"), json!("1001m"), "resources"),
        ("workerGroupSpecs.0.resources".into(), json!({"CPU": "2"}), "resources"),
        (format!("{WORKER_POD}.volumes"), json!([{"name": "v"}]), "volumes"),
        (format!("{WORKER_POD}.nodeSelector"), json!({"pool": ""}), "scheduling"),
        (format!("{WORKER_POD}.affinity"), all_namespaces, "scheduling"),
        ("workerGroupSpecs.0.rayStartParams".into(), json!({"verbose": ""}), "rayStartParams"),
        ("workerGroupSpecs.0.template.metadata.annotations.restart".into(), json!("now"), "metadata"),
        ("authOptions.mode".into(), json!("token"), "cluster options"),
        ("headGroupSpec.rayStartParams.port".into(), json!("1"), "cluster options"),
        (format!("{WORKER_POD}.securityContext.runAsUser"), json!(0), "other"),
        (format!("{WORKER_POD}.automountServiceAccountToken"), json!(false), "other"),
    ] {
        let edited = Sample::new().with(&path, value);
        assert_eq!(of_workers(&edited).differences(&before), [part], "{path}");
        assert_ne!(recreate_hash(&edited.spec), recreate_hash(&Sample::new().spec), "{path}");
    }
}

#[test]
fn edits_that_need_no_new_pod_change_no_hash() {
    for (path, value) in [
        ("suspend", json!(true)),
        ("idleSuspend", json!(true)),
        ("idleTerminationOptions", json!({"timeoutSeconds": 5})),
        ("managedBy", json!("ray.io/kuberay-operator")),
        ("upgradeStrategy", json!({"type": "Recreate"})),
        ("headGroupSpec.template.spec.tolerations", json!([{"key": "spot"}])),
        ("workerGroupSpecs.0.template.spec.schedulingGates", json!([{"name": "kueue"}])),
        ("workerGroupSpecs.0.replicas", json!(9)),
        ("workerGroupSpecs.0.minReplicas", json!(1)),
        ("workerGroupSpecs.0.maxReplicas", json!(9)),
        ("workerGroupSpecs.0.suspend", json!(true)),
        ("workerGroupSpecs.0.scaleStrategy", json!({"workersToDelete": ["a"]})),
    ] {
        assert_eq!(stamps(&Sample::new().with(path, value)), stamps(&Sample::new()), "{path}");
    }
}

#[test]
fn a_head_edit_leaves_workers_current() {
    let edited = Sample::new().with(&format!("{HEAD_RAY}.image"), json!("other"));
    assert_eq!(of_workers(&edited), of_workers(&Sample::new()));
}

#[test]
fn a_go_clients_round_trip_changes_no_hash() {
    let written = json!({"spec": {
        "hostNetwork": false,
        "nodeSelector": {},
        "containers": [{
            "name": "ray",
            "args": [],
            "env": [
                {"name": "A", "value": ""},
                {"name": "B", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
            ],
            "ports": [{"containerPort": 1}],
            "resources": {"limits": {"cpu": 0.5, "memory": "1.5Gi"}, "requests": {"cpu": "1000m", "memory": 1024}},
            "volumeMounts": [{"name": "v", "mountPath": "/v", "readOnly": false}],
        }, {"name": "sidecar"}],
        "volumes": [{"name": "v", "emptyDir": {"sizeLimit": "1024Mi"}}],
    }});
    let rewritten = json!({"metadata": {"creationTimestamp": null}, "spec": {
        "containers": [{
            "name": "ray",
            "env": [
                {"name": "A"},
                {"name": "B", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "0"}}},
            ],
            "ports": [{"containerPort": 1, "protocol": "TCP"}],
            "resources": {"limits": {"cpu": "500m", "memory": "1536Mi"}, "requests": {"cpu": "1", "memory": "1Ki"}},
            "volumeMounts": [{"name": "v", "mountPath": "/v"}],
        }, {"name": "sidecar", "resources": {}}],
        "volumes": [{"name": "v", "emptyDir": {"sizeLimit": "1Gi"}}],
    }});
    let with = |template: Value| {
        Sample::new().with("headGroupSpec.template", template.clone()).with("workerGroupSpecs.0.template", template)
    };
    assert_eq!(stamps(&with(written)), stamps(&with(rewritten).with("workerGroupSpecs.0.scaleStrategy", json!({}))));
}

#[test]
fn a_stamp_that_cannot_be_read_counts_as_current() {
    let hash = of_workers(&Sample::new());
    let zeros = "0".repeat(60);
    assert_eq!(hash.differences(&format!("1:{zeros}")).len(), 10);
    for stamp in [String::new(), "1:abc".into(), format!("2:{zeros}"), format!("1:x{}x", "é".repeat(29))] {
        assert_eq!(hash.differences(&stamp), [""; 0], "{stamp}");
    }
}
