//! `rayward report`: one file with all that somebody else needs in order to help.

mod collect;

use std::fs::OpenOptions;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use rayward_core::json;
use rayward_core::time::Timestamp;
use rayward_history::redact::Redactor;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use self::collect::Collected;
use crate::snapshot::{Item, Snapshot, event_time};
use crate::status::summary::Scene;
use crate::status::view;
use crate::target::Target;
use crate::terminal::{Stream, note};
use crate::text::{render, without_sequences};
use crate::words::{self, Hints};
use crate::{Connection, Format, Line, Table, Tone, gather};

#[derive(Args, Debug)]
pub struct Flags {
    /// NAME or KIND/NAME
    #[arg(value_name = "RESOURCE", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    /// The zip file to write, which must not exist [default: rayward-report-NAME-TIME.zip]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let target = Target::parse(&flags.resource)?;
    let client = flags.connection.connect().await?;
    let root = target.find(&client).await?;
    let snapshot = gather::family(&client, &root).await?;
    let collected = Collected::read(&client, &snapshot, &root).await;
    let server = client.get("/version").await.ok().flatten().unwrap_or_default();
    let versions = format!("rayward {}, Kubernetes {}", env!("CARGO_PKG_VERSION"), json::text(&server, "/gitVersion"));
    let contents =
        [(collected.objects.len(), "object"), (collected.events.len(), "event"), (collected.logs.len(), "log")];
    let missing = collected.missing.len();

    let folder = format!("rayward-report-{}-{}", root.name(), snapshot.now.strftime("%Y%m%d-%H%M%S"));
    let path = flags.file.unwrap_or_else(|| format!("{folder}.zip").into());
    let files = redacted_files(collected, &root, snapshot.now, &versions)?;
    write(&path, &folder, &files).with_context(|| format!("cannot write {}", path.display()))?;

    Stream::Out.print(&[path.to_string_lossy().into()])?;
    note(format!("It holds {}.", contents.map(|(count, noun)| words::count(count, noun)).join(", ")));
    if missing > 0 {
        note(Tone::Warning.of(format!("{} could not be read: see about.txt in it.", words::count(missing, "part"))));
    }
    note(Tone::Dim.of("Secrets are redacted where they can be recognised. Look through it before you share it."));
    Ok(ExitCode::SUCCESS)
}

fn redacted_files(collected: Collected, root: &Item, now: Timestamp, versions: &str) -> Result<Vec<(String, String)>> {
    let mut redactor = Redactor::default();
    redactor.keep(&root.meta().namespace);
    collected.objects.iter().for_each(|(_, object)| redactor.keep(json::text(object, "/metadata/name")));
    collected.secrets.iter().for_each(|secret| redactor.learn_secret(secret));
    collected.objects.iter().for_each(|(_, object)| redactor.learn(object));

    // Redact before drawing the screen: a secret that has been wrapped or cut can no longer be found.
    let (mut files, mut snapshot) = (Vec::new(), Snapshot::at(now));
    for (kind, object) in collected.objects {
        let file = format!("objects/{}/{}.yaml", kind.api().plural, json::text(&object, "/metadata/name"));
        let object = redactor.object(object);
        files.push((file, Format::Yaml.render(&object)?));
        Item::new(kind, object).into_iter().for_each(|item| snapshot.add(item));
    }
    snapshot.events = collected.events.into_iter().map(|event| redactor.object(event)).collect();
    if let Some(root) = snapshot.get(root, root.kind(), root.name()) {
        let summary = Scene { snapshot: &snapshot, hints: &Hints::default() }.summarise(root);
        files.push(("status.txt".into(), render(&view::screen(&summary, now, None), false)));
    }
    let mut events = Table::new(&["TIME", "TYPE", "OBJECT", "REASON", "MESSAGE"]);
    for event in &snapshot.events {
        let time = event_time(event).map(|time| format!("{time:.0}")).unwrap_or_default();
        let fields = ["/type", "/involvedObject/name", "/reason", "/message"].map(|it| json::text(event, it));
        events.row([time.as_str()].into_iter().chain(fields).map(Line::from));
    }
    files.push(("events.txt".into(), render(&events.lines(None), false)));
    let logs =
        collected.logs.iter().map(|(file, log)| (format!("logs/{file}"), redactor.text(&without_sequences(log))));
    files.extend(logs);
    let missing: String = collected.missing.iter().map(|it| format!("Not included: {}\n", redactor.text(it))).collect();
    let about =
        format!("{} in namespace {}, at {now:.0}\n{versions}\n{missing}", root.reference(), root.meta().namespace);
    files.push(("about.txt".into(), about));
    Ok(files)
}

fn write(path: &Path, folder: &str, files: &[(String, String)]) -> Result<()> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(format!("{folder}/{name}"), SimpleFileOptions::default())?;
        zip.write_all(text.as_bytes())?;
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    Ok(options.write(true).create_new(true).open(path)?.write_all(&zip.finish()?.into_inner())?)
}
