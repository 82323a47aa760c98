use jiff::Timestamp;
use rayward_api::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::fixtures::{cluster_spec, set};

/// A value that sets every field of a schema, none to its default.
fn full_example(schema: &Value) -> Value {
    if let Some(choice) = schema["enum"].as_array().and_then(|choices| choices.last()) {
        return choice.clone();
    }
    let field = |(name, field): (&String, &Value)| {
        let value = match (name.as_str(), field.get("enum")) {
            ("state", _) => json!("ready"),
            ("jobStatus", None) => json!("RUNNING"),
            ("jobDeploymentStatus", None) => json!("Running"),
            ("submissionMode", _) => json!("HTTPMode"),
            ("type", None) => json!("NewCluster"),
            _ => full_example(field),
        };
        (name.clone(), value)
    };
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (Some("object"), Some(fields)) => Value::Object(fields.iter().map(field).collect()),
        (Some("object"), None) => json!({"key": full_example(&schema["additionalProperties"])}),
        (Some("array"), _) => json!([full_example(&schema["items"])]),
        (Some("integer"), _) => json!(7),
        (Some("number"), _) => json!(0.1),
        (Some("boolean"), _) => json!(true),
        _ if schema["format"] == "date-time" => json!("2026-01-02T03:04:05Z"),
        _ => json!("2Gi"),
    }
}

fn keeps_every_field<T: Serialize + DeserializeOwned>(crd: &Value, part: &str) {
    let example = full_example(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]);
    let decoded: T = decode(&example.to_string(), part).unwrap();
    assert!(serde_json::to_value(decoded).unwrap() == example, "{} {part}", crd["metadata"]["name"]);
}

#[test]
fn every_field_of_every_crd_survives_a_round_trip() {
    let crds = crd::all();
    keeps_every_field::<RayClusterSpec>(&crds[0], "spec");
    keeps_every_field::<RayClusterStatus>(&crds[0], "status");
    keeps_every_field::<RayJobSpec>(&crds[1], "spec");
    keeps_every_field::<RayJobStatus>(&crds[1], "status");
    keeps_every_field::<RayServiceSpec>(&crds[2], "spec");
    keeps_every_field::<RayServiceStatus>(&crds[2], "status");
    keeps_every_field::<RayCronJobSpec>(&crds[3], "spec");
    keeps_every_field::<RayCronJobStatus>(&crds[3], "status");
}

#[test]
fn empty_statuses_hold_only_a_jobs_counters() {
    assert_eq!(json!(RayClusterStatus::default()), json!({}));
    assert_eq!(json!(RayJobStatus::default()), json!({"succeeded": 0, "failed": 0}));
    assert_eq!(json!(RayServiceStatus::default()), json!({}));
    assert_eq!(json!(RayCronJobStatus::default()), json!({}));
}

#[test]
fn unknown_status_values_read_as_unset() {
    let status = json!({"jobStatus": "?", "jobDeploymentStatus": 1, "rayClusterStatus": {"state": "failed"}, "new": 1});
    let expected = RayJobStatus { ray_cluster_status: Some(Default::default()), ..Default::default() };
    assert_eq!(decode(&status.to_string(), "status"), Ok(expected));
}

#[test]
fn absent_fields_get_their_defaults() {
    let group: WorkerGroupSpec = decode(r#"{"groupName": "", "template": null}"#, "").unwrap();
    let expected = json!({
        "groupName": "", "template": null,
        "replicas": 0, "minReplicas": 0, "maxReplicas": i32::MAX, "numOfHosts": 1, "priority": 0,
    });
    assert_eq!(json!(group), expected);
    let options = r#"{"gatewayClassName": "", "stepSizePercent": 0, "intervalSeconds": 0}"#;
    assert_eq!(decode::<ClusterUpgradeOptions>(options, "").unwrap().max_surge_percent, 100);
}

#[test]
fn templates_keep_fields_that_no_schema_knows() {
    let mut spec = cluster_spec();
    set(&mut spec, "headGroupSpec.template.spec.fromTheFuture", json!({"a": [1]}));
    let decoded: RayClusterSpec = decode(&spec.to_string(), "spec").unwrap();
    assert_eq!(json!(decoded)["headGroupSpec"], spec["headGroupSpec"]);
}

#[test]
fn times_are_written_in_whole_seconds() {
    let time: Timestamp = "2026-01-02T03:04:05.999Z".parse().unwrap();
    let status = RayClusterStatus {
        last_update_time: Some(time),
        state_transition_times: [("ready".into(), time)].into(),
        ..Default::default()
    };
    let text = "2026-01-02T03:04:05Z";
    assert_eq!(json!(status), json!({"lastUpdateTime": text, "stateTransitionTimes": {"ready": text}}));
    assert_eq!(Ok(whole_seconds(time)), decode(&json!(text).to_string(), ""));
}

#[test]
fn decoding_errors_name_the_field_and_no_position() {
    let error = |json: &str| decode::<RayJobSpec>(json, "spec").unwrap_err().to_string();
    assert_eq!(error(r#"{"rayClusterSpec": {}}"#), "spec.rayClusterSpec: missing field `headGroupSpec`");
    assert_eq!(error("1"), "spec: invalid type: integer, expected struct RayJobSpec");
    assert!(error(r#"{"backoffLimit": 3000000000}"#).starts_with("spec.backoffLimit: invalid value"));
    assert!(error(r#"{"submissionMode": "x"}"#).ends_with("`SidecarMode`, `InteractiveMode`"));
}

#[test]
fn a_conditions_time_moves_only_with_its_status() {
    let ready = |holds: bool, message: &str, second: i64| Condition {
        type_: "Ready".into(),
        status: holds.into(),
        message: message.into(),
        last_transition_time: Timestamp::from_second(second).unwrap(),
        ..Default::default()
    };
    let mut conditions = Conditions::default();
    conditions.set(ready(false, "first", 1));
    conditions.set(ready(false, "second", 2));
    assert_eq!(*conditions, [ready(false, "second", 1)]);
    assert!(!conditions.is_true("Ready"));
    conditions.set(ready(true, &"€".repeat(20_000), 3));
    assert_eq!(*conditions, [ready(true, &"€".repeat(10_922), 3)]);
    assert!(conditions.is_true("Ready"));
    conditions.remove("Ready");
    assert_eq!(conditions.get("Ready"), None);
}
