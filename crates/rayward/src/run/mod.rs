//! `rayward run`: turns flags, environment and configuration file into the operator's settings.

mod environment;
mod file;
mod flags;
mod history;
pub mod resolve;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::Result;

pub use self::environment::HELP;
pub use self::flags::Flags;
use self::resolve::Resolved;

pub fn run(flags: Flags) -> Result<ExitCode> {
    let Resolved { operator, log, warnings } = resolve::resolve(flags, &|name| std::env::var_os(name))?;
    rayward_operator::log::start(&log)?;
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    Ok(match rayward_operator::run(operator) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    })
}
