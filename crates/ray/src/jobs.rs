//! The Jobs API.

use std::net::IpAddr;

use http::{Method, Uri};
use rayward_api::JobStatus;
use rayward_core::ray::{Activity, JobInfo, RayError, RayReply};
use rayward_core::time::Timestamp;
use serde::Deserialize;

use crate::exchange::{DELEGATED, Head, LISTING, READ};
use crate::json::{self, Lossy};
use crate::message;

const JOBS: &str = "/api/jobs/";

#[derive(Deserialize)]
struct Job {
    status: String,
    message: Option<Lossy>,
    error_type: Option<String>,
    start_time: Option<i64>,
    end_time: Option<i64>,
    driver_exit_code: Option<i32>,
    driver_info: Option<Driver>,
    driver_agent_http_address: Option<String>,
    driver_node_id: Option<String>,
    job_id: Option<String>,
}

#[derive(Deserialize)]
struct Driver {
    node_ip_address: Option<String>,
}

#[derive(Deserialize)]
struct ListedJob {
    status: String,
    end_time: Option<i64>,
}

#[derive(Deserialize)]
struct Activities {
    driver: DriverActivity,
}

#[derive(Deserialize)]
struct DriverActivity {
    is_active: String,
    /// In seconds.
    last_activity_at: Option<f64>,
}

impl Head<'_> {
    pub async fn job(self, id: &str) -> Result<RayReply, RayError> {
        let job: Job = match self.get(&job_path(id, "")?, READ).await {
            Err(error) if denies_job(&error) => return Ok(RayReply::NoJob { session: self.session().await? }),
            outcome => outcome?,
        };
        let status = JobStatus::from(job.status.as_str());
        if status == JobStatus::New {
            return Err(RayError::Unreachable("the reply holds no job status that is known".into()));
        }
        let token = self.endpoint.token.as_ref();
        let info = JobInfo {
            status,
            driver_ip: job.driver_ip(),
            driver_node: job.driver_node_id.as_deref().map(|node| rayward_core::text::head(node, 128)),
            driver_id: job.job_id.as_deref().map(|id| rayward_core::text::head(id, 128)),
            message: message::shorten(&job.message.unwrap_or_default().0, token),
            error_type: rayward_core::text::head(&job.error_type.unwrap_or_default(), 128),
            start_time: time(job.start_time),
            end_time: time(job.end_time),
            exit_code: job.driver_exit_code,
        };
        Ok(RayReply::Job(self.with_unreported_exit(info, id, job.driver_node_id.as_deref()).await))
    }

    pub async fn submit(self, session: &str, body: &str) -> Result<RayReply, RayError> {
        if let Some(other) = self.other_session(session).await? {
            return Ok(RayReply::Session(other));
        }
        match self.post(JOBS, body, "submission_id").await {
            Err(error) if !is_duplicate(&error) => Err(error),
            _ => Ok(RayReply::Done),
        }
    }

    pub async fn stop(self, id: &str, session: Option<&str>) -> Result<RayReply, RayError> {
        let path = job_path(id, "/stop")?;
        if let Some(session) = session
            && let Some(other) = self.other_session(session).await?
        {
            return Ok(RayReply::Session(other));
        }
        match self.post(&path, "", "stopped").await {
            Err(error) if !denies_job(&error) => Err(error),
            _ => Ok(RayReply::Done),
        }
    }

    pub async fn activity(self) -> Result<Activity, RayError> {
        let Activities { driver } = self.get("/api/component_activities", LISTING).await?;
        let driver_runs = match driver.is_active.as_str() {
            "ACTIVE" => true,
            "INACTIVE" => false,
            _ => return Err(RayError::Unreachable("Ray cannot tell whether a driver is running".into())),
        };
        // A submitted job is no driver while it waits, or if it never connects to Ray.
        let jobs: Vec<ListedJob> = self.get(JOBS, LISTING).await?;
        let driver_ended = driver.last_activity_at.map(|seconds| (seconds * 1000.0) as i64);
        Ok(Activity {
            busy: driver_runs || jobs.iter().any(|job| !JobStatus::from(job.status.as_str()).is_terminal()),
            last_active: jobs.iter().map(|job| job.end_time).chain([driver_ended]).filter_map(time).max(),
        })
    }

    /// Succeeds if the reply has the field that Ray acknowledges this call with.
    async fn post(self, path: &str, body: &str, receipt: &str) -> Result<(), RayError> {
        let has_receipt = |reply: &[u8]| json::parse::<serde_json::Value>(reply)?.get(receipt).map(|_| ());
        self.fetch(self.request(Method::POST, path, body)?, DELEGATED, has_receipt).await
    }
}

impl Job {
    fn driver_ip(&self) -> Option<IpAddr> {
        // Only a driver that has connected to Ray has `driver_info`, but each has an agent on its node.
        let of_agent = || {
            let agent: Uri = self.driver_agent_http_address.as_deref()?.parse().ok()?;
            agent.host()?.trim_matches(['[', ']']).parse().ok()
        };
        self.driver_info.as_ref().and_then(|it| it.node_ip_address.as_deref()?.parse().ok()).or_else(of_agent)
    }
}

pub(crate) fn job_path(id: &str, suffix: &str) -> Result<String, RayError> {
    // However they are escaped, these name another route.
    if matches!(id, "" | "." | "..") {
        return Err(RayError::Unreachable(format!("{id:?} cannot be a job's id")));
    }
    Ok(format!("{JOBS}{}{suffix}", rayward_core::text::escape(id)))
}

/// Only Ray's own words count: a proxy's 404 must not pass for the loss of a job.
fn denies_job(error: &RayError) -> bool {
    matches!(error, RayError::Refused { status: 404, message }
        if message.starts_with("Job ") && message.ends_with(" does not exist"))
}

fn is_duplicate(error: &RayError) -> bool {
    let says_so = |line: &str| line.contains("Job with submission_id ") && line.contains(" already exists");
    matches!(error, RayError::Refused { status: 400 | 500, message } if message.lines().any(says_so))
}

/// Ray writes zero or null for a time that has not come.
fn time(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds.filter(|it| *it > 0)?).ok()
}
