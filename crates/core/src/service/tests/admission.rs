use serde_json::{Value, json};

use super::rig::{Rig, group};
use crate::Kind;

/// What Kueue writes when it admits a service to a flavor of nodes, or with none when it evicts it.
fn kueue(flavor: Option<&str>) -> Value {
    let template = json!({
        "metadata": {"labels": {"kueue.x-k8s.io/podset": flavor.map(|_| "head")}},
        "spec": {"nodeSelector": {"flavor": flavor}},
    });
    json!({"rayClusterConfig": {"suspend": flavor.is_none(), "headGroupSpec": {"template": template}}})
}

fn spec<'a>(rig: &'a Rig, cluster: &str) -> &'a Value {
    &rig.world.json(Kind::RayCluster, cluster)["spec"]
}

fn set_suspend(rig: &mut Rig, suspend: bool) {
    rig.world.patch(Kind::RayCluster, &rig.active(), json!({"spec": {"suspend": suspend}}));
}

#[test]
fn an_evicted_service_stops_and_runs_again_where_it_is_admitted() {
    for (flavor, strategy) in
        [("spot", "NewCluster"), ("reserved", "NewCluster"), ("spot", "None"), ("reserved", "None")]
    {
        let mut rig = Rig::new(kueue(None));
        rig.edit(json!({"upgradeStrategy": {"type": strategy}}));
        rig.run(2);
        assert_eq!(spec(&rig, &rig.pending())["suspend"], true);
        rig.edit(kueue(Some("spot")));
        rig.run(2);
        let first = rig.active();

        rig.edit(kueue(None));
        rig.run(2);
        assert_eq!(
            (rig.condition("Ready"), rig.names(Kind::RayCluster)),
            ("False ZeroServeEndpoints".into(), vec![first.clone()])
        );

        rig.edit(kueue(Some(flavor)));
        rig.run(10);
        assert_eq!(rig.condition("Ready"), "True NonZeroServeEndpoints");
        assert_eq!(spec(&rig, &rig.active())["headGroupSpec"]["template"]["spec"]["nodeSelector"]["flavor"], flavor);
        assert_eq!(spec(&rig, &first)["suspend"], flavor != "spot", "only one cluster has quota");
    }
}

#[test]
fn an_eviction_that_the_operator_missed_ends_too() {
    let mut rig = Rig::serving(kueue(Some("spot")));
    set_suspend(&mut rig, true);
    rig.run(10);
    assert_eq!(spec(&rig, &rig.active())["suspend"], false);
}

#[test]
fn a_cluster_that_kueue_manages_itself_is_left_to_it() {
    let mut rig = Rig::serving(json!({"rayClusterConfig": {"suspend": false}}));
    set_suspend(&mut rig, true);
    rig.run(10);
    assert_eq!(spec(&rig, &rig.active())["suspend"], true);

    let mut rig = Rig::new(json!({"rayClusterConfig": {"suspend": true}}));
    rig.run(1);
    let cluster = rig.pending();
    rig.world.patch(Kind::RayCluster, &cluster, json!({"spec": {"suspend": false}}));
    for _ in 0..2 {
        rig.run(5);
        assert_eq!((rig.active(), rig.condition("Ready")), (cluster.clone(), "True NonZeroServeEndpoints".into()));
        // As an earlier release, or KubeRay, left it.
        rig.world.patch(
            Kind::RayCluster,
            &cluster,
            json!({"metadata": {"annotations": {"state.rayward/suspend": null}}}),
        );
    }
}

#[test]
fn rays_autoscaler_finds_what_it_needs_and_no_idle_termination() {
    let options = json!({"timeoutSeconds": 1});
    let mut rig =
        Rig::serving(json!({"rayClusterConfig": {"enableInTreeAutoscaling": true, "idleTerminationOptions": options}}));
    let cluster = rig.active();
    rig.edit(json!({"rayClusterConfig": {"workerGroupSpecs": [group("small"), group("added")]}}));
    rig.run(1);
    for group in ["/headGroupSpec", "/workerGroupSpecs/0", "/workerGroupSpecs/1"] {
        assert_eq!(spec(&rig, &cluster).pointer(&format!("{group}/rayStartParams")), Some(&json!({})), "{group}");
    }
    let clean = spec(&rig, &cluster).clone();
    assert_eq!(clean["idleTerminationOptions"], Value::Null);

    let idled = json!({"spec": {"idleTerminationOptions": options, "idleSuspend": true}});
    rig.world.patch(Kind::RayCluster, &cluster, idled);
    rig.run(1);
    assert_eq!((rig.names(Kind::RayCluster), spec(&rig, &cluster)), (vec![cluster.clone()], &clean));
}

#[test]
fn without_kueue_a_cluster_stops_and_resumes_whatever_edit_it_lacks_and_whoever_made_it() {
    let mut rig = Rig::serving(json!({"upgradeStrategy": {"type": "None"}}));
    let cluster = rig.active();
    rig.world.patch(Kind::RayCluster, &cluster, json!({"metadata": {"annotations": {"state.rayward/suspend": null}}}));
    rig.edit(json!({"rayClusterConfig": {"headGroupSpec": {"rayStartParams": {"num-cpus": "3"}}}}));
    rig.run(2);
    for suspend in [true, false] {
        rig.edit(json!({"rayClusterConfig": {"suspend": suspend}}));
        rig.run(5);
        assert_eq!((&spec(&rig, &cluster)["suspend"], rig.names(Kind::RayCluster).len()), (&json!(suspend), 1));
    }
}
