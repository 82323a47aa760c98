//! A job that is back from a backup, or whose children are still there from an earlier job of its name.
//!
//! A restore keeps annotations and drops the status. So each job carries a note of how it ended.

use rayward_api::{DeploymentStatus, RayJobStatus};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Job, RunPolicy, Submitter, Verdict, claim, teardown};
use crate::pass::{CLUSTER_CHILDREN, record};
use crate::{Cause, CauseKind, Event, Kind, Meta, Pass, json, keys};

pub const CAUSE: &str = "Restored";

/// This is a stored format.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct Note {
    /// A user's copy has the note too. It has another name, or no newer label from a restore.
    name: String,
    restore: Option<String>,
    ended: Option<RayJobStatus>,
    /// Its own cluster, which a cache may have yet to show when the job is back.
    cluster: Option<String>,
    /// Of a job that has ended. Its clean-up must run even if its spec is invalid.
    #[serde(rename = "terms")]
    run_policy: Option<RunPolicy>,
}

/// How the job was when the backup was taken.
enum Backup {
    Noted(Box<Note>),
    /// KubeRay or the first release had begun it, and they left no note.
    Unknown,
}

fn backup(meta: &Meta) -> Option<Backup> {
    let restore = meta.label(keys::RESTORE)?;
    let Some(note) = meta.annotation(keys::RECORD).and_then(record::decode::<Note>) else {
        return meta.has_finalizer(keys::JOB_FINALIZER).then_some(Backup::Unknown);
    };
    let is_restored = note.name == meta.name && note.restore.as_deref() != Some(restore);
    is_restored.then(|| Backup::Noted(note.into()))
}

/// Returns what keeps a job that has no state from beginning now.
pub fn plan(pass: &mut Pass, job: &mut Job) -> Option<Verdict> {
    if job.state() != DeploymentStatus::New {
        return None;
    }
    let backup = backup(&pass.resource.meta);
    if job.record.run_policy.is_none() {
        let earlier = pass.owned(Kind::RayCluster).into_iter().filter(|it| !claim::is_by(pass.resource, it));
        let mut clusters: Vec<String> = earlier.map(|it| it.meta.name.clone()).collect();
        let (cluster, run_policy) = match backup {
            None if clusters.is_empty() => return await_predecessor(pass),
            Some(Backup::Unknown) if !job.options.adopt => return Some(hold(pass, job)),
            Some(Backup::Noted(note)) => (note.cluster, note.run_policy),
            _ => (None, None),
        };
        clusters.extend(cluster.filter(|name| !clusters.contains(name)));
        let run_policy = job.valid_spec().map(|spec| RunPolicy::of(pass, spec)).or(run_policy).unwrap_or_default();
        job.amend(pass, "it was restored", |record| {
            record.former_clusters.clone_from(&clusters);
            (record.run_policy, record.restored) = (Some(run_policy), Some(clusters));
        });
        return Some(Verdict::Stay);
    }
    if let Some(Backup::Noted(note)) = backup
        && let Some(ended) = note.ended
    {
        let message = "the job had ended before it was restored from a backup";
        job.events.push(Event::normal(CAUSE, message));
        return Some(Verdict::EndAs(RayJobStatus { message: message.into(), ..ended }.into()));
    }
    let clusters = job.record.restored.as_ref()?;
    pass.notify(CAUSE, "the job was restored before it had ended, and starts again");
    teardown::remove_strays(pass, job);
    let submitter = Submitter::observe(pass);
    let remains = clusters.iter().find_map(|it| teardown::remains_of(pass, it).or_else(|| unseen(pass, it)));
    let remains = remains.or_else(|| (submitter.exists() || submitter.has_pods(pass)).then(|| submitter.remains()));
    Some(Verdict::Wait(remains?.reword(|message| format!("the job was restored, and starts again: {message}"))))
}

