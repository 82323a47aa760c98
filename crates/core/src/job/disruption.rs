//! `rayward/disruption-retries`: an attempt that Kubernetes broke starts over at no cost to `backoffLimit`.

use std::time::Duration;

use super::record::Disruption;
use super::{Attempt, Job, JobCluster, Observed};
use crate::pass::Setback;
use crate::{Cause, CauseKind, Pass, RayPod, Role, Timestamp, time};

/// A driver that fails this soon after the loss of a worker is taken to have failed of it.
const ECHO: Duration = Duration::from_secs(120);
/// How much later than Ray we may hear of a lost worker.
const LAG: Duration = Duration::from_secs(30);

pub fn has_budget(job: &Job, attempt: &Attempt) -> bool {
    job.record.disruptions < job.options.disruption_retries && job.invalid.is_none() && job.can_repeat(attempt)
}

/// The loss of all that the job's own cluster has worked since the driver started.
pub fn setback(pass: &Pass, job: &Job, kind: CauseKind) -> Setback {
    let attempt = job.record.attempt.as_ref().filter(|attempt| !attempt.shared);
    let cluster = attempt.and(job.stored.ray_cluster_status.as_ref());
    let gpus = cluster.and_then(|cluster| cluster.desired_gpu).map_or(0.0, |gpus| gpus.as_f64().max(0.0));
    let worked =
        attempt.and_then(|it| it.start.as_ref()).map(|start| time::between(start.time, pass.now())).unwrap_or_default();
    Setback { cause: kind.reason(), lost_gpu_seconds: gpus * worked.as_secs_f64() }
}

/// Keeps the latest disruption of a worker in the record, since the pod will soon be gone.
pub fn note(pass: &mut Pass, job: &Job, cluster: &JobCluster) {
    if has_budget(job, cluster.attempt)
        && let Some(disruption) = unrecorded(pass, cluster)
    {
        job.amend_attempt(pass, disruption.message.clone(), |attempt| attempt.disruption = Some(disruption));
    }
}

/// The disruption that explains a driver's failure at `time`, if any.
pub fn behind_failure(pass: &mut Pass, seen: &Observed, time: Timestamp) -> Option<String> {
    let unrecorded = seen.cluster.as_ref().and_then(|cluster| unrecorded(pass, cluster));
    let latest = unrecorded.or_else(|| seen.attempt.disruption.clone())?;
    (time::between(latest.time, time) <= ECHO).then_some(latest.message)
}

/// The first worker that was killed or taken away shortly before the driver `failed`, and how. It only explains.
pub fn lost_worker(pass: &mut Pass, job: &Job, cluster: &JobCluster, failed: Timestamp) -> Option<String> {
    // An autoscaler deletes idle workers all the time.
    let (is_autoscaling, now) = (cluster.config(pass, job).is_autoscaling(), pass.now());
    let departed = pass.departed(&cluster.attempt.cluster).map(|(pod, left)| (pod, Some(left)));
    let present = cluster.workers(pass).into_iter().map(|pod| (pod, pod.meta().deleted.map(|time| time.min(now))));
    let since = cluster.attempt.start.as_ref()?.time;
    let is_near =
        |time: Timestamp| time >= since && time::between(time, failed) <= ECHO && time::between(failed, time) <= LAG;
    let loss = |(pod, deleted): (RayPod, Option<Timestamp>)| {
        let end = pod.termination(deleted.unwrap_or(now)).filter(|end| is_near(end.time));
        let (time, how) = match end {
            Some(end) if end.exit_code == Some(0) && pod.disruption.is_none() => return None,
            Some(end) => (end.time, Cause::from(&end)),
            None if is_autoscaling => return None,
            None => (deleted.filter(|it| is_near(*it))?, Cause::new(CauseKind::Terminating, "it was deleted")),
        };
        Some((time, format!("{} was lost ({how})", pod.title())))
    };
    present.chain(departed).filter(|(pod, _)| pod.role == Role::Worker).filter_map(loss).min().map(|(_, loss)| loss)
}

/// The latest disruption during this start, if it is later than the recorded one.
fn unrecorded(pass: &mut Pass, cluster: &JobCluster) -> Option<Disruption> {
    let attempt = cluster.attempt;
    let since =
        attempt.disruption.as_ref().map(|known| known.time).or(attempt.start.as_ref().map(|start| start.time))?;
    let departed = pass.departed(&attempt.cluster);
    let present = cluster.workers(pass).into_iter().map(|worker| (worker, worker.meta().deleted.unwrap_or(pass.now())));
    let disrupted = present.chain(departed).filter(|(pod, _)| pod.role == Role::Worker && pod.disruption.is_some());
    let (pod, time) = disrupted.map(|(pod, time)| (pod, time::whole_seconds(time))).max_by_key(|(_, time)| *time)?;
    let is_known = attempt.disruption.as_ref().is_some_and(|known| known.pod == pod.name() || time <= known.time);
    let message = format!("{} was lost ({})", pod.title(), pod.disruption.as_ref()?);
    (!is_known && time >= since).then(|| Disruption { pod: pod.name().to_owned(), message, time })
}
