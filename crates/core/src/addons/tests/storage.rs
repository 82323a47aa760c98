//! GCS fault tolerance.

use super::*;
use crate::keys;
use crate::pass::Verb;

const FINALIZER: &str = "ray.io/gcs-ft-redis-cleanup-finalizer";
const JOB: &str = "demo-redis-cleanup";
const CLAIM: &str = "demo-gcs-pvc";

/// A running cluster with Redis, just deleted.
fn deleted(sample: Sample) -> Scene {
    let mut scene = Scene::new(sample.with("gcsFaultToleranceOptions.redisAddress", json!("redis:6379")));
    assert!(scene.pass(crate::addons::reconcile).0.hold_pods);
    assert_eq!(scene.settle(), Outcome::default());
    scene.start(Role::Head, "head", "10.0.0.1");
    let owner = scene.world.all(Kind::RayCluster)[0].as_controller();
    scene.world.patch(Kind::Pod, "head", json!({"metadata": {"ownerReferences": [owner]}}));
    scene.edit(json!({"metadata": {"deletionTimestamp": scene.world.now}}));
    scene
}

impl Scene {
    /// Returns whether the finalizer is still held, and the warnings.
    fn finalize(&mut self) -> (bool, String) {
        let (_, warnings) = self.run(|pass, cluster, pods| crate::addons::finalize(pass, Some(cluster), pods));
        (self.pass(|_, cluster, _| cluster.meta.has_finalizer(FINALIZER)).0, warnings.concat())
    }

    fn end_job(&mut self, name: &str, end: &str) {
        let condition = json!({"type": end, "status": "True", "message": "it broke"});
        self.world.patch(Kind::Job, name, json!({"status": {"conditions": [condition]}}));
    }

    fn claim_owners(&self) -> usize {
        json::items(self.world.json(Kind::PersistentVolumeClaim, CLAIM), "/metadata/ownerReferences").len()
    }
}

#[test]
fn redis_is_cleaned_after_the_head_has_gone() {
    let sample = Sample::new().with("enableInTreeAutoscaling", json!(true)).with("authOptions.mode", json!("token"));
    let mut scene = deleted(sample);
    scene.world.refusals.push((crate::pass::Verb::Delete, Kind::Pod, "head".into(), "not yet".into()));
    assert!(scene.finalize().0 && scene.world.all(Kind::Job).is_empty());
    scene.world.refusals.clear();
    assert_eq!(scene.finalize(), (true, String::new()));

    let pod = &scene.world.json(Kind::Job, JOB)["spec"]["template"];
    assert_eq!(pod["metadata"]["labels"][keys::NODE_TYPE], "redis-cleanup");
    assert_eq!(pod["metadata"]["annotations"]["ray.io/external-storage-namespace"], "0123456789");
    assert_eq!((having(pod, "RAY_REDIS_ADDRESS"), having(pod, "RAY_AUTH_TOKEN")), (vec!["ray"], vec![]));
    assert_eq!((pod["spec"].get("serviceAccountName"), pod::ray_container(pod).get("livenessProbe")), (None, None));
    scene.end_job(JOB, "Complete");
    assert_eq!(scene.finalize(), (false, String::new()));
}

#[test]
fn a_failed_cleanup_names_the_keys_that_remain() {
    let mut scene = deleted(Sample::new());
    scene.finalize();
    scene.end_job(JOB, "Failed");
    let (is_held, warning) = scene.finalize();
    assert!(!is_held && warning.contains("0123456789") && warning.contains("it broke"), "{warning}");
}

#[test]
fn a_stuck_head_delays_deletion_only_until_the_deadline() {
    let mut scene = deleted(Sample::new());
    scene.edit(json!({"metadata": {"annotations": {"ray.io/gcs-ft-deletion-timeout": "20"}}}));
    scene.world.patch(Kind::Pod, "head", json!({"metadata": {"deletionTimestamp": scene.world.now}}));
    scene.world.wait(19);
    assert!(scene.finalize().0);
    scene.world.wait(1);
    let (is_held, warning) = scene.finalize();
    assert!(
        !is_held && warning.starts_with("ForceDeletedStuckCluster") && warning.contains("head pod head"),
        "{warning}"
    );
    assert_eq!(scene.names(Kind::Job), [""; 0]);
}

