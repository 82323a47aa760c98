//! One run from start to quiet, and many runs side by side.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use crate::checks::{Checks, Violation};
use crate::clock::Millis;
use crate::coverage::Coverage;
use crate::operator::Planner;
use crate::scenario::Scenario;
use crate::world::World;

/// How often the promises that have a deadline are looked at. The others are checked at every step.
const AUDIT_EVERY: Millis = 500;

/// The same one always runs the same way.
pub struct Simulation {
    pub scenario: Scenario,
    /// Decides every delay and race.
    pub seed: u64,
    pub planner: Planner,
}

pub struct Outcome {
    pub violation: Option<Violation>,
    pub coverage: Coverage,
}

impl Simulation {
    pub fn new(scenario: Scenario, seed: u64) -> Self {
        Self { scenario, seed, planner: rayward_core::plan }
    }

    pub fn from_seed(seed: u64) -> Self {
        Self::new(Scenario::from_seed(seed), seed)
    }

    pub fn take_over(seed: u64) -> Self {
        Self::new(Scenario::take_over(seed), seed)
    }

    pub fn stall(seed: u64) -> Self {
        Self::new(Scenario::stall(seed), seed)
    }

    pub fn pool(seed: u64) -> Self {
        Self::new(Scenario::pool(seed), seed)
    }

    pub fn history(seed: u64) -> Self {
        Self::new(Scenario::history(seed), seed)
    }

    pub fn run(&self) -> Outcome {
        let mut world = World::new(&self.scenario, self.seed, self.planner, false);
        Outcome { violation: self.play(&mut world).err(), coverage: world.coverage }
    }

    /// Runs with tracing on. Returns the trace and the verdict.
    pub fn explain(&self) -> String {
        let mut world = World::new(&self.scenario, self.seed, self.planner, true);
        let verdict = self.play(&mut world).map_or_else(|violation| violation.to_string(), |()| "passes".into());
        let (seed, install) = (self.seed, self.scenario.install);
        format!("seed {seed}, with the CRDs and role of {install:?}\n{}seed {seed}: {verdict}", world.trace.into_text())
    }

    fn play(&self, world: &mut World) -> Result<(), Violation> {
        let (mut checks, mut announced) = (Checks::default(), 0);
        while !checks.is_over(world) {
            let audit_at = world.now + AUDIT_EVERY;
            if !world.faults.stopped && world.now >= self.scenario.faults_stop {
                world.stop_faults();
            }
            loop {
                let has_run = world.step(audit_at);
                while let Some(change) = world.api.history().get(announced).cloned() {
                    announced += 1;
                    world.trace.add_change(world.now, &change);
                    checks.on_change(world, &change)?;
                    world.announce(&change);
                }
                checks.on_step(world)?;
                if !has_run {
                    break;
                }
            }
            checks.audit(world)?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Sweep {
    /// How many ran.
    pub seeds: u64,
    /// In order of seed.
    pub failures: Vec<(u64, Violation)>,
    pub coverage: Coverage,
}

/// Runs a simulation for each seed, on every core, until `max_failures` have failed.
pub fn sweep(seeds: Range<u64>, max_failures: usize, simulation: impl Fn(u64) -> Simulation + Sync) -> Sweep {
    let (next, total) = (AtomicU64::new(seeds.start), Mutex::new(Sweep::default()));
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|it| seeds.contains(it))
        {
            let outcome = simulation(seed).run();
            let mut total = total.lock().expect("no thread panics while it adds up");
            total.seeds += 1;
            total.coverage.include(&outcome.coverage);
            total.failures.extend(outcome.violation.map(|violation| (seed, violation)));
            if total.failures.len() >= max_failures {
                return;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(work);
        }
    });
    let mut total = total.into_inner().expect("no thread panics while it adds up");
    total.failures.sort_by_key(|(seed, _)| *seed);
    total
}
