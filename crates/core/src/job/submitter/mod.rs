//! The submitter: a Job's pod or a sidecar of the head, which starts the driver and shows its log.
//!
//! Its fate matters only until Ray has the job.

mod request;
mod script;
mod shell;
mod template;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use self::request::{request_body, submission};
pub use self::template::{has_own_command, may_hide_value, pod_template, runs_our_script, sidecar};
use super::{Attempt, Failure, Job, JobCluster};
use crate::{Cause, CauseKind, Child, Container, Kind, Object, OnChange, Pass, RayPod, Timestamp, keys};

/// How long after the driver's end our own submitter gets to print the rest of the log.
const FLUSH_TIME: Duration = Duration::from_secs(12);
/// How long the Job controller gets to count a submitter that has exited.
const COUNT_TIME: Duration = Duration::from_secs(6);
/// An exit code of `helper.py`.
const RAY_UNREACHABLE: i32 = 4;
/// How often a failed submitter Job is replaced, for one start of the driver.
const REPLACEMENT_LIMIT: usize = 3;
/// KubeRay's limit for a sidecar that restarts in place.
const SIDECAR_RESTART_LIMIT: u32 = 2;

#[derive(Default)]
pub struct Submitter<'a> {
    job: Option<&'a Object>,
    /// Of this or an earlier Job, the newest last.
    pods: Vec<RayPod<'a>>,
    /// The head, if it has a submitter sidecar.
    host: Option<RayPod<'a>>,
}

/// A submitter that will do no more.
pub struct End {
    pub time: Timestamp,
    /// It was killed, or could not reach Ray. Nothing is wrong with the job.
    pub is_transient: bool,
    pub failure: Option<String>,
    last_words: Box<str>,
}

impl End {
    /// For a submitter that has ended while Ray has no job.
    pub fn as_failure(&self, job: &Job) -> Failure {
        let command = job.spec.and_then(template::own_command).map(|it| format!("; its command is `{it}`"));
        let Some(why) = &self.failure else {
            return Failure::app("the submitter finished without submitting a job under RAY_JOB_SUBMISSION_ID");
        };
        let message = format!("the job was never submitted: {why}{}\n{}", command.unwrap_or_default(), self.last_words);
        Failure::submission(message.trim_end())
    }
}

impl<'a> Submitter<'a> {
    /// The resource's submitter Job and its pods, whatever the mode.
    pub fn observe(pass: &mut Pass<'a>) -> Self {
        let meta = &pass.resource.meta;
        let named = pass.get(Kind::Job, &meta.name);
        let job = named.filter(|job| job.meta.is_owned_by(meta));
        let mut pods = RayPod::all(pass.children_of(Kind::SubmitterPod, Kind::Job, &meta.name));
        pods.retain(|pod| named.is_none_or(|named| job.is_some() || !pod.meta().is_owned_by(&named.meta)));
        // A restored pod has lost its Job for good, and the RayJob adopts it.
        pods.extend(RayPod::all(pass.owned(Kind::SubmitterPod)));
        pods.sort_by_key(|pod| pod.meta().created);
        Self { job, pods, host: None }
    }

    /// The Job of the attempt's current start. One of an earlier start is removed.
    pub fn of_start(pass: &mut Pass<'a>, attempt: &Attempt) -> Self {
        let submitter = Self::observe(pass);
        let number = attempt.start.as_ref().map(|start| start.number.to_string());
        // One without a number was made by KubeRay, for the attempt that we adopted.
        let is_stale = |job: &Object| {
            job.meta.annotation(keys::START).is_some_and(|it| Some(it) != number.as_deref())
                || job.meta.created < pass.resource.meta.created
        };
        if submitter.job.is_some_and(is_stale) || submitter.is_restored() {
            submitter.remove(pass, "it was made for an earlier start");
            return Self::default();
        }
        submitter
    }

