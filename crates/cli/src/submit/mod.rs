//! `rayward submit`: runs a job as if it ran here, with its log and its exit code.

mod create;
mod flags;
mod folder;
mod handover;
mod manifest;
mod package;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rayward_api::yaml;
use rayward_core::{CauseKind, Kind, json, keys};
use rayward_history::History;
use serde_json::{Value, json};

use self::flags::DryRun;
pub use self::flags::{EXAMPLES, Flags};
use self::manifest::Manifests;
use self::package::Package;
use crate::follow::Follower;
use crate::follow::log::{Log, ReaderLeft};
use crate::follow::progress::Progress;
use crate::snapshot::Item;
use crate::status::pool::is_pool;
use crate::status::summary::{Health, Summary};
use crate::status::view;
use crate::target::Target;
use crate::terminal::{Stream, note};
use crate::words::Hints;
use crate::{Client, Connection, Format, Table, Tone, filter};

/// As a shell reports SIGINT and SIGPIPE.
const INTERRUPTED: u8 = 130;
const OUTPUT_CLOSED: u8 = 141;

struct Submission {
    client: Client,
    hints: Hints,
    manifests: Manifests,
    package: Option<Package>,
    /// Set once the RayJob exists.
    name: OnceCell<String>,
    /// Whether the job cannot start without this process.
    needs_us: Cell<bool>,
}

pub async fn run(mut flags: Flags) -> Result<ExitCode> {
    let mut manifests = Manifests::new(&flags, find_pool(&flags).await?.as_ref())?;
    settle_namespace(&mut flags, &mut manifests.job)?;
    let (mut package, hints) = (pack(&flags, &manifests)?, Hints::new(&flags.connection));
    let client = if flags.dry_run == Some(DryRun::Client) { None } else { Some(flags.connection.connect().await?) };
    if let Some(folder) = package.take() {
        let store = client.as_ref().map(|it| History::of(it).map(|history| (history, it.namespace.as_str())));
        package = folder::place(&mut manifests, folder, store.transpose()?, flags.dry_run.is_some()).await?;
    }
    match (client, flags.dry_run) {
        (Some(client), None) => return follow(client, hints, manifests, package, flags.detach).await,
        (Some(client), Some(_)) => _ = create::rehearse(&client, &hints, &manifests).await?,
        (None, _) => manifests.objections.iter().for_each(|it| note(Tone::Warning.of("warning: ").then(it))),
    }
    print(&manifests, package.as_ref(), flags.output.unwrap_or(Format::Yaml))
}

async fn find_pool(flags: &Flags) -> Result<Option<Item>> {
    let Some(name) = &flags.pool else { return Ok(None) };
    let target = Target { kind: Some(Kind::RayCluster), ..Target::parse(std::slice::from_ref(name))? };
    let pool = target.find(&flags.connection.connect().await?).await.context("--pool")?;
    anyhow::ensure!(
        is_pool(&pool),
        "--pool: {} lacks suspend: true or {}, so it is no pool",
        pool.reference(),
        keys::POOL_SIZE
    );
    Ok(Some(pool))
}

/// For `rerun`.
pub async fn again(job: Value, connection: &Connection, detach: bool) -> Result<ExitCode> {
    follow(connection.connect().await?, Hints::new(connection), Manifests::of_job(job)?, None, detach).await
}

/// Creates a job in the user's name, and does not follow it.
pub async fn create_own(client: &Client, mut job: Value) -> Result<Item> {
    sign(client, &mut job).await;
    create::job(client, &Manifests::of_job(job)?.job).await
}

/// The name is only for finding things, so a job is not held up for it.
async fn sign(client: &Client, job: &mut Value) {
    if let Ok(user) = filter::user(client).await {
        json::set(job, &["metadata", "annotations", keys::USER], user.into());
    }
}

async fn follow(
    client: Client,
    hints: Hints,
    mut manifests: Manifests,
    package: Option<Package>,
    detach: bool,
) -> Result<ExitCode> {
    sign(&client, &mut manifests.job).await;
    let needs_us = Cell::new(manifests.is_ours_to_submit());
    let submission = Submission { client, hints, manifests, package, name: OnceCell::new(), needs_us };
    let outcome = tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => None,
        outcome = submission.run(detach) => Some(outcome),
    };
    let code = match outcome {
        Some(Ok(Some(end))) => return Ok(conclude(&end)),
        Some(Ok(None)) => Ok(0),
        Some(Err(error)) if error.is::<ReaderLeft>() => Ok(OUTPUT_CLOSED),
        Some(Err(error)) if !submission.needs_us.get() || submission.name.get().is_none() => return Err(error),
        Some(Err(error)) => Err(error),
        None => {
            note("");
            Ok(INTERRUPTED)
        }
    };
    submission.say_how_to_return();
    code.map(ExitCode::from)
}

