//! What an attempt does while no rule ends or interrupts it.

use super::mode::Unsubmitted;
use super::stall;
use super::{
    Job, JobCluster, Mode, Observed, Reply, Stage, Starter, Verdict, driver, folder, head_loss, provision, recovery,
};
use crate::ray::RayReply;
use crate::{Cause, Pass};

pub fn carry_on(pass: &mut Pass, job: &mut Job, mode: &dyn Mode, seen: &Observed) -> Verdict {
    match (&seen.stage, &seen.cluster) {
        (Stage::Provisioning, _) => provision::plan(pass, job, mode, seen),
        (Stage::Recovering(loss), _) => recovery::plan(pass, job, mode, seen, loss),
        (Stage::Running { ray: Reply::Answered(RayReply::NoJob { session }), start, submitter, .. }, Some(cluster)) => {
            submit(pass, job, mode, Unsubmitted { start, cluster, submitter }, session)
        }
        (Stage::Running { ray: Reply::Answered(RayReply::Job(info)), start, submitter, .. }, Some(cluster)) => {
            driver::copy_to_status(pass, job, info);
            let submitters_trouble = mode.follow(pass, job, cluster, submitter);
            let trouble = trouble(pass, cluster, submitters_trouble);
            head_loss::watch(pass, job, cluster, info);
            trouble.iter().for_each(|trouble| job.wait_for(pass, trouble.clone()));
            stall::tell(job, start, trouble.as_ref());
            Verdict::Stay
        }
        _ => Verdict::Stay,
    }
}

fn submit(pass: &mut Pass, job: &mut Job, mode: &dyn Mode, unsubmitted: Unsubmitted, session: &str) -> Verdict {
    if job.starter == Starter::Operator && unsubmitted.start.session.is_none() {
        job.amend_attempt(pass, "tie the start to this head", |attempt| {
            attempt.start.get_or_insert_default().session = Some(session.to_owned());
        });
        return Verdict::Stay;
    }
    // Only to renew it: it was there when the start was authorised.
    folder::deliver(pass, job, &driver::topic("job", unsubmitted.cluster.attempt), session);
    let obstacle = unsubmitted.cluster.obstacle().filter(|it| !it.is_starting());
    match (mode.submit(pass, job, unsubmitted), obstacle) {
        (Verdict::Wait(waiting), Some(obstacle)) if waiting.is_starting() => Verdict::Wait(obstacle),
        (verdict, _) => verdict,
    }
}

/// What is wrong around a driver that runs.
fn trouble(pass: &mut Pass, cluster: &JobCluster, submitters: Option<Cause>) -> Option<Cause> {
    let known = [cluster.obstacle(), submitters].into_iter().flatten().find(|cause| !cause.is_starting());
    known.or_else(|| cluster.obstacle().filter(|_| cluster.has_lingering_worker(pass)))
}
