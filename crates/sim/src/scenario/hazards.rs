//! Chooses a scenario's faults.

use rayward_core::Kind;

use super::{Dice, Scenario, When};
use crate::actors::kubelet::{Death, Obstacle, Role};
use crate::faults::Fault;
use crate::operator::CacheFault;

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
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

fn fault(dice: &mut Dice) -> Fault {
    use Death::{Deleted, Evicted, NodeLost, OutOfMemory, Preempted, SidecarOutOfMemory};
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
        14..=18 => {
            Fault::Death(role, dice.pick([Evicted, Preempted, OutOfMemory, SidecarOutOfMemory, NodeLost, Deleted]))
        }
        19..=20 => Fault::Obstacle(role, dice.pick([Unschedulable, Mount, Image, InitFails]), span),
        _ => Fault::Quota(dice.pick([Kind::Pod, Kind::Pod, Kind::Service, Kind::Job, Kind::RayCluster]), span),
    }
}
