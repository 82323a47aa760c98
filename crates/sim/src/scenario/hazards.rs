//! Chooses a scenario's faults.

use rayward_core::Kind;

use super::{Dice, Scenario, Step, When};
use crate::actors::kubelet::{Death, Obstacle, Role};
use crate::faults::Fault;
use crate::operator::CacheFault;

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    if dice.chance(40) {
        ambush(scenario, dice);
    }
    let mut when = dice.moment();
    for _ in 0..dice.pick([0, 1, 1, 2, 2, 3, 4, 6]) {
        // Faults that come together find what single ones do not.
        if dice.chance(65) {
            when = dice.moment();
        }
        let fault = fault(dice);
        let is_about_starting = matches!(fault, Fault::Obstacle(..) | Fault::Quota(..));
        scenario.fault(if is_about_starting && dice.chance(60) { When::At(1) } else { when }, fault);
    }
}

/// Blinds the operator, and then has something happen that it must not miss. Chance alone seldom does both.
fn ambush(scenario: &mut Scenario, dice: &mut Dice) {
    let users_moments: Vec<When> =
        scenario.script.iter().filter(|(_, step)| matches!(step, Step::User(_))).map(|it| it.0).collect();
    let at_a_users_act = users_moments.get(dice.number(0..=3) as usize + 1).copied().unwrap_or(When::DriverStart(0));
    let delay = dice.number(0..=1500);
    let when = dice.pick([When::DriverStart(delay), When::DriverEnd(delay), at_a_users_act]);
    let (span, kind) = (dice.span(), dice.pick([Kind::Pod, Kind::RayJob, Kind::RayCluster, Kind::Job]));
    let blindness = dice.pick([
        Fault::Crash(span),
        Fault::BadApi { percent: 100, span },
        Fault::BadRay { percent: 100, span },
        Fault::Cache(kind, CacheFault::Stall(span)),
        Fault::Cache(kind, CacheFault::Miss(span)),
    ]);
    // Steps with one cue run in the script's order.
    scenario.script.insert(0, (when, Step::Fault(blindness)));
    if when != at_a_users_act || dice.chance(30) {
        scenario.fault(when, Fault::Death(dice.pick([Role::Head, Role::Head, Role::Submitter]), death(dice)));
    }
}

fn death(dice: &mut Dice) -> Death {
    use Death::{Deleted, Evicted, NodeLost, OutOfMemory, Preempted, SidecarOutOfMemory};
    dice.pick([Evicted, Preempted, OutOfMemory, SidecarOutOfMemory, NodeLost, Deleted])
}

pub fn fault(dice: &mut Dice) -> Fault {
    use Obstacle::{Image, InitFails, Mount, Unschedulable};
    let span = dice.span();
    let role = dice.pick([Role::Head, Role::Head, Role::Head, Role::Worker, Role::Submitter]);
    match dice.number(0..=21) {
        0..=3 => Fault::Crash(dice.pick([1, span])),
        4..=6 => Fault::BadApi { percent: dice.pick([20, 50, 100]), span },
        7..=8 => Fault::BadRay { percent: dice.pick([30, 100]), span },
        9 => Fault::HungDashboard(span),
        10 => Fault::Lag(span),
        11..=13 => {
            let kinds =
                [Kind::RayJob, Kind::RayCluster, Kind::Pod, Kind::Pod, Kind::SubmitterPod, Kind::Job, Kind::Service];
            let writes = dice.number(1..=30) as usize;
            let faults = [
                CacheFault::Stall(span),
                CacheFault::Miss(span),
                CacheFault::Replay(writes),
                CacheFault::OldList(writes),
            ];
            Fault::Cache(dice.pick(kinds), dice.pick(faults))
        }
        14..=18 => Fault::Death(role, death(dice)),
        19..=20 => Fault::Obstacle(role, dice.pick([Unschedulable, Mount, Image, InitFails]), span),
        _ => Fault::Quota(dice.pick([Kind::Pod, Kind::Pod, Kind::Service, Kind::Job, Kind::RayCluster]), span),
    }
}
