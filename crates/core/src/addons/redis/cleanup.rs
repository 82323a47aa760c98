//! Removes a deleted cluster's keys from Redis, with a Job, before the cluster may go.

use rayward_api::RayClusterSpec;
use serde_json::{Value, json};

use super::storage::{self, is_used, may_share_keys, storage_namespace};
use crate::addons::addon::Addon;
use crate::addons::fault_tolerance::FaultTolerance;
use crate::build::pod;
use crate::build::pod::container::{fixed_resources, literal, set_env};
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, Meta, Object, OnChange, Pass, Presence, Role};
use crate::{hash, json, keys, names, time};

pub const FINALIZER: &str = "ray.io/gcs-ft-redis-cleanup-finalizer";
const SCRIPT: &str = include_str!("cleanup.py");
const TIMEOUT_ANNOTATION: &str = "ray.io/gcs-ft-deletion-timeout";
const DEFAULT_TIMEOUT_SECONDS: i64 = 300;

/// Returns what it waits for.
pub(super) fn run(pass: &mut Pass, cluster: Option<ClusterConfig>, pods: &[&Object]) -> Option<String> {
    let meta = &pass.resource.meta;
    let Some(cluster) = cluster else {
        give_up(pass, "RedisCleanupSkipped", "the spec cannot be read", None);
        return None;
    };
    if !is_used(cluster) || !cluster.config.redis_cleanup || meta.has_finalizer("orphan") {
        pass.release_finalizer(FINALIZER, "nothing is to be removed from Redis");
        return None;
    }
    let labelled = pass.pods_of(&meta.name);
    if labelled.iter().any(|pod| pod.role == Role::Head && pod.meta().orphan.is_some() && pod.is_live()) {
        pass.release_finalizer(FINALIZER, "its head runs on as an orphan, and needs the keys in Redis");
        return None;
    }
    if let Some(sibling) = sharer(pass, cluster) {
        pass.release_finalizer(FINALIZER, &format!("RayCluster {sibling} uses the same keys in Redis"));
        return None;
    }
    if may_share_keys(cluster) {
        give_up(pass, "RedisCleanupSkipped", "it was restored, and its original may still use them", Some(cluster));
        return None;
    }
    match progress(pass, cluster, pods) {
        Progress::Done => pass.release_finalizer(FINALIZER, "the cluster's keys are gone from Redis"),
        Progress::Failed(why) => give_up(pass, "RedisCleanupFailed", &why, Some(cluster)),
        Progress::Waiting(why) => {
            let seconds = timeout_seconds(meta);
            if !pass.elapsed(meta.deleted.unwrap_or(meta.created), time::seconds(seconds)) {
                return Some(why);
            }
            give_up(pass, "ForceDeletedStuckCluster", &format!("after {seconds} s, {why}"), Some(cluster));
        }
    }
    None
}

/// Another cluster of the same RayService or RayJob, which copies a fixed storage namespace to each.
fn sharer<'a>(pass: &mut Pass<'a>, cluster: ClusterConfig) -> Option<&'a str> {
    let (kind, parent) = pass.resource.parent()?;
    let mut siblings = pass.children_of(Kind::RayCluster, kind, parent).into_iter();
    let sibling = siblings.find(|sibling| {
        let spec: RayClusterSpec = sibling.field("spec").unwrap_or_default();
        let theirs = ClusterConfig { meta: &sibling.meta, spec: &spec, ..cluster };
        sibling.meta.deleted.is_none() && is_used(theirs) && storage_namespace(theirs) == storage_namespace(cluster)
    });
    sibling.map(|sibling| sibling.meta.name.as_str())
}

enum Progress {
    Waiting(String),
    Failed(String),
    Done,
}

fn progress(pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object]) -> Progress {
    let mut live = pods.iter().filter(|pod| pod.meta.deleted.is_none()).peekable();
    if let Some(pod) = live.peek().filter(|pod| pass.deletes_children(pod) != Some(true)) {
        return Progress::Waiting(format!("pod {} is still there", pod.meta.name));
    }
    for pod in live {
        pass.delete(pod, "the cluster is being deleted").event("Pod");
    }
    // A GCS that still runs would write its keys again, even in a pod that the cluster no longer owns.
    let labelled = pass.children_of(Kind::Pod, Kind::RayCluster, &cluster.meta.name);
    if let Some(head) = labelled.iter().find(|it| it.pod().is_some_and(|pod| pod.role == Role::Head)) {
        return Progress::Waiting(format!("head pod {} is still there", head.meta.name));
    }
    let (job, name) = ensure_job(pass, cluster);
    match &job {
        Presence::Present(job) => match job.batch_job().filter(|job| job.finished.is_some()).map(|job| &job.failure) {
            Some(None) => Progress::Done,
            Some(Some(failure)) => Progress::Failed(format!("Job {name} failed: {failure}")),
            // A mesh's proxy keeps the pod running, and so the Job from finishing.
            None => match exit_code(&labelled, job) {
                Some(0) => {
                    if job.meta.owner.is_none() && job.meta.deleted.is_none() {
                        pass.delete(job, "it has done its work, and would run until its deadline");
                    }
                    Progress::Done
                }
                Some(code) => Progress::Failed(format!("the pod of Job {name} exited with code {code}")),
                None => Progress::Waiting(format!("Job {name} has not finished")),
            },
        },
        // Nothing can be created in a namespace that is being deleted, and it waits for this cluster.
        Presence::Blocked(cause) if cause.kind == CauseKind::NamespaceDeleted => {
            Progress::Failed("the namespace is being deleted".into())
        }
        // The refusal may quote the password, so only the `WriteRefused` condition shows it.
        Presence::Blocked(_) => Progress::Waiting(format!("Job {name} cannot be created")),
        _ => Progress::Waiting(job.problem().map_or_else(|| format!("Job {name} does not exist"), |it| it.text())),
    }
}

