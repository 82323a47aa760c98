//! Hands a job's run to the history store, and keeps its head until the store has the log.
//!
//! The store decides how long that may take, and goes on by itself with what it has been told.

use std::time::Duration;

use rayward_api::JobStatus;

use super::submitter::may_hide_value;
use super::{Attempt, Job, JobCluster, Reply, driver, run};
use crate::history::{Figures, HistoryCall, HistoryReply, Keep, Kept, LogSource};
use crate::ray::{RayCall, RayReply};
use crate::{Cause, CauseKind, Pass, report, time};

pub const HISTORY_BEHIND: &str = "HistoryBehind";
const POLL: Duration = Duration::from_secs(5);
/// While the clean-up waits. The store holds its answer back for a while, and gives it as soon as it is settled.
const QUICK_POLL: Duration = Duration::from_millis(200);
/// After a restart, the jobs that ended earlier than this are not looked up in the store again.
const RECENT: Duration = Duration::from_secs(3600);

pub fn keep(pass: &mut Pass, job: &mut Job) {
    let trouble = ask(pass, job, false).and_then(|kept| kept.trouble);
    let cause =
        trouble.map(|why| Cause::new(CauseKind::HistoryBehind, format!("its history is not stored yet: {why}")));
    report::alert(pass, &mut job.status.added.conditions, HISTORY_BEHIND, cause.as_ref());
}

/// Whether the run's head, or the RayJob, may go. The answer causes a pass.
pub fn is_settled(pass: &mut Pass, job: &Job) -> bool {
    ask(pass, job, true).is_none_or(|kept| kept.is_settled)
}

/// `None` if there is nothing to keep.
fn ask(pass: &mut Pass, job: &Job, is_last: bool) -> Option<Kept> {
    let attempt = job.attempt().filter(|_| pass.config.history)?;
    let cluster = JobCluster::find(pass, attempt);
    let record = run::describe(pass, job, attempt, cluster.as_ref())?;
    let topic = format!("history {}", record.run.id);
    let kept = match pass.recall_history(&topic) {
        Some(HistoryReply::Kept(kept)) => kept.clone(),
        _ => Kept::default(),
    };
    let holds = record.holds != Figures::default();
    let is_old = job.stored.end_time.is_some_and(|end| time::between(end, pass.now()) > RECENT);
    // Its head is the last place that has its log, however long the operator was away.
    if is_old && !holds && kept.trouble.is_none() && (attempt.shared || cluster.is_none()) {
        return None;
    }
    // The next head will have another log under the same id.
    let is_lost = attempt.loss.as_ref().is_some_and(|loss| !loss.new_cluster);
    let cluster_spec = cluster.as_ref().filter(|_| attempt.shared).and_then(|it| it.object.raw("spec")).map(Into::into);
    let hidden_lines =
        job.spec.filter(|spec| may_hide_value(spec)).map_or(0, |spec| spec.entrypoint.trim().lines().count());
    let log = match cluster.filter(|_| !is_lost && attempt.start.is_some()) {
        None if attempt.start.is_none() && !is_last => LogSource::Unknown,
        Some(_) if kept.is_settled || (job.stored.job_status == JobStatus::New && !is_last) => LogSource::Unknown,
        Some(cluster) => find_log(pass, job, attempt, &cluster),
        None => LogSource::Nowhere,
    };
    let every = match kept.is_settled {
        false if is_last => Some(QUICK_POLL),
        true if kept.trouble.is_none() && !holds => None,
        _ => Some(POLL),
    };
    let (spec, annotations) =
        (pass.resource.raw("spec").unwrap_or("{}").into(), pass.resource.meta.annotations.clone());
    let keep = Keep { record, spec, cluster_spec, hidden_lines, annotations, log, is_last: is_last || is_lost };
    pass.ask_history(&topic, HistoryCall::Keep(keep.into()), "", every);
    Some(kept)
}

/// Asking Ray finds the address and the token that work.
fn find_log(pass: &mut Pass, job: &Job, attempt: &Attempt, cluster: &JobCluster) -> LogSource {
    let topic = driver::topic("log's source", attempt);
    let every = pass.last_exchange(&topic).is_none_or(|(_, reply)| reply.is_err()).then_some(driver::CALL_RETRY);
    let (call, is_seen) = (RayCall::Job { id: job.stored.job_id.clone() }, job.stored.job_status != JobStatus::New);
    let has_no_log = !is_seen || job.was_stopped_unseen();
    match (driver::ask(pass, job, cluster, (&topic, call), is_seen, every), pass.last_exchange(&topic)) {
        (Reply::Answered(RayReply::Job(_)), Some((request, _))) => LogSource::Head(request.endpoint.clone()),
        (Reply::Answered(_), _) => LogSource::Nowhere,
        _ if cluster.head.is_none_or(|head| head.is_dead() || (has_no_log && head.ip.is_none())) => LogSource::Nowhere,
        _ => LogSource::Unknown,
    }
}
