//! The RayJob planner. [`advance`] is one pass, from top to bottom.
//!
//! A pass acts only on what is *stored*, in the status and in the [`record`]. A transition is written first, and the
//! next pass does what it permits.
//!
//! An *attempt* counts against `backoffLimit`, and has a cluster of its own unless it is retried [in place](in_place).
//! Within it the driver has one *start*, or more if the head is lost.

mod act;
mod adopt;
mod archive;
mod attempts;
mod bad_nodes;
mod claim;
mod cleanup;
mod cluster;
mod deadline;
mod disruption;
mod driver;
mod finalize;
mod folder;
mod head_loss;
mod in_place;
mod judge;
mod message;
mod mode;
mod observe;
mod observed;
mod policy;
mod provision;
mod record;
mod recovery;
mod restore;
mod run;
mod stall;
mod state;
mod status;
mod stop;
mod submitter;
mod teardown;
#[cfg(test)]
mod tests;
mod transition;
mod verdict;

use rayward_api::{RayJobSpec, RayJobStatus, validate};

pub use self::archive::HISTORY_BEHIND;
pub(crate) use self::cluster::JobCluster;
pub(crate) use self::driver::{NewerThan, Reply};
pub use self::in_place::bar_to_retry_in_place;
pub(crate) use self::mode::Mode;
pub(crate) use self::observed::{Observed, Stage};
pub(crate) use self::policy::RunPolicy;
pub(crate) use self::record::{Attempt, HeadInstance, Loss, Record, Start};
pub use self::record::{as_loss, awaits_restart, current_stall, pool_request, recorded_loss};
pub(crate) use self::state::{Job, Phase, Starter};
pub(crate) use self::submitter::Submitter;
pub use self::submitter::{has_own_command, submission};
pub(crate) use self::verdict::{Failure, Verdict};
use crate::{Cause, Pass, keys, report, takeover};

pub fn plan(pass: &mut Pass) {
    let meta = &pass.resource.meta;
    let stored: RayJobStatus = match pass.resource.field("status") {
        Ok(stored) => stored,
        Err(error) => {
            // Taking it for a new job would run it again.
            pass.warn_of(&Cause::classify("InvalidRayJobStatus", error.to_string()));
            if meta.deleted.is_some() {
                pass.release_finalizer(keys::JOB_FINALIZER, "the status cannot be read");
            }
            return;
        }
    };
    let mut status = stored.clone();
    status.message = message::without_warnings(&stored).to_owned();
    let options = report::options(pass, &mut status.added.conditions);
    let decoded = pass.resource.field::<RayJobSpec>("spec");
    let checked = decoded.as_ref().map_err(Clone::clone);
    let error = checked.and_then(|spec| validate::job(&meta.for_validation(), spec, &pass.config.gates)).err();
    let mut record: Record = crate::pass::record::read(meta).unwrap_or_default();
    if stored.end_time.is_none() && meta.deleted.is_none() && !options.paused {
        bad_nodes::remember(pass, &mut record);
    }
    let mut job = Job {
        spec: decoded.as_ref().ok(),
        invalid: report::validity(pass, &mut status.added.conditions, error.as_ref()),
        options: &options,
        stored: &stored,
        record: &record,
        starter: mode::of(record.attempt.as_ref().map(|attempt| attempt.mode).unwrap_or_default()).starter(),
        status,
        events: Vec::new(),
        installing: None,
    };
    archive::keep(pass, &mut job);
    if meta.deleted.is_some() {
        finalize::plan(pass, &job);
        return status::write_refusal(pass, job);
    }
    if options.paused {
        if !job.has_ended() {
            job.status.message = report::paused(pass).message;
        }
        // Keep Ray's last answer while paused: the head may be gone by the time we resume.
        job.attempt().and_then(|attempt| driver::reported_end(pass, attempt));
    } else if !job.refresh_record(pass) {
        takeover::claim_orphans(pass, &options);
        restore::keep_note(pass, &job);
        restore::remove_orphans(pass, &job);
        advance(pass, &mut job);
    }
    status::write(pass, job);
}

fn advance(pass: &mut Pass, job: &mut Job) {
    if let Some(verdict) = restore::plan(pass, job) {
        return transition::apply(pass, job, None, verdict);
    }
    teardown::remove_strays(pass, job);
    let verdict = match job.phase() {
        Phase::AtRest => adopt::rejected(pass, job).unwrap_or_else(|| judge::at_rest(job)),
        Phase::Unrecorded => adopt::attempt(pass, job),
        Phase::UnderWay(attempt) => {
            let mode = mode::of(attempt.mode);
            // Observe: the cluster, the submitter and Ray's answer.
            let seen = observe::attempt(pass, job, mode, attempt);
            // Judge: the first rule that applies decides. Act: if none does, make the writes that the stage permits.
            let verdict =
                judge::attempt(pass, job, mode, &seen).unwrap_or_else(|| act::carry_on(pass, job, mode, &seen));
            return transition::apply(pass, job, seen.cluster.as_ref(), verdict);
        }
        Phase::TearingDown => teardown::plan(pass, job),
        Phase::Ended => return cleanup::plan(pass, job),
    };
    transition::apply(pass, job, None, verdict);
}
