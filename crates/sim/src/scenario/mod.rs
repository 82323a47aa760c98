//! What is set to happen in a run. A seed makes one, and a test can write one.

mod dice;
mod hazards;
mod history;
pub mod manifest;
mod outsiders;
mod pool;
mod stall;
mod take_over;
mod workloads;

use std::ops::Range;
use std::time::Duration;

use rayward_core::Config;
use serde_json::Value;

use self::dice::Dice;
use crate::actors::user::Act;
use crate::actors::work::Plight;
use crate::api::Install;
use crate::clock::{Millis, SECOND};
use crate::faults::Fault;
use crate::json::Json;
use crate::trace::note;
use crate::world::World;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub install: Install,
    pub config: Config,
    /// Ray asks for a token unless it is told not to, as 2.61 does. An older one ignores a default token.
    pub ray_is_secure: bool,
    /// Every pod gets a proxy in front of its own containers.
    pub has_mesh: bool,
    pub script: Vec<(When, Step)>,
    /// What has not begun by then is left out.
    pub faults_stop: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    At(Millis),
    /// As the operator's write with this number lands, before it gets the reply.
    Write(u32),
    /// This long after the first driver is submitted, or a service's first upgrade begins.
    DriverStart(Millis),
    /// This long after the first driver exits, or a service's traffic first moves.
    DriverEnd(Millis),
}

#[derive(Clone, Debug)]
pub enum Step {
    User(Act),
    Fault(Fault),
}

impl Default for Scenario {
    /// Nothing happens. The operator's time-outs are short, so that runs reach them.
    fn default() -> Self {
        let (status_check_timeout, transition_grace) = (Duration::from_secs(25), Duration::from_secs(12));
        let default_options = [("rayward/avoid-bad-nodes".into(), "90s".into())].into();
        let config = Config { status_check_timeout, transition_grace, default_options, ..Config::default() };
        Self {
            install: Install::Rayward,
            config,
            ray_is_secure: true,
            has_mesh: false,
            script: Vec::new(),
            faults_stop: 60 * SECOND,
        }
    }
}

impl Scenario {
    /// Every fifth seed, from 4 on, has a RayService, and every 25th a bad node. Half of them retry in place.
    pub fn from_seed(seed: u64) -> Self {
        let (mut scenario, dice) = (Self::default(), &mut Dice::new(seed));
        if dice.chance(35) {
            scenario.install = Install::KubeRay;
        }
        scenario.ray_is_secure = !seed.is_multiple_of(3);
        let config = &mut scenario.config;
        config.gates.sidecar_submitter_restart = dice.chance(30);
        config.gates.ray_multi_host_indexing = dice.chance(90);
        config.deterministic_head_name = dice.chance(15);
        config.head_cluster_ip = dice.chance(15);
        config.delete_finished_jobs = dice.chance(10);
        config.delete_surplus_when_autoscaling = dice.chance(15);
        // The model runs neither, and they are most of a pod's text.
        (config.inject_probes, config.inject_init_container) = (false, false);
        if seed % 4 < 2 {
            config.default_options.insert("rayward/retry-cluster".into(), "Same".into());
        }
        let add_workloads = match seed {
            _ if seed % 5 == 4 => workloads::service::add,
            _ if seed % 25 == 3 => workloads::bad_node::add,
            _ => workloads::add,
        };
        add_workloads(&mut scenario, dice);
        hazards::add(&mut scenario, dice);
        workloads::upheaval::add(&mut scenario, dice);
        outsiders::add(&mut scenario, dice);
        scenario
    }

    /// A take-over from KubeRay. These seeds are a family of their own.
    pub fn take_over(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let install = dice.pick([Install::Rayward, Install::KubeRay]);
        // KubeRay gives no pod a default token.
        let mut scenario = Self { install, ray_is_secure: false, faults_stop: 90 * SECOND, ..Self::default() };
        (scenario.config.inject_probes, scenario.config.inject_init_container) = (false, false);
        take_over::add(&mut scenario, dice);
        scenario
    }

