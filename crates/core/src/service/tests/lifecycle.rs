use serde_json::json;

use super::rig::{NAME, Rig, config, version};
use crate::Kind;

#[test]
fn a_settled_service_writes_nothing_even_before_ray_has_answered() {
    let mut rig = Rig::serving(json!({}));
    for _ in 0..2 {
        let plan = rig.world.plan(Kind::RayService, NAME);
        assert!(plan.actions.is_empty() && plan.status.is_none() && plan.wake_at.is_none(), "{plan:#?}");
        rig.world.answers.clear();
    }
}

#[test]
fn the_initializing_timeout_fires_without_a_head_or_with_serve_failing() {
    for serve_errs in [false, true] {
        let mut rig = Rig { serve_errs, ..Rig::new(json!({})) };
        rig.annotate("ray.io/initializing-timeout", "30");
        rig.run_until(|rig| !rig.pending().is_empty());
        rig.headless.extend((!serve_errs).then(|| rig.pending()));
        rig.run(30);
        assert_eq!(rig.condition("Ready"), "False Initializing");
        rig.run(70);
        assert_eq!((rig.condition("Ready"), rig.names(Kind::RayCluster)), ("False InitializingTimeout".into(), vec![]));

        rig.serve_errs = false;
        for suspend in [true, false] {
            rig.edit(json!({"suspend": suspend}));
            rig.run(1);
        }
        assert_eq!(rig.condition("Ready"), "True NonZeroServeEndpoints");
    }
}

#[test]
fn a_suspension_that_has_begun_is_finished_before_the_resume() {
    let mut rig = Rig::serving(json!({}));
    let old = rig.active();
    rig.edit(json!({"suspend": true}));
    rig.step();
    assert_eq!((rig.condition("Suspending"), rig.actions.len()), ("True SuspendRequested".into(), 0));
    rig.edit(json!({"suspend": false}));
    rig.run_until(|rig| rig.condition("Suspended") == "True SuspendComplete");
    assert_eq!((rig.names(Kind::RayCluster), rig.names(Kind::Service)), (vec![], vec![]));
    rig.run(1);
    assert!(rig.active() != old && rig.condition("Ready") == "True NonZeroServeEndpoints");
    assert_eq!(rig.condition("Suspended"), "False RayServiceResumed");
}

#[test]
fn a_paused_service_is_only_watched() {
    let mut rig = Rig::serving(json!({}));
    rig.annotate("rayward/paused", "true");
    rig.edit(version("two"));
    rig.behead(&rig.active());
    rig.run(10);
    assert_eq!((rig.actions.len(), rig.accepted.len(), rig.pending()), (0, 1, "".into()));
    assert_eq!(rig.condition("Ready"), "False ZeroServeEndpoints");
}

#[test]
fn the_finalizer_waits_for_the_clusters_but_not_for_ever() {
    let mut rig = Rig::serving(json!({}));
    let deleted = json!({"metadata": {"deletionTimestamp": rig.world.now}});
    rig.world.patch(Kind::RayService, NAME, deleted.clone());
    rig.world.patch(Kind::RayCluster, &rig.active(), deleted);
    rig.run(300);
    assert_eq!(rig.service()["metadata"]["finalizers"], json!(["ray.io/rayservice-finalizer"]));
    rig.run(1);
    assert_eq!(rig.service()["metadata"]["finalizers"], json!([]));
}

#[test]
fn an_orphaning_deletion_keeps_the_cluster() {
    let mut rig = Rig::serving(json!({}));
    let metadata = json!({"deletionTimestamp": rig.world.now, "finalizers": ["ray.io/rayservice-finalizer", "orphan"]});
    rig.world.patch(Kind::RayService, NAME, json!({"metadata": metadata}));
    rig.run(1);
    assert_eq!((&rig.service()["metadata"]["finalizers"], rig.names(Kind::RayCluster).len()), (&json!(["orphan"]), 1));
}

#[test]
fn a_cluster_with_no_worker_and_an_excluded_head_is_blocked() {
    let mut rig = Rig::new(json!({"excludeHeadPodFromServeSvc": true, "rayClusterConfig": {"workerGroupSpecs": null}}));
    rig.run(3);
    assert_eq!(rig.condition("Blocked"), "");
    let cluster = rig.pending();
    rig.world.patch(Kind::RayCluster, &cluster, json!({"status": {"observedGeneration": 1}}));
    rig.run(3);
    assert_eq!(rig.condition("Blocked"), "True NoServingPod");
    let deleted = json!({"metadata": {"deletionTimestamp": rig.world.now}});
    rig.world.patch(Kind::RayService, NAME, deleted.clone());
    rig.world.patch(Kind::RayCluster, &cluster, deleted);
    rig.run(1);
    assert_eq!(rig.condition("Blocked"), "", "a deleted service is no longer blocked");
}

#[test]
fn replicas_that_fit_no_node_block_the_service() {
    let mut rig = Rig::new(json!({"serveConfigV2": config("greedy")}));
    rig.run(10);
    let message = rig.message("Blocked");
    assert!(message.contains("deployment Echo in application echo needs 2 GPU (0 free)\n"), "{message}");
}
