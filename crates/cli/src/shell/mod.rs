//! `rayward shell`: a shell or a command in the Ray container of a head or a worker.

mod session;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use rayward_core::build::pod;
use rayward_core::{Kind, Role, json};

use crate::snapshot::{Item, Snapshot};
use crate::target::Target;
use crate::{Connection, gather, words};

const SHELL: [&str; 3] = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];

#[derive(Args, Debug)]
pub struct Flags {
    /// A job, a cluster or a service, as NAME or KIND/NAME
    #[arg(value_name = "RESOURCE", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    /// On a worker: any, one of this group, or this pod
    #[arg(short, long, value_name = "GROUP|POD", num_args = 0..=1, default_missing_value = "")]
    worker: Option<String>,
    /// The command. Each word reaches it as typed [default: a shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let (target, client) = (Target::parse(&flags.resource)?, flags.connection.connect().await?);
    let root = target.find(&client).await?;
    let snapshot = gather::family(&client, &root).await?;
    let pod = choose(&snapshot, gather::cluster_of(&snapshot, &root)?, flags.worker.as_deref())?;
    let command = if flags.command.is_empty() { SHELL.map(str::to_owned).to_vec() } else { flags.command };
    let container = json::text(pod::main_container(&pod.json), "/name");
    session::run(&client, (pod.name(), container), command).await.with_context(|| format!("pod {}", pod.name()))
}

fn choose<'a>(snapshot: &'a Snapshot, cluster: &Item, worker: Option<&str>) -> Result<&'a Item> {
    let runs = |pod: &&Item| pod.ray_pod().is_some_and(|it| it.main.running_since.is_some() && !it.is_dead());
    let Some(wanted) = worker else {
        return snapshot
            .head(cluster)
            .filter(runs)
            .with_context(|| format!("{} has no head that runs", cluster.reference()));
    };
    let mut workers = snapshot.children(cluster, Kind::Pod);
    workers.retain(|pod| runs(pod) && pod.ray_pod().is_some_and(|it| it.role == Role::Worker));
    workers.sort_by_key(|pod| (pod.meta().deleted.is_some(), pod.name()));
    let is_wanted =
        |pod: &&Item| wanted.is_empty() || pod.name() == wanted || pod.ray_pod().is_some_and(|it| *it.group == *wanted);
    workers.iter().copied().find(is_wanted).with_context(|| match &workers[..] {
        [] => format!("{} has no worker that runs", cluster.reference()),
        _ => format!(
            "--worker: {wanted:?} is no group or pod that runs; there are {}",
            words::some(workers.iter().map(|it| it.name()))
        ),
    })
}