impl Submission {
    /// How the job ended, or `None` if it was not waited for.
    async fn run(&self, detach: bool) -> Result<Option<Summary>> {
        let (client, manifests) = (&self.client, &self.manifests);
        let waiting = create::rehearse(client, &self.hints, manifests).await?;
        create::others(client, &manifests.others).await?;
        let (job, verb) = match waiting {
            Some(job) => (job, "resumed"),
            None => (create::job(client, &manifests.job).await?, "created"),
        };
        self.name.get_or_init(|| job.name().to_owned());
        let reference = job.reference();
        note(Tone::Bold.of(&reference).then(format!(" {verb}")));
        let mut follower = Follower::new(client, &self.hints, job, Progress::new(true), Log::default());
        if self.needs_us.get() {
            handover::run(client, &mut follower, &manifests.spec, self.package.as_ref()).await?;
            self.needs_us.set(false);
            follower.progress.end_phases();
            let look = follower.look().await?;
            if crate::status::summary::has_ended(&look.status) && look.status.job_id.is_empty() {
                return Ok(Some(look.summary));
            }
        }
        if detach {
            // For a script. A person has just read the name.
            let name = (!Stream::Out.is_live()).then(|| reference.into());
            return Stream::Out.print(name.as_slice()).map(|_| None);
        }
        follower.follow_to_end().await.map(Some)
    }

    fn say_how_to_return(&self) {
        let Some(name) = self.name.get() else {
            return note(format!("Interrupted. To see whether the job was created: {}", self.hints.rayward("status")));
        };
        let mut table = Table::default();
        let mut row = |what: &str, how: String| table.row([format!("  {what}").into(), Tone::Accent.of(how)]);
        if self.needs_us.get() {
            let warning = format!("rayjob/{name} has not been given its command, and waits for it with its cluster.");
            note(Tone::Warning.of(warning));
            row("Go on", format!("repeat this command with --name {name}"));
        } else {
            note(format!("Detached. rayjob/{name} goes on."));
            row("Follow it", self.hints.rayward(&format!("logs -f {name}")));
        }
        row("Check on it", self.hints.rayward(&format!("status {name}")));
        row("Stop it", self.hints.rayward(&format!("stop {name}")));
        table.lines(None).into_iter().for_each(note);
    }
}

/// As with kubectl, the file's namespace counts, and `-n` may not contradict it.
fn settle_namespace(flags: &mut Flags, job: &mut Value) -> Result<()> {
    match (json::text(job, "/metadata/namespace"), flags.connection.chosen_namespace()) {
        ("", Some(chosen)) => json::set(job, &["metadata", "namespace"], chosen.into()),
        ("", None) => {}
        (own, Some(chosen)) if own != chosen => bail!("metadata.namespace is {own:?}, but -n says {chosen:?}"),
        (own, _) => flags.connection.namespace = Some(own.to_owned()),
    }
    Ok(())
}

fn pack(flags: &Flags, manifests: &Manifests) -> Result<Option<Package>> {
    let Some(folder) = &flags.working_dir else { return Ok(None) };
    let environment = yaml::to_json(&manifests.spec.runtime_env_yaml).context("spec.runtimeEnvYAML")?;
    let excludes: Vec<_> = json::items(&environment, "/excludes").iter().filter_map(Value::as_str).collect();
    Package::of(folder, &excludes).map(Some).with_context(|| format!("--working-dir {}", folder.display()))
}

fn print(manifests: &Manifests, package: Option<&Package>, format: Format) -> Result<ExitCode> {
    let objects: Vec<_> = manifests.others.iter().chain([&manifests.job]).collect();
    let text = match format {
        Format::Json if objects.len() > 1 => {
            format.render(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?
        }
        _ => objects.iter().map(|it| format.render(it)).collect::<Result<Vec<_>>>()?.join("---\n"),
    };
    Stream::Out.write(text)?;
    if let Some(package) = package {
        note(Tone::Dim.of(format!("This job waits for submit to upload the folder ({}).", package.describe())));
    }
    Ok(ExitCode::SUCCESS)
}

fn conclude(end: &Summary) -> ExitCode {
    let findings = end.findings.iter().filter(|it| it.cause.kind != CauseKind::DriverFailed);
    let findings = findings.flat_map(|it| view::finding(it, view::width(Stream::Err.width())));
    [view::title(end)].into_iter().chain(findings).for_each(note);
    ExitCode::from(exit_code(end))
}

/// A signal, which Ray gives as a negative code, is reported as a shell would.
fn exit_code(end: &Summary) -> u8 {
    match end.exit_code {
        _ if end.health == Health::Done => 0,
        Some(code @ 1..=255) => code as u8,
        Some(signal @ -127..=-1) => (128 - signal) as u8,
        _ => 1,
    }
}
