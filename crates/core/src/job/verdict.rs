//! What a pass concludes about a job. [`transition`](super::transition) carries it out.

use rayward_api::RayJobStatus;

use super::{HeadInstance, Loss, Start};
use crate::{Cause, CauseKind, RayPod, Timestamp};

pub enum Verdict {
    /// Nothing changes. Any answer or write that is on its way will cause a pass.
    Stay,
    /// It stays, and says what it waits for.
    Wait(Cause),
    /// The same while an attempt is cleared away.
    WaitForRemains(Cause),
    /// It stays, and Ray cannot be reached.
    Unreachable(Cause),
    /// Begin the next attempt, unless the spec is invalid or suspended. Nothing of an earlier one is left.
    Begin {
        cause: String,
        not_before: Option<Timestamp>,
    },
    /// Begin the next attempt on the cluster of the one that has failed.
    RetryInPlace,
    /// Go on with the attempt that the status names.
    Reopen,
    /// The cluster is ready for the user to submit to it.
    AwaitUser,
    /// Permit one start of the driver. With a `session` it is ours to make, and the job runs at once.
    Authorise(Start),
    Run,
    /// The driver is lost, and starts again at no cost to `backoffLimit`. `cause` is for metrics.
    Resubmit {
        loss: Loss,
        cause: CauseKind,
    },
    /// Give up the cluster, as the stored loss asks.
    ChangeCluster(String),
    Suspend,
    /// Nothing is left of the attempt, and no other is to begin.
    Rest,
    /// The driver has succeeded or was stopped.
    Complete {
        exit_code: Option<i32>,
        log: String,
    },
    /// The user has asked for its end. The clean-up stops the driver, if there is one.
    Stop {
        log: String,
    },
    /// The attempt has failed. Another may follow.
    Fail(Failure),
    /// The job had ended like this before it was restored.
    EndAs(Box<RayJobStatus>),
}

#[derive(Clone)]
pub struct Failure {
    pub kind: CauseKind,
    pub message: String,
    pub retryable: bool,
    pub exit_code: Option<i32>,
    /// What Kubernetes did to cause it.
    pub disruption: Option<String>,
    /// Ray cannot tell of the driver's end, so we set `jobStatus` to `FAILED`.
    pub is_driver_lost: bool,
    /// The end of the driver's log.
    pub log: String,
}

impl Verdict {
    /// An ordinary wait, with nothing wrong.
    pub fn starting(message: impl Into<String>) -> Self {
        Self::Wait(Cause::starting(message))
    }

    /// The start gets its number and its time when it is recorded.
    pub fn authorise(cause: String, head: Option<RayPod>, session: Option<String>) -> Self {
        Self::Authorise(Start { cause, head: head.map(HeadInstance::of), session, ..Start::default() })
    }

    pub fn begin(cause: impl Into<String>) -> Self {
        Self::Begin { cause: cause.into(), not_before: None }
    }
}

impl Failure {
    pub fn new(kind: CauseKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retryable: true,
            exit_code: None,
            disruption: None,
            is_driver_lost: false,
            log: String::new(),
        }
    }

    pub fn app(message: impl Into<String>) -> Self {
        Self::new(CauseKind::AppFailed, message)
    }

    pub fn submission(message: impl Into<String>) -> Self {
        Self::new(CauseKind::SubmissionFailed, message)
    }

    /// No retry follows, whatever `backoffLimit` allows.
    pub fn for_good(self) -> Self {
        Self { retryable: false, ..self }
    }
}
