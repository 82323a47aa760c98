//! Runs the trials one after another, and saves all that is known after each.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::contender::Contender;
use crate::results::{Outcome, Results, Sample};
use crate::trial::Order;
use crate::workload::Workload;
use crate::{Flags, report};

pub fn run(flags: &Flags) -> Result<()> {
    let contenders = Contender::all(flags)?;
    fs::create_dir_all(flags.out.join("logs"))
        .with_context(|| format!("--out: cannot make {}", flags.out.display()))?;
    let out = flags.out.canonicalize()?;
    let mut results = Results::open(&out.join("results.json"), flags.scale, flags.resume)?;
    let mut trials = schedule(flags, &contenders);
    trials.retain(|(run, workload, contender)| !results.has(*workload, &contender.name, *run));
    let mut failed = Vec::new();
    for (done, &(run, workload, contender)) in trials.iter().enumerate() {
        let title = format!("{workload} by {}, run {run}", contender.name);
        eprintln!("bench: [{}/{}] {title}", done + 1, trials.len());
        let log = out.join(format!("logs/{workload}-{}-{run}.log", contender.name));
        let order = Order {
            workload,
            contender: contender.clone(),
            scale: flags.scale,
            log,
            shares_cluster: flags.dev.is_none(),
        };
        let began = Instant::now();
        match place(&order, flags.dev.as_deref()) {
            Ok(outcome) => {
                eprintln!("{}  ({:.0?} in all)", report::progress(&outcome, flags.scale), began.elapsed());
                let (contender, family) = (contender.name.clone(), contender.family);
                results.samples.push(Sample { workload, contender, family, run, outcome });
                save(&results, &out)?;
            }
            Err(error) => {
                eprintln!("bench: {title} failed: {error:#}");
                failed.push(title);
            }
        }
    }
    save(&results, &out)?;
    println!("\n{}", report::table(&results));
    eprintln!("bench: results.json, table.md and chart.svg are in {}", out.display());
    ensure!(failed.is_empty(), "these failed, and --resume tries them again: {}", failed.join("; "));
    Ok(())
}

/// Contenders take turns, and each run has another in front, so that a machine's drift favours none.
fn schedule<'a>(flags: &Flags, contenders: &'a [Contender]) -> Vec<(usize, Workload, &'a Contender)> {
    let workloads = Workload::value_variants().iter();
    let workloads = workloads.filter(|workload| {
        (flags.workloads.is_empty() && **workload != Workload::Largest) || flags.workloads.contains(workload)
    });
    let mut trials = Vec::new();
    for run in 1..=flags.runs {
        for workload in workloads.clone() {
            let turns = contenders.iter().cycle().skip(run - 1).take(contenders.len());
            trials.extend(turns.filter(|it| workload.suits(it.family)).map(|contender| (run, *workload, contender)));
        }
    }
    trials
}

fn place(order: &Order, dev: Option<&Path>) -> Result<Outcome> {
    let this = std::env::current_exe()?;
    let mut command = Command::new(dev.unwrap_or(&this));
    if dev.is_some() {
        command.arg("with-cluster").args((!order.workload.needs_kubelet()).then_some("--no-kubelet")).arg(&this);
        command.envs((order.workload == Workload::Drains).then_some(("RAYWARD_LAB_NODES", "3")));
        // What an operator's own containers cost under their limits is part of the result.
        command.env("RAYWARD_LAB_CPU_LIMITS", std::env::var_os("RAYWARD_LAB_CPU_LIMITS").unwrap_or("true".into()));
    }
    // The test kit makes the operator's image from it.
    command.env("RAYWARD_BIN", &order.contender.binary);
    let output = command.arg("--trial").arg(serde_json::to_string(order)?).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{}; the operator's log is {}", output.status, order.log.display());
    let printed = String::from_utf8_lossy(&output.stdout);
    serde_json::from_str(printed.lines().last().unwrap_or_default()).context("it printed no outcome")
}

fn save(results: &Results, out: &Path) -> Result<()> {
    for (name, text) in [
        ("results.json", serde_json::to_string_pretty(results)?),
        ("table.md", report::table(results)),
        ("chart.svg", report::chart(results)),
    ] {
        let (draft, file) = (out.join("draft"), out.join(name));
        let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, &file));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn contenders_take_turns_in_front_and_the_floor_runs_only_where_there_is_one() {
        let flags = Flags::parse_from("bench --rayward Cargo.toml --runs 2 strangers clusters".split(' '));
        let contenders = Contender::all(&flags).unwrap();
        let trials = schedule(&flags, &contenders).into_iter();
        let trials: Vec<_> = trials.map(|(run, workload, by)| format!("{run} {workload} {}", by.name)).collect();
        assert_eq!(
            trials.join(", "),
            "1 clusters Rayward, 1 clusters Floor, 1 strangers Rayward, \
             2 clusters Floor, 2 clusters Rayward, 2 strangers Rayward"
        );
    }
}
