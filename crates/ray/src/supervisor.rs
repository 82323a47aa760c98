//! The result of a driver that has outlived its head.
//!
//! A job's supervisor reports to the address of the head that started it. Under another head it cannot, so it exits
//! and Ray fails the job, whatever the driver did. Only the supervisor's own log still has the exit code.

use http::Method;
use rayward_api::JobStatus;
use rayward_core::ray::JobInfo;

use crate::exchange::{DELEGATED, Head};
use crate::log_file::file_path;

const DIED: &str = "JOB_SUPERVISOR_ACTOR_DIED";
/// Begins each run in a log, which is kept when a job is deleted and its id used again.
const START: &str = "Submitting job with RAY_ADDRESS";

impl Head<'_> {
    /// Ray's verdict stands unless the log can be read and shows that the driver ended by itself.
    pub(crate) async fn with_unreported_exit(self, info: JobInfo, id: &str, node: Option<&str>) -> JobInfo {
        let is_unreported = info.status == JobStatus::Failed && info.error_type == DIED && info.exit_code.is_none();
        let Some(node) = node.filter(|_| is_unreported) else { return info };
        let Some(code) = self.logged_exit_code(id, node).await else { return info };
        // A failure is put in Ray's usual words, since those are read back.
        let ending =
            if code == 0 { "The driver exited with code" } else { "Job entrypoint command failed with exit code" };
        JobInfo {
            status: if code == 0 { JobStatus::Succeeded } else { JobStatus::Failed },
            message: format!("{ending} {code}, which its supervisor could not report to Ray."),
            error_type: if code == 0 { String::new() } else { "JOB_ENTRYPOINT_COMMAND_ERROR".into() },
            exit_code: Some(code),
            ..info
        }
    }

    async fn logged_exit_code(self, id: &str, node: &str) -> Option<i32> {
        let request = self.request(Method::GET, &file_path(node, &format!("jobs/supervisor-{id}.log")), "");
        let read = |log: &[u8]| exit_code(&String::from_utf8_lossy(log), id);
        self.fetch(request.ok()?, DELEGATED, read).await.ok()
    }
}

fn exit_code(log: &str, id: &str) -> Option<i32> {
    let (_, last_run) = log.rsplit_once(START)?;
    let (_, rest) = last_run.split_once(&format!("Job {id} entrypoint command exited with code "))?;
    rest.split(|c: char| c != '-' && !c.is_ascii_digit()).next()?.parse().ok()
}
