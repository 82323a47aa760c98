//! The log, to standard output and optionally to a file.

mod file;
mod line;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result};
use rayward_core::time::Timestamp;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use self::file::LogFile;
pub use self::line::Encoder;
use self::line::Line;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub level: LevelFilter,
    pub stdout_encoder: Encoder,
    pub file: Option<PathBuf>,
    pub file_encoder: Encoder,
}

struct Log {
    stdout_encoder: Encoder,
    file: Option<(Encoder, Mutex<LogFile>)>,
}

pub fn start(settings: &Settings) -> Result<()> {
    let file = settings.file.as_ref().map(|path| {
        let file = LogFile::open(path).with_context(|| format!("--log-file-path: cannot open {}", path.display()));
        file.map(|file| (settings.file_encoder, Mutex::new(file)))
    });
    let log = Log { stdout_encoder: settings.stdout_encoder, file: file.transpose()? };
    // Libraries' debug lines may hold requests, and so credentials.
    let filter =
        Targets::new().with_default(settings.level.min(LevelFilter::WARN)).with_target("rayward", settings.level);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log).with(filter))?;
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}

impl<S: Subscriber> Layer<S> for Log {
    /// A full disk or a closed pipe is no reason to stop operating, and there is nowhere left to report it.
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let line = Line::of(event, Timestamp::now());
        let _ = io::stdout().write_all(line.encode(self.stdout_encoder).as_bytes());
        if let Some((encoder, file)) = &self.file {
            let _ = file.lock().unwrap_or_else(PoisonError::into_inner).append(&line.encode(*encoder));
        }
    }
}
