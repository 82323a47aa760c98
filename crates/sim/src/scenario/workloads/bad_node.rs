//! A cluster, or a job that is retried, with a worker on a node that goes bad.

use rayward_core::Kind;

use super::{Dice, Scenario, When, cluster, create};
use crate::scenario::manifest;
use crate::{Fault, SECOND};

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let mut spec = cluster::spec(dice, 2);
    if dice.chance(70) {
        spec["workerGroupSpecs"][0]["template"]["spec"]["restartPolicy"] = "Never".into();
    }
    if dice.chance(40) {
        create(scenario, dice, Kind::RayCluster, &manifest::object(Kind::RayCluster, "cluster", spec));
    } else {
        let mode = dice.pick(["K8sJobMode", "HTTPMode", "SidecarMode"]);
        let mut job = manifest::job("job", mode, dice.pick(["run 9 1 1 0", "run 25 1 0"]));
        (job["spec"]["rayClusterSpec"], job["spec"]["backoffLimit"]) = (spec, 2.into());
        create(scenario, dice, Kind::RayJob, &job);
    }
    scenario.fault(When::At(dice.number(0..=12 * SECOND)), Fault::BadNode(dice.number(20 * SECOND..=60 * SECOND)));
}
