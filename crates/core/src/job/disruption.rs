//! `rayward/disruption-retries`: an attempt that Kubernetes broke starts over at no cost to `backoffLimit`.

use std::time::Duration;

use rayward_api::SubmissionMode;

use super::Job;
use super::record::{Attempt, Disruption, Loss};
use super::site::Site;
use crate::Role;
use crate::member::Member;
use crate::pass::{Milestone, Pass, Setback};
use crate::time::{self, Timestamp};

/// A driver that fails this soon after the loss of a worker is taken to have failed of it.
const ECHO: Duration = Duration::from_secs(120);

pub fn has_budget(job: &Job, attempt: &Attempt) -> bool {
    job.record.disruptions < job.options.disruption_retries
        && job.invalid.is_none()
        && !attempt.shared
        && attempt.mode != SubmissionMode::Interactive
}

/// Records a restart for a disruption, if the job has one left. Returns whether it does.
pub fn restart(pass: &mut Pass, job: &Job, attempt: &Attempt, message: &str) -> bool {
    let allowed = has_budget(job, attempt);
    if allowed {
        let loss = Loss { message: message.to_owned(), time: pass.now(), new_cluster: true, disruption: true };
        pass.note_milestone(Milestone::Restarted(setback(pass, job, attempt, loss.outcome())));
        job.amend(pass, format!("{message}; the job starts over"), |record| {
            record.disruptions += 1;
            record.attempt.get_or_insert_default().loss = Some(loss);
        });
    }
    allowed
}

/// The loss of all that the job's own cluster has worked since the driver started.
pub fn setback(pass: &Pass, job: &Job, attempt: &Attempt, cause: &'static str) -> Setback {
    let cluster = job.stored.ray_cluster_status.as_ref().filter(|_| !attempt.shared);
    let gpus = cluster.and_then(|cluster| cluster.desired_gpu).map_or(0.0, |gpus| gpus.as_f64().max(0.0));
    let worked = attempt.start.as_ref().map(|start| time::between(start.time, pass.now())).unwrap_or_default();
    Setback { cause, lost_gpu_seconds: gpus * worked.as_secs_f64() }
}

/// Keeps the latest disruption of a worker in the record, since the pod will soon be gone.
pub fn note(pass: &mut Pass, job: &Job, attempt: &Attempt, site: &Site) {
    if has_budget(job, attempt)
        && let Some(disruption) = unrecorded(pass, attempt, site)
    {
        job.amend_attempt(pass, disruption.message.clone(), |attempt| attempt.disruption = Some(disruption));
    }
}

/// The disruption that explains a driver's failure at `time`, if any.
pub fn behind_failure(pass: &mut Pass, attempt: &Attempt, site: Option<&Site>, time: Timestamp) -> Option<String> {
    let latest = site.and_then(|site| unrecorded(pass, attempt, site)).or_else(|| attempt.disruption.clone())?;
    (time::between(latest.time, time) <= ECHO).then_some(latest.message)
}

/// The latest disruption during this start, if it is later than the recorded one.
fn unrecorded(pass: &mut Pass, attempt: &Attempt, site: &Site) -> Option<Disruption> {
    let since =
        attempt.disruption.as_ref().map(|known| known.time).or(attempt.start.as_ref().map(|start| start.time))?;
    let departed = pass.departed(&attempt.cluster).iter().filter_map(|gone| Some((Member::of(&gone.pod)?, gone.time)));
    let present = site.workers(pass).into_iter().map(|worker| (worker, worker.meta().deleted.unwrap_or(pass.now())));
    let disrupted = present.chain(departed).filter(|(pod, _)| pod.role == Role::Worker && pod.disruption.is_some());
    let (pod, time) = disrupted.map(|(pod, time)| (pod, time::whole_seconds(time))).max_by_key(|(_, time)| *time)?;
    let is_known = attempt.disruption.as_ref().is_some_and(|known| known.pod == pod.name() || time <= known.time);
    let message = format!("{} was lost ({})", pod.title(), pod.disruption.as_ref()?);
    (!is_known && time >= since).then(|| Disruption { pod: pod.name().to_owned(), message, time })
}
