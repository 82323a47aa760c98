//! `./dev bench`. A *trial* is one run of one workload by one contender, on a fresh cluster. `campaign` orders the
//! trials, this same program carries each out on the cluster's node, and `report` sums them up.

mod campaign;
mod contender;
mod report;
mod results;
mod trial;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::contender::Binary;
use crate::workload::Workload;

/// Measures operators against each other and against the floor: the same work with no operator
#[derive(Parser)]
#[command(name = "bench", bin_name = "./dev bench")]
struct Flags {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// A Rayward binary; may be repeated. The first is held to the targets [default: this checkout's]
    #[arg(long, value_name = "[NAME=]FILE")]
    rayward: Vec<Binary>,
    /// A binary of KubeRay's operator; may be repeated. The first is the one in the ratios
    #[arg(long, value_name = "[NAME=]FILE")]
    kuberay: Vec<Binary>,
    /// The CRDs that KubeRay runs under [default: Rayward's]
    #[arg(long, value_name = "FOLDER")]
    kuberay_crds: Option<PathBuf>,
    /// Leave the floor out
    #[arg(long)]
    no_floor: bool,
    /// Runs of each workload by each contender
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    runs: usize,
    /// Multiplies the number of resources, as in 0.1
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = scale)]
    scale: f64,
    /// Where results.json, table.md, chart.svg and the operators' logs go
    #[arg(long, value_name = "FOLDER", default_value = "target/bench")]
    out: PathBuf,
    /// Keep the results in that folder, and run only what they lack
    #[arg(long)]
    resume: bool,

    /// The `dev` script, which starts clusters. Without it, every trial runs on the cluster that this shell is in
    #[arg(long, hide = true)]
    dev: Option<PathBuf>,
    /// Carries out one trial, and prints its outcome
    #[arg(long, hide = true)]
    trial: Option<String>,
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| *scale > 0.0 && *scale <= 2.0).ok_or("expected a number above 0, up to 2")
}

fn run(flags: &Flags) -> Result<()> {
    let Some(order) = &flags.trial else { return campaign::run(flags) };
    let outcome = trial::carry_out(serde_json::from_str(order)?)?;
    println!("{}", serde_json::to_string(&outcome)?);
    Ok(())
}

fn main() -> ExitCode {
    match run(&Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}
