//! `rayward logs`: the driver's log, from Ray while it is there, and afterwards from what was kept.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use rayward_core::Kind;
use rayward_core::history::{LogEnd, Record, Run};
use rayward_core::ray::RayError;
use rayward_history::{History, NoStore};

use crate::dashboard::{Dashboard, denial};
use crate::follow::kept::{self, Kept};
use crate::follow::log::{Log, ReaderLeft};
use crate::follow::progress::Progress;
use crate::follow::{Follower, PACE};
use crate::past::{self, Found, Which};
use crate::snapshot::Item;
use crate::status::summary::{Health, Scene};
use crate::status::view;
use crate::target::Target;
use crate::terminal::note;
use crate::words::Hints;
use crate::{Client, Connection, Tone, gather};

#[derive(Args, Debug)]
pub struct Flags {
    /// A RayJob, as NAME or rayjob/NAME, or raycronjob/NAME for its latest job
    #[arg(value_name = "RESOURCE", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    /// Keep printing until the job ends
    #[arg(short, long)]
    follow: bool,
    /// Begin with only the last LINES lines; -1 for all
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    tail: Option<i64>,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let target = Target::parse(&flags.resource)?;
    let (hints, log) = (Hints::new(&flags.connection), Log::new(flags.tail.and_then(|lines| lines.try_into().ok())));
    let live = async |client: &Client| find_job(client, &hints, &target).await;
    let outcome = match past::find(&flags.connection, &target, &flags.which, live).await? {
        Found::Live(client, job) if flags.follow => {
            follow(Follower::new(&client, &hints, *job, Progress::new(false), log)).await
        }
        Found::Live(client, job) => print(&client, &hints, &job, log).await,
        Found::Past(history, record) => print_past(&history, *record, log, flags.follow).await,
    };
    match outcome {
        Err(error) if !error.is::<ReaderLeft>() => Err(error),
        _ => Ok(ExitCode::SUCCESS),
    }
}

async fn find_job(client: &Client, hints: &Hints, target: &Target) -> Result<Item> {
    if let (None, Some(name)) = (target.kind, &target.name)
        && let Some(job) = client.get(&Client::path(Kind::RayJob, &client.namespace, name)).await?
    {
        return Item::new(Kind::RayJob, job).context("the RayJob cannot be read");
    }
    let found = target.find(client).await?;
    match found.kind() {
        Kind::RayJob => Ok(found),
        Kind::RayCronJob => {
            let snapshot = gather::family(client, &found).await?;
            let newest = gather::newest_job(&snapshot, &found).cloned();
            newest.with_context(|| format!("{} has no job yet", found.reference()))
        }
        kind => {
            let command = hints.rayward(&format!("report {}", found.reference()));
            bail!("a {kind} has no driver; for its pods' logs: {command}")
        }
    }
}

async fn follow(mut follower: Follower<'_>) -> Result<()> {
    let end = follower.follow_to_end().await?;
    if end.health != Health::Done {
        note(view::title(&end));
    }
    Ok(())
}

async fn print_past(history: &History, mut record: Record, mut log: Log, is_followed: bool) -> Result<()> {
    let mut has_log = log.read_stored(history, &record.run).await?;
    while is_followed && record.log_end == LogEnd::Open {
        tokio::time::sleep(2 * PACE).await;
        record = history.record(&record.run).await?;
        has_log = log.read_stored(history, &record.run).await?;
    }
    let Run { name, id, .. } = &record.run;
    let tail = Kept {
        source: "the end of the log, as kept in its record".into(),
        text: format!("{}\n", record.log_tail),
        is_tail: true,
    };
    match (has_log, record.log_end) {
        (true, LogEnd::Cut) if !record.log_tail.is_empty() => _ = log.complete_from(&[tail])?,
        (true, LogEnd::Cut) => {
            log.end_line();
            note(
                Tone::Warning.of("Its head went before the log was read to the end, so the last lines may be missing."),
            );
        }
        (true, _) | (false, LogEnd::Whole) => {}
        (false, _) if !record.log_tail.is_empty() => _ = log.complete_from(&[tail])?,
        (false, _) if record.run.timeline.driver_started.is_none() => {
            bail!("the driver of run {id} of {name} did not start")
        }
        (false, _) => bail!("the history has nothing of the log of run {id} of {name}"),
    }
    Ok(())
}

async fn print(client: &Client, hints: &Hints, job: &Item, mut log: Log) -> Result<()> {
    let (snapshot, id) = (gather::family(client, job).await?, job.text("/status/jobId"));
    let mut failure = None;
    if let Some(dashboard) =
        Dashboard::of(client, &snapshot, job).await.filter(|_| !job.text("/status/jobStatus").is_empty())
    {
        let Err(error) = log.read(&dashboard, id, false).await? else { return Ok(()) };
        // A new head has never heard of the job.
        let is_unknown = matches!(error, RayError::Refused { status: 404, .. });
        failure = (!is_unknown).then(|| denial(&error).unwrap_or_else(|| error.to_string()));
    }
    if let Some(why) = failure.as_ref().filter(|_| log.has_begun()) {
        bail!("the log is incomplete: {why}");
    }
    let is_stored = log.complete_from_history(client, job, id).await?;
    let is_kept = is_stored || log.complete_from(&kept::copies(client, &snapshot, job, None).await)?;
    if !is_stored && !job.text("/status/jobStatus").is_empty() && failure.is_none() {
        advise_on_store(client, job).await;
    }
    match (is_kept, failure) {
        (true, failure) => {
            failure.into_iter().for_each(|why| note(Tone::Warning.of(format!("Ray was asked first: {why}"))))
        }
        (false, Some(why)) => bail!("cannot read the log of {}: {why}", job.reference()),
        (false, None) if job.text("/status/jobStatus").is_empty() => {
            let summary = Scene { snapshot: &snapshot, hints }.summarise(job);
            let why = summary.findings.first().map_or(&summary.state, |finding| &finding.headline).to_lowercase();
            let command = hints.status(job.kind(), job.name());
            bail!("the driver of {} has not started ({why}); see {command}", job.reference())
        }
        (false, None) => bail!("the head of {} is gone, and nothing of its log was kept", job.reference()),
    }
    Ok(())
}

async fn advise_on_store(client: &Client, job: &Item) {
    let Ok(history) = History::of(client) else { return };
    if let Some(why) = past::run_of(&history, job, "").await.err().filter(|error| error.is::<NoStore>()) {
        note(Tone::Dim.of(format!("The whole log would outlive its head in the history, but {why}.")));
    }
}
