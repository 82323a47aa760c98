use serde_json::{Value, json};

use crate::fixtures::{SECRET, Valid, check};

fn cluster() -> Valid {
    Valid::new("RayCluster")
}

#[test]
fn names_are_dns_labels_with_room_for_suffixes() {
    for (kind, longest) in [("RayCluster", 53), ("RayJob", 47), ("RayService", 47), ("RayCronJob", 36)] {
        let valid = Valid::new(kind).with(json!({"metadata.name": "a".repeat(longest)}));
        for name in [&"a".repeat(longest + 1), "1st", "a.b", "a-", "Upper", ""] {
            valid.rejects("metadata.name", name);
        }
    }
}

#[test]
fn every_group_needs_a_container() {
    for group in ["head", "worker"] {
        for template in [json!({}), json!({"spec": {"containers": []}}), json!({"spec": 1}), json!("text")] {
            cluster()
                .blames(&format!("{group}.template.spec.containers"), json!({format!("{group}.template"): template}));
        }
    }
}

#[test]
fn group_sizes_are_consistent() {
    let valid = cluster().with(json!({"worker.maxReplicas": 2, "worker.replicas": 9, "worker.numOfHosts": 0}));
    valid.with(json!({"worker.minReplicas": 2}));
    valid.rejects("worker.minReplicas", 3);
    for field in ["worker.minReplicas", "worker.maxReplicas", "worker.numOfHosts"] {
        valid.rejects(field, -1);
    }
}

#[test]
fn group_names_are_unique() {
    let copy = cluster().0["spec"]["workerGroupSpecs"][0].clone();
    let two = cluster().with(json!({"workerGroupSpecs[1]": copy, "workerGroupSpecs[1].groupName": "Large"}));
    two.rejects("workerGroupSpecs[1].groupName", "small");
}

#[test]
fn group_resources_and_labels_exclude_their_params() {
    for group in ["head", "worker"] {
        let with_resources = cluster().with(json!({format!("{group}.resources"): {"CPU": "not a quantity"}}));
        for param in ["num-cpus", "num-gpus", "memory", "resources"] {
            let path = format!("{group}.rayStartParams.{param}");
            cluster().with(json!({&path: "1"}));
            with_resources.with(json!({&path: ""})).rejects(&path, "1");
        }
        cluster().rejects(&format!("{group}.rayStartParams.labels"), "");
    }
}

#[test]
fn group_labels_are_kubernetes_labels() {
    cluster().with(json!({"worker.labels": {"ray.io/Zone_1": "a.B-c", "empty": "", "a".repeat(63): "b".repeat(63)}}));
    for key in ["", "/a", "a/", "a/b/c", "Upper.io/a", "a..b/c", "-a", "é", &"a".repeat(64)] {
        cluster().blames("head.labels", json!({"head.labels": {key: "v"}}));
    }
    for value in ["a b", "a-", "a/b", &"a".repeat(64)] {
        cluster().rejects("worker.labels[zone]", value);
    }
}

#[test]
fn a_suspended_group_needs_its_gate_and_no_autoscaler() {
    cluster().with(json!({"worker.suspend": true})).needs_gate("RayJobDeletionPolicy", "worker.suspend");
    cluster().with(json!({"enableInTreeAutoscaling": true})).rejects("worker.suspend", true);
}

#[test]
fn the_autoscaler_version_is_chosen_in_one_place() {
    let variable = |value: &str| json!({"name": "RAY_enable_autoscaler_v2", "value": value});
    cluster().with(json!({"head.ray.env[0]": variable("0")}));
    cluster().rejects("head.ray.env[0]", variable("1"));
    cluster().rejects("head.ray.env[0]", variable("true"));
    let v1 = cluster().with(json!({"enableInTreeAutoscaling": true, "autoscalerOptions.version": "v1"}));
    v1.rejects_variable("head.ray.env", "RAY_enable_autoscaler_v2");
    v1.rejects_variable("autoscalerOptions.env", "KUBERAY_GEN_AUTOSCALER_START_CMD");
    v1.with(json!({"worker.template.spec.restartPolicy": "Always"}));
}

