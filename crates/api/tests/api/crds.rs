use std::sync::LazyLock;

use rayward_api::crd;
use serde_json::{Value, json};

use crate::fixtures::{all_gates, check, resource, set};

static CRDS: LazyLock<Vec<Value>> = LazyLock::new(crd::all);

fn kind(crd: &Value) -> &str {
    crd["spec"]["names"]["kind"].as_str().unwrap()
}

/// Every node of the v1 schema, under the path of a value that it describes.
fn nodes(crd: &Value) -> Vec<(String, &Value)> {
    let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let mut pending = vec![("spec".to_owned(), &root["spec"]), ("status".to_owned(), &root["status"])];
    let mut found = Vec::new();
    while let Some((path, node)) = pending.pop() {
        let fields = node["properties"].as_object().into_iter().flatten();
        pending.extend(fields.map(|(name, field)| (format!("{path}.{name}"), field)));
        pending.extend(node.get("items").map(|items| (format!("{path}[0]"), items)));
        pending.extend(node.get("additionalProperties").map(|values| (format!("{path}.key"), values)));
        found.push((path, node));
    }
    found
}

#[track_caller]
fn node(kind_name: &str, path: &str) -> &'static Value {
    let crd = CRDS.iter().find(|crd| kind(crd) == kind_name).unwrap();
    nodes(crd).into_iter().find(|(found, _)| found == path).unwrap_or_else(|| panic!("no {path}")).1
}

#[test]
fn each_crd_fits_client_side_apply_with_room_to_spare() {
    assert_eq!(CRDS.iter().map(kind).collect::<Vec<_>>(), ["RayCluster", "RayJob", "RayService", "RayCronJob"]);
    for crd in CRDS.iter() {
        let bytes = crd.to_string().len();
        assert!(bytes < (256 - 12) << 10, "{} takes {bytes} bytes", kind(crd));
    }
}

#[test]
fn the_yaml_means_the_same_to_kubernetes() {
    let text = rayward_api::yaml::to_stream(&crd::all());
    let documents = text.split("---\n").skip(1).map(|document| rayward_api::yaml::to_json(document).unwrap());
    assert!(documents.eq(CRDS.iter().cloned()));
}

#[test]
fn schemas_are_structural() {
    let keywords = "type format description properties items additionalProperties required default enum pattern \
                    minimum minLength maxLength minItems nullable anyOf";
    for (path, node) in CRDS.iter().flat_map(nodes) {
        for keyword in node.as_object().unwrap().keys() {
            assert!(
                keyword.starts_with("x-kubernetes-") || keywords.split(' ').any(|k| k == keyword),
                "{path}: {keyword}"
            );
        }
        let is_int_or_string = node["x-kubernetes-int-or-string"] == true;
        assert_eq!(node["type"].is_string(), !is_int_or_string, "{path}");
        assert_eq!(node.get("anyOf").is_some(), is_int_or_string, "{path}");
        assert!(node.get("x-kubernetes-preserve-unknown-fields").is_none(), "{path} would let a misspelling through");
        let items = &node["items"];
        for key in node["x-kubernetes-list-map-keys"].as_array().into_iter().flatten() {
            let is_required = items["required"].as_array().is_some_and(|required| required.contains(key));
            assert!(is_required || !items["properties"][key.as_str().unwrap()]["default"].is_null(), "{path}: {key}");
        }
    }
}

#[test]
fn our_fields_are_described_and_those_of_pods_are_not() {
    for (kind, path) in [("RayCluster", "spec"), ("RayJob", "spec"), ("RayJob", "status"), ("RayService", "spec")] {
        for (name, field) in node(kind, path)["properties"].as_object().unwrap() {
            assert!(field["description"].as_str().is_some_and(|text| text.ends_with('.')), "{kind} {path}.{name}");
        }
    }
    assert_eq!(node("RayCluster", "spec.headGroupSpec.template.spec.containers").get("description"), None);
}

