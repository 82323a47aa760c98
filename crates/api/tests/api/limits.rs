//! Each limit admits a value at it, and refuses the next with its field and its number.

use rayward_api::validate;
use serde_json::{Value, json};

use crate::fixtures::{Valid, all_gates, check, set};

const KIB: usize = 1024;

#[track_caller]
fn assert_limit(valid: &Valid, path: &str, limit: usize, value_of: impl Fn(usize) -> Value) {
    let checked = |size| {
        let mut resource = valid.0.clone();
        set(&mut resource, path, value_of(size));
        check(&resource, &all_gates(true))
    };
    assert_eq!(checked(limit), Ok(()));
    let error = checked(limit + 1).unwrap_err();
    assert_eq!(error.path, path);
    assert!(error.message.contains(&format!("the limit is {limit}")), "{error}");
}

fn text(bytes: usize) -> Value {
    "a".repeat(bytes).into()
}

/// YAML of exactly this length, whose JSON is shorter.
fn padded_yaml(bytes: usize) -> String {
    format!("a: b #{}", "c".repeat(bytes - 6))
}

#[test]
fn a_cluster_of_any_kind_has_limits_on_its_counts() {
    for (kind, root) in [
        ("RayCluster", "spec"),
        ("RayJob", "spec.rayClusterSpec"),
        ("RayService", "spec.rayClusterConfig"),
        ("RayCronJob", "spec.jobTemplate.rayClusterSpec"),
    ] {
        let (valid, group) = (Valid::new(kind), format!("{root}.workerGroupSpecs[0]"));
        let named = |index| json!({"groupName": format!("g{index}"), "template": {"spec": {"containers": [{}]}}});
        assert_limit(&valid, &format!("{root}.workerGroupSpecs"), 1000, |count| (0..count).map(named).collect());
        assert_limit(&valid, &format!("{group}.groupName"), 253, text);
        for field in ["replicas", "minReplicas"] {
            assert_limit(&valid, &format!("{group}.{field}"), 50_000, Value::from);
        }
        assert_limit(&valid, &format!("{group}.scaleStrategy.workersToDelete"), 50_000, |count| {
            vec!["w"; count].into()
        });
        for list in
            [format!("{group}.template.spec.containers"), format!("{root}.headGroupSpec.template.spec.initContainers")]
        {
            assert_limit(&valid, &list, 100, |count| vec![json!({}); count].into());
        }
    }
}

#[test]
fn the_pods_that_count_are_those_that_would_be_made() {
    let (cluster, most) = (Valid::new("RayCluster"), i32::MAX);
    cluster.with(json!({"worker.replicas": 3, "worker.maxReplicas": most}));
    cluster.with(json!({"worker.replicas": most, "worker.maxReplicas": 10}));
    cluster.with(json!({"worker.replicas": most, "worker.suspend": true}));
    cluster.rejects("worker.replicas", most);
    cluster.blames("worker.replicas", json!({"worker.replicas": most, "worker.numOfHosts": most}));
    assert_limit(
        &cluster.with(json!({"worker.replicas": 1})),
        "spec.workerGroupSpecs[0].numOfHosts",
        50_000,
        Value::from,
    );

    let copy = cluster.0["spec"]["workerGroupSpecs"][0].clone();
    let two = cluster.with(json!({"workerGroupSpecs[1]": copy, "workerGroupSpecs[1].groupName": "large"}));
    let half = json!({"worker.replicas": 5000, "worker.numOfHosts": 5, "workerGroupSpecs[1].replicas": 25_000});
    two.with(half).rejects("workerGroupSpecs[1].replicas", 25_001);
}

#[test]
fn a_spec_leaves_room_for_its_status() {
    for (kind, field) in [("RayCluster", "rayVersion"), ("RayJob", "managedBy"), ("RayService", "managedBy")] {
        let valid = Valid::new(kind).with(json!({"submissionMode": "HTTPMode"}));
        valid.with(json!({field: text(1023 * KIB)}));
        let mut resource = valid.0.clone();
        set(&mut resource, &format!("spec.{field}"), text(1024 * KIB));
        let error = check(&resource, &all_gates(true)).unwrap_err().to_string();
        assert!(error.starts_with("spec: is 104") && error.ends_with("the limit is 1048576"), "{error}");
    }
}

#[test]
fn a_job_has_limits_on_its_texts() {
    let http = Valid::new("RayJob").with(json!({"submissionMode": "HTTPMode"}));
    assert_limit(&http, "spec.entrypoint", 128 * KIB - 1, text);
    assert_limit(&http, "spec.jobId", 253, text);
    assert_limit(&http, "spec.clusterSelector[ray.io/cluster]", 253, text);
    assert_limit(&http, "spec.runtimeEnvYAML", 512 * KIB, |bytes| padded_yaml(bytes).into());
    let containers = "spec.submitterPodTemplate.spec.containers";
    assert_limit(&Valid::new("RayJob"), containers, 100, |count| vec![json!({}); count].into());
    http.rejects("runtimeEnvYAML", format!("a: &a {}\nb: [{}]", text(KIB), "*a,".repeat(512)));
}

#[test]
fn a_job_that_no_submitter_could_be_started_with_is_refused() {
    let large = json!({"entrypoint": text(60 * KIB), "runtimeEnvYAML": format!("a: {}", text(70 * KIB))});
    for mode in ["K8sJobMode", "SidecarMode"] {
        let job = Valid::new("RayJob").with(json!({"submissionMode": mode}));
        job.blames("runtimeEnvYAML", large.clone());
        job.with(json!({"runtimeEnvYAML": padded_yaml(200 * KIB)}));
    }
    Valid::new("RayJob").with(json!({"submissionMode": "HTTPMode"})).with(large.clone());
    Valid::new("RayJob").with(json!({"submitterPodTemplate.spec.containers": [{"command": ["mine"]}]})).with(large);
}

#[test]
fn escapes_count_towards_the_size_of_a_job() {
    let (job, http) = (Valid::new("RayJob"), Valid::new("RayJob").with(json!({"submissionMode": "HTTPMode"})));
    for character in ["$", "'"] {
        job.blames("entrypoint", json!({"entrypoint": character.repeat(22_000)}));
        http.with(json!({"entrypoint": character.repeat(22_000)}));
    }
    http.blames("runtimeEnvYAML", json!({"runtimeEnvYAML": format!("env_vars: {{A: {}}}", text(130 * KIB))}));
    http.blames("runtimeEnvYAML", json!({"runtimeEnvYAML": format!("env_vars: {{A: {}}}", "é".repeat(22_000))}));
}

#[test]
fn too_long_a_serve_config_is_refused_apart_from_its_service() {
    assert!(validate::serve_config(&padded_yaml(512 * KIB)).is_ok());
    let error = validate::serve_config(&padded_yaml(512 * KIB + 1)).unwrap_err().to_string();
    assert_eq!(error, "spec.serveConfigV2: is 524289 bytes long, and the limit is 524288");
    Valid::new("RayService").with(json!({"serveConfigV2": padded_yaml(1200 * KIB)}));
}

#[test]
fn deletion_rules_cannot_outnumber_their_statuses_and_policies() {
    let rule = json!({"policy": "DeleteSelf", "condition": {"jobStatus": "FAILED"}});
    let rules = json!({"deletionStrategy.deletionRules": vec![rule; 10_000]});
    Valid::new("RayJob").blames("deletionStrategy.deletionRules[1].policy", rules);
}