/// The cluster of an earlier job of this name is about to be deleted, or to become an orphan with a running driver.
fn await_predecessor(pass: &mut Pass) -> Option<Verdict> {
    let clusters = pass.children_of(Kind::RayCluster, Kind::RayJob, &pass.resource.meta.name);
    let earlier = clusters
        .iter()
        .find(|it| it.meta.owner.is_some() && it.meta.deleted.is_none() && !claim::is_by(pass.resource, it))?;
    let name = &earlier.meta.name;
    Some(Verdict::starting(format!("waiting for RayCluster {name}, of an earlier job of this name, to go")))
}

/// For a cluster that is not in the cache. It may have been restored only just before the job.
fn unseen(pass: &mut Pass, cluster: &str) -> Option<Cause> {
    pass.may_have_orphan(Kind::RayCluster, cluster)
        .then(|| Cause::starting(format!("waiting for RayCluster {cluster} to go")))
}

/// No garbage collector takes a child that its cluster never adopted.
pub fn remove_orphans(pass: &mut Pass, job: &Job) {
    for cluster in &job.record.former_clusters {
        if pass.get(Kind::RayCluster, cluster).is_some() {
            continue;
        }
        let children = CLUSTER_CHILDREN.into_iter().flat_map(|kind| pass.children_of(kind, Kind::RayCluster, cluster));
        let orphans: Vec<_> = children.filter(|it| it.meta.orphan.is_some() && it.meta.deleted.is_none()).collect();
        if orphans.is_empty() || pass.may_have_orphan(Kind::RayCluster, cluster) {
            continue;
        }
        for orphan in orphans {
            pass.delete(orphan, "its cluster is gone").event(orphan.kind.name());
        }
    }
}

fn hold(pass: &mut Pass, job: &Job) -> Verdict {
    if job.wants_suspension() && !teardown::is_adopting(pass) {
        pass.prune(Kind::RayCluster, "RayCluster", |_| false);
    }
    let message = "it was restored from a backup that does not say whether it had ended; \
                   the annotation rayward/adopt: Now runs it again";
    Verdict::Wait(pass.warn(CauseKind::Restored, message))
}

/// Keeps the note and the finalizer on a job that has begun. Tools such as `kubectl replace` drop both.
pub fn keep_note(pass: &mut Pass, job: &Job) {
    let meta = &pass.resource.meta;
    // KubeRay may have had the job back, and ended it.
    let is_outdated = job.has_ended() && record::read_annotation::<Note>(meta).is_some();
    if (job.record.run_policy.is_none() && !is_outdated) || job.state() == DeploymentStatus::New {
        return;
    }
    let restore = meta.label(keys::RESTORE).map(str::to_owned);
    let note = Note {
        name: meta.name.clone(),
        restore,
        ended: job.has_ended().then(|| outcome(job.stored)),
        cluster: job.attempt().filter(|it| !it.shared).map(|it| it.cluster.clone()),
        run_policy: job.record.run_policy.clone().filter(|_| job.has_ended()),
    };
    let text = record::encode(meta, &note);
    let lacks_finalizer = !job.has_ended() && !meta.has_finalizer(keys::JOB_FINALIZER);
    if lacks_finalizer || meta.annotation(keys::RECORD) != Some(&text) {
        let mut patch = json!({"metadata": {"annotations": {keys::RECORD: text}}});
        if lacks_finalizer {
            let finalizers = meta.finalizers.iter().map(String::as_str).chain([keys::JOB_FINALIZER]);
            json::set(&mut patch, &["metadata", "finalizers"], finalizers.collect());
        }
        pass.patch(pass.resource, patch, if job.has_ended() { "note its end" } else { "note that it has begun" });
    }
}

/// Without the message, which quotes the driver's log.
fn outcome(status: &RayJobStatus) -> RayJobStatus {
    RayJobStatus {
        message: String::new(),
        dashboard_url: String::new(),
        ray_cluster_status: None,
        observed_generation: None,
        job_status_check_failure_start_time: None,
        added: Default::default(),
        ..status.clone()
    }
}
