//! The promises hold on many seeds, and those seeds reach every rare situation.

use rayward_sim::{Coverage, Rare, Simulation, sweep};

const SEEDS: u64 = 2000;
const TAKE_OVERS: u64 = 300;
const STALLS: u64 = 150;
const POOLS: u64 = 300;
const HISTORIES: u64 = 400;

fn passing(seeds: u64, family: fn(u64) -> Simulation, flag: &str) -> Coverage {
    let result = sweep(0..seeds, 1, family);
    if let Some((seed, _)) = result.failures.first() {
        panic!("{}\nreplay it with: ./dev sim {flag}--seed {seed}", family(*seed).explain());
    }
    assert_eq!(result.seeds, seeds);
    result.coverage
}

#[test]
fn every_promise_holds_and_every_rare_situation_arises() {
    let (usual, take_overs) =
        (passing(SEEDS, Simulation::from_seed, ""), passing(TAKE_OVERS, Simulation::take_over, "--take-over "));
    let stalls = passing(STALLS, Simulation::stall, "--stalls ");
    passing(HISTORIES, Simulation::history, "--history ");
    passing(POOLS, Simulation::pool, "--pools ");
    let family_of = |situation: &Rare| match situation {
        _ if Rare::TAKE_OVERS.contains(situation) => &take_overs,
        _ if Rare::STALLS.contains(situation) => &stalls,
        _ => &usual,
    };
    let missed: Vec<Rare> = Rare::ALL.into_iter().filter(|it| family_of(it).runs(*it) == 0).collect();
    assert!(missed.is_empty(), "no seed reaches {missed:?}");
}

#[test]
fn a_seed_always_runs_the_same_way() {
    for seed in 0..20 {
        assert_eq!(Simulation::from_seed(seed).explain(), Simulation::from_seed(seed).explain());
    }
}
