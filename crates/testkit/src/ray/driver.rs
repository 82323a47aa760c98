//! What truly happened to each submitted job.

use std::fmt;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Ray;
use crate::json::Json;
use crate::test::Test;

pub const RUNNING_MESSAGE: &str = "Job is currently running.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Exited(i32),
    Stopped,
    DiedWithHead,
}

pub struct Run {
    pub session: usize,
    pub id: String,
    pub job_id: Option<String>,
    pub log: String,
    request: Value,
    pub started: Timestamp,
    ended: Option<(Outcome, Timestamp)>,
}

impl Run {
    pub fn start(session: usize, id: String, request: Value) -> Self {
        let log = format!("Running entrypoint for job {id}: {}\n", request.text("/entrypoint"));
        Self { session, id, job_id: None, log, request, started: Timestamp::now(), ended: None }
    }

    pub fn node(&self) -> String {
        format!("{:056x}", self.session + 1)
    }

    pub fn is_running(&self) -> bool {
        self.ended.is_none()
    }

    pub fn exit(&mut self, code: i32) {
        self.end(Outcome::Exited(code));
    }

    pub fn stop(&mut self) {
        self.end(Outcome::Stopped);
    }

    pub fn lose(&mut self) {
        self.end(Outcome::DiedWithHead);
    }

    fn end(&mut self, outcome: Outcome) {
        self.ended.get_or_insert((outcome, Timestamp::now()));
    }

    fn outcome(&self) -> Option<Outcome> {
        self.ended.map(|(outcome, _)| outcome)
    }

    /// The reply to `GET /api/jobs/{id}`.
    pub fn details(&self) -> Value {
        let (status, message, exit_code) = match self.outcome() {
            None | Some(Outcome::DiedWithHead) => ("RUNNING", RUNNING_MESSAGE.to_owned(), None),
            Some(Outcome::Stopped) => ("STOPPED", "Job was intentionally stopped.".to_owned(), None),
            Some(Outcome::Exited(0)) => ("SUCCEEDED", "Job finished successfully.".to_owned(), Some(0)),
            Some(Outcome::Exited(code)) => ("FAILED", self.failure_message(code), Some(code)),
        };
        json!({
            "type": "SUBMISSION", "job_id": self.job_id, "submission_id": self.id, "driver_info": null,
            "status": status, "entrypoint": self.request["entrypoint"], "message": message,
            "error_type": (status == "FAILED").then_some("JOB_ENTRYPOINT_COMMAND_ERROR"),
            "start_time": self.started.as_millisecond(), "end_time": self.ended.map(|(_, time)| time.as_millisecond()),
            "metadata": self.request["metadata"], "runtime_env": self.request["runtime_env"],
            "driver_agent_http_address": "http://127.0.0.1:52365",
            "driver_node_id": self.node(),
            "driver_exit_code": exit_code,
        })
    }

    fn failure_message(&self, code: i32) -> String {
        let lines: Vec<_> = self.log.split_inclusive('\n').collect();
        let tail: Vec<char> = lines[lines.len().saturating_sub(10)..].concat().chars().collect();
        let tail: String = tail[tail.len().saturating_sub(20_000)..].iter().collect();
        format!(
            "Job entrypoint command failed with exit code {code}, \
             last available logs (truncated to 20,000 chars):\n{tail}"
        )
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "started {:.1}, ended {:?}, {}", self.started, self.ended, self.request)
    }
}

/// A test's handle on one start of a driver.
pub struct Driver<'t> {
    test: &'t Test,
    index: usize,
}

impl Test {
    /// Waits for a start of a stand-in driver. The first in the test is number 1.
    #[track_caller]
    pub fn driver(&self, number: usize) -> Driver<'_> {
        self.until(&format!("driver {number} starts"), || self.ray.starts() >= number);
        Driver { test: self, index: number - 1 }
    }
}

impl Driver<'_> {
    pub fn id(&self) -> String {
        self.with(|run| run.id.clone())
    }

    /// The body that was posted to `/api/jobs/`.
    pub fn request(&self) -> Value {
        self.with(|run| run.request.clone())
    }

    pub fn cluster(&self) -> String {
        let world = self.ray().world();
        world.sessions[world.runs[self.index].session].cluster.clone()
    }

    pub fn start_time(&self) -> Timestamp {
        self.with(|run| run.started)
    }

    #[track_caller]
    pub fn end_time(&self) -> Timestamp {
        self.with(|run| run.ended).expect("the driver has ended").1
    }

    pub fn is_running(&self) -> bool {
        self.with(|run| run.is_running())
    }

    pub fn print(&self, line: &str) -> &Self {
        self.with(|run| run.log += &format!("{line}\n"));
        self
    }

    #[track_caller]
    pub fn succeed(&self) {
        self.exit(0);
    }

    #[track_caller]
    pub fn exit(&self, code: i32) {
        assert_eq!(self.with(|run| run.outcome()), None, "the driver had already ended");
        self.with(|run| run.exit(code));
    }

    /// Waits until someone has stopped the driver through the Jobs API.
    #[track_caller]
    pub fn wait_stopped(&self) {
        assert_eq!(self.test.wait("the driver is stopped", || self.with(|run| run.outcome())), Outcome::Stopped);
    }

    fn ray(&self) -> &Ray {
        &self.test.ray
    }

    fn with<T>(&self, read: impl FnOnce(&mut Run) -> T) -> T {
        read(&mut self.ray().world().runs[self.index])
    }
}
