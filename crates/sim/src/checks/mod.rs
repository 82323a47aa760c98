//! The promises, each in a file of its own. `clusters` and `services` add what several of them mean for one kind,
//! and `bad_nodes`, `pools`, `refusals`, `restores`, `retries`, `stalls` and `take_overs` what they mean in one situation.
//!
//! They judge by what truly happened: the model's drivers and pods, and the writes of users. The operator's status is
//! only ever a claim to be checked. What must never happen is checked at every step. What must happen in time is a
//! [debt](Debts), whose time counts only while the operator is up, its caches are current and the API server answers.

mod bad_nodes;
mod clusters;
mod debts;
mod ledger;
mod p10_no_run_vanishes;
mod p1_rays_answer;
mod p2_no_silent_rerun;
mod p3_no_silent_wait;
mod p4_no_leak;
mod p5_current_status;
mod p6_hands_off;
mod p7_serving_never_drops;
mod p8_settles;
mod p9_work_gets_its_notice;
mod pools;
mod refusals;
mod restores;
mod retries;
mod services;
mod stalls;
mod take_overs;

use std::fmt;

use self::debts::{Book, Debts};
use self::ledger::Ledger;
use crate::api::{Author, Change};
use crate::world::World;
use crate::{coverage, service_marks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    RaysAnswerDecides = 1,
    NoSilentRerun = 2,
    NoSilentWait = 3,
    NoLeak = 4,
    StatusIsCurrent = 5,
    HandsOff = 6,
    ServingNeverDrops = 7,
    ItSettles = 8,
    WorkGetsItsNotice = 9,
    NoRunVanishes = 10,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub promise: Promise,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "P{} {:?} is broken: {}", self.promise as u8, self.promise, self.what)
    }
}

/// The error says what is wrong.
type Verdict = Result<(), String>;

type WriteCheck = fn(&World, &Ledger, &Change) -> Verdict;
type Audit = fn(&World, &Ledger, &mut Debts) -> Verdict;

const WRITE_CHECKS: [(Promise, WriteCheck); 17] = [
    (Promise::RaysAnswerDecides, p1_rays_answer::check_write),
    (Promise::NoSilentRerun, p2_no_silent_rerun::check_write),
    (Promise::NoSilentWait, stalls::check_write),
    (Promise::NoLeak, p4_no_leak::check_write),
    (Promise::StatusIsCurrent, p5_current_status::check_write),
    (Promise::StatusIsCurrent, restores::check_outcome),
    (Promise::HandsOff, pools::check_write),
    (Promise::HandsOff, restores::check_adoption),
    (Promise::HandsOff, take_overs::check_write),
    (Promise::HandsOff, p6_hands_off::check_write),
    (Promise::HandsOff, clusters::check_write),
    (Promise::HandsOff, services::check_write),
    (Promise::HandsOff, retries::check_write),
    (Promise::ItSettles, bad_nodes::check_write),
    (Promise::ServingNeverDrops, p7_serving_never_drops::check_write),
    (Promise::WorkGetsItsNotice, p9_work_gets_its_notice::check_write),
    (Promise::NoRunVanishes, p10_no_run_vanishes::check_write),
];

const AUDITS: [(Promise, Audit); 16] = [
    (Promise::NoSilentRerun, p2_no_silent_rerun::audit),
    (Promise::NoSilentWait, refusals::audit),
    (Promise::NoSilentWait, bad_nodes::audit),
    (Promise::NoSilentWait, p3_no_silent_wait::audit),
    (Promise::NoSilentWait, stalls::audit),
    (Promise::NoLeak, restores::audit),
    (Promise::NoLeak, p4_no_leak::audit),
    (Promise::StatusIsCurrent, p5_current_status::audit),
    (Promise::HandsOff, take_overs::audit),
    (Promise::HandsOff, p6_hands_off::audit),
    (Promise::StatusIsCurrent, clusters::audit),
    (Promise::NoSilentWait, services::audit_causes),
    (Promise::NoLeak, services::audit_timers),
    (Promise::StatusIsCurrent, services::audit_status),
    (Promise::WorkGetsItsNotice, p9_work_gets_its_notice::audit),
    (Promise::NoRunVanishes, p10_no_run_vanishes::audit),
];

#[derive(Default)]
pub(crate) struct Checks {
    ledger: Ledger,
    book: Book,
    settling: p8_settles::Settling,
    drivers_checked: usize,
    deployments_checked: usize,
}

impl Checks {
    /// The checks see the ledger as it was before the write.
    pub fn on_change(&mut self, world: &mut World, change: &Change) -> Result<(), Violation> {
        if change.author == Author::Operator {
            for (promise, check) in WRITE_CHECKS {
                blame(promise, check(world, &self.ledger, change))?;
            }
            coverage::note_write(world, change);
            service_marks::note_write(world, change);
        }
        blame(Promise::WorkGetsItsNotice, p9_work_gets_its_notice::check_task(world, change))?;
        self.ledger.record(world, change);
        self.ledger.follow(world);
        self.settling.note(world, change);
        Ok(())
    }

    pub fn on_step(&mut self, world: &mut World) -> Result<(), Violation> {
        blame(Promise::ItSettles, world.operator.breakdown().map_or(Ok(()), |what| Err(what.into())))?;
        blame(Promise::NoSilentRerun, p2_no_silent_rerun::check_heads(world))?;
        while self.drivers_checked < world.ray.drivers.len() {
            blame(Promise::NoSilentRerun, p2_no_silent_rerun::check_start(world, &self.ledger, self.drivers_checked))?;
            blame(Promise::NoSilentRerun, retries::check_start(world, &self.ledger, self.drivers_checked))?;
            coverage::note_start(world, self.drivers_checked);
            self.ledger.record_start(&world.ray.drivers[self.drivers_checked]);
            self.drivers_checked += 1;
        }
        for deployment in &world.serve.deployments[self.deployments_checked..] {
            let verdict = p7_serving_never_drops::check_deployment(world, &self.ledger, deployment);
            blame(Promise::ServingNeverDrops, verdict)?;
        }
        self.deployments_checked = world.serve.deployments.len();
        if !self.settling.is_undisturbed(world) {
            self.ledger.follow(world);
        }
        Ok(())
    }

    pub fn audit(&mut self, world: &World) -> Result<(), Violation> {
        if !self.settling.is_undisturbed(world) || !self.book.is_empty() {
            self.ledger.observe(world);
            let earlier = std::mem::take(&mut self.book);
            for (promise, audit) in AUDITS {
                blame(promise, audit(world, &self.ledger, &mut Debts::new(world, &earlier, &mut self.book)))?;
            }
        }
        blame(Promise::ItSettles, self.settling.audit(world, &self.ledger))
    }

    pub fn is_over(&self, world: &World) -> bool {
        self.settling.is_over(world) && self.book.is_empty()
    }
}

fn blame(promise: Promise, verdict: Verdict) -> Result<(), Violation> {
    verdict.map_err(|what| Violation { promise, what })
}
