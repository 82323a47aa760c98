//! Reads an operator's flags, environment and configuration file as `run` does, for `doctor`, `lint` and `render`.

use anyhow::{Context, Result, anyhow, bail};
use jiff::tz::TimeZone;
use rayward_cli::{Launch, Settings};

use crate::command_line::Command;
use crate::go_syntax;
use crate::run::resolve::{resolve, resolve_with_files};

pub fn settings(launch: &Launch) -> Result<Settings> {
    let arguments = ["manager"].into_iter().chain(launch.arguments.iter().map(String::as_str));
    let cli = go_syntax::parse(arguments).map_err(|error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    let Command::Run(flags) = cli.command else { bail!("they do not start the operator") };
    let environment = |name: &str| launch.environment.get(name).map(Into::into);
    let resolved = match &launch.files {
        // A Deployment's arguments must not name a file of this machine.
        Some(files) => {
            resolve_with_files(*flags, &environment, &|path| files.get(path).cloned().context("no ConfigMap holds it"))
        }
        None => resolve(*flags, &environment),
    };
    let rayward_operator::Settings { mut config, namespaces, election, use_kubernetes_proxy, .. } = resolved?.operator;
    let zone = launch.environment.get("TZ").and_then(|name| TimeZone::get(name).ok());
    config.time_zone = zone.unwrap_or(TimeZone::UTC);
    Ok(Settings { config, namespaces, election, use_kubernetes_proxy })
}