#[test]
fn defaults_are_kuberays() {
    for (kind, path, default) in [
        ("RayCluster", "spec.workerGroupSpecs[0].replicas", json!(0)),
        ("RayCluster", "spec.workerGroupSpecs[0].minReplicas", json!(0)),
        ("RayCluster", "spec.workerGroupSpecs[0].maxReplicas", json!(i32::MAX)),
        ("RayCluster", "spec.workerGroupSpecs[0].numOfHosts", json!(1)),
        ("RayCluster", "spec.networkPolicy.mode", json!("DenyAll")),
        ("RayCluster", "spec.headGroupSpec.template.spec.containers[0].ports[0].protocol", json!("TCP")),
        ("RayCluster", "spec.autoscalerOptions.envFrom[0].secretRef.name", json!("")),
        ("RayCluster", "spec.suspend", Value::Null),
        ("RayJob", "spec.submissionMode", json!("K8sJobMode")),
        ("RayJob", "spec.ttlSecondsAfterFinished", json!(0)),
        ("RayJob", "status.failed", json!(0)),
        ("RayService", "spec.upgradeStrategy.clusterUpgradeOptions.maxSurgePercent", json!(100)),
        ("RayService", "spec.serveService.spec.ports[0].protocol", json!("TCP")),
        ("RayCronJob", "spec.jobTemplate.backoffLimit", json!(0)),
    ] {
        assert_eq!(node(kind, path)["default"], default, "{kind} {path}");
    }
}

#[test]
fn rules_reach_embedded_specs() {
    let job = |field: &str| node("RayCronJob", &format!("spec.jobTemplate.{field}"));
    for field in ["managedBy", "rayClusterSpec.managedBy", "rayClusterSpec.gcsFaultToleranceOptions.backend"] {
        assert_eq!(job(field)["x-kubernetes-validations"][0]["rule"], "self == oldSelf", "{field}");
    }
    let condition = job("deletionStrategy.deletionRules[0].condition");
    assert_eq!(condition["x-kubernetes-validations"].as_array().unwrap().len(), 2);
    assert_eq!(condition["properties"]["jobStatus"]["enum"], json!(["SUCCEEDED", "FAILED"]));
    assert_eq!(job("rayClusterSpec.authOptions.mode")["enum"], json!(["disabled", "token"]));
}

#[test]
fn v1alpha1_is_served_with_an_open_schema() {
    for crd in CRDS.iter() {
        let old = &crd["spec"]["versions"][1];
        if kind(crd) == "RayCronJob" {
            assert!(old.is_null());
            continue;
        }
        assert_eq!([&old["served"], &old["deprecated"], &old["storage"]], [true, true, false]);
        let spec = &old["schema"]["openAPIV3Schema"]["properties"]["spec"];
        assert_eq!(spec["x-kubernetes-preserve-unknown-fields"], true);
    }
}

#[test]
fn added_status_fields_can_be_left_out() {
    assert_eq!(crd::added_status_fields("RayCluster"), ["lastTermination", "message", "workerGroups"]);
    assert_eq!(crd::added_status_fields("RayJob"), ["attempts", "conditions"]);
    assert!(crd::added_status_fields("RayService").is_empty());

    let crds = crd::all_without_added_status();
    let has = |index: usize, path: &str| nodes(&crds[index]).iter().any(|(found, _)| found == path);
    assert!(has(0, "status.conditions") && !has(0, "status.message"));
    assert!(has(1, "status.message") && !has(1, "status.conditions") && !has(1, "status.rayClusterStatus.message"));
    assert!(!has(2, "status.activeServiceStatus.rayClusterStatus.workerGroups"));
}

/// Fails when a newer Kubernetes puts a quantity somewhere that validation does not look.
#[test]
fn validation_finds_a_bad_quantity_wherever_a_schema_has_one() {
    for crd in CRDS.iter() {
        let is_quantity = |node: &Value| node.get("anyOf").is_some() && node.get("pattern").is_some();
        let mut places = nodes(crd);
        places.retain(|(path, node)| path.starts_with("spec") && is_quantity(node));
        assert!(places.len() > 40, "{}", places.len());
        for (path, _) in places {
            let mut resource = resource(kind(crd));
            if let Some((job, _)) = path.split_once(".submitterPodTemplate") {
                set(&mut resource, &format!("{job}.submitterPodTemplate.spec.containers[0].name"), "submit".into());
            }
            set(&mut resource, &path, "1e1.5".into());
            let error = check(&resource, &all_gates(true)).expect_err(&path);
            assert_eq!(error.path, path, "{error}");
        }
    }
}
