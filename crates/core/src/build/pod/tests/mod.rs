//! What the recordings of KubeRay do not show. Those are compared in `addons::tests::golden`.

mod drain;
mod hash;
mod scripts;

use serde_json::{Value, json};

use super::*;
use crate::build::cluster_config::Sample;

const HEAD_RAY: &str = "headGroupSpec.template.spec.containers.0";
const WORKER_RAY: &str = "workerGroupSpecs.0.template.spec.containers.0";

fn value_of<'a>(container: &'a Value, name: &str) -> &'a str {
    container::variable(container, name).map_or("", |variable| json::text(variable, "/value"))
}

fn ray_start(pod: &Value) -> &str {
    value_of(ray_container(pod), crate::model::template::pod::START_COMMAND)
}

#[test]
fn unknown_fields_pass_through_and_the_operators_state_does_not() {
    let metadata = json!({
        "name": "mine",
        "namespace": "other",
        "annotations": {"state.rayward/crashes": "9", keys::TEMPLATE_HASH: "forged", "team": "a"},
    });
    let sample = Sample::new()
        .with("workerGroupSpecs.0.template.metadata", metadata)
        .with("workerGroupSpecs.0.template.spec.future", json!({"a": 1}))
        .with(&format!("{WORKER_RAY}.future"), json!(2));
    let pod = sample.worker();
    assert_eq!((&pod["spec"]["future"], &ray_container(&pod)["future"]), (&json!({"a": 1}), &json!(2)));
    let hash = TemplateHash::of_group(&sample.spec, &sample.spec.worker_group_specs[0]).to_string();
    assert_eq!(pod["metadata"]["annotations"], json!({"team": "a", keys::TEMPLATE_HASH: hash, keys::DRAINS: "true"}));
    assert_eq!((pod["metadata"].get("name"), pod["metadata"].get("namespace")), (None, None));
}

#[test]
fn a_template_of_any_shape_gives_a_pod() {
    let places =
        ["", ".spec", ".metadata", ".metadata.labels", ".spec.containers", ".spec.initContainers", ".spec.volumes"];
    let in_ray = ["", ".env", ".args", ".ports", ".resources", ".resources.limits", ".volumeMounts"];
    let in_ray = in_ray.map(|place| format!(".spec.containers.0{place}"));
    for place in places.into_iter().chain(in_ray.iter().map(String::as_str)) {
        for junk in [json!(null), json!(7), json!("x"), json!([]), json!([7]), json!([{}]), json!({"cpu": []})] {
            let sample = Sample::new()
                .with("enableInTreeAutoscaling", json!(true))
                .with("tlsOptions.enabled", json!(true))
                .with("authOptions.mode", json!("token"))
                .with(&format!("headGroupSpec.template{place}"), junk.clone())
                .with(&format!("workerGroupSpecs.0.template{place}"), junk.clone());
            for pod in [sample.head(), sample.worker()] {
                assert!(ray_start(&pod).contains("--block"), "{place}: {junk}");
            }
            assert!(!json::items(&crate::build::services::head(sample.config()), "/spec/ports").is_empty());
        }
    }
}

#[test]
fn the_operators_settings_fill_gaps_only() {
    let mut sample = Sample::new()
        .with("workerGroupSpecs.0.template.metadata.labels.team", json!("own"))
        .with(&format!("{WORKER_RAY}.env"), json!([{"name": "A", "value": "own"}]));
    let config = &mut sample.config;
    config.default_pod_labels = [("team", "default"), ("tier", "default")].map(|(k, v)| (k.into(), v.into())).into();
    config.default_container_env = vec![container::literal("A", "default"), container::literal("B", "default")];
    config.worker_sidecars = vec![json!({"name": "logs"})];
    (config.login_shell, config.inject_init_container, config.inject_probes) = (true, false, false);
    let pod = sample.worker();
    let (ray, labels) = (ray_container(&pod), &pod["metadata"]["labels"]);
    assert_eq!([&labels["team"], &labels["tier"]], ["own", "default"]);
    assert_eq!([value_of(ray, "A"), value_of(ray, "B")], ["own", "default"]);
    assert_eq!(pod["spec"]["containers"][1], json!({"name": "logs"}));
    assert_eq!(ray["command"], json!(["/bin/bash", "-cl", "--"]));
    assert_eq!((pod["spec"].get("initContainers"), ray.get("readinessProbe")), (None, None));
}

#[test]
fn custom_resources_stay_one_shell_word() {
    let sample = Sample::new().with("headGroupSpec.resources", json!({"it's": "500m", "bad": "x", "GPU": "2"}));
    let pod = sample.head();
    assert!(ray_start(&pod).ends_with(r#" --num-gpus=2  --resources='{"it\u0027s":0.5}' "#), "{}", ray_start(&pod));
}

#[test]
fn an_old_ray_gets_its_labels_as_json() {
    let head =
        |version| Sample::new().with("headGroupSpec.labels.zone", json!("a")).with("rayVersion", json!(version)).head();
    assert!(ray_start(&head("2.9.3")).contains(r#" --labels='{"zone":"a"}' "#));
    assert!(ray_start(&head("2.45.0")).contains(" --labels=zone=a "));
}

#[test]
fn a_head_is_ready_only_with_the_dashboard_that_it_is_known_to_have() {
    let probe = |sample: Sample| ray_container(&sample.head())["readinessProbe"].to_string();
    let params = |params| Sample::new().with("headGroupSpec.rayStartParams", params);
    let command = |script| Sample::new().with(&format!("{HEAD_RAY}.args"), json!([script]));
    assert!(probe(Sample::new()).contains("ok 52365 /api/local_raylet_healthz && ok 8265 /api/gcs_healthz"));
    assert!(probe(params(json!({"dashboard-port": "9000"}))).contains("ok 9000 /api/gcs_healthz"));
    for sample in [
        params(json!({"include-dashboard": "False"})),
        params(json!({"dashboard-host": "$POD_IP"})),
        params(json!({"dashboard-port": "$PORT"})),
        command("ray start --head --block --dashboard-port=1"),
    ] {
        assert!(probe(sample).contains(r#""httpGet":{"path":"/api/healthz""#));
    }
}

#[test]
fn a_worker_of_a_service_is_ready_only_while_it_serves() {
    let mut sample =
        Sample::new().with(&format!("{WORKER_RAY}.ports"), json!([{"name": "serve", "containerPort": 81}]));
    sample.meta.labels.insert(keys::ORIGIN_KIND.into(), "RayService".into());
    let pod = sample.worker();
    assert!(json::text(ray_container(&pod), "/readinessProbe/exec/command/2").ends_with("&& ok 81 /-/healthz"));
    assert!(!ray_container(&pod)["livenessProbe"].to_string().contains("/-/healthz"));
}

#[test]
fn only_a_worker_of_a_new_head_delays_its_first_lookup() {
    let mut pod = Sample::new().worker();
    let delay = |pod: &Value| value_of(&pod["spec"]["initContainers"][0], "RAYWARD_HEAD_START_SECONDS").to_owned();
    assert_eq!(delay(&pod), "2");
    skip_head_start(&mut pod);
    assert_eq!(delay(&pod), "");
}
