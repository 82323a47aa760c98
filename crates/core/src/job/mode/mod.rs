//! The four submission modes. What differs between them is in one file for each.

mod hooks;
mod http;
mod interactive;
mod k8s_job;
mod sidecar;

use rayward_api::SubmissionMode;

pub use self::hooks::{Mode, Unsubmitted};

pub fn of(mode: SubmissionMode) -> &'static dyn Mode {
    match mode {
        SubmissionMode::K8sJob => &k8s_job::K8sJob,
        SubmissionMode::Http => &http::Http,
        SubmissionMode::Sidecar => &sidecar::Sidecar,
        SubmissionMode::Interactive => &interactive::Interactive,
    }
}
