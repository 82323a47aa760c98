//! The `rayward` command.

mod command_line;
mod go_syntax;
mod launch;
mod manifests;
#[cfg(test)]
#[path = "../../api/tests/api/properties.rs"]
mod properties;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use self::command_line::{Cli, Command};

fn main() -> ExitCode {
    let outcome = match go_syntax::parse(std::env::args_os()).unwrap_or_else(|error| error.exit()).command {
        Command::User(command) => return command.run(Cli::command, &launch::settings),
        Command::Run(flags) => run::run(*flags),
        Command::Manifests(options) => {
            manifests::render(&options).and_then(|yaml| print(&yaml)).map(|()| ExitCode::SUCCESS)
        }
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
