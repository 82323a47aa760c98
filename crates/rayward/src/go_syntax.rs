//! Reads a command line that was written for KubeRay, whose flags follow Go's rules.

#[cfg(all(test, unix))]
mod fuzz;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::command_line::{Cli, Command};
use crate::run::Flags;

/// The first argument is the program's name.
pub fn parse(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Cli, clap::Error> {
    let cli = Cli::command();
    let arguments = rayward_cli::command_first(&cli, arguments.into_iter().map(Into::into).collect());
    let mut arguments = arguments.into_iter().peekable();
    let program = arguments.next().unwrap_or_default();
    if rayward_cli::is_plugin(&program) {
        // A user who forgets the command must not start an operator.
        let matches = cli.bin_name("kubectl rayward").try_get_matches_from([program].into_iter().chain(arguments))?;
        return Cli::from_arg_matches(&matches);
    }
    let is_run = match arguments.peek().map(|first| first.to_string_lossy()).as_deref() {
        Some("run") => arguments.next().is_some(),
        Some(first) if first == "help" || cli.find_subcommand(first).is_some() => false,
        // KubeRay's chart starts the image's /manager.
        _ if Path::new(&program).file_name() == Some(OsStr::new("manager")) => true,
        Some("-n" | "--namespace" | "-A" | "--all-namespaces" | "--context") => false,
        Some("-h" | "--help" | "-V" | "--version") | None => false,
        Some(first) => first.is_empty() || first.starts_with('-'),
    };
    match cli.find_subcommand("run").filter(|_| is_run) {
        Some(run) => Cli::try_parse_from([program, "run".into()].into_iter().chain(translate(run, arguments))),
        None => Cli::try_parse_from([program].into_iter().chain(arguments)),
    }
}

/// Spells each flag as `--name` or `--name=value`.
fn translate(command: &clap::Command, mut arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut translated = Vec::new();
    while let Some(argument) = arguments.next() {
        let Some(name) = argument.to_str().and_then(|it| it.strip_prefix("--").or_else(|| it.strip_prefix('-'))) else {
            // The chart passes an empty argument when it has no feature gates.
            translated.extend((!argument.is_empty()).then_some(argument));
            continue;
        };
        let mut flag = OsString::from(if name.len() == 1 { format!("-{name}") } else { format!("--{name}") });
        let needs_value = command.get_arguments().any(|it| it.get_long() == Some(name) && !it.is_require_equals_set());
        if needs_value && let Some(value) = arguments.next() {
            flag.extend(["=".into(), value]);
        }
        translated.push(flag);
    }
    translated
}

/// Reads the arguments of an operator that is not this process. The error is one line.
pub fn run_flags(arguments: &[String]) -> Result<Flags> {
    let parsed = parse(["manager"].into_iter().chain(arguments.iter().map(String::as_str))).map_err(|error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    let Command::Run(flags) = parsed.command else { bail!("they do not start the operator") };
    Ok(*flags)
}