    /// Long drivers whose work stalls, or only seems to. These seeds are a family of their own too.
    pub fn stall(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let install = dice.pick([Install::Rayward, Install::KubeRay]);
        let mut scenario = Self { install, faults_stop: 180 * SECOND, ..Self::default() };
        (scenario.config.inject_probes, scenario.config.inject_init_container) = (false, false);
        stall::add(&mut scenario, dice);
        scenario
    }

    /// Jobs under an operator with a history store. These seeds are a family of their own too.
    pub fn history(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let mut scenario = Self { install: dice.pick([Install::Rayward, Install::KubeRay]), ..Self::default() };
        (scenario.config.inject_probes, scenario.config.inject_init_container, scenario.config.history) =
            (false, false, true);
        history::add(&mut scenario, dice);
        scenario
    }

    /// Jobs that take their clusters from a pool. These seeds are a family of their own too.
    pub fn pool(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let mut scenario = Self { install: dice.pick([Install::Rayward, Install::KubeRay]), ..Self::default() };
        (scenario.config.inject_probes, scenario.config.inject_init_container) = (false, false);
        pool::add(&mut scenario, dice);
        scenario
    }

    pub fn act(&mut self, when: When, act: Act) -> &mut Self {
        self.script.push((when, Step::User(act)));
        self
    }

    pub fn fault(&mut self, when: When, fault: Fault) -> &mut Self {
        self.script.push((when, Step::Fault(fault)));
        self
    }
}

impl When {
    pub(crate) fn delay_after_driver_start(self) -> Option<Millis> {
        if let When::DriverStart(delay) = self { Some(delay) } else { None }
    }

    pub(crate) fn delay_after_driver_end(self) -> Option<Millis> {
        if let When::DriverEnd(delay) = self { Some(delay) } else { None }
    }
}

impl Step {
    pub(crate) fn perform(self, world: &mut World) {
        if world.faults.stopped {
            return;
        }
        match self {
            Step::User(act) => {
                match &act {
                    Act::Create(_, manifest) => note!(world, "script", "Create {manifest}"),
                    Act::Recreate(kind, _) => note!(world, "script", "Recreate({kind})"),
                    Act::Patch(kind, name, patch) => note!(world, "script", "Patch({kind}, {name}, {patch})"),
                    Act::TakeOver(_) => {}
                    other => note!(world, "script", "{other:?}"),
                }
                world.faults.is_eventful |= !matches!(act, Act::Create(..));
                act.perform(world);
            }
            Step::Fault(fault) => {
                note!(world, "script", "{fault:?}");
                fault.inject(world);
            }
        }
    }
}

/// What a RayJob's driver does. The entrypoint `run 5 1 0` runs for 5 s, and exits with 1 at first and with 0 after.
/// A further word such as `Held:10:90` is what its work does from the 10th second to the 90th.
pub struct Program {
    pub seconds: u64,
    pub prefers_worker: bool,
    pub plight: Option<(Plight, Range<Millis>)>,
    exit_codes: Vec<i32>,
}

impl Program {
    pub fn of(spec: &Value) -> Self {
        let mut numbers = spec["entrypoint"].text().split(' ').filter_map(|word| word.parse::<i32>().ok());
        let seconds = numbers.next().unwrap_or(1).unsigned_abs().into();
        let plight = spec["entrypoint"].text().split(' ').find_map(|word| {
            let [name, from, until] = word.split(':').collect::<Vec<_>>()[..] else { return None };
            let [from, until] = [from, until].map(|time| time.parse().ok().map(|seconds: u64| seconds * SECOND));
            Some((Plight::ALL.into_iter().find(|plight| format!("{plight:?}") == name)?, from?..until?))
        });
        Self { seconds, plight, prefers_worker: spec.get("entrypointNumCpus").is_some(), exit_codes: numbers.collect() }
    }

    pub fn exit_code(&self, earlier_runs: usize) -> i32 {
        self.exit_codes.get(earlier_runs).or(self.exit_codes.last()).copied().unwrap_or(0)
    }
}