#[test]
fn some_settings_need_autoscaler_v2() {
    let autoscaled = cluster().with(json!({"enableInTreeAutoscaling": true}));
    let by_option = autoscaled.with(json!({"autoscalerOptions.version": "v2"}));
    let by_variable = autoscaled.with(json!({"head.ray.env": [{"name": "RAY_enable_autoscaler_v2", "value": "1"}]}));
    for field in ["worker.idleTimeoutSeconds", "worker.priority"] {
        autoscaled.rejects(field, 5);
        by_option.with(json!({field: 5}));
        by_variable.with(json!({field: 5}));
    }
    by_option.with(json!({"rayVersion": "2.55.9"})).rejects("worker.priority", -1);
    for field in ["worker.idleTimeoutSeconds", "autoscalerOptions.idleTimeoutSeconds"] {
        by_option.with(json!({field: 0})).rejects(field, -1);
    }
    by_option.rejects("idleTerminationOptions.timeoutSeconds", -1);
    for field in ["head.template.spec.restartPolicy", "worker.template.spec.restartPolicy"] {
        by_option.with(json!({field: "Never"})).rejects(field, "OnFailure");
    }
}

#[test]
fn redis_is_set_up_by_options_or_by_annotations() {
    cluster().rejects_variable("head.ray.env", "RAY_REDIS_ADDRESS");
    let annotated = cluster().with(json!({
        "metadata.annotations[ray.io/ft-enabled]": "True",
        "head.ray.env": [{"name": "RAY_REDIS_ADDRESS"}, {"name": "REDIS_PASSWORD"}],
        "head.rayStartParams.redis-password": SECRET,
    }));
    annotated.rejects("head.rayStartParams.redis-username", SECRET);
    annotated.rejects_variable("head.ray.env", "REDIS_USERNAME");

    let options = cluster().with(json!({"gcsFaultToleranceOptions.redisAddress": "redis:6379"}));
    for annotation in ["ray.io/ft-enabled", "ray.io/external-storage-namespace"] {
        options.blames("gcsFaultToleranceOptions", json!({"metadata.annotations": {annotation: "false"}}));
    }
    options.rejects("head.rayStartParams.redis-password", SECRET);
    options.rejects_variable("head.ray.env", "REDIS_PASSWORD");
    options.rejects_variable("head.ray.env", "RAY_REDIS_ADDRESS");
    options.rejects("gcsFaultToleranceOptions.storage", json!({}));
}

#[test]
fn rocksdb_excludes_redis_and_copies_of_its_own_settings() {
    let field = |name: &str| format!("gcsFaultToleranceOptions.{name}");
    let rocksdb = cluster().with(json!({field("backend"): "rocksdb"}));
    rocksdb.needs_gate("GCSFaultToleranceEmbeddedStorage", &field("backend"));
    rocksdb.rejects(&field("redisAddress"), "redis:6379");
    rocksdb.rejects(&field("redisUsername"), json!({"value": SECRET}));
    rocksdb.rejects(&field("redisPassword"), json!({"value": SECRET}));
    rocksdb.rejects(&field("externalStorageNamespace"), "mine");
    rocksdb.rejects_variable("head.ray.env", "RAY_gcs_storage");
    rocksdb.rejects_variable("head.ray.env", "RAY_gcs_storage_path");
    rocksdb.rejects("head.ray.volumeMounts[0].name", "gcs-storage");
    rocksdb.rejects("head.ray.volumeMounts[1].mountPath", "/data/gcs");
    rocksdb.rejects("head.template.spec.volumes[0].name", "gcs-storage");
    for (name, value) in [("size", json!("2Gi")), ("storageClassName", json!("")), ("accessModes", json!(["a"]))] {
        let path = field(&format!("storage.{name}"));
        rocksdb.with(json!({&path: value})).blames(&path, json!({field("storage.claimName"): "mine"}));
    }
}

#[test]
fn token_auth_needs_a_recent_ray() {
    let shared = cluster().with(json!({"authOptions.mode": "token", "rayVersion": "2.52"}));
    for version in ["2.51.9", "2.9.0", "", "nightly"] {
        shared.blames("authOptions.mode", json!({"rayVersion": version}));
    }
    shared.rejects("authOptions.enableK8sTokenAuth", true);
    cluster().rejects("authOptions.enableK8sTokenAuth", true);
    let k8s = shared.with(json!({"authOptions.enableK8sTokenAuth": true, "rayVersion": "2.55.0"}));
    k8s.rejects("authOptions.secretName", "mine");
}

