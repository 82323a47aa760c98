//! `rayward status`: why is my job not running?

mod advice;
mod cluster;
mod cron;
mod describe;
pub mod job;
pub mod past;
mod plain;
pub mod pool;
mod service;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod timeline;
pub mod view;

use std::cmp::Reverse;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use rayward_core::Kind;
use rayward_core::time::Timestamp;
use serde_json::{Value, json};

use self::summary::{Scene, Summary};
use crate::dashboard::Dashboard;
use crate::filter::{self, Filter};
use crate::past::{Found, Which};
use crate::snapshot::{Item, Snapshot};
use crate::target::Target;
use crate::terminal::{Live, Stream, note};
use crate::words::Hints;
use crate::{ApiError, Client, Format, Line, Scope, Tone, gather};

const REFRESH: Duration = Duration::from_secs(2);
/// Ray's own word is a bonus, which a hung dashboard must not make slow.
const RAY_PATIENCE: Duration = Duration::from_secs(2);
const TROUBLED: u8 = 3;

#[derive(Args, Debug)]
pub struct Flags {
    /// NAME, KIND/NAME or KIND. Without a name: a table, troubled resources first
    #[arg(value_name = "RESOURCE", num_args = 0..=2)]
    resource: Vec<String>,
    /// Keep it up to date, until the job ends or Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Print the same facts for a program
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Exit with 3 if anything shown is blocked, has failed or has a warning
    #[arg(long)]
    exit_status: bool,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    filter: filter::Flags,
    #[command(flatten)]
    scope: Scope,
}

