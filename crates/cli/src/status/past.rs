//! A run from the history, on the same screen as a job that is still there.

use anyhow::Result;
use rayward_api::{AttemptStatus, JobStatus, RayJobStatus};
use rayward_core::history::{PodRecord, Record, Run, State, Timeline};
use rayward_core::{Cause, Kind};
use rayward_history::History;

use super::summary::{Health, Node, Past, Scene, Summary};
use super::{job, timeline};
use crate::snapshot::Snapshot;
use crate::words::{self, Hints};

/// More pods than this that did not die are counted, not listed.
const LISTED: usize = 12;
const DEATHS_TOLD: usize = 3;

pub fn health(state: State) -> Health {
    match state {
        State::Starting => Health::Working,
        State::Running => Health::Healthy,
        State::Succeeded => Health::Done,
        State::Failed => Health::Failed,
        State::Interrupted | State::Unknown => Health::Warning,
        State::Stopped | State::Suspended | State::Deleted => Health::Idle,
    }
}

/// For a table: why it failed, or what it waited for.
pub fn gist(run: &Run) -> &str {
    let is_news = run.timeline.driver_started.is_none() || matches!(run.state, State::Failed | State::Interrupted);
    job::without_log(&run.message)
        .lines()
        .next()
        .filter(|_| is_news && run.state != State::Succeeded)
        .unwrap_or_default()
}

/// With the other runs of its job as its attempts.
pub async fn read(history: &History, record: &Record, hints: &Hints) -> Result<Summary> {
    let Run { namespace, name, uid, timeline, .. } = &record.run;
    let runs = crate::past::runs_of(history, (namespace, name, uid), timeline.created).await?;
    Ok(Summary { attempts: runs.iter().map(attempt).collect(), ..summarise(record, hints) })
}

pub fn summarise(record: &Record, hints: &Hints) -> Summary {
    let Record { run, pods, events, log_tail, .. } = record;
    let scene = Scene { snapshot: &Snapshot::at(run.updated), hints };
    let mut summary = Summary {
        kind: Kind::RayJob.name(),
        namespace: run.namespace.clone(),
        name: run.name.clone(),
        user: run.user.clone(),
        created: run.timeline.created,
        exit_code: run.exit_code,
        children: pod_nodes(pods),
        timeline: spans(run),
        past: Some(Past { run: run.id.clone(), attempt: run.attempt, seconds: run.seconds(), events: events.clone() }),
        ..Summary::default()
    };
    let word = match run.state {
        State::Succeeded => "in",
        State::Starting | State::Running => "for",
        _ => "after",
    };
    summary.set(health(run.state), run.state.to_string(), format!("{word} {}", words::duration(run.length())));
    if matches!(run.state, State::Failed | State::Interrupted) {
        let job_status = if run.timeline.driver_started.is_some() { JobStatus::Failed } else { JobStatus::New };
        let (reason, message, job_id) = (run.reason.clone(), run.message.clone(), run.job_id.clone());
        let mut status = RayJobStatus { reason, message, job_id, job_status, ..RayJobStatus::default() };
        status.added.attempts.push(AttemptStatus { log_tail: log_tail.clone(), ..attempt(run) });
        job::failure(scene, None, &status, summary.health, &mut summary);
    }
    for pod in pods.iter().filter(|pod| !pod.reason.is_empty()).take(DEATHS_TOLD) {
        let how = Cause::classify(&pod.reason, format!("{}\n{}", pod.message, pod.last_words).trim_end());
        let message = format!("pod {} ended with {how}", pod.name);
        // A command about the pod would find it gone.
        summary.add(scene.finding(Health::Warning, Cause { message, ..how }));
    }
    summary
}

fn attempt(run: &Run) -> AttemptStatus {
    AttemptStatus {
        number: run.attempt.try_into().unwrap_or(i32::MAX),
        job_id: run.job_id.clone(),
        ray_cluster_name: run.cluster.clone(),
        cause: run.cause.clone(),
        start_time: run.timeline.began,
        end_time: run.timeline.ended,
        outcome: match run.state {
            State::Starting | State::Running => String::new(),
            State::Failed | State::Interrupted => run.reason.clone(),
            state => state.to_string(),
        },
        message: run.message.clone(),
        exit_code: run.exit_code,
        log_tail: String::new(),
    }
}

fn spans(run: &Run) -> Vec<super::summary::Span> {
    let Timeline { created, began, head_started, cluster_ready, driver_started, ended } = run.timeline;
    let before = if run.attempt > 1 { "earlier attempts" } else { "queued" };
    let mut marks = vec![(before, Some(began))];
    // A shared cluster, or one that a retry has kept, was there before the run.
    if head_started.is_some() || cluster_ready.is_some() || driver_started.is_none() {
        marks.extend([("head start", head_started), ("Ray start", cluster_ready)]);
    }
    marks.extend([("submission", driver_started), (timeline::RUNNING, driver_started.and(ended))]);
    timeline::spans(created, &marks, ended.unwrap_or(run.updated), !run.state.is_over())
}

fn pod_nodes(pods: &[PodRecord]) -> Vec<Node> {
    let mut pods: Vec<_> = pods.iter().collect();
    pods.sort_by_key(|pod| (pod.role != "head", pod.reason.is_empty(), pod.created));
    let node = |pod: &&PodRecord| {
        let (health, state) = match () {
            () if !pod.reason.is_empty() => (Health::Failed, pod.reason.as_str()),
            () if pod.node.is_empty() => (Health::Idle, "Unscheduled"),
            () => (Health::Idle, "Scheduled"),
        };
        let detail = if pod.node.is_empty() { String::new() } else { format!("on {}", pod.node) };
        Node {
            role: pod.role.clone(),
            name: pod.name.clone(),
            state: state.into(),
            health,
            detail,
            children: Vec::new(),
        }
    };
    let more = pods.len().checked_sub(LISTED).filter(|more| *more > 0);
    let rest = more.map(|more| Node {
        name: format!("and {}", words::count(more, "other pod")),
        health: Health::Idle,
        ..Node::default()
    });
    pods.iter().take(LISTED).map(node).chain(rest).collect()
}
