//! Keeps exactly one head, and never lets two run.

use std::time::Duration;

use rayward_api::{DeploymentStatus, RayClusterStatus, RayJobStatus, SubmissionMode};

use super::findings::PROVISIONED;
use super::{Pods, Report, backoff, launch};
use crate::addons::{auth, autoscaler};
use crate::build::{pod, start_gate};
use crate::takeover::Surplus;
use crate::{Cause, CauseKind, ClusterConfig, Kind, Meta, Pass, RayPod, Role, addons, json, keys};

/// Time for the kubelet to report a head that it has killed.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// Time for the cache to show a head that was restored just before its cluster.
const RESTORED_HEAD_SEEN_WITHIN: Duration = Duration::from_secs(5);

pub fn plan(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, may_create: bool, report: &mut Report) {
    let heads: Vec<RayPod> = pods.with_role(Role::Head).collect();
    let live = pods.live_head();
    if live.is_none() && is_irreplaceable(pass, cluster, &report.stored, &heads) {
        // A dead head stays, for its logs.
        let end = heads.first().map(|head| head.explain(pass));
        let how = end.as_ref().map(|end| format!(" ({})", end.message)).unwrap_or_default();
        let message = format!("its head is lost{how}, and {} forbids a new one", keys::DISABLE_HEAD_RESTART);
        report.problems.push(end.iter().fold(Cause::new(CauseKind::HeadRestartDisabled, message), Cause::quoting));
        return;
    }
    for head in heads.iter().filter(|head| live.is_none_or(|live| live.name() != head.name())) {
        if head.is_dead() {
            launch::delete_dead(pass, *head, report);
        } else {
            let surplus = (Surplus::Head { kept: live }, "a cluster has only one head");
            pods.delete_surplus(pass, cluster, &[*head], surplus, report);
        }
    }
    if live.is_none()
        && is_vacant(pass, cluster, &heads, pods, report)
        && may_create
        && (cluster.meta.label(keys::RESTORE).is_none()
            || pass.elapsed(cluster.meta.created, RESTORED_HEAD_SEEN_WITHIN))
        && !is_stray(pass, report)
        && let Some(crashes) =
            backoff::admit(pass, |pod| pod.role == Role::Head, &pod::TemplateHash::of_head(cluster.spec), report)
    {
        let (mut head, secret) = (addons::head_pod(cluster), auth::secret_for_new_head(pass, cluster));
        launch::authenticate(pass, cluster, pod::Group::head(cluster.spec), &mut head, secret.as_deref());
        autoscaler::assign_account(pass, cluster, &mut head);
        if cluster.config.deterministic_head_name {
            let name = json::text(&head, "/metadata/generateName").trim_end_matches('-').to_owned();
            json::set(&mut head, &["metadata", "name"], name.into());
        }
        if is_started_by_job(cluster.meta) {
            start_gate::add(&mut head);
        }
        launch::create(pass, head, Role::Head, "head", crashes, report);
    }
    if let Some(head) = live.filter(|_| !is_started_by_job(cluster.meta)) {
        report.problems.extend(start_gate::open(pass, head, "no RayJob decides on its start"));
    }
}

/// Whether the head has a submitter sidecar. A second one would run the job again, which only the job's planner may
/// decide. So `status.head.podName` is stored at once and never cleared, as the mark that there has been a head.
pub fn runs_job(cluster: &Meta) -> bool {
    cluster.label(keys::SUBMISSION_MODE) == Some(SubmissionMode::Sidecar.as_str())
}

/// A RayJob's create that timed out can succeed after its attempt has ended. Such a cluster must not use quota.
fn is_stray(pass: &mut Pass, report: &mut Report) -> bool {
    let cluster = pass.resource;
    let Some((Kind::RayJob, name)) = cluster.parent() else { return false };
    let job = pass.get(Kind::RayJob, name).filter(|job| cluster.meta.is_owned_by(&job.meta));
    let status = job.and_then(|job| job.field::<RayJobStatus>("status").ok());
    let is_stray = status.is_some_and(|status| {
        status.ray_cluster_name != cluster.meta.name
            || matches!(status.job_deployment_status, DeploymentStatus::Suspending | DeploymentStatus::Retrying)
    });
    if is_stray {
        let message = format!("it gets no head, because RayJob {name} does not use it");
        report.problems.push(Cause::new(CauseKind::NotInUse, message));
    }
    is_stray
}

fn is_started_by_job(cluster: &Meta) -> bool {
    runs_job(cluster)
        && cluster.annotation(keys::DISABLE_HEAD_RESTART) == Some("true")
        && cluster.owner.as_ref().is_some_and(|owner| owner.kind == Some(Kind::RayJob))
}

/// The name of a deleted head, in case it was deleted before the status named it.
pub fn departed<'a>(pass: &Pass<'a>) -> Option<&'a str> {
    let cluster = &pass.resource.meta;
    let mut pods = pass.departed(&cluster.name).map(|(pod, _)| pod);
    pods.find(|pod| pod.role == Role::Head && pod.meta().is_owned_by(cluster)).map(|head| head.name())
}

fn is_irreplaceable(pass: &Pass, cluster: ClusterConfig, stored: &RayClusterStatus, heads: &[RayPod]) -> bool {
    let is_restored = cluster.meta.label(keys::RESTORE).is_some();
    let had_head = is_restored || !stored.head.pod_name.is_empty() || !heads.is_empty() || departed(pass).is_some();
    cluster.meta.annotation(keys::DISABLE_HEAD_RESTART) == Some("true")
        && (stored.conditions.is_true(PROVISIONED) || (runs_job(cluster.meta) && had_head))
}

/// Whether no other head can be running behind the head Service.
fn is_vacant(pass: &mut Pass, cluster: ClusterConfig, heads: &[RayPod], pods: &Pods, report: &mut Report) -> bool {
    if let Some(stranger) = pods.foreign.iter().find(|pod| pod.role == Role::Head && !pod.is_finished()) {
        let message = format!("{} has this cluster's label but another owner; waiting for it to go", stranger.title());
        report.problems.push(Cause::new(CauseKind::ForeignHeadPod, message));
        return false;
    }
    heads.iter().all(|head| {
        let overdue = head.is_overdue(pass, STUCK_AFTER);
        let stopped = overdue && head.is_finished() && !cluster.config.deterministic_head_name;
        if overdue && !stopped {
            let message = format!(
                "{} is still terminating after its grace period, and no new head starts while it may be running; \
                 if its node is gone for good, delete it with --force",
                head.title()
            );
            report.problems.push(Cause::new(CauseKind::HeadPodStuck, message).about(head.name()));
        }
        stopped
    })
}
