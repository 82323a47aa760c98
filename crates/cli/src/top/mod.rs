//! `rayward top`: who holds the GPUs, and who leaves them idle?

pub mod read;
pub mod row;
#[cfg(test)]
mod tests;
pub mod view;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::terminal::{Live, Stream, note};
use crate::{ApiError, Format, Scope, Tone, filter};

/// Each reading asks every head, so it is slower than that of `status`.
const REFRESH: Duration = Duration::from_secs(5);

#[derive(Args, Debug)]
pub struct Flags {
    /// Keep it up to date, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Print the same facts for a program
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    filter: filter::Flags,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let client = flags.scope.connect().await?;
    let (namespace, filter) = (flags.scope.namespace(&client), flags.filter.resolve(Some(&client)).await?);
    let is_live = flags.watch && flags.output.is_none() && Stream::Out.is_live();
    let (mut live, mut has_read) = (Live::new(Stream::Out), false);
    loop {
        match read::rows(&client, namespace, &filter).await {
            Ok((rows, snapshot)) => {
                let lines = || view::table(&rows, &snapshot, namespace, Stream::Out.width());
                let is_wanted = match flags.output {
                    Some(format) => {
                        snapshot.gaps.iter().for_each(|gap| note(format!("warning: {gap}")));
                        format.print(&json!({"items": rows}), flags.watch)?
                    }
                    None if is_live => live.draw(&lines())?,
                    None => Stream::Out.print(&lines())? && Stream::Out.write(if flags.watch { "\n" } else { "" })?,
                };
                if !flags.watch || !is_wanted {
                    return Ok(ExitCode::SUCCESS);
                }
                has_read = true;
            }
            Err(error) if has_read && error.downcast_ref().is_some_and(ApiError::is_passing) => {
                live.clear()?;
                note(Tone::Warning.of(format!("{error}; trying again")));
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(REFRESH).await;
    }
}