/// One reading.
struct Frame {
    summaries: Vec<Summary>,
    snapshot: Snapshot,
    is_final: bool,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let target = Target::parse(&flags.resource)?;
    if target.name.is_some() && flags.scope.all_namespaces {
        bail!("a name needs one namespace: use -n in place of -A");
    }
    if target.name.is_some() && flags.filter.is_given() {
        bail!("-l, --mine and --user narrow a table: leave out the name");
    }
    let (connection, hints) = (&flags.scope.connection, Hints::new(&flags.scope.connection));
    let (client, root) = match target.name.is_some() || flags.which.is_given() {
        false => (connection.connect().await?, None),
        true => match crate::past::find(connection, &target, &flags.which, async |it| target.find(it).await).await? {
            Found::Live(client, root) => (client, Some(*root)),
            Found::Past(history, record) => return print_past(&past::read(&history, &record, &hints).await?, &flags),
        },
    };
    let filter = flags.filter.resolve(Some(&client)).await?;
    let is_live = flags.watch && flags.output.is_none() && Stream::Out.is_live();
    let (mut live, mut shown, mut last_lines) = (Live::new(Stream::Out), None, Vec::new());
    loop {
        let frame = match &root {
            Some(root) => one(&client, &hints, root).await,
            None => all(&client, &hints, (&target, &filter), flags.scope.namespace(&client)).await,
        };
        match frame {
            Ok(frame) => {
                let is_last = !flags.watch || frame.is_final;
                let gist = gist(&frame.summaries);
                let is_news = shown.replace(gist.clone()) != Some(gist);
                last_lines = draw(&frame, root.is_some(), &flags, &client, &hints);
                let is_read = match flags.output {
                    Some(_) if !is_news => true,
                    Some(format) => print_data(format, &frame, root.is_some(), flags.watch)?,
                    None if is_live && !is_last => live.draw(&last_lines)?,
                    None if is_news || is_live => live.clear()? && print(&last_lines, !is_last)?,
                    None => true,
                };
                if is_last || !is_read {
                    let is_troubled = flags.exit_status && frame.summaries.iter().any(|it| it.health.is_troubled());
                    return Ok(ExitCode::from(if is_troubled { TROUBLED } else { 0 }));
                }
            }
            Err(error) if shown.is_some() && error.downcast_ref().is_some_and(ApiError::is_passing) => {
                let warning = Tone::Warning.of(format!("{error}; trying again"));
                match is_live {
                    true => _ = live.draw(&[&[warning], &last_lines[..]].concat())?,
                    false => note(warning),
                }
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(REFRESH).await;
    }
}

fn print_past(summary: &Summary, flags: &Flags) -> Result<ExitCode> {
    match flags.output {
        Some(format) => format.print(summary, false)?,
        None => Stream::Out.print(&view::screen(summary, Timestamp::now(), Stream::Out.width()))?,
    };
    Ok(ExitCode::from(if flags.exit_status && summary.health.is_troubled() { TROUBLED } else { 0 }))
}

async fn one(client: &Client, hints: &Hints, root: &Item) -> Result<Frame> {
    let Some(root) = gather::refresh(client, root).await? else { bail!("{} has been deleted", root.reference()) };
    let snapshot = examine(client, &root).await?;
    let is_final = root.kind() == Kind::RayJob && summary::has_ended(&root.status());
    Ok(Frame { summaries: vec![Scene { snapshot: &snapshot, hints }.summarise(&root)], snapshot, is_final })
}

/// All that bears on one resource.
pub async fn examine(client: &Client, root: &Item) -> Result<Snapshot, ApiError> {
    let mut snapshot = gather::family(client, root).await?;
    gather::events(client, &mut snapshot, root).await;
    if root.kind() == Kind::RayJob && root.text("/status/jobDeploymentStatus") == "Running" {
        let ask = async { Dashboard::of(client, &snapshot, root).await?.job(root.text("/status/jobId")).await.ok()? };
        snapshot.driver = tokio::time::timeout(RAY_PATIENCE, ask).await.ok().flatten();
    }
    Ok(snapshot)
}

async fn all(
    client: &Client,
    hints: &Hints,
    (target, filter): (&Target, &Filter),
    namespace: Option<&str>,
) -> Result<Frame> {
    let snapshot = gather::everything(client, namespace).await?;
    Ok(Frame { summaries: rows(Scene { snapshot: &snapshot, hints }, target.kind, filter), snapshot, is_final: false })
}

fn rows(scene: Scene, kind: Option<Kind>, filter: &Filter) -> Vec<Summary> {
    let is_shown = |item: &&Item| kind.map_or_else(|| scene.snapshot.is_listed(item), |kind| item.kind() == kind);
    let shown = scene.snapshot.items().filter(is_shown).filter(|item| filter.matches(item.meta()));
    let mut summaries: Vec<_> = shown.map(|item| scene.summarise(item)).collect();
    summaries.sort_by_key(|summary| (summary.health, Reverse(summary.created)));
    summaries
}

fn draw(frame: &Frame, is_one: bool, flags: &Flags, client: &Client, hints: &Hints) -> Vec<Line> {
    let (now, width, everywhere) = (frame.snapshot.now, Stream::Out.width(), flags.scope.all_namespaces);
    let mut lines = match &frame.summaries[..] {
        [summary] if is_one => view::screen(summary, now, width),
        [] if everywhere => vec!["No Ray resources in any namespace.".into()],
        [] => vec![format!("No Ray resources in namespace {}.", client.namespace).into()],
        summaries => view::table(summaries, now, everywhere, width),
    };
    let worst = frame.summaries.first().filter(|it| it.health.is_troubled() && !is_one && width.is_some());
    if let Some(worst) = worst {
        let namespace = if everywhere { format!(" -n {}", worst.namespace) } else { String::new() };
        let command = hints.rayward(&format!("status {}", worst.reference())) + &namespace;
        lines.extend([Line::default(), Tone::Dim.of("Why, and what to do: ").with(Tone::Accent, command)]);
    }
    if !frame.snapshot.gaps.is_empty() {
        lines.extend([Line::default(), Tone::Dim.of(format!("Incomplete: {}.", frame.snapshot.gaps.join("; ")))]);
    }
    lines
}

fn print(lines: &[Line], more_follows: bool) -> Result<bool> {
    Ok(Stream::Out.print(lines)? && Stream::Out.write(if more_follows { "\n" } else { "" })?)
}

fn print_data(format: Format, frame: &Frame, is_one: bool, is_stream: bool) -> Result<bool> {
    frame.snapshot.gaps.iter().for_each(|gap| note(format!("warning: {gap}")));
    match &frame.summaries[..] {
        [summary] if is_one => format.print(summary, is_stream),
        summaries => format.print(&json!({"items": summaries}), is_stream),
    }
}

/// What makes one reading differ from the last, apart from the passing of time.
fn gist(summaries: &[Summary]) -> Value {
    let of = |it: &Summary| {
        let states: Vec<_> =
            it.children.iter().flat_map(|node| node.children.iter().chain([node])).map(|it| &it.state).collect();
        let reasons: Vec<_> = it.findings.iter().map(|it| &it.reason).collect();
        let lengths = [it.timeline.len(), it.attempts.len()];
        json!([it.namespace, it.reference(), it.state, it.workers, reasons, states, lengths])
    };
    summaries.iter().map(of).collect()
}
