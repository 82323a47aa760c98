//! `rayward stop`, `delete`, `suspend` and `resume`: each is one write, unless that would do harm or nothing.

#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use rayward_core::{Kind, keys};
use rayward_engine::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::snapshot::Item;
use crate::status::pool::is_pool;
use crate::status::summary::has_ended;
use crate::target::Target;
use crate::terminal::Stream;
use crate::words::{Hints, reference};
use crate::{Client, Connection, gather};

/// A deletion may wait for a driver to stop, and then for the history.
const PATIENCE: Duration = Duration::from_secs(60);
const PACE: Duration = Duration::from_millis(250);

#[derive(Args, Debug)]
pub struct Flags {
    /// NAME or KIND/NAME
    #[arg(value_name = "RESOURCE", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    /// Do not wait until a job has stopped, or a resource has gone
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Stop,
    Delete,
    Suspend,
    Resume,
}

pub enum Step {
    Patch(Value),
    Delete,
    /// It is so already, as these words say.
    Nothing(&'static str),
}

pub async fn run(change: Change, flags: Flags) -> Result<ExitCode> {
    let (target, client) = (Target::parse(&flags.resource)?, flags.connection.connect().await?);
    let item = target.find(&client).await?;
    let mut outcome = apply(&client, change, &item).await?;
    if outcome == change.done() && matches!(change, Change::Stop | Change::Delete) && !flags.no_wait {
        let end = wait(&client, change, &item, &Hints::new(&flags.connection)).await?;
        if end.is_some_and(|job| job.text("/status/jobStatus") != "STOPPED") {
            outcome = "ended by itself first";
        }
    }
    Stream::Out.print(&[format!("{} {outcome}", item.reference()).into()])?;
    Ok(ExitCode::SUCCESS)
}

/// Returns words that follow the resource's name. The UID keeps it from a later resource of that name.
pub async fn apply(client: &Client, change: Change, item: &Item) -> Result<&'static str> {
    let (path, uid) = (Client::path(item.kind(), &item.meta().namespace, item.name()), &item.meta().uid);
    match change.step(item)? {
        Step::Nothing(words) => return Ok(words),
        Step::Delete => {
            client
                .call(
                    Method::Delete,
                    &path,
                    Some(&json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"})),
                )
                .await?
        }
        Step::Patch(mut patch) => {
            patch["metadata"]["uid"] = json!(uid);
            client.call(Method::MergePatch, &path, Some(&patch)).await?
        }
    };
    Ok(change.done())
}

/// Returns the job that has ended, unless it has gone.
async fn wait(client: &Client, change: Change, item: &Item, hints: &Hints) -> Result<Option<Item>> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        match gather::refresh(client, item).await {
            Ok(now) if now.as_ref().is_none_or(|job| change == Change::Stop && has_ended(&job.status())) => {
                return Ok(now);
            }
            Err(error) if !error.is_passing() => return Err(error.into()),
            _ => sleep(PACE).await,
        }
    }
    let (seconds, command) = (PATIENCE.as_secs(), hints.status(item.kind(), item.name()));
    bail!("{} is not {} after {seconds} s, and the request stands; see {command}", item.reference(), change.done())
}

impl Change {
    pub const ALL: [Self; 4] = [Self::Stop, Self::Suspend, Self::Resume, Self::Delete];

    fn done(self) -> &'static str {
        match self {
            Self::Stop => "stopped",
            Self::Delete => "deleted",
            Self::Suspend => "suspended",
            Self::Resume => "resumed",
        }
    }

    /// The error says why it is refused.
    pub fn step(self, item: &Item) -> Result<Step> {
        let (name, spec, is_job) = (item.reference(), &item.json["spec"], item.kind() == Kind::RayJob);
        let is_suspended = spec["suspend"] == true || spec["idleSuspend"] == true;
        if let Some((kind, owner)) =
            item.object.parent().filter(|(kind, _)| kind.is_resource() && item.kind() == Kind::RayCluster)
        {
            bail!("{name} belongs to {}, which would undo that; name that instead", reference(kind, owner));
        }
        Ok(match (self, item.meta().label(keys::QUEUE)) {
            (Self::Delete, _) => Step::Delete,
            _ if is_pool(item) => bail!("{name} is a pool; set its {} to 0, or delete it", keys::POOL_SIZE),
            (Self::Stop, _) if !is_job => bail!("only a job can be stopped; suspend or delete {name}"),
            _ if is_job && has_ended(&item.status()) => match self {
                Self::Stop => Step::Nothing("has ended already"),
                _ => bail!("{name} has ended; rerun it to run it again"),
            },
            _ if item.meta().annotation("rayward/paused") == Some("true") => {
                bail!("{name} has the annotation rayward/paused, so the operator would not act on that")
            }
            (Self::Stop, _) => Step::Patch(json!({"metadata": {"annotations": {keys::STOP: "true"}}})),
            (Self::Suspend, _) if spec["suspend"] == true => Step::Nothing("is suspended already"),
            (Self::Resume, _) if !is_suspended => Step::Nothing("is not suspended"),
            // A cron job only hands the label on to its jobs.
            (Self::Resume, Some(queue)) if item.kind() != Kind::RayCronJob => {
                bail!("Kueue holds {name}, and resumes it once queue {queue} has room")
            }
            (Self::Suspend, Some(queue)) if item.kind() != Kind::RayCronJob => {
                bail!("Kueue has admitted {name} from queue {queue}, and would resume it at once; stop or delete it")
            }
            (Self::Suspend, _)
                if is_job
                    && spec["shutdownAfterJobFinishes"] != true
                    && spec["clusterSelector"].as_object().is_none_or(|it| it.is_empty()) =>
            {
                bail!(
                    "spec.shutdownAfterJobFinishes: {name} can be suspended only if that is true, since its cluster is deleted"
                )
            }
            (Self::Suspend, _) => Step::Patch(json!({"spec": {"suspend": true}})),
            (Self::Resume, _) => Step::Patch(json!({"spec": {"suspend": false, "idleSuspend": null}})),
        })
    }
}
