use serde_json::{Value, json};

use super::rig::{Rig, config};
use crate::build::cluster_config::Sample;
use crate::build::proxies::Proxies;
use crate::{Kind, json, keys};

fn with(options: &str) -> Value {
    json!({"serveConfigV2": format!("{options}\n{}", config("one"))})
}

fn ports(rig: &Rig) -> &Value {
    &rig.world.json(Kind::Service, "demo-serve-svc")["spec"]["ports"]
}

#[test]
fn a_worker_is_probed_for_a_proxy_and_gets_requests_only_where_it_has_one() {
    for (options, port) in [
        ("{}", Some(8000)),
        ("http_options: {port: 8100}", Some(8100)),
        ("http_options: {location: HeadOnly}", Some(8000)),
        ("proxy_location: HeadOnly", None),
        ("proxy_location: Disabled", None),
    ] {
        let (mut sample, mut cluster) = (Sample::new(), json!({}));
        Proxies::asked_by(options).unwrap().stamp(&mut cluster);
        sample.meta.annotations = serde_json::from_value(cluster["metadata"]["annotations"].take()).unwrap();
        sample.meta.labels.insert(keys::ORIGIN_KIND.into(), "RayService".into());
        let worker = sample.worker();
        let probe = worker["spec"]["containers"][0]["readinessProbe"].to_string();
        let probed = probe.split_once(" /-/healthz").and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
        assert_eq!(probed, port, "{options}");
        assert_eq!(worker["metadata"]["labels"][keys::SERVE], port.is_some().to_string(), "{options}");
    }
}

#[test]
fn moving_the_proxies_takes_a_new_cluster_and_keeps_the_services_port() {
    let mut rig = Rig::serving(json!({}));
    let first = rig.active();
    for same in
        ["proxy_location: EveryNode\nhttp_options: {port: 8000}", "proxy_location: Nowhere", "grpc_options: {port: 1}"]
    {
        rig.edit(with(same));
        rig.run(1);
        assert_eq!(rig.names(Kind::RayCluster), [first.as_str()], "{same}");
    }
    rig.edit(with("http_options: {port: 8100}\ngrpc_options: {grpc_servicer_functions: [a.b]}"));
    rig.run(1);
    assert_ne!(rig.active(), first);
    assert_eq!(rig.running[&first]["http_options"], Value::Null);
    let expected = json!([{"name": "serve", "port": 8000, "targetPort": 8100}, {"name": "serve-grpc", "port": 9000}]);
    assert_eq!(*ports(&rig), expected);
}

#[test]
fn a_cluster_that_is_not_replaced_keeps_its_proxies_even_under_a_new_head() {
    let mut rig = Rig::serving(json!({"upgradeStrategy": {"type": "None"}}));
    rig.edit(with("proxy_location: Disabled\nhttp_options: {port: 8100}"));
    rig.run(1);
    assert!(rig.message("Outdated").contains("proxies"), "{}", rig.message("Outdated"));
    let kept = json!({"proxy_location": "EveryNode", "http_options": {"port": 8000}});
    assert!(json::contains(&rig.running[&rig.active()], &kept));
    assert_eq!(*ports(&rig), json!([{"name": "serve", "port": 8000}]));
}

#[test]
fn a_cluster_from_an_earlier_release_is_replaced_only_after_an_edit() {
    let mut rig = Rig::serving(with("proxy_location: HeadOnly"));
    let first = rig.active();
    rig.world.patch(Kind::RayCluster, &first, json!({"metadata": {"annotations": {"state.rayward/proxies": null}}}));
    rig.run(5);
    assert_eq!((rig.actions.len(), rig.condition("Outdated")), (0, String::new()));
    rig.edit(with(""));
    rig.run(1);
    assert_ne!(rig.active(), first);
}

#[test]
fn without_proxies_a_service_is_ready_while_an_application_runs() {
    let mut rig = Rig { forgetful: true, ..Rig::new(with("proxy_location: Disabled")) };
    rig.run(1);
    assert_eq!(rig.condition("Ready"), "True ApplicationsRunning");
    assert_eq!(rig.service()["status"]["numServeEndpoints"], Value::Null);
    rig.behead(&rig.active());
    rig.run(1);
    assert_eq!(rig.condition("Ready"), "False ZeroServeEndpoints");
}

#[test]
fn excluding_the_only_proxy_is_reported() {
    let mut rig = Rig::new(with("proxy_location: HeadOnly"));
    rig.edit(json!({"excludeHeadPodFromServeSvc": true}));
    rig.run(1);
    assert_eq!(rig.condition("Blocked"), "True NoServingPod");
    assert!(rig.message("Blocked").contains("HeadOnly"));
}

#[test]
fn so_does_a_cluster_from_an_earlier_release() {
    let mut rig = Rig::serving(json!({"upgradeStrategy": {"type": "None"}}));
    let cluster = rig.active();
    rig.world.patch(Kind::RayCluster, &cluster, json!({"metadata": {"annotations": {"state.rayward/proxies": null}}}));
    rig.edit(with("http_options: {port: 8100}"));
    rig.run(10);
    assert_eq!(rig.running[&cluster]["http_options"]["port"], 8000);
    assert_eq!(rig.condition("Outdated"), "True UpgradesDisabled");
}
