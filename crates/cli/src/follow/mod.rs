//! Follows a RayJob to its end, over retries, lost heads and broken connections. `submit` and `logs -f` share this.

pub mod kept;
pub mod log;
pub mod progress;
mod transcript;

use std::time::Duration;

use anyhow::{Result, bail};
use rayward_api::{JobStatus, RayJobStatus};
use rayward_core::ray::JobInfo;
use rayward_core::time::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

use self::log::Log;
use self::progress::Progress;
use crate::dashboard::{Dashboard, denial};
use crate::snapshot::{Item, Snapshot};
use crate::status::summary::{Health, OPERATOR_PATIENCE, Scene, Summary, has_ended};
use crate::words::Hints;
use crate::{ApiError, Client, Tone, gather};

pub const PACE: Duration = Duration::from_secs(1);
/// A head that starts or dies is silent for less than this.
const RAY_PATIENCE: Duration = Duration::from_secs(30);

pub struct Follower<'a> {
    client: &'a Client,
    hints: &'a Hints,
    job: Item,
    pub progress: Progress,
    log: Log,
    /// Identifies the driver of this log by id and start time, because a new head reuses the id.
    driver: Option<(String, Option<Timestamp>)>,
    dashboard: Option<Dashboard>,
    /// Since when every question to Ray has failed.
    silent_since: Option<Instant>,
}

/// The job at one moment.
pub struct Look {
    pub job: Item,
    pub status: RayJobStatus,
    pub snapshot: Snapshot,
    pub summary: Summary,
}

impl<'a> Follower<'a> {
    pub fn new(client: &'a Client, hints: &'a Hints, job: Item, progress: Progress, log: Log) -> Self {
        Self { client, hints, job, progress, log, driver: None, dashboard: None, silent_since: None }
    }

    /// Reads the job and reports its progress. It retries while the API server is unavailable.
    pub async fn look(&mut self) -> Result<Look> {
        loop {
            match self.read().await {
                Ok(Some(look)) => {
                    if !has_ended(&look.status) {
                        self.progress
                            .show(&look.summary, self.driver.is_some() || look.status.job_status != JobStatus::New);
                    }
                    return Ok(look);
                }
                Ok(None) => bail!("{} has been deleted", self.job.reference()),
                Err(error) if error.is_passing() => self.progress.warn_once(&format!("{error}; trying again")),
                Err(error) => return Err(error.into()),
            }
            sleep(PACE).await;
        }
    }

    async fn read(&self) -> Result<Option<Look>, ApiError> {
        let Some(job) = gather::refresh(self.client, &self.job).await? else { return Ok(None) };
        let (status, mut snapshot): (RayJobStatus, _) = (job.status(), gather::family(self.client, &job).await?);
        if status.job_status == JobStatus::New {
            gather::events(self.client, &mut snapshot, &job).await;
        }
        let summary = Scene { snapshot: &snapshot, hints: self.hints }.summarise(&job);
        Ok(Some(Look { job, status, snapshot, summary }))
    }

    /// Prints the log, and returns how the job ended.
    pub async fn follow_to_end(&mut self) -> Result<Summary> {
        let (mut answer, mut ended): (Option<JobInfo>, Option<Instant>) = (None, None);
        loop {
            let look = match (self.look().await, &answer) {
                // A job may delete itself the moment that it ends.
                (Err(_), Some(answer)) if answer.status.is_terminal() => return Ok(self.by_rays_word(answer)),
                (Err(error), _) => return self.last_word().await?.ok_or(error),
                (Ok(look), _) => look,
            };
            let (id, deadline) = (&look.status.job_id, Instant::now() + PACE);
            if let Some((earlier, _)) = self.driver.as_ref().filter(|(it, _)| it != id && !self.log.is_complete)
                && !self.log.complete_from_history(self.client, &look.job, earlier).await?
            {
                self.log.complete_from(kept::tail(&look.status, earlier).as_slice())?;
            }
            answer = self.ask(&look).await;
            if let (Some(answer), Some(dashboard)) = (&answer, &self.dashboard) {
                self.progress.say(&[]);
                let driver = Some((id.clone(), answer.start_time));
                if self.driver.is_some() && self.driver != driver {
                    self.log.end_line();
                    self.progress.say(&[Tone::Warning.of("The driver has started again. Its new log follows.")]);
                    self.log = Log::default();
                }
                self.driver = driver;
                if !answer.status.is_terminal() && !has_ended(&look.status) {
                    self.log.follow(dashboard, id, deadline).await?;
                } else if !self.log.is_complete {
                    self.log.is_complete = self.log.read(dashboard, id, true).await?.is_ok();
                }
            }
            if has_ended(&look.status) {
                return self.conclude(look, answer).await;
            }
            let unnoticed =
                answer.as_ref().filter(|it| it.status.is_terminal() && !look.status.job_status.is_terminal());
            ended = unnoticed.map(|_| ended.unwrap_or_else(Instant::now));
            if let Some(answer) =
                unnoticed.filter(|_| ended.is_some_and(|it| it.elapsed().as_secs() > OPERATOR_PATIENCE))
            {
                self.progress.warn_once("The operator has not noticed that the driver ended. This is Ray's word.");
                return Ok(self.by_rays_word(answer));
            }
            sleep_until(deadline).await;
        }
    }