    pub fn in_head(host: Option<RayPod<'a>>) -> Self {
        Self { host, ..Self::default() }
    }

    pub fn remains(&self) -> Cause {
        Cause::new(CauseKind::TearingDown, format!("waiting for {} to go", self.title()))
    }

    pub fn title(&self) -> String {
        self.pods.last().map_or_else(|| "the submitter Job".into(), RayPod::title)
    }

    /// The newest pod of the present Job.
    fn pod(&self) -> Option<RayPod<'a>> {
        let is_its = |pod: &RayPod| self.job.is_some_and(|job| pod.meta().is_owned_by(&job.meta));
        self.pods.iter().copied().filter(|pod| pod.meta().orphan.is_none()).rfind(is_its)
    }

    fn container(&self) -> Option<&'a Container> {
        self.host.and_then(|head| head.pod().submitter.as_deref()).or(self.pod().map(|pod| &pod.pod().main))
    }

    pub fn end(&self) -> Option<End> {
        let last_exit = self.container().and_then(|it| it.exit.as_deref().or(it.previous_exit.as_deref()));
        let place = self.host.map(|head| format!("the submitter in {}", head.title())).unwrap_or_else(|| self.title());
        let failure =
            last_exit.filter(|exit| exit.code != 0).map(|exit| format!("{place} exited with code {}", exit.code));
        let last_words = last_exit.map(|exit| exit.last_words.clone()).unwrap_or_default();
        let is_transient = last_exit.is_none_or(|exit| exit.code == RAY_UNREACHABLE || exit.code > 128)
            && last_exit.is_none_or(|exit| exit.reason != CauseKind::OutOfMemory.reason());
        let job = self.job.filter(|job| job.meta.deleted.is_none()).and_then(Object::batch_job);
        if let Some((job, time)) = job.and_then(|job| Some((job, job.finished?))) {
            let detail = failure.map(|failure| format!(" ({failure})")).unwrap_or_default();
            return Some(End {
                time,
                last_words,
                is_transient: is_transient && job.failure.is_some(),
                failure: job.failure.as_ref().map(|why| format!("the submitter Job failed: {why}{detail}")),
            });
        }
        let (container, exit) = self.container().zip(last_exit)?;
        let is_final = match (self.host, self.pod().filter(|_| job.is_some())) {
            (Some(_), _) if container.restarts > 0 && exit.code != 0 => container.restarts >= SIDECAR_RESTART_LIMIT,
            (Some(_), _) => container.exit.is_some(),
            (None, Some(pod)) if exit.code == 0 => pod.main.exit.is_some(),
            // While another container keeps the pod running, the Job controller will never replace it.
            (None, Some(pod)) => pod.died && pod.outlives_main && !pod.is_terminating(),
            (None, None) => false,
        };
        is_final.then(|| End { time: exit.time.unwrap_or_default(), is_transient, failure, last_words })
    }

    /// Whether the job's end waits for the submitter, after the driver `ended`.
    pub fn is_flushing(&self, pass: &mut Pass, ended: Timestamp, failed: bool) -> bool {
        let is_counted = self.job.and_then(Object::batch_job).is_none_or(|job| job.finished.is_some());
        match self.end() {
            // After a failure, people look at the Job to tell the submitter's fault from the program's.
            Some(end) => {
                failed && !is_counted && !pass.elapsed(end.time, COUNT_TIME) && !pass.elapsed(ended, FLUSH_TIME)
            }
            None if self.job.is_none() && self.host.is_none_or(|head| !head.is_live()) => false,
            // A user's own command, or the rest of an entrypoint in a sidecar, may have work to do after the driver.
            None if self.runs_users_command() => !pass.elapsed(ended, pass.config.transition_grace),
            None => !pass.elapsed(ended, FLUSH_TIME),
        }
    }

    fn runs_users_command(&self) -> bool {
        let only_follows = self.job.is_some_and(|job| job.meta.annotation(keys::SCRIPT) == Some(template::PLAIN));
        !only_follows && self.is_running()
    }

    pub fn is_running(&self) -> bool {
        self.container().is_some_and(|container| container.running_since.is_some())
    }

    /// Makes the Job if there is none. Returns what the RayJob waits for.
    pub fn ensure(&self, pass: &mut Pass, job: &Job, cluster: &JobCluster) -> Cause {
        if self.job.is_some() {
            return self.progress(pass);
        }
        // A user's own command submits whenever it runs, so two must not run at once.
        if !template::runs_our_script(job) && self.has_pods(pass) {
            return Cause::starting(format!("waiting for {} to go", self.title()));
        }
        let created = template::batch_job(pass, job, cluster).map(|object| {
            pass.ensure(Child { kind: Kind::Job, noun: "RayJobSubmitter", object, on_change: OnChange::Keep }).problem()
        });
        created.unwrap_or_else(Some).unwrap_or_else(|| Cause::starting("creating the submitter Job"))
    }

    pub fn progress(&self, pass: &mut Pass) -> Cause {
        match (self.pod().or(self.host), self.job) {
            (Some(pod), _) if self.is_running() => Cause::starting(format!("{} is submitting the job", pod.title())),
            (Some(pod), _) if pod.main.exit.as_ref().is_some_and(|exit| exit.code == 0) => {
                Cause::starting("the submitter has exited")
            }
            (Some(pod), _) => pod.explain(pass),
            (None, Some(job)) => {
                let waiting = format!("submitter Job {} has no pod", job.meta.name);
                match crate::pass::latest_warning(pass, &job.meta) {
                    Some(warning) => warning.clone().reword(|why| format!("{waiting}: {why}")),
                    None => Cause::starting(waiting),
                }
            }
            (None, None) => Cause::starting("waiting for the submitter"),
        }
    }

    /// Clears a failed Job of ours away for a new one, which is safe at any time. Returns whether it may still.
    pub fn replace(&self, pass: &mut Pass, job: &Job, attempt: &Attempt) -> bool {
        let (Some(failed), Some(start)) = (self.job.filter(|_| template::runs_our_script(job)), &attempt.start) else {
            return false;
        };
        if start.failed_submitters.contains(&failed.meta.uid) {
            self.remove(pass, "it has failed");
        } else if start.failed_submitters.len() < REPLACEMENT_LIMIT {
            job.amend_attempt(pass, "the submitter has failed, and is replaced", |attempt| {
                attempt.start.get_or_insert_default().failed_submitters.push(failed.meta.uid.clone());
            });
        } else {
            return false;
        }
        true
    }

    /// Whether the Job came back from a backup. It would run again, though its start is over.
    pub fn is_restored(&self) -> bool {
        self.job.is_some_and(|job| job.meta.label(keys::RESTORE).is_some())
    }

    pub fn exists(&self) -> bool {
        self.job.is_some()
    }

    /// Whether it is our own script, which never submits to a head that it was not made for.
    pub fn is_ours(&self) -> bool {
        self.job.is_some_and(|job| job.meta.annotation(keys::SCRIPT).is_some())
    }

    /// Deletes the Job. Returns whether it or a pod is still there.
    pub fn remove(&self, pass: &mut Pass, why: &str) -> bool {
        if let Some(job) = self.job.filter(|job| job.meta.deleted.is_none()) {
            pass.delete(job, why).event("RayJobSubmitter");
        }
        self.job.is_some() || self.has_pods(pass)
    }

    /// Deletes a Job that could still submit. One that has ended stays, for its log. Returns whether one still could.
    pub fn withdraw(&self, pass: &mut Pass) -> bool {
        self.end().is_none() && self.remove(pass, "the job has ended before it was submitted")
    }

    pub fn has_pods(&self, pass: &mut Pass) -> bool {
        self.pods.iter().any(|pod| !pod.is_finished() && !pod.is_given_up(pass))
    }
}
