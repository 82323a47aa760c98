//! `HTTPMode`: the operator posts the job to Ray itself.

use super::Unsubmitted;
use crate::Pass;
use crate::job::{Failure, Job, Mode, Reply, Starter, Verdict, deadline, driver, submitter};
use crate::ray::RayError;

pub struct Http;

impl Mode for Http {
    fn starter(&self) -> Starter {
        Starter::Operator
    }

    fn submit(&self, pass: &mut Pass, job: &mut Job, it: Unsubmitted) -> Verdict {
        if let Some(invalid) = job.invalid.clone() {
            return Verdict::Wait(invalid);
        }
        if job.spec.is_some_and(|spec| spec.entrypoint.trim().is_empty()) {
            // Ray would run it, and call it a success.
            let message = "spec.entrypoint is empty, so there is nothing to run";
            return Verdict::Fail(Failure::submission(message).for_good());
        }
        let body = match submitter::request_body(job) {
            Ok(body) => body,
            Err(invalid) => return Verdict::Wait(invalid),
        };
        match driver::submit(pass, job, it.cluster, it.start.session.as_deref().unwrap_or_default(), &body) {
            Reply::Unreachable(cause) => match pass.recall_ray(driver::SUBMIT) {
                Some(Err(RayError::Refused { status: 400 | 413, message })) => {
                    Verdict::Fail(Failure::submission(format!("Ray rejected the job: {message}")))
                }
                _ => deadline::endure_silence(pass, job, cause),
            },
            Reply::Answered(_) => {
                job.clear_obstacles();
                Verdict::Stay
            }
            Reply::Pending => Verdict::Stay,
        }
    }
}
