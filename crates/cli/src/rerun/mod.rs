//! `rayward rerun`: submits a job again, as a new RayJob.

pub mod manifest;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use rayward_core::Kind;

use self::manifest::Again;
use crate::past::{self, Found, Which};
use crate::target::Target;
use crate::terminal::note;
use crate::{Client, Connection, submit};

#[derive(Args, Debug)]
pub struct Flags {
    /// A RayJob, or a job in the history, as NAME or rayjob/NAME
    #[arg(value_name = "RESOURCE", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    /// The new RayJob's name [default: the old one's, with a suffix]
    #[arg(long)]
    name: Option<String>,
    /// A value that the history has redacted; without a value, it is taken from this variable here
    #[arg(short = 'e', long, value_name = "NAME[=VALUE]", visible_alias = "env")]
    set: Vec<String>,
    /// Return once the job is created
    #[arg(short, long, visible_alias = "no-wait")]
    detach: bool,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let target = Target::parse(&flags.resource)?;
    if target.kind.is_some_and(|kind| kind != Kind::RayJob) {
        bail!("only a job can be run again");
    }
    let target = Target { kind: Some(Kind::RayJob), ..target };
    let live = async |client: &Client| target.find(client).await;
    let again = match past::find(&flags.connection, &target, &flags.which, live).await? {
        Found::Live(_, job) => Again::of_job(&job),
        Found::Past(_, record) => Again::of_record(&record),
    }?;
    let mut values = given(&flags.set)?;
    let blanks = again.blanks();
    if let Some(name) = values.keys().find(|name| !blanks.contains_key(*name)) {
        bail!("--set: {name} is not redacted, so the job has it as it was");
    }
    let missing: Vec<_> = blanks.iter().filter(|(name, _)| !values.contains_key(*name)).collect();
    if !missing.is_empty() && !std::io::stdin().is_terminal() {
        let flags: Vec<_> = missing.iter().map(|(name, _)| format!("--set {name}=VALUE")).collect();
        bail!("the history keeps no secrets, so the job lacks some values; give them with {}", flags.join(" "));
    }
    for (name, shown) in missing {
        note(format!("The history has {name} as {shown}. Type its whole value; it is not shown."));
        values.insert(name.clone(), rpassword::read_password().context("cannot read from the terminal")?);
    }
    submit::again(again.manifest(flags.name.as_deref(), &values)?, &flags.connection, flags.detach).await
}

fn given(settings: &[String]) -> Result<BTreeMap<String, String>> {
    let read = |setting: &String| match setting.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => {
            std::env::var(setting).map(|value| (setting.clone(), value)).with_context(|| format!("--set {setting}"))
        }
    };
    settings.iter().map(read).collect()
}
