use rayward_core::Config;

use super::*;
use crate::render::{RenderError, Rendering, render};

fn rendered(text: &str) -> Rendering {
    render(read(text), &Config::default(), "ml").unwrap()
}

fn kinds(rendering: &Rendering) -> String {
    let mut kinds: Vec<&str> = rendering.objects.iter().map(|it| json::text(it, "/kind")).collect();
    kinds.sort_unstable();
    kinds.join(" ")
}

fn submitter(rendering: &Rendering) -> &Value {
    &rendering.objects.iter().find(|it| it["kind"] == "Job").unwrap()["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn each_kind_gives_its_children_and_the_same_ones_again() {
    let mut cluster = edited(job(), "", "{kind: RayCluster, spec: null}");
    cluster["spec"] = job()["spec"]["rayClusterSpec"].take();
    let mut cron = edited(job(), "", "{kind: RayCronJob, spec: null}");
    cron["spec"] = json!({"schedule": "@yearly", "jobTemplate": job()["spec"]});
    for (text, expected) in [
        (cluster.to_string(), "Pod Pod Secret Service"),
        (job().to_string(), "Job Pod Pod RayCluster Secret Service Service"),
        (edited(job(), "/spec", "submissionMode: HTTPMode").to_string(), "Pod Pod RayCluster Secret Service Service"),
        (
            edited(job(), "/spec", "submissionMode: SidecarMode").to_string(),
            "Pod Pod RayCluster Secret Service Service",
        ),
        (cron.to_string(), "Job Pod Pod RayCluster RayJob Secret Service Service"),
        (example("rayservice"), "Pod Pod RayCluster Secret Secret Service Service Service"),
    ] {
        let rendering = rendered(&text);
        assert_eq!(kinds(&rendering), expected, "{text}");
        assert_eq!(rendering.objects, rendered(&text).objects);
        assert!(rendering.objects.iter().all(|it| it["metadata"]["namespace"] == "ml"));
    }
}

#[test]
fn pods_that_wait_for_certificates_and_accounts_are_shown() {
    let features = "{tlsOptions: {enabled: true}, enableInTreeAutoscaling: true, authOptions: {mode: token}}";
    let object = edited(edited(job(), "/spec/rayClusterSpec", features), POD, "serviceAccountName: mine");
    let config = Config { gates: "RayClusterMTLS=true".parse().unwrap(), ..Config::default() };
    assert_eq!(
        kinds(&render(read(object.to_string()), &config, "ml").unwrap()),
        "Certificate Certificate Certificate Issuer Issuer Job Pod Pod RayCluster Role RoleBinding \
         Secret Secret Secret Secret Service Service"
    );
}

#[test]
fn a_large_group_is_whole() {
    let rendering = rendered(
        &edited(job(), "/spec/rayClusterSpec/workerGroupSpecs/0", "{replicas: 50, numOfHosts: 2}").to_string(),
    );
    let pods = rendering.objects.iter().filter(|it| it["kind"] == "Pod");
    assert_eq!(std::collections::BTreeSet::from_iter(pods.map(|it| json::text(it, "/metadata/name"))).len(), 101);
}

#[test]
fn a_shared_cluster_is_taken_from_the_input_or_remarked_on() {
    let guest = edited(job(), "/spec", "{rayClusterSpec: null, clusterSelector: {ray.io/cluster: demo}}");
    let alone = rendered(&guest.to_string());
    assert_eq!(kinds(&alone), "Job");
    assert!(alone.remarks[0].contains("RayCluster demo is not in the input"));

    let mut cluster = edited(job(), "", "{kind: RayCluster, spec: null}");
    cluster["spec"] = job()["spec"]["rayClusterSpec"].take();
    let both = rendered(&format!("{guest}\n{cluster}"));
    assert_eq!((kinds(&both).as_str(), both.remarks.len()), ("Job Pod Pod Secret Service", 0));
    assert_eq!(submitter(&both)["image"], "rayproject/ray:2.55.0");
}

#[test]
fn yaml_in_a_field_reaches_the_submitter_as_go_reads_it() {
    let mut object = job();
    object["spec"]["runtimeEnvYAML"] = "a: &a {b: off, c: 010}\nd: {<<: *a, c: 3.10}".into();
    let env = submitter(&rendered(&object.to_string()))["env"].to_string().replace('\\', "");
    assert!(env.contains(r#"{"a":{"b":false,"c":8},"d":{"b":false,"c":3.1}}"#), "{env}");
}

#[test]
fn nothing_is_rendered_without_a_word() {
    let suspended = rendered(&edited(job(), "/spec", "suspend: true").to_string());
    assert_eq!(suspended.remarks, ["RayJob/demo: nothing is created while spec.suspend is true"]);
    let error = |text: &str| render(read(text), &Config::default(), "ml").unwrap_err();
    assert!(matches!(error(&edited(job(), "/spec", "backoffLimit: -1").to_string()), RenderError::Rejected(_)));
    assert!(matches!(error("{apiVersion: v1, kind: Pod}"), RenderError::NoResource));
}
