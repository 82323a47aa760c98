//! A RayJob: where it stands, and why it is not running if it is not.

use std::time::Duration;

use rayward_api::{DeploymentStatus as State, JobStatus, RayClusterStatus, RayJobStatus};
use rayward_core::ray::exit_code_in;
use rayward_core::{Cause, CauseKind, CauseTopic, HISTORY_BEHIND, Kind, exception, keys, time};
use serde_json::Value;

use super::summary::{Finding, Health, OPERATOR_PATIENCE, Scene, Summary, has_ended};
use super::{cluster, timeline};
use crate::snapshot::Item;
use crate::words;

/// How many seconds Ray may hold a job before that is worth a word. Installing packages takes a while.
const SLOW_DRIVER: u64 = 120;
/// All that Ray says of a driver that runs.
const JUST_RUNNING: &str = "Job is currently running.";
/// In seconds.
const SOON: u64 = 60;
/// Where Ray's message goes on to quote the log.
const LOG_FOLLOWS: &str = ", last available logs";

pub fn describe(scene: Scene, job: &Item, summary: &mut Summary) {
    let status: RayJobStatus = job.status();
    let cluster = scene.snapshot.cluster_of(job);
    let submitters: Vec<_> = scene.snapshot.submitters(job).into_iter().filter_map(Item::ray_pod).collect();
    summary.workers = cluster.map(|cluster| cluster::workers(scene, cluster));
    summary.children.extend(cluster.map(|cluster| cluster::tree(scene, cluster)));
    summary.children.extend(cluster::pod_nodes(scene, &submitters));
    summary.timeline = timeline::of_job(scene, job, &status);
    summary.attempts.clone_from(&status.added.attempts);
    state(scene, job, &status, summary);
    match status.job_deployment_status {
        State::Failed | State::ValidationFailed => failure(scene, Some(job), &status, Health::Failed, summary),
        State::Retrying => failure(scene, Some(job), &status, Health::Warning, summary),
        State::Complete | State::Suspended => {}
        _ => obstacles(scene, job, &status, summary),
    }
    if let Some(cluster) = cluster.filter(|_| status.job_deployment_status != State::Complete) {
        cluster::add_draining(scene, cluster, summary);
        cluster::add_recent_death(scene, cluster, summary);
    }
    if !has_ended(&status) {
        let warnings = ["SpecInvalid", "OptionsInvalid", "Paused"];
        scene.flags(job, &status.added.conditions, &warnings, Health::Warning, summary);
    }
    scene.flags(job, &status.added.conditions, &["WriteRefused", HISTORY_BEHIND], Health::Warning, summary);
    // Such as a runtime environment that is slow to install.
    let news = status.message.lines().next().filter(|it| *it != JUST_RUNNING && summary.findings.is_empty());
    if let Some(news) = news.filter(|_| summary.health == Health::Healthy) {
        summary.detail += &format!("; {news}");
    }
}

fn state(scene: Scene, job: &Item, status: &RayJobStatus, summary: &mut Summary) {
    let took = words::duration(time::between(job.meta().created, status.end_time.unwrap_or(scene.snapshot.now)));
    let phase = summary.timeline.last().map(|span| format!("{}, {}", span.phase, words::duration(span.length())));
    let kept = leftover(scene, job, status);
    let is_queued = job.meta().label(keys::QUEUE);
    match (status.job_deployment_status, status.job_status) {
        (State::Complete, JobStatus::Stopped) => summary.set(Health::Idle, "Stopped", format!("after {took}{kept}")),
        (State::Complete, _) => summary.set(Health::Done, "Succeeded", format!("in {took}{kept}")),
        (State::Failed, _) => summary.set(Health::Failed, "Failed", format!("after {took}{kept}")),
        (State::ValidationFailed, _) => summary.set(Health::Failed, "Invalid", ""),
        (State::Suspended, _) => match is_queued {
            Some(queue) => summary.set(Health::Working, "Queued", format!("until Kueue admits it from queue {queue}")),
            None => summary.set(Health::Idle, "Suspended", "until spec.suspend is false"),
        },
        (state @ (State::Suspending | State::Retrying), _) => summary.set(Health::Working, state.as_str(), ""),
        (State::Waiting, _) => summary.set(Health::Working, "Waiting", "for a job to be submitted, and spec.jobId set"),
        (State::Running, JobStatus::Running) => {
            let since = status.ray_job_info.start_time.or(status.start_time).unwrap_or(job.meta().created);
            summary.set(Health::Healthy, "Running", format!("for {}", scene.since(since)));
        }
        (State::Running, ended) if ended.is_terminal() => summary.set(Health::Working, "Ending", ""),
        _ => summary.set(Health::Working, "Starting", phase.unwrap_or_default()),
    }
    summary.exit_code = match status.added.attempts.last() {
        _ if !has_ended(status) => None,
        _ if status.job_status == JobStatus::Succeeded => Some(0),
        // The last attempt may have failed before it could start a driver.
        Some(last) if last.job_id == status.job_id => last.exit_code,
        _ => exit_code_in(&status.message),
    };
}