#[test]
fn the_finalizer_goes_at_once_when_no_cleanup_can_run() {
    let mut switched_off = deleted(Sample::new());
    switched_off.edit(json!({"spec": {"gcsFaultToleranceOptions": null}}));
    assert!(!switched_off.finalize().0);

    let mut invalid = deleted(Sample::new());
    invalid.run(|pass, _, pods| crate::addons::finalize(pass, None, pods));
    assert!(!invalid.finalize().0);

    let mut in_dying_namespace = deleted(Sample::new());
    let words = "unable to create new content in namespace ml because it is being terminated";
    in_dying_namespace.world.refusals.push((Verb::Create, Kind::Job, JOB.into(), words.into()));
    assert!(!in_dying_namespace.finalize().0);
}

#[test]
fn a_foreground_deletion_gets_one_job_that_it_cannot_collect() {
    let mut scene = deleted(Sample::new());
    scene.edit(json!({"metadata": {"finalizers": [FINALIZER, "foregroundDeletion"]}}));
    scene.finalize();
    scene.edit(json!({"metadata": {"finalizers": [FINALIZER]}}));
    assert!(scene.finalize().0);
    let [job] = scene.world.all(Kind::Job)[..] else { panic!("{:?}", scene.names(Kind::Job)) };
    assert_eq!(job.meta.owner, None);
    scene.end_job(&job.meta.name.clone(), "Complete");
    assert!(!scene.finalize().0);
}

#[test]
fn annotations_also_switch_redis_on() {
    let mut sample = Sample::new().with("headGroupSpec.rayStartParams.redis-password", json!("word"));
    let annotations = [("ray.io/ft-enabled", "True"), ("ray.io/external-storage-namespace", "keys")];
    sample.meta.annotations = annotations.map(|(key, value)| (key.into(), value.into())).into();
    let head = sample.head();
    let value = |name| pod::container::variable(pod::ray_container(&head), name).unwrap()["value"].clone();
    assert_eq!([value("REDIS_PASSWORD"), value("RAY_external_storage_namespace")], ["word", "keys"]);
    assert_eq!(having(&sample.worker(), "RAY_gcs_rpc_server_reconnect_timeout_s"), ["ray"]);
}

fn embedded() -> Scene {
    Scene::new(Sample::new().with("gcsFaultToleranceOptions.backend", json!("rocksdb")))
}

fn storage(settings: Value) -> Value {
    json!({"spec": {"gcsFaultToleranceOptions": {"storage": settings}}})
}

#[test]
fn a_claims_owner_follows_its_deletion_policy() {
    let mut scene = embedded();
    for (policy, owners) in [("Retain", 0), ("DeleteWithCluster", 1), ("Retain", 0)] {
        scene.edit(storage(json!({"deletionPolicy": policy})));
        assert_eq!((scene.settle(), scene.claim_owners()), (Outcome::default(), owners));
    }
    scene.edit(storage(json!({"size": "1024Mi"})));
    assert_eq!(scene.run(crate::addons::reconcile).1, [""; 0]);
    scene.edit(storage(json!({"size": "2Gi"})));
    assert!(scene.run(crate::addons::reconcile).1[0].contains("storage.size"));
}

#[test]
fn a_claim_that_was_not_made_for_the_cluster_is_not_adopted() {
    let mut scene = embedded();
    scene.uncached.push((Kind::PersistentVolumeClaim, json!({"metadata": {"name": CLAIM}})));
    assert_eq!((scene.settle(), scene.names(Kind::PersistentVolumeClaim)), (Outcome::default(), vec![]));

    let earlier = json!({"kind": "RayCluster", "name": "demo", "uid": "earlier", "controller": true});
    scene.world.put(Kind::PersistentVolumeClaim, json!({"metadata": {"name": CLAIM, "ownerReferences": [earlier]}}));
    assert_eq!(scene.settle().brief(), (true, vec!["NameTaken"]));
}
