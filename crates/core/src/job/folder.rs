//! `rayward/working-dir`: each head gets the job's folder from the history store, before the driver may start on it.

use std::time::Duration;

use super::{Failure, Job, Verdict, driver};
use crate::history::{HistoryCall, HistoryReply};
use crate::{Cause, CauseKind, Pass};

const TOPIC: &str = "folder";
/// Ray drops a package that no job has claimed after 10 minutes, and a submitter's pod may take longer to start.
const RENEWAL: Duration = Duration::from_secs(120);

/// Returns `None` once the head has it. `answered` is a topic on which that head has just answered, in `session`.
pub fn deliver(pass: &mut Pass, job: &Job, answered: &str, session: &str) -> Option<Verdict> {
    let folder = job.options.working_dir.clone()?;
    let fail = |why: &str| Verdict::Fail(Failure::submission(format!("rayward/working-dir: {why}")).for_good());
    if !pass.config.history {
        return Some(fail("the folder is in a history store, and the operator has no --history-store"));
    }
    let Some((request, _)) = pass.last_exchange(answered) else { return Some(Verdict::Stay) };
    let is_there = pass.recall_history(TOPIC) == Some(&HistoryReply::Delivered);
    let call = HistoryCall::Deliver { folder, endpoint: request.endpoint.clone() };
    match pass.ask_history(TOPIC, call, session, Some(if is_there { RENEWAL } else { driver::CALL_RETRY })) {
        Some(HistoryReply::Delivered) => None,
        Some(HistoryReply::NoSuchFolder) => {
            Some(fail("the operator's history store does not have the folder; submit it again"))
        }
        Some(HistoryReply::Failed(why)) => Some(Verdict::Wait(Cause::new(
            CauseKind::FolderUnavailable,
            format!("cannot upload the working folder: {why}"),
        ))),
        _ => Some(Verdict::starting("uploading the working folder")),
    }
}