    /// The head stays up briefly after the job ends, so it may still report the driver's result.
    async fn last_word(&mut self) -> Result<Option<Summary>> {
        let (Some(dashboard), Some((id, _))) = (&self.dashboard, &self.driver) else { return Ok(None) };
        let is_own_end = |it: &JobInfo| matches!(it.status, JobStatus::Succeeded | JobStatus::Failed);
        let Some(answer) = dashboard.job(id).await.ok().flatten().filter(is_own_end) else { return Ok(None) };
        // The result stands without the log's end.
        let _ = self.log.read(dashboard, id, true).await?;
        Ok(Some(self.by_rays_word(&answer)))
    }

    /// What Ray says of the driver, if it has it and can be asked.
    async fn ask(&mut self, look: &Look) -> Option<JobInfo> {
        let head = look.snapshot.cluster_of(&look.job).and_then(|cluster| look.snapshot.head(cluster))?;
        let id = Some(&look.status.job_id).filter(|id| !id.is_empty() && !look.status.dashboard_url.is_empty())?;
        if self.dashboard.as_ref().is_none_or(|known| known.endpoint.pod != head.name()) {
            self.dashboard = Dashboard::of(self.client, &look.snapshot, &look.job).await;
        }
        let reply = self.dashboard.as_ref()?.job(id).await;
        self.silent_since = reply.is_err().then(|| self.silent_since.unwrap_or_else(Instant::now));
        reply.unwrap_or_else(|error| {
            // The operator may reach a head that the API server's proxy cannot. The status then shows no problem.
            let is_lasting = self.silent_since.is_some_and(|since| since.elapsed() > RAY_PATIENCE);
            if let Some(why) = denial(&error).or_else(|| is_lasting.then(|| error.to_string())) {
                self.progress
                    .warn_once(&format!("The log cannot be followed: {why}. What is kept of it comes at the end."));
            }
            self.dashboard = None;
            None
        })
    }

    async fn conclude(&mut self, look: Look, answer: Option<JobInfo>) -> Result<Summary> {
        self.progress.say(&[]);
        if !self.log.is_complete && !self.log.complete_from_history(self.client, &look.job, &look.status.job_id).await?
        {
            let copies = kept::copies(self.client, &look.snapshot, &look.job, None).await;
            if !self.log.complete_from(&copies)? && self.log.has_begun() {
                self.progress.warn_once("Lines may be missing at the end: Ray has gone, and none were kept.");
            }
        }
        self.log.end_line();
        let exit_code = look.summary.exit_code.or(answer.and_then(|answer| answer.exit_code));
        Ok(Summary { exit_code, ..look.summary })
    }

    fn by_rays_word(&self, answer: &JobInfo) -> Summary {
        let (health, state) = match answer.status {
            JobStatus::Succeeded => (Health::Done, "Succeeded"),
            JobStatus::Stopped => (Health::Idle, "Stopped"),
            _ => (Health::Failed, "Failed"),
        };
        let (kind, name) = (self.job.kind().name(), self.job.name().to_owned());
        Summary { kind, name, health, state: state.into(), exit_code: answer.exit_code, ..Summary::default() }
    }
}
