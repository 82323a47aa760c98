//! Runs any number of seeds on every core.

use std::num::NonZero;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use rayward_sim::{Simulation, sweep};

/// Runs Rayward's planners and engine against a modelled cluster, and checks its promises.
#[derive(Parser)]
struct Arguments {
    /// How many seeds to run.
    #[arg(long, default_value_t = 2000)]
    seeds: u64,
    /// The first of them.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Run this seed alone.
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
    /// Run the seeds in which Rayward takes over from KubeRay.
    #[arg(long)]
    take_over: bool,
    /// Run the seeds in which work stalls inside Ray.
    #[arg(long, conflicts_with = "take_over")]
    stalls: bool,
    /// Run the seeds with a history store.
    #[arg(long, conflicts_with_all = ["take_over", "stalls"])]
    history: bool,
    /// Run the seeds with a pool.
    #[arg(long, conflicts_with_all = ["take_over", "stalls", "history"])]
    pools: bool,
    /// Print its trace even if it passes.
    #[arg(long, requires = "seed")]
    trace: bool,
    /// Stop after this many seeds have failed.
    #[arg(long, default_value = "10")]
    max_failures: NonZero<usize>,
}

type Family = fn(u64) -> Simulation;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let family: Family = match arguments {
        Arguments { take_over: true, .. } => Simulation::take_over,
        Arguments { stalls: true, .. } => Simulation::stall,
        Arguments { history: true, .. } => Simulation::history,
        Arguments { pools: true, .. } => Simulation::pool,
        _ => Simulation::from_seed,
    };
    let passed = match arguments.seed {
        Some(seed) => run_one(&family(seed), arguments.trace),
        None => run_many(family, &arguments),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run_one(simulation: &Simulation, trace: bool) -> bool {
    let passed = simulation.run().violation.is_none();
    if trace || !passed {
        println!("{}", simulation.explain());
    } else {
        println!("seed {} passes", simulation.seed);
    }
    passed
}

fn run_many(family: Family, arguments: &Arguments) -> bool {
    let began = Instant::now();
    let seeds = arguments.from..arguments.from.saturating_add(arguments.seeds);
    let result = sweep(seeds, arguments.max_failures.get(), family);
    match result.failures.first() {
        Some((seed, _)) => println!("{}\n", family(*seed).explain()),
        None => println!("Seeds that reached each rare situation:\n{}", result.coverage),
    }
    for (seed, violation) in &result.failures {
        println!("seed {seed}: {violation}");
    }
    println!("{} seeds, {} failed, {:.1} s", result.seeds, result.failures.len(), began.elapsed().as_secs_f64());
    result.failures.is_empty()
}
