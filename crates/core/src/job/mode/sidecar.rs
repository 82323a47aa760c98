//! `SidecarMode`: a container in the head's pod submits as soon as the head is up. So making the cluster is the start.

use std::time::Duration;

use rayward_api::{RayClusterSpec, RayJobSpec};
use serde_json::Value;

use super::Unsubmitted;
use crate::build::start_gate;
use crate::job::{
    Attempt, HeadInstance, Job, JobCluster, Mode, NewerThan, Observed, Reply, Starter, Submitter, Verdict, attempts,
    driver, head_loss, provision, submitter,
};
use crate::ray::RayReply;
use crate::{Cause, CauseKind, ClusterConfig, Container, Meta, Pass, RayPod, Timestamp, json, keys};

/// How long a job's end waits for its cluster to be ready, and how long tools then get to see that.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(30);
const READY_ON_SHOW: Duration = Duration::from_secs(4);

pub struct Sidecar;

impl Mode for Sidecar {
    fn starter(&self) -> Starter {
        Starter::Head
    }

    fn submitter_template(&self, spec: &RayJobSpec, cluster: &RayClusterSpec) -> Option<Value> {
        submitter::pod_template(spec, cluster)
    }

    fn prepare_cluster(&self, job: &Job, whole_job: ClusterConfig, cluster: &mut Value) -> Result<(), Cause> {
        let meta = Meta { name: json::text(cluster, "/metadata/name").to_owned(), ..whole_job.meta.clone() };
        let sidecar = submitter::sidecar(job, ClusterConfig { meta: &meta, ..whole_job })?;
        let pod = ["spec", "headGroupSpec", "template", "spec"];
        json::object_at(cluster, &pod).insert("restartPolicy".into(), "Never".into());
        json::array_at(cluster, &[&pod[..], &["containers"]].concat()).push(sidecar);
        json::set(cluster, &["metadata", "annotations", keys::DISABLE_HEAD_RESTART], "true".into());
        Ok(())
    }

    fn notice_start(&self, pass: &mut Pass, job: &mut Job, seen: &Observed) -> Option<Verdict> {
        let is_head_live = seen.head().is_some_and(|head| head.is_live());
        let has_finished =
            container(seen).and_then(|it| it.exit.as_ref()).is_some_and(|it| it.code == 0 || is_head_live);
        let is_ready = seen.attempt.start.is_some() && seen.cluster.as_ref().is_some_and(JobCluster::is_ready);
        // The driver's end stays known even if the head dies before `Running` is stored.
        if driver::reported_end(pass, seen.attempt).is_some() {
            return Some(Verdict::Run);
        }
        match look(pass, job, seen) {
            Some(Reply::Answered(RayReply::Job(_))) => Some(Verdict::Run),
            _ if has_finished || is_ready => Some(Verdict::Run),
            Some(Reply::Pending) if possible_ends(job, seen) != NewerThan::default() => Some(Verdict::Stay),
            _ if seen.deadline.is_some() && seen.cluster.as_ref()?.may_have_address(pass) => Some(Verdict::Stay),
            _ => None,
        }
    }

    fn provision(&self, pass: &mut Pass, job: &mut Job, seen: &Observed) -> Option<Verdict> {
        let (attempt, cluster, head) = (seen.attempt, seen.cluster.as_ref(), seen.head());
        if attempt.start.is_none() {
            return Some(Verdict::authorise(attempt.cause.clone(), None, None));
        }
        attempts::open(job, attempt);
        let mark = attempt.head();
        let had_head = mark.is_some() || cluster.is_some_and(|cluster| !cluster.status.head.pod_name.is_empty());
        // KubeRay stores an empty status for a cluster that it has yet to make.
        let had_cluster = job.stored.ray_cluster_status.as_ref().is_some_and(|status| !status.conditions.is_empty());
        let own_head = head.filter(|head| head.is_live() && mark.is_none_or(|mark| mark.uid == head.meta().uid));
        let waiting = match (cluster, own_head) {
            (None, _) if !had_cluster && !had_head => provision::create_cluster(pass, job, self, attempt),
            (Some(cluster), Some(head)) => let_start(pass, job, attempt, head).unwrap_or_else(|| cluster.waiting()),
            (Some(cluster), None) if !had_head => cluster.waiting(),
            _ => return Some(head_loss::judge(pass, job, seen)),
        };
        // Workers wait for a head that has gone silent, and look as if they were starting. An evicted one is
        // replaced anyway, so the silence matters more.
        let may_be_silent =
            (waiting.is_starting() || waiting.kind == CauseKind::TakenAway) && head.is_some_and(|it| it.is_up());
        Some(Verdict::Wait(match look(pass, job, seen) {
            Some(Reply::Unreachable(silence)) if may_be_silent => silence,
            _ => waiting,
        }))
    }

    fn submitter<'a, 'p: 'a>(&self, _: &mut Pass<'p>, _: &Attempt, head: Option<RayPod<'a>>) -> Submitter<'a> {
        Submitter::in_head(head)
    }

    fn submit(&self, pass: &mut Pass, _: &mut Job, it: Unsubmitted) -> Verdict {
        Verdict::Wait(it.submitter.progress(pass))
    }

    /// The driver can end before the workers are up. Tools wait to see the cluster `ready` before it is deleted.
    fn delays_end(&self, pass: &mut Pass, cluster: &JobCluster, ended: Timestamp) -> bool {
        let ready = cluster.status.state_transition_times.get("ready");
        cluster.head.is_some_and(|head| head.is_live())
            && !pass.elapsed(ended, CLUSTER_PATIENCE)
            && ready.is_none_or(|ready| !pass.elapsed(*ready, READY_ON_SHOW))
    }
}

fn container<'a>(seen: &Observed<'a>) -> Option<&'a Container> {
    seen.head()?.pod().submitter.as_deref().filter(|_| seen.attempt.start.is_some())
}

fn possible_ends(job: &Job, seen: &Observed) -> NewerThan {
    let head_end = seen.head().is_some_and(|head| !head.is_live());
    let (deadline, suspension) = (seen.deadline.is_some(), job.wants_suspension());
    NewerThan { deadline, suspension, head_end, ..NewerThan::default() }
}

/// Asks Ray about the job, once the sidecar runs. At a deadline it asks anyway, because the cache may be behind.
fn look<'a>(pass: &mut Pass<'a>, job: &Job, seen: &Observed) -> Option<driver::Answer<'a>> {
    if seen.deadline.is_none() || seen.attempt.start.is_none() {
        container(seen)?.running_since?;
    }
    Some(driver::look(pass, job, seen.cluster.as_ref()?, possible_ends(job, seen)))
}

/// Records a gated head, and only then opens its gate. Returns what keeps that shut.
fn let_start(pass: &mut Pass, job: &Job, attempt: &Attempt, head: RayPod) -> Option<Cause> {
    if head.gated_with.is_some() && attempt.head().is_none() {
        job.amend_attempt(pass, "note the driver's head", |attempt| {
            attempt.start.get_or_insert_default().head = Some(HeadInstance::of(head));
        });
        return None;
    }
    start_gate::open(pass, head, "its start is recorded")
}
