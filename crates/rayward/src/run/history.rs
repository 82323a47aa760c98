//! The flags of the history store.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use rayward_api::Quantity;
use rayward_history::{Limits, Store, VARIABLE};
use rayward_operator::{Address, HistorySettings};

use super::environment::Lookup;

/// It leaves room in the chart's volume of 10Gi.
const FOLDER_SIZE: u64 = 8 << 30;
const LEAST_SIZE: f64 = (1 << 20) as f64;

#[derive(Args, Debug)]
#[group(id = "history")]
pub struct Flags {
    /// Keep runs and their logs in file:///FOLDER, or in an s3://, gs:// or az:// bucket [default: $RAYWARD_HISTORY_STORE]
    #[arg(long, value_name = "URL")]
    history_store: Option<String>,
    /// How long a run is kept after its end, in days as 30d or as Go writes a duration
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = retention)]
    history_retention: Duration,
    /// The oldest runs are deleted once the store is larger [default: 8Gi for a folder, and no limit for a bucket]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    history_max_size: Option<u64>,
    /// Of a longer log, the first half of this is kept and the last half
    #[arg(long, value_name = "SIZE", default_value = "128Mi", value_parser = size)]
    history_max_log_size: u64,
    /// Where the history is served to the commands, or 0 for nowhere; the chart sets it
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    history_bind_address: Address,
}

impl Flags {
    pub fn resolve(self, environment: Lookup) -> Result<Option<HistorySettings>> {
        let given = self.history_store.filter(|url| !url.is_empty()).map(|url| ("--history-store", url));
        let inherited =
            || Some((VARIABLE, environment(VARIABLE).filter(|url| !url.is_empty())?.to_string_lossy().into_owned()));
        let Some((source, url)) = given.or_else(inherited) else { return Ok(None) };
        let store = Store::open(&url).context(source)?;
        let size = self.history_max_size.or(store.is_folder().then_some(FOLDER_SIZE));
        let limits = Limits { retention: self.history_retention, size, log: self.history_max_log_size };
        Ok(Some(HistorySettings { store, limits, address: self.history_bind_address }))
    }
}

fn retention(text: &str) -> Result<Duration, &'static str> {
    let days = text.strip_suffix('d').and_then(|days| days.parse::<u32>().ok());
    let days = days.map(|days| Duration::from_secs(u64::from(days) * 86_400));
    let parsed = days.or_else(|| rayward_api::parse_duration(text).ok()?.try_into().ok());
    parsed.filter(|it| !it.is_zero()).ok_or("expected a duration above zero, such as 30d or 12h")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = Quantity::from_json(&text.into()).ok().map(|it| it.as_f64()).filter(|bytes| *bytes >= LEAST_SIZE);
    bytes.map(|bytes| bytes as u64).ok_or("expected a size of at least 1Mi, such as 8Gi")
}