/// What is worth saying of an ended job's own cluster. One that is about to go is not.
fn leftover(scene: Scene, job: &Item, status: &RayJobStatus) -> String {
    let is_kept = |cluster: &Item| cluster.meta().is_owned_by(job.meta()) && cluster.meta().deleted.is_none();
    let (spec, ended) = (&job.json["spec"], status.end_time.map_or(0, |time| scene.seconds_since(time)));
    let ttl = (spec["shutdownAfterJobFinishes"] == true).then(|| spec["ttlSecondsAfterFinished"].as_u64().unwrap_or(0));
    match ttl {
        _ if !scene.snapshot.cluster_of(job).is_some_and(is_kept) => String::new(),
        Some(ttl) if ttl > ended + SOON => {
            format!("; its cluster goes in {}", words::duration(Duration::from_secs(ttl - ended)))
        }
        Some(ttl) if ttl + SOON > ended => String::new(),
        _ => "; its cluster is still up".into(),
    }
}

/// There is no `job` for a run from the history.
pub fn failure(scene: Scene, job: Option<&Item>, status: &RayJobStatus, health: Health, summary: &mut Summary) {
    let last = status.added.attempts.last().filter(|it| it.job_id == status.job_id);
    // `status.reason` has no value for a lost head. The history has, or under KubeRay's CRDs an event.
    let lost = CauseKind::HeadLost.reason();
    let tells_loss = |it: &Value| it["reason"] == lost && it["message"].as_str() == status.message.lines().next();
    let is_lost = last.map_or_else(|| scene.snapshot.events.iter().any(tells_loss), |it| it.outcome == lost);
    let cause = Cause::classify(if is_lost { lost } else { &status.reason }, &status.message);
    let (exception, rest) = exception::split(&status.message);
    let message = exception::split_output(rest).0.to_owned();
    let cause = Cause { reason: status.reason.clone(), message, ..cause };
    let mut finding = scene.finding(health, job.into_iter().fold(cause, |cause, job| scene.with_pod(job, cause)));
    let kept = last.map(|it| it.log_tail.as_str());
    summary.log_tail = kept.filter(|it| !it.is_empty()).or(quoted_log(&status.message)).unwrap_or_default().into();
    finding.message = without_log(&finding.message).to_owned();
    if let Some(exception) = exception {
        let headline = std::mem::replace(&mut finding.headline, exception.to_owned());
        if finding.cause.kind != CauseKind::DriverFailed {
            finding.message = format!("{headline}.\n{}", finding.message);
        }
        summary.exception = exception.to_owned();
    }
    if finding.advice.is_empty() && status.job_status != JobStatus::New {
        let run = summary.past.as_ref().map(|past| format!(" --run {}", past.run)).unwrap_or_default();
        finding.advice = format!("Read its log: {}", scene.hints.rayward(&format!("logs {}{run}", summary.name)));
    }
    summary.add(finding);
}

/// The end of the log that Ray puts in a failed job's message.
pub fn quoted_log(message: &str) -> Option<&str> {
    exception::split(message).1.split_once('\n').filter(|(first, _)| first.contains(LOG_FOLLOWS)).map(|(_, log)| log)
}

pub fn without_log(message: &str) -> &str {
    message.split(LOG_FOLLOWS).next().unwrap_or_default()
}

fn obstacles(scene: Scene, job: &Item, status: &RayJobStatus, summary: &mut Summary) {
    let (cluster, conditions) = (scene.snapshot.cluster_of(job), &status.added.conditions);
    let is_running = status.job_status == JobStatus::Running && !conditions.is_true("RayUnreachable");
    let health = if is_running { Health::Warning } else { Health::Blocked };
    let submitter = scene.snapshot.submitters(job).last().and_then(|pod| pod.ray_pod()).filter(|pod| !pod.is_dead());
    let submitter = submitter.filter(|pod| !pod.is_up()).map(|pod| scene.snapshot.explain(pod));
    let suspended =
        cluster.filter(|it| it.json["spec"]["suspend"] == true && status.job_deployment_status != State::Suspending);
    let suspension = suspended.map(|it| {
        Cause::new(CauseKind::ClusterSuspended, format!("RayCluster {} has spec.suspend set", it.name()))
            .about(it.name())
    });
    let live = [
        suspension,
        cluster.and_then(|cluster| cluster::obstacle(scene, cluster)),
        submitter.filter(|it| !it.is_starting()),
    ];
    live.into_iter().flatten().for_each(|cause| summary.add(scene.finding(health, cause)));
    let loss = latest_loss(job, status);
    if summary.findings.is_empty() {
        // The driver may well be running, though Ray cannot be reached.
        let health = if status.job_status == JobStatus::Running { Health::Warning } else { health };
        let stored = operators_word(scene, job, status, loss.is_some()).map(|cause| scene.finding(health, cause));
        summary.findings.extend(stored.or_else(|| unreported(scene, job, status)));
    }
    if let Some(loss) = loss {
        let mut finding = scene.finding(Health::Warning, scene.with_pod(job, loss));
        let is_ready = cluster.is_some_and(|it| cluster::tree(scene, it).health == Health::Healthy);
        if status.job_status != JobStatus::New {
            finding.message += "\nThe driver has started again from its beginning.";
        } else if is_ready && rayward_core::awaits_restart(job.meta()) && !status.message.is_empty() {
            // Only the operator knows what else it waits for.
            finding.message.clone_from(&status.message);
        } else {
            finding.message += "\nThe driver will start again from its beginning.";
        }
        if summary.state == "Starting" {
            summary.state = "Restarting".into();
        }
        summary.add(finding);
    }
}

