//! Resources whose children have no owner: after a restore, or `kubectl delete --cascade=orphan`.

use rayward_testkit::*;

fn orphan_and_apply(t: &Test, manifest: &Manifest) {
    let text = manifest.json().to_string();
    t.kubectl_with_input(&["delete", "--cascade=orphan", "-f", "-"], &text).ok();
    t.kubectl_with_input(&["create", "-f", "-"], &text).ok();
}

fn uids(objects: Vec<Value>) -> Vec<String> {
    objects.iter().map(|object| object.uid().to_owned()).collect()
}

crate::cases!(a_cluster_adopts_its_children:
    with_the_default_token = cluster("demo").workers("small", 2),
    with_a_token_secret = cluster("demo").workers("small", 1).token_auth(),
);

fn a_cluster_adopts_its_children(manifest: Manifest) {
    let t = Test::control_plane();
    let cluster = t.create(manifest.clone());
    cluster.wait_ready();
    let (backup, pods) = (Backup::take(&t), uids(t.ray_pods()));

    orphan_and_apply(&t, &manifest);
    cluster.wait_ready();
    t.until("all are adopted", || backup.orphans().is_empty());
    assert_eq!(uids(t.ray_pods()), pods);

    backup.restore();
    cluster.wait_ready();
    t.until("all are adopted", || backup.orphans().is_empty());
    t.expect_silence();
    assert_eq!((t.select(Kind::POD, "velero.io/restore-name").len(), t.ray_pods().len()), (pods.len(), pods.len()));
    assert_eq!(t.list(Kind::SECRET).len(), 1);
}

#[test]
fn an_autoscaler_gets_its_account_back() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 1).in_cluster("/enableInTreeAutoscaling", true));
    cluster.wait_ready();
    let backup = Backup::take(&t);
    backup.restore();
    cluster.wait_ready();
    if t.has_added_fields() {
        t.until("all are adopted", || backup.orphans().is_empty());
    } else {
        // KubeRay's role may not update it.
        cluster.wait_for_condition("WriteRefused", "True", &["orphaned ServiceAccount", "forbidden"]);
    }
}

#[test]
fn a_users_secret_and_copy_of_a_service_are_not_adopted() {
    let t = Test::control_plane();
    let secret =
        t.create(object(Kind::SECRET, "demo").label("ray.io/cluster", "demo").set("/stringData/auth_token", "known"));
    let copy = object(Kind::SERVICE, "demo-public").set("/spec/ports", json!([{"port": 8265}]));
    let copy = t.create(copy.label("ray.io/cluster", "demo").label("app.kubernetes.io/created-by", "kuberay-operator"));
    t.create(cluster("demo").token_auth()).wait_for_condition("Ready", "False", &["NameTaken", "Secret demo"]);
    t.expect_silence();
    assert!([secret, copy].iter().all(|it| it.field("/metadata/ownerReferences").is_null()));
}

#[test]
fn a_service_goes_on_with_its_cluster() {
    let t = Test::control_plane();
    let clusters = t.record(Kind::RAY_CLUSTER);
    let manifest = service("demo");
    let service = t.create(manifest.clone());
    let first = service.wait_serving();
    let (backup, pods) = (Backup::take(&t), uids(t.ray_pods()));

    orphan_and_apply(&t, &manifest);
    assert_eq!(service.wait_serving().name(), first.name());
    t.until("all are adopted", || backup.orphans().is_empty());
    assert_eq!((uids(t.ray_pods()), clusters.count(|_| true)), (pods, 1));

    backup.restore();
    assert_eq!(service.wait_serving().name(), first.name());
    t.until("all are adopted", || backup.orphans().is_empty());
    assert_eq!(clusters.count(|_| true), 2);
}

crate::cases!(a_job_that_had_ended_stays_ended: k8s_job = "K8sJobMode", sidecar = "SidecarMode");

fn a_job_that_had_ended_stays_ended(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode(mode));
    t.driver(1).succeed();
    let ended = job.wait_succeeded();
    job.wait("notes its end", |it| it.annotation("state.rayward/record").contains("ended"));
    let backup = Backup::take(&t);

    backup.restore();
    assert_eq!(job.wait_succeeded().text("/status/endTime"), ended.text("/status/endTime"));
    t.until("all are adopted", || backup.orphans().is_empty());
    t.steadily("no driver starts", || t.ray().starts() == 1);

    let mut copy = job.get();
    copy["metadata"] =
        json!({"name": "again", "labels": copy["metadata"]["labels"], "annotations": copy["metadata"]["annotations"]});
    t.kubectl_with_input(&["create", "-f", "-"], &copy.to_string()).ok();
    t.driver(2).succeed();
    t.resource(Kind::RAY_JOB, "again").wait_succeeded();
}

crate::cases!(a_running_job_starts_again_and_leaves_nothing_behind:
    restored = ("K8sJobMode", true),
    restored_sidecar = ("SidecarMode", true),
    orphaned = ("K8sJobMode", false),
);

fn a_running_job_starts_again_and_leaves_nothing_behind((mode, is_restored): (&str, bool)) {
    let t = Test::control_plane();
    let manifest = job("demo").mode(mode).workers("small", 1).clean_up_after(0);
    let job = t.create(manifest.clone());
    job.wait_running();
    let backup = Backup::take(&t);

    if is_restored {
        backup.restore();
    } else {
        orphan_and_apply(&t, &manifest);
    }

    t.driver(2).succeed();
    job.wait_succeeded();
    job.wait_for_event(&["Restored"]);
    assert!(job.attempts().is_none_or(|attempts| attempts[0]["cause"] == "Restored"));
    assert_eq!((t.ray().starts(), t.ray().most_running_at_once()), (2, 1));
    job.delete();
    let kinds = [Kind::POD, Kind::RAY_CLUSTER, Kind::SERVICE, Kind::SECRET, Kind::JOB];
    t.until("nothing is left", || kinds.into_iter().all(|kind| t.list(kind).is_empty()));
}

#[test]
fn a_cron_job_gets_its_jobs_back_and_repeats_none() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(0);
    let cron = t.create(cron_job("demo", "@every 5s"));
    t.driver(1);
    cron.set("/spec/suspend", true);
    t.wait_for_no_ray_pods();
    t.expect_silence();
    let (backup, starts) = (Backup::take(&t), t.ray().starts());

    backup.restore();

    t.list(Kind::RAY_JOB).iter().for_each(|job| _ = t.resource(Kind::RAY_JOB, job.name()).wait_succeeded());
    t.until("all are adopted", || backup.orphans().is_empty());
    assert_eq!(t.ray().starts(), starts);
}
