//! The `rayward` command.

mod doctor;
mod go_syntax;
mod manifests;
mod offline;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

/// A Kubernetes operator for Ray, and a drop-in replacement for KubeRay.
#[derive(Parser)]
#[command(name = "rayward", bin_name = "rayward", version, propagate_version = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    User(rayward_cli::Command),
    /// Say what the API server or the operator would reject in manifests, and warn of traps; needs no cluster
    #[command(display_name = "rayward", after_help = offline::LINT_HELP)]
    Lint(offline::LintFlags),
    /// Print the pods, Services and other objects that the operator would create; needs no cluster
    #[command(display_name = "rayward", after_help = offline::RENDER_HELP)]
    Render(offline::RenderFlags),
    /// Run the operator, in a pod or against the cluster of a kubeconfig
    #[command(display_name = "rayward", after_help = run::HELP)]
    Run(Box<run::Flags>),
    /// Say what a move from KubeRay, or back to it, would do; only reads
    #[command(display_name = "rayward", after_help = rayward_doctor::HELP)]
    Doctor(Box<rayward_doctor::Flags>),
    /// Print the CRDs, for `kubectl apply -f -`
    #[command(display_name = "rayward")]
    Crds,
    /// Print all that installs the operator, for `kubectl apply -f -`
    #[command(display_name = "rayward", after_help = manifests::HELP)]
    Manifests(Box<manifests::Options>),
}

fn main() -> ExitCode {
    let outcome = match go_syntax::parse(std::env::args_os()).unwrap_or_else(|error| error.exit()).command {
        Command::User(command) => return command.run(Cli::command),
        Command::Lint(flags) => offline::lint(flags),
        Command::Render(flags) => offline::render(flags),
        Command::Run(flags) => run::run(*flags),
        Command::Manifests(options) => {
            manifests::render(&options).and_then(|yaml| print(&yaml)).map(|()| ExitCode::SUCCESS)
        }
        Command::Doctor(flags) => rayward_doctor::run(*flags, &doctor::settings),
        Command::Crds => print(&rayward_api::crd::to_yaml()).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error:#}");
        ExitCode::FAILURE
    })
}

fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}
