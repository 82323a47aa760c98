use super::*;
use crate::service_incremental::{install_gateway_api, program_until, weights};

const SELECTED: &str = "/spec/selector/ray.io~1cluster";
const ACTIVE: &str = "/status/activeServiceStatus/rayClusterName";
const SHARE: &str = "/status/pendingServiceStatus/trafficRoutedPercent";

/// What the configurations that a cluster has accepted make it answer, without repeats.
fn words(t: &Test, cluster: &Resource) -> Vec<String> {
    let word = |config: &Value| config.text("/applications/0/deployments/0/user_config/word").to_owned();
    let mut words: Vec<_> = t.ray().serve_configs(cluster.name()).iter().map(word).collect();
    words.dedup();
    words
}

fn active<'t>(t: &'t Test, service: &Resource) -> Resource<'t> {
    t.resource(Kind::RAY_CLUSTER, &service.wait_for_text(ACTIVE))
}

fn left_serving(t: &Test) -> Resource<'_> {
    t.left_by_kuberay("service-serving", || _ = t.create(small(service("demo").workers("a", 1))).wait_serving());
    t.resource(Kind::RAY_SERVICE, "demo")
}

#[test]
fn a_service_is_left_as_it_is() {
    let t = stopped();
    let (service, witness) = (left_serving(&t), Witness::of(&t));
    t.operator().start();

    service.wait_for_record();
    t.expect_silence();
    witness.expect_no_harm();
    t.expect_no_child_written();
    assert_eq!(t.ray().serve_configs(service.wait_serving().name()).len(), 1);
    assert_eq!(Vec::from_iter(t.operator().log().iter().filter(|line| line.contains(r#""warn""#))), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_template_edited_in_the_gap_starts_no_upgrade_until_it_is_adopted() {
    let t = stopped();
    let (service, witness) = (left_serving(&t), Witness::of(&t));
    let old = active(&t, &service);
    service.merge(upgrade("2", &serve_config("two")));
    t.operator().start();

    service.wait_for_condition("Outdated", "True", &[LEFT, "rayClusterConfig"]);
    t.expect_silence();
    t.expect_silent_restart(&[]);
    witness.expect_no_harm();
    service.set("/spec/rayClusterConfig/workerGroupSpecs/0/replicas", 2);
    old.wait_for_workers(2);
    assert_eq!((service.wait_serving().name(), t.list(Kind::RAY_CLUSTER).len()), (old.name(), 1));

    adopt(&service);
    let new = service.wait_upgraded(&old);
    assert_eq!([words(&t, &old), words(&t, &new)], [["one"], ["two"]]);
    service.wait_for_no_condition("Outdated");
}

#[test]
#[ignore = "slow"]
fn edits_that_kuberay_ignored_wait() {
    let t = stopped();
    let [scaled, exposed] = ["scaled", "exposed"].map(|name| t.resource(Kind::RAY_SERVICE, name));
    t.left_by_kuberay("service-ignored-edits", || {
        t.create(small(service("scaled").workers("a", 0))).wait_serving();
        t.create(small(service("exposed"))).wait_serving();
        scaled.set("/spec/rayClusterConfig/workerGroupSpecs/0/maxReplicas", 5);
        exposed.set("/spec/serveService", json!({"spec": {"type": "NodePort"}}));
        [&scaled, &exposed].into_iter().for_each(|service| _ = service.wait_serving());
    });
    let witness = Witness::of(&t);
    t.operator().start();

    for service in [&scaled, &exposed] {
        service.wait_for_condition("Outdated", "True", &["KubeRay left", "rayward/adopt"]);
    }
    t.expect_silence();
    t.expect_no_child_written();
    assert_eq!(active(&t, &scaled).field("/spec/workerGroupSpecs/0/maxReplicas"), 10);

    adopt(&scaled);
    exposed.merge(json!({"spec": {"serveService": {"metadata": {"labels": {"team": "search"}}}}}));
    active(&t, &scaled).wait_for("/spec/workerGroupSpecs/0/maxReplicas", 5);
    t.resource(Kind::SERVICE, "exposed-serve-svc").wait_for("/spec/type", "NodePort");
    [&scaled, &exposed].into_iter().for_each(|service| service.wait_for_no_condition("Outdated"));
    witness.expect_no_harm();
}

crate::cases!(an_upgrade_goes_on_and_switches_only_to_a_ready_cluster: as_it_was = false, after_an_edit_in_the_gap = true);

fn an_upgrade_goes_on_and_switches_only_to_a_ready_cluster(is_edited: bool) {
    let t = stopped();
    let service = t.resource(Kind::RAY_SERVICE, "demo");
    let hold_new_clusters = || {
        t.ray().serve_on(active(&t, &service).name(), ServeMood::Runs);
        t.ray().serve(ServeMood::Deploys);
    };
    t.left_by_kuberay("service-upgrading", || {
        t.create(small(super::service("demo"))).wait_serving();
        hold_new_clusters();
        service.merge(upgrade("2", &serve_config("two")));
        service.wait_for("/status/pendingServiceStatus/applicationStatuses/echo/status", "DEPLOYING");
    });
    hold_new_clusters();
    let (old, new, witness) = (active(&t, &service), service.pending_cluster(), Witness::of(&t));
    let (front, clusters) = (t.resource(Kind::SERVICE, "demo-serve-svc"), t.record(Kind::RAY_CLUSTER));
    if is_edited {
        service.merge(upgrade("3", &serve_config("three")));
    }
    t.operator().start();

    service.wait_for_record();
    t.steadily("the old cluster serves", || front.field(SELECTED) == old.name());
    witness.expect_no_harm();
    t.expect_no_child_written();
    if is_edited {
        service.wait_for_condition("Outdated", "True", &[LEFT]);
        service.merge(upgrade("2", &serve_config("two")));
    }

    t.ray().serve(ServeMood::Runs);
    assert_eq!(service.wait_upgraded(&old).name(), new.name());
    old.wait_gone();
    assert_eq!((front.field(SELECTED), clusters.count(|_| true)), (new.name().into(), 2));
    assert_eq!([words(&t, &old), words(&t, &new)], [["one"], ["two"]]);
}

#[test]
#[ignore = "slow"]
fn an_incremental_upgrade_goes_on_from_its_step() {
    let t = stopped();
    install_gateway_api(&t);
    let service = t.resource(Kind::RAY_SERVICE, "demo");
    t.left_by_kuberay("service-incremental", || {
        t.create(small(super::service("demo").incremental("any", 3600).workers("a", 0)));
        program_until(&t, "it serves", || service.get().condition("Ready")["status"] == "True");
        service.merge(upgrade("2", &serve_config("two")));
        program_until(&t, "the first interval begins", || {
            service.get().text("/status/pendingServiceStatus/applicationStatuses/echo/status") == "RUNNING"
                && !service.field("/status/pendingServiceStatus/lastTrafficMigratedTime").is_null()
        });
        service.merge_status(json!({"pendingServiceStatus": {"lastTrafficMigratedTime": "2020-01-01T00:00:00Z"}}));
        program_until(&t, "the first step is routed", || {
            t.list(HTTP_ROUTE)[0].number("/spec/rules/0/backendRefs/1/weight") == 25
                && service.get().number(SHARE) == 25
        });
    });
    let (old, new, witness) = (active(&t, &service), service.pending_cluster(), Witness::of(&t));
    let (routes, clusters) = (t.record(HTTP_ROUTE), t.record(Kind::RAY_CLUSTER));
    t.operator().start();

    service.wait_for_record();
    t.steadily("the step's interval holds", || service.get().number(SHARE) == 25);
    witness.expect_no_harm();

    service.set("/spec/upgradeStrategy/clusterUpgradeOptions/intervalSeconds", 1);
    program_until(&t, "the old cluster goes", || !old.is_live());
    assert_eq!((service.wait_serving().name(), clusters.count(|_| true)), (new.name(), 2));
    assert_eq!(weights(&routes, &new), [25, 50, 75, 100]);
    assert_eq!([words(&t, &old), words(&t, &new)], [["one"], ["two"]]);
}