#[test]
fn the_collector_needs_an_image_and_its_backends_settings() {
    const ENV: &str = "historyServerOptions.collectorOptions.env";
    const IMAGE: &str = "historyServerOptions.collectorOptions.image";
    let env = |variables: &[&str]| -> Value {
        let pairs = variables.iter().map(|text| text.split_once('=').unwrap_or((text, SECRET)));
        pairs.map(|(name, value)| json!({"name": name, "value": value})).collect()
    };
    let valid = cluster().with(json!({IMAGE: "collector", ENV: env(&["STORAGE_BACKEND=other"])}));
    valid.needs_gate("RayClusterHistoryServer", "historyServerOptions");
    valid.rejects("historyServerOptions.collectorOptions", Value::Null);
    valid.rejects(IMAGE, "");
    valid.rejects("worker.template.spec.containers[1].name", "ray-history-collector");
    valid.rejects_variable(ENV, "RAY_ROLE");
    valid.rejects(ENV, json!([{"name": "STORAGE_BACKEND", "valueFrom": {}}]));
    valid.with(json!({ENV: [{"name": "STORAGE_BACKEND", "value": "s3"}, {"name": "S3_REGION", "valueFrom": {}}]}));

    let (azure, connection, account) =
        ("STORAGE_BACKEND=AzureBlob", "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL");
    for complete in [
        &["STORAGE_BACKEND=gcs", "GCS_BUCKET"][..],
        &["STORAGE_BACKEND=S3", "S3_REGION"],
        &["STORAGE_BACKEND=aliyunoss", "OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"],
        &[azure, connection],
        &[azure, account],
        &[azure, "AZURE_STORAGE_AUTH_MODE=connection_string", account, connection],
        &[azure, "AZURE_STORAGE_AUTH_MODE= Default", connection, account],
    ] {
        valid.with(json!({ENV: env(complete)})).rejects(ENV, env(&complete[..complete.len() - 1]));
    }
}

#[test]
fn network_rules_apply_to_denied_directions_and_real_groups() {
    let valid = cluster().with(json!({"networkPolicy.workerGroups": [{"groupName": "small"}]}));
    valid.needs_gate("RayClusterNetworkPolicy", "networkPolicy");
    valid.rejects("networkPolicy.workerGroups[0].groupName", "absent");
    valid.rejects("worker.groupName", "Small");
    for target in ["head", "worker", "workerGroups[0]"] {
        let [ingress, egress] = ["ingress", "egress"].map(|way| format!("networkPolicy.{target}.{way}Rules"));
        valid.with(json!({&ingress: [{}], &egress: [{}]}));
        valid.with(json!({"networkPolicy.mode": "DenyAllIngress", &ingress: [{}]})).rejects(&egress, json!([{}]));
        valid.with(json!({"networkPolicy.mode": "DenyAllEgress", &egress: [{}]})).rejects(&ingress, json!([{}]));
    }
}

#[test]
fn managed_tls_excludes_the_users_own() {
    let off = cluster().with(json!({"tlsOptions": {}, "head.ray.env": [{"name": "RAY_USE_TLS"}]}));
    off.needs_gate("RayClusterMTLS", "tlsOptions");
    let on = cluster().with(json!({"tlsOptions.enabled": true}));
    for container in ["head.ray", "worker.ray", "autoscalerOptions"] {
        on.rejects_variable(&format!("{container}.env"), "RAY_TLS_SERVER_KEY");
        on.rejects(&format!("{container}.volumeMounts[0].name"), "ray-tls");
        on.rejects(&format!("{container}.volumeMounts[0].mountPath"), "/etc/ray/tls");
    }
}

#[test]
fn only_a_standalone_cluster_has_an_upgrade_strategy() {
    cluster().with(json!({"upgradeStrategy.type": "Recreate"})).rejects("upgradeStrategy.type", "Rolling");
    for owner in ["RayJob", "RayService"] {
        let owned = cluster().with(json!({"metadata.labels[ray.io/originated-from-crd]": owner}));
        owned.rejects("upgradeStrategy.type", "None");
    }
}

#[test]
fn a_bad_quantity_is_named_in_full() {
    let mut resource = cluster().0;
    resource["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] =
        "1e1.5".into();
    assert_eq!(
        check(&resource, &Default::default()).unwrap_err().to_string(),
        "spec.headGroupSpec.template.spec.containers[0].resources.limits.cpu: \
         \"1e1.5\" is not a quantity such as 2, 500m, 1.5Gi or 1e3"
    );
    cluster().rejects("worker.ray.resources.requests[nvidia.com/gpu]", "1e1.5");
    cluster().with(json!({"head.template.metadata.labels": {"divisor": "x", "limits": "x", "sizeLimit": "x"}}));
}
