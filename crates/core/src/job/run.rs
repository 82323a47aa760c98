//! `Running`: gets the authorised start made, and follows the driver to its end. Ray's answer decides.

use std::time::Duration;

use rayward_api::{JobStatus, SubmissionMode};

use super::driver::{self, Reachability};
use super::ending::{self, Failure};
use super::record::{Attempt, Start};
use super::site::{self, Site};
use super::submitter::{self, Submitter};
use super::{Job, head_loss, recovery};
use crate::member::STARTING;
use crate::pass::Pass;
use crate::ray::{JobInfo, RayError, RayReply};
use crate::{Cause, text, time};

/// A submitter that is killed may leave a request behind that has yet to reach Ray.
const LAST_REQUEST: Duration = Duration::from_secs(2);

pub fn plan(pass: &mut Pass, job: &mut Job, attempt: &Attempt) {
    let site = Site::find(pass, attempt);
    let site = site.as_ref();
    job.mirror(site);
    let Some(start) = &attempt.start else {
        return job.authorise(pass, attempt.cause.clone(), site.and_then(|site| site.head), None);
    };
    if let Some(loss) = &attempt.loss {
        // A question that was on its way as the head went may yet bring the driver's success.
        match driver::reported_end(pass, attempt) {
            Some(end) if end.status == JobStatus::Succeeded => {}
            _ if job.stored.job_status == JobStatus::Succeeded => {}
            _ if driver::is_looking(pass, attempt) => return,
            _ => return recovery::plan(pass, job, attempt, site, loss),
        }
    }
    job.open_history(attempt);
    if let Some(site) = site.filter(|site| !attempt.shared && site.object.meta.deleted.is_none()) {
        site::expose(pass, job, site);
    }
    let submitter = Submitter::of(pass, attempt, site);
    let end = driver::reported_end(pass, attempt).filter(|end| !head_loss::explains(attempt, site, end));
    if end.is_some_and(|end| is_of_suspended_start(job, attempt, start, end)) {
        let message = format!(
            "the job was stopped for a suspension, and Ray runs an id such as {:?} only once",
            job.stored.job_id
        );
        return ending::fail(pass, job, attempt, None, Failure::submission(message));
    }
    if end.is_some() || job.stored.job_status.is_terminal() {
        return ending::conclude(pass, job, attempt, site, &submitter, end);
    }
    // A sidecar's driver starts without the workers, and KubeRay's deadline waits for those.
    let is_starting = attempt.mode == SubmissionMode::Sidecar && site.is_some_and(|site| site.is_starting(pass));
    let deadline = ending::missed_deadline(pass, job, is_starting);
    let submitter_end = submitter.end().filter(|end| pass.elapsed(end.time, LAST_REQUEST));
    let submitted = matches!(pass.recall_ray(driver::SUBMIT), Some(Ok(_)));
    // Each of these may end the attempt or calls for a quick look, so each needs a newer answer.
    let occasions = [deadline.is_some(), job.wants_suspension(), submitter_end.is_some(), submitted];
    let occasion = occasions.into_iter().fold(0, |bits, set| bits << 1 | u64::from(set));
    let reply = match site.map(|site| driver::look(pass, job, attempt, site, occasion)) {
        Some(Reachability::Pending) => return,
        Some(Reachability::Answered(reply)) => Ok(reply),
        Some(Reachability::Unreachable(cause)) => Err(cause),
        None => Err(Cause::new("RayClusterNotFound", format!("RayCluster {} does not exist", attempt.cluster))),
    };
    if job.wants_suspension() {
        return ending::suspend(pass, job);
    }
    // The driver may have succeeded while the operator was away, so one failed call does not settle it.
    if let Some(failure) = deadline.filter(|_| reply.is_ok() || pass.has_watched_for(ending::SECOND_OPINION)) {
        return ending::fail(pass, job, attempt, site.filter(|_| reply.is_ok()), failure);
    }
    if let Some(loss) = head_loss::detect(pass, job, attempt, site, reply.as_ref().ok().copied()) {
        return head_loss::decide(pass, job, attempt, loss);
    }
    match (reply, site) {
        (Ok(RayReply::Job(info)), Some(site)) => follow(pass, job, attempt, site, &submitter, info),
        (Ok(RayReply::NoJob { session }), Some(site)) => match (submitter_end, job.stored.job_status) {
            (Some(end), JobStatus::New) if end.is_innocent && submitter.replace(pass, job, attempt) => {}
            (Some(end), JobStatus::New) => ending::fail(pass, job, attempt, None, end.into_failure()),
            (None, JobStatus::New) => submit(pass, job, attempt, start, site, &submitter, session),
            _ => ending::fail(pass, job, attempt, None, Failure::app("Ray no longer knows the job")),
        },
        (Err(cause), _) => ending::endure_silence(pass, job, attempt, cause),
        _ => {}
    }
}

