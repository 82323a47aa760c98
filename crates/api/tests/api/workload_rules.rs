use serde_json::{Value, json};

use crate::fixtures::{SECRET, Valid, all_gates, check};

const RULES: &str = "deletionStrategy.deletionRules";

fn job() -> Valid {
    Valid::new("RayJob")
}

fn job_on_shared_cluster() -> Valid {
    job().with(json!({"clusterSelector[ray.io/cluster]": "shared", "rayClusterSpec": null}))
}

fn rule(policy: &str, status: &str, ttl: i32) -> Value {
    json!({"policy": policy, "condition": {"jobStatus": status, "ttlSeconds": ttl}})
}

#[test]
fn a_jobs_limits_are_in_range() {
    for field in ["backoffLimit", "ttlSecondsAfterFinished", "submitterConfig.backoffLimit"] {
        job().with(json!({field: 0})).rejects(field, -1);
    }
    for field in ["activeDeadlineSeconds", "preRunningDeadlineSeconds"] {
        job().with(json!({field: 1})).rejects(field, 0);
    }
}

#[test]
fn suspension_and_a_ttl_need_shutdown() {
    job().with(json!({"shutdownAfterJobFinishes": true, "suspend": true, "ttlSecondsAfterFinished": 5}));
    job().rejects("suspend", true);
    job().rejects("ttlSecondsAfterFinished", 5);
}

#[test]
fn a_job_needs_a_cluster_and_leaves_a_shared_one_alone() {
    job().rejects("rayClusterSpec", Value::Null);
    job().rejects("clusterSelector", json!({"app": "ray"}));
    job().rejects("clusterSelector", json!({"ray.io/cluster": ""}));
    let shared = job_on_shared_cluster();
    shared.with(json!({"shutdownAfterJobFinishes": true})).rejects("suspend", true);
    shared.rejects("backoffLimit", 1);
    shared.rejects("submissionMode", "SidecarMode");
    let deletes_itself = shared.with(json!({RULES: [rule("DeleteSelf", "FAILED", 0)]}));
    deletes_itself.rejects(&format!("{RULES}[0].policy"), "DeleteCluster");
    deletes_itself.rejects(&format!("{RULES}[0].policy"), "DeleteWorkers");
}

#[test]
fn each_submission_mode_has_its_limits() {
    job().rejects("submissionMode", "CarrierPigeonMode");
    job().blames("submitterPodTemplate.spec.containers", json!({"submitterPodTemplate": {}}));
    job().with(json!({"submissionMode": "HTTPMode", "submitterPodTemplate": {}, "backoffLimit": 1}));
    job().with(json!({"submissionMode": "InteractiveMode"})).rejects("backoffLimit", 1);
    let sidecar = job().with(json!({"submissionMode": "SidecarMode"}));
    sidecar.rejects("submitterPodTemplate", json!({}));
    sidecar.rejects("submitterConfig", json!({}));
    sidecar.rejects("rayClusterSpec.headGroupSpec.template.spec.restartPolicy", "Always");
}

#[test]
fn the_runtime_environment_is_a_map() {
    for text in ["pip: [requests]", "# nothing yet", "null"] {
        job().with(json!({"runtimeEnvYAML": text}));
    }
    for text in ["{}", "- {}", "token: [{}", "token: *{}", "token: !!int {}", "token: {}: x"] {
        job().rejects("runtimeEnvYAML", text.replace("{}", SECRET));
    }
}