/// Of the clean-up's container, in a pod that runs on without it.
fn exit_code(pods: &[&Object], job: &Object) -> Option<i32> {
    let mut own = pods.iter().filter(|pod| pod.meta.is_owned_by(&job.meta)).filter_map(|pod| pod.pod());
    own.find(|pod| pod.outlives_main)?.main.exit.as_ref().map(|exit| exit.code)
}

fn ensure_job<'a>(pass: &mut Pass<'a>, cluster: ClusterConfig) -> (Presence<'a>, String) {
    let meta = cluster.meta;
    let mut name = names::clip_label(&format!("{}-redis-cleanup", meta.name));
    let mut object = job(cluster);
    // A deletion in the foreground would remove an owned Job at once. That Job has no owner, and removes itself.
    let ownerless = names::clip_label(&format!("{name}-{}", hash::suffix(0, &meta.uid)));
    if let Some(job) = pass.get(Kind::Job, &ownerless) {
        return (Presence::Present(job), ownerless);
    }
    if meta.has_finalizer("foregroundDeletion") {
        name = ownerless;
        json::set(&mut object, &["metadata", "ownerReferences"], json!([]));
        json::set(&mut object, &["spec", "ttlSecondsAfterFinished"], 60.into());
    }
    json::set(&mut object, &["metadata", "name"], name.as_str().into());
    (pass.ensure(Child { kind: Kind::Job, noun: "RedisCleanupJob", object, on_change: OnChange::Keep }), name)
}

/// The head's Ray container, which can reach Redis, without the features whose Secrets and accounts may be gone.
fn job(cluster: ClusterConfig) -> Value {
    let spec = RayClusterSpec {
        head_group_spec: cluster.spec.head_group_spec.clone(),
        gcs_fault_tolerance_options: cluster.spec.gcs_fault_tolerance_options.clone(),
        ..RayClusterSpec::default()
    };
    let mut pod = pod::head(ClusterConfig { spec: &spec, ..cluster }, |cluster, builder| {
        FaultTolerance.decorate(cluster, builder);
        storage::decorate(cluster, builder);
    });
    json::array_at(&mut pod, &["spec", "containers"]).truncate(1);
    json::set(&mut pod, &["spec", "restartPolicy"], "Never".into());
    json::set(&mut pod, &["metadata", "labels", keys::NODE_TYPE], "redis-cleanup".into());
    json::object_at(&mut pod, &["metadata"]).remove("generateName");
    let stamps = [keys::TEMPLATE_HASH, keys::RECREATE_HASH, keys::KUBERAY_VERSION];
    json::remove(&mut pod, &["metadata", "annotations"], &stamps);

    let ray = pod::ray_container_mut(&mut pod);
    json::remove(ray, &[], &["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"]);
    json::set(ray, &["command"], pod::shell(cluster.config, ""));
    json::set(ray, &["args"], json!([r#"exec python -c "$0""#, SCRIPT]));
    json::set(ray, &["resources"], fixed_resources("200m", "256Mi"));
    set_env(ray, [literal("RAY_redis_db_connect_retries", "120")]);
    set_env(ray, [literal("RAY_redis_db_connect_wait_milliseconds", "500")]);

    let mut metadata = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    // Jobs are watched by this label, whatever the head's template makes of it.
    json::set(&mut metadata, &["labels", keys::CREATED_BY], keys::CREATED_BY_VALUE.into());
    json!({"metadata": metadata, "spec": {"backoffLimit": 0, "activeDeadlineSeconds": 300, "template": pod}})
}

fn timeout_seconds(meta: &Meta) -> i64 {
    let seconds = meta.annotation(TIMEOUT_ANNOTATION).and_then(|seconds| seconds.parse().ok());
    seconds.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS)
}

fn give_up(pass: &mut Pass, reason: &str, why: &str, cluster: Option<ClusterConfig>) {
    let keys = cluster.map(|cluster| format!("the keys of storage namespace {}", storage_namespace(cluster)));
    let keys = keys.as_deref().unwrap_or("the cluster's keys");
    pass.warn_of(&Cause::classify(reason, format!("{keys} may remain in Redis: {why}")));
    pass.release_finalizer(FINALIZER, why);
}
