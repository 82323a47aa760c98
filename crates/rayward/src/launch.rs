//! Reads an operator's flags, environment and configuration file as `run` does, for `doctor`, `lint` and `render`.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use rayward_cli::{Launch, Settings};

use crate::go_syntax::run_flags;
use crate::run::resolve::{resolve, resolve_with_files};

pub fn settings(launch: &Launch) -> Result<Settings> {
    let (flags, environment) =
        (run_flags(&launch.arguments)?, |name: &str| launch.environment.get(name).map(Into::into));
    let resolved = match &launch.files {
        // A Deployment's arguments must not name a file of this machine.
        Some(files) => {
            resolve_with_files(flags, &environment, &|it| files.get(it).cloned().context("no ConfigMap holds it"))
        }
        None => resolve(flags, &environment),
    };
    let rayward_operator::Settings { mut config, namespaces, election, use_kubernetes_proxy, .. } = resolved?.operator;
    let zone = launch.environment.get("TZ").and_then(|name| TimeZone::get(name).ok());
    config.time_zone = zone.unwrap_or(TimeZone::UTC);
    Ok(Settings { config, namespaces, election, use_kubernetes_proxy })
}