#[test]
fn entrypoint_resources_are_checked_only_where_they_are_used() {
    for mode in ["K8sJobMode", "HTTPMode", "SidecarMode"] {
        let valid = job().with(json!({"submissionMode": mode, "entrypointResources": r#"{"a": 1, "b": 0.5}"#}));
        for text in ["a=1", "[1]", r#"{"a": "1"}"#] {
            valid.rejects("entrypointResources", text);
        }
    }
    job().with(json!({"entrypointResources": "a=1", "submissionMode": "InteractiveMode"}));
    job().with(json!({"entrypointResources": "a=1", "submitterPodTemplate.spec.containers[0].command": ["mine"]}));
}

#[test]
fn deletion_by_outcome_needs_both_policies() {
    let (success, failure) = ("deletionStrategy.onSuccess.policy", "deletionStrategy.onFailure.policy");
    job().rejects("deletionStrategy", json!({}));
    job().blames(failure, json!({success: "DeleteSelf"}));
    let valid = job().with(json!({success: "DeleteWorkers", failure: "DeleteNone"}));
    valid.needs_gate("RayJobDeletionPolicy", "deletionStrategy");
    valid.rejects(success, Value::Null);
    valid.blames(failure, json!({"shutdownAfterJobFinishes": true}));
    valid.blames(success, json!({"rayClusterSpec.enableInTreeAutoscaling": true}));
    valid.blames(success, json!({"clusterSelector[ray.io/cluster]": "shared"}));
    valid.blames("deletionStrategy", json!({RULES: [rule("DeleteSelf", "FAILED", 0)]}));
}

#[test]
fn deletion_rules_for_one_status_are_distinct_and_in_order() {
    let valid = job().with(json!({RULES: [
        rule("DeleteSelf", "FAILED", 30),
        rule("DeleteWorkers", "FAILED", 10),
        rule("DeleteCluster", "FAILED", 30),
        rule("DeleteNone", "FAILED", 99),
        rule("DeleteSelf", "SUCCEEDED", 0),
        {"policy": "DeleteSelf", "condition": {"jobDeploymentStatus": "Failed"}},
    ]}));
    valid.rejects(&format!("{RULES}[2].condition.ttlSeconds"), 31);
    valid.rejects(&format!("{RULES}[2].condition.ttlSeconds"), 9);
    valid.rejects(&format!("{RULES}[4].condition.ttlSeconds"), -1);
    valid.rejects(&format!("{RULES}[3].policy"), "DeleteSelf");
    valid.rejects(&format!("{RULES}[0].condition"), json!({}));
    valid.rejects(&format!("{RULES}[0].condition"), json!({"jobStatus": "FAILED", "jobDeploymentStatus": "Failed"}));
    valid.blames(RULES, json!({"shutdownAfterJobFinishes": true}));
    valid.blames(&format!("{RULES}[1].policy"), json!({"rayClusterSpec.enableInTreeAutoscaling": true}));
}

#[test]
fn embedded_clusters_are_checked_under_their_own_paths() {
    let places = [
        ("RayJob", "rayClusterSpec"),
        ("RayService", "rayClusterConfig"),
        ("RayCronJob", "jobTemplate.rayClusterSpec"),
    ];
    for (kind, cluster) in places {
        let valid = Valid::new(kind).with(json!({format!("{cluster}.authOptions.mode"): "token"}));
        valid.rejects(&format!("{cluster}.workerGroupSpecs[0].minReplicas"), -1);
        valid.rejects(&format!("{cluster}.authOptions.enableK8sTokenAuth"), true);
        valid.rejects(&format!("{cluster}.upgradeStrategy.type"), "Recreate");
    }
}

#[test]
fn a_cron_job_has_its_zone_in_a_field_and_keeps_its_annotations() {
    let cron = Valid::new("RayCronJob");
    cron.rejects("schedule", "CRON_TZ=UTC 0 * * * *");
    cron.with(json!({"metadata.annotations[ray.io/ft-enabled]": "true"}))
        .rejects_variable("jobTemplate.rayClusterSpec.headGroupSpec.ray.env", "RAY_REDIS_ADDRESS");
}

#[test]
fn a_services_settings_are_in_range() {
    let service = Valid::new("RayService").with(json!({"serveConfigV2": "[not yaml"}));
    service.rejects("rayClusterConfig.headGroupSpec.headService.metadata.name", "fixed");
    service.rejects("rayClusterDeletionDelaySeconds", -1);
    service.rejects("upgradeStrategy.type", "Recreate");
    let timeout = "metadata.annotations[ray.io/initializing-timeout]";
    for (good, bad) in [("5m", "-5m"), ("300", "0"), ("", "soon")] {
        service.with(json!({timeout: good})).rejects(timeout, bad);
    }
}

#[test]
fn an_incremental_upgrade_needs_steps_and_an_autoscaler() {
    const OPTIONS: &str = "upgradeStrategy.clusterUpgradeOptions";
    let mut valid = Valid::new("RayService").with(json!({
        "rayClusterConfig.enableInTreeAutoscaling": true,
        "upgradeStrategy.type": "NewClusterWithIncrementalUpgrade",
        OPTIONS: {"gatewayClassName": "istio", "stepSizePercent": 20, "maxSurgePercent": 20, "intervalSeconds": 1},
    }));
    valid.rejects("rayClusterConfig.enableInTreeAutoscaling", false);
    valid.rejects(OPTIONS, Value::Null);
    valid.rejects(&format!("{OPTIONS}.gatewayClassName"), "");
    for (field, value) in [("maxSurgePercent", 101), ("stepSizePercent", 21), ("intervalSeconds", 0)] {
        valid.rejects(&format!("{OPTIONS}.{field}"), value);
        valid.rejects(&format!("{OPTIONS}.{field}"), -1);
    }
    valid.0["spec"]["upgradeStrategy"]["clusterUpgradeOptions"].take();
    assert_eq!(check(&valid.0, &all_gates(false)), Ok(()), "without its gate the strategy has no effect");
}