impl Job<'_> {
    /// Takes what Ray says into the status.
    pub fn copy_from_ray(&mut self, pass: &Pass, info: &JobInfo) {
        self.clear_obstacles();
        self.status.job_status = info.status;
        self.status.message =
            text::head(&driver::without_entrypoint(self, &info.message), crate::report::MESSAGE_LIMIT);
        self.status.ray_job_info.start_time = info.start_time.map(time::whole_seconds);
        if info.status.is_terminal() && self.status.ray_job_info.end_time.is_none() {
            // Waits are counted from it, so it is never absent or in the future.
            self.status.ray_job_info.end_time =
                Some(info.end_time.map_or(pass.now(), time::whole_seconds).min(pass.now()));
        }
    }
}

/// A shared cluster keeps the record of the driver that a suspension stopped, and `spec.jobId` leads back to it.
fn is_of_suspended_start(job: &Job, attempt: &Attempt, start: &Start, end: &JobInfo) -> bool {
    let is_users_id = job.spec.is_none_or(|spec| !spec.job_id.is_empty());
    let is_first_answer = job.stored.job_status == JobStatus::New;
    attempt.shared && start.number > 1 && is_users_id && is_first_answer && end.status == JobStatus::Stopped
}

fn follow(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: &Site, submitter: &Submitter, info: &JobInfo) {
    job.copy_from_ray(pass, info);
    let follower = submitter.keep_following(pass, job, attempt, site);
    let known = [site.obstacle(), follower].into_iter().flatten().find(|cause| cause.reason != STARTING);
    if let Some(trouble) = known.or_else(|| site.obstacle().filter(|_| site.has_lingering_worker(pass))) {
        job.wait_for(pass, trouble);
    }
    head_loss::watch(pass, job, attempt, site, info);
}

/// Ray does not have the job, and has not had it.
fn submit(
    pass: &mut Pass,
    job: &mut Job,
    attempt: &Attempt,
    start: &Start,
    site: &Site,
    submitter: &Submitter,
    session: &str,
) {
    let id = &job.stored.job_id;
    let waiting = match (attempt.mode, &start.session) {
        (SubmissionMode::Sidecar, _) => submitter.progress(pass),
        (SubmissionMode::Interactive, _) => {
            // `kubectl ray job submit` sets the id first, and may upload for a while.
            let patience = pass.config.status_check_timeout;
            if pass.elapsed(start.time, patience) {
                let message = format!("Ray has no job {id:?}, {}s after spec.jobId was set", patience.as_secs());
                return ending::fail(pass, job, attempt, None, Failure::submission(message));
            }
            Cause::new(STARTING, format!("waiting for a job {id:?} to be submitted to Ray"))
        }
        (_, None) => {
            let start = Start { session: Some(session.to_owned()), ..start.clone() };
            return job.amend_attempt(pass, "tie the start to this head", |attempt| attempt.start = Some(start));
        }
        _ if let Some(invalid) = job.invalid.clone().filter(|_| !submitter.exists()) => invalid,
        (SubmissionMode::Http, _) if job.spec.is_some_and(|spec| spec.entrypoint.trim().is_empty()) => {
            // Ray would run it, and call it a success.
            let failure = Failure::submission("spec.entrypoint is empty, so there is nothing to run");
            return ending::fail(pass, job, attempt, None, Failure { retryable: false, ..failure });
        }
        (SubmissionMode::K8sJob, Some(_)) => submitter.ensure(pass, job, attempt, site),
        (SubmissionMode::Http, Some(session)) => match submitter::request_body(job) {
            Ok(body) => return post(pass, job, attempt, site, session, &body),
            Err(invalid) => invalid,
        },
    };
    let trouble = site.obstacle().filter(|trouble| waiting.reason == STARTING && trouble.reason != STARTING);
    job.wait_for(pass, trouble.unwrap_or(waiting));
}

fn post(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: &Site, session: &str, body: &str) {
    match driver::submit(pass, job, site, session, body) {
        Reachability::Unreachable(cause) => match pass.recall_ray(driver::SUBMIT) {
            Some(Err(RayError::Refused { status: 400 | 413, message })) => {
                ending::fail(pass, job, attempt, None, Failure::submission(format!("Ray rejected the job: {message}")));
            }
            _ => ending::endure_silence(pass, job, attempt, cause),
        },
        Reachability::Answered(_) => job.clear_obstacles(),
        Reachability::Pending => {}
    }
}
