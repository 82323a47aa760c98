//! The promises hold on many seeds, and those seeds reach every rare situation.

use rayward_sim::{Rare, Simulation, sweep};

const SEEDS: u64 = 2000;

#[test]
fn every_promise_holds_and_every_rare_situation_arises() {
    let result = sweep(0..SEEDS, 1, Simulation::from_seed);
    if let Some((seed, _)) = result.failures.first() {
        panic!("{}\nreplay it with: ./dev sim --seed {seed}", Simulation::from_seed(*seed).explain());
    }
    assert_eq!(result.seeds, SEEDS);
    let missed: Vec<Rare> = Rare::ALL.into_iter().filter(|situation| result.coverage.runs(*situation) == 0).collect();
    assert!(missed.is_empty(), "no seed reaches {missed:?}");
}

#[test]
fn a_seed_always_runs_the_same_way() {
    for seed in 0..20 {
        assert_eq!(Simulation::from_seed(seed).explain(), Simulation::from_seed(seed).explain());
    }
}