/// What the operator says that the job waits for, unless its cluster or the lost head tells that better.
fn operators_word(scene: Scene, job: &Item, status: &RayJobStatus, has_loss: bool) -> Option<Cause> {
    let conditions = &status.added.conditions;
    let cause = match conditions.get("Blocked").or(conditions.get("RayUnreachable")) {
        Some(condition) => condition.into(),
        None if conditions.iter().next().is_some() => return None,
        // KubeRay's CRDs keep no conditions, so there the message is all that the operator can say.
        None if status.job_status_check_failure_start_time.is_some() => {
            Cause::classify(CauseKind::DashboardError.reason(), &status.message)
        }
        None if has_loss && rayward_core::awaits_restart(job.meta()) => return None,
        None => Cause {
            reason: "Blocked".into(),
            ..Some(Cause::classify("", &status.message)).filter(|it| it.kind != CauseKind::Unknown)?
        },
    };
    let cause = scene.with_pod(job, cause);
    let is_submitters = scene.snapshot.get(job, Kind::SubmitterPod, &cause.object).is_some();
    let is_clusters = |cluster: &Item| {
        let ready = cluster.status::<RayClusterStatus>().conditions;
        let is_pods = cause.kind.row().topic == CauseTopic::Pod && scene.sees_pods();
        !is_submitters && (is_pods || ready.get("Ready").is_some_and(|it| it.reason == cause.reason))
    };
    let is_told = (has_loss && cause.reason == CauseKind::HeadLost.reason())
        || scene.snapshot.cluster_of(job).is_some_and(is_clusters);
    (!is_told && cause.kind != CauseKind::TearingDown && !status.job_status.is_terminal()).then_some(cause)
}

/// A head that was lost without failing the job. Where the CRD keeps no attempts, the job's record tells.
fn latest_loss(job: &Item, status: &RayJobStatus) -> Option<Cause> {
    let kept = status.added.attempts.iter().rev().find_map(|it| rayward_core::as_loss(&it.outcome, &it.message));
    kept.or_else(|| rayward_core::recorded_loss(job.meta()))
}

/// What no condition tells of: under KubeRay or its CRDs, with the operator away, or inside Ray.
fn unreported(scene: Scene, job: &Item, status: &RayJobStatus) -> Option<Finding> {
    let cluster = scene.snapshot.cluster_of(job);
    if let Some(driver) = &scene.snapshot.driver {
        let is_over = |time: Option<_>, limit| time.is_some_and(|time| scene.seconds_since(time) > limit);
        let is_behind = driver.status.is_terminal() && !status.job_status.is_terminal();
        if is_behind && is_over(driver.end_time, OPERATOR_PATIENCE) {
            let message = format!("Ray says {}, and the RayJob's status is behind", driver.status);
            return Some(scene.operator_is_silent(message));
        }
        let is_stuck = driver.status == JobStatus::Pending && is_over(driver.start_time, SLOW_DRIVER);
        return is_stuck.then(|| scene.finding(Health::Warning, Cause::new(CauseKind::DriverPending, &driver.message)));
    }
    if status.job_status != JobStatus::New || status.job_deployment_status == State::Waiting {
        return None;
    }
    let wanted = job.text("/spec/clusterSelector/ray.io~1cluster");
    if cluster.is_none() && !wanted.is_empty() && wanted == status.ray_cluster_name && scene.snapshot.gaps.is_empty() {
        let message = format!("clusterSelector names RayCluster {wanted}, which does not exist");
        return Some(scene.finding(Health::Blocked, Cause::new(CauseKind::RayClusterNotFound, message)));
    }
    // An event is about the past, so it counts only while what it failed to make is missing.
    let batch = scene.snapshot.children(job, Kind::Job).pop();
    let childless = match (cluster, batch) {
        (None, _) => Some(job),
        (Some(cluster), _) if scene.snapshot.head(cluster).is_none() => Some(cluster),
        (_, batch) => batch.filter(|_| scene.snapshot.submitters(job).is_empty()),
    };
    let refusal = childless.and_then(|it| scene.snapshot.warning(it.meta())).map(|(cause, _)| cause);
    let refusal = refusal.filter(|it| it.kind.row().topic == CauseTopic::Refusal || it.kind == CauseKind::InvalidSpec);
    refusal.map(|it| scene.finding(Health::Blocked, it)).or_else(|| cluster::unnoticed_readiness(scene, cluster?))
}
