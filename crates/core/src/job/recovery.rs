//! Leads from a recorded loss of the driver to its next start.

use std::time::Duration;

use rayward_api::{DeploymentStatus, RayJobSpec};

use super::ending::{self, Failure};
use super::head_loss::EVENT;
use super::record::{Attempt, Loss};
use super::site::{self, Site};
use super::submitter::Submitter;
use super::{Job, provision};
use crate::member::{GIVE_UP_AFTER, Member};
use crate::pass::Pass;
use crate::{Cause, Kind, Role};

/// A raylet that has lost its GCS exits within a minute, and takes its driver with it.
const ORPHAN_LIFE: Duration = Duration::from_secs(75);

pub fn plan(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: Option<&Site>, loss: &Loss) {
    job.note_loss(pass, attempt, loss);
    if loss.new_cluster {
        return job.enter(DeploymentStatus::Initializing, "", loss.message.clone());
    }
    if job.wants_suspension() {
        return ending::suspend(pass, job);
    }
    if let Some(failure) = ending::missed_deadline(pass, job, false) {
        return ending::fail(pass, job, attempt, None, failure);
    }
    let is_stuck = |head: Member| !head.is_finished() && head.is_overdue(pass, GIVE_UP_AFTER);
    if !attempt.shared && site.and_then(|site| site.head).is_some_and(is_stuck) {
        let loss = Loss { new_cluster: true, ..loss.clone() };
        return job.amend_attempt(pass, "the lost head does not go, so the job moves", |it| it.loss = Some(loss));
    }
    let submitter = Submitter::observe(pass);
    let submitter_remains = submitter.remove(pass, "it was made for the head that was lost");
    let waiting = match site {
        _ if let Some(invalid) = &job.invalid => invalid.clone(),
        None => site::create(pass, job, attempt),
        Some(site) if !site.is_ready() => site.waiting(),
        Some(_) if submitter_remains => Cause::new(EVENT, format!("waiting for {} to go", submitter.title())),
        Some(site) if let Some(worker) = possible_host(pass, job, site, loss) => {
            Cause::new(EVENT, format!("waiting for {}, on which the last driver may still run", worker.title()))
        }
        // The end of the last start is stored before the next one is authorised.
        Some(_) if job.has_unsaved_history() => return,
        Some(site) => return provision::authorise_when_reachable(pass, job, attempt, site, loss.cause()),
    };
    let message = format!("{}; the driver will start again: {}", loss.message, waiting.message);
    if ending::has_waited_too_long(pass, loss.time) {
        let message = format!("{}, and no new head was ready in time: {}", loss.message, waiting.message);
        return ending::fail(pass, job, attempt, None, Failure::app(message));
    }
    job.wait_for(pass, Cause::new(EVENT, message));
}

impl Job<'_> {
    pub fn note_loss(&mut self, pass: &mut Pass, attempt: &Attempt, loss: &Loss) {
        pass.warn(loss.outcome(), format!("{}; the driver will start again", loss.message));
        self.open_history(attempt);
        self.close_history(loss.time, loss.outcome(), &loss.message, None, String::new());
        (self.status.job_status, self.status.ray_job_info) = Default::default();
    }
}

/// A driver that asks for resources may run on a worker, and outlive its head for a while.
fn possible_host<'a>(pass: &mut Pass<'a>, job: &Job, site: &Site, loss: &Loss) -> Option<Member<'a>> {
    let asks = |spec: &RayJobSpec| {
        let amounts = [spec.entrypoint_num_cpus, spec.entrypoint_num_gpus];
        amounts.into_iter().flatten().any(|amount| amount > 0.0) || !spec.entrypoint_resources.is_empty()
    };
    let head_start = site.head.and_then(|head| head.main.running_since).unwrap_or(loss.time).min(loss.time);
    let is_older = |worker: &Member| worker.main.running_since.is_some_and(|since| since <= head_start);
    let pods = Member::all(pass.children_of(Kind::Pod, Kind::RayCluster, &site.object.meta.name));
    let host = pods.into_iter().find(|pod| pod.role == Role::Worker && is_older(pod));
    host.filter(|_| job.spec.is_none_or(asks) && !pass.elapsed(loss.time, ORPHAN_LIFE))
}
