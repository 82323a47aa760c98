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

use anyhow::Result;
use clap::CommandFactory;
use rayward_api::{crd, yaml};

use self::command_line::{Cli, Command};

fn main() -> ExitCode {
    let outcome = match go_syntax::parse(std::env::args_os()).unwrap_or_else(|error| error.exit()).command {
        Command::User(command) => return command.run(Cli::command, &launch::settings),
        Command::Run(flags) => run::run(*flags),
        Command::Manifests(options) => manifests::render(&options).and_then(|yaml| print(&yaml)),
        Command::Crds => print(&yaml::to_stream(&crd::all())),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error:#}");
        ExitCode::FAILURE
    })
}

fn print(text: &str) -> Result<ExitCode> {
    rayward_cli::Stream::Out.write(text).map(|_| ExitCode::SUCCESS)
}
