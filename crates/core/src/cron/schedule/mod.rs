//! Schedules, in the dialect of Go's robfig/cron, which KubeRay and Kubernetes use.
//!
//! Rust's cron crates follow other dialects: they differ in what they accept, in how the two day fields combine, and
//! in what happens when the clocks change.

mod calendar;
mod field;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;

use std::num::NonZeroU64;
use std::time::Duration;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use rayward_api::FieldError;

use self::calendar::Calendar;
use crate::{Timestamp, text, time};

#[derive(Clone, Debug)]
pub enum Schedule {
    Calendar(Calendar),
    /// So many seconds after the previous tick.
    Every(NonZeroU64),
}

impl Schedule {
    /// Reads `spec.schedule` and `spec.timeZone`.
    pub fn read(schedule: &str, zone: &str, default_zone: &TimeZone) -> Result<Self, FieldError> {
        // As under KubeRay, a shorthand may have spaces around it only if a zone is named.
        let schedule = if zone.is_empty() { schedule } else { schedule.trim() };
        let zone = if matches!(zone, "" | "Local") { default_zone.clone() } else { bundled_zone(zone)? };
        Self::parse(schedule, zone).map_err(|fault| FieldError::new("spec.schedule", fault))
    }

    fn parse(schedule: &str, zone: TimeZone) -> Result<Self, String> {
        if let Some(period) = schedule.strip_prefix("@every ") {
            let seconds = rayward_api::parse_duration(period).map_err(|error| error.to_string())?.as_secs();
            return Ok(Self::Every(seconds.try_into().ok().and_then(NonZeroU64::new).unwrap_or(NonZeroU64::MIN)));
        }
        let fields = match schedule {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            other if other.starts_with('@') => {
                return Err(format!("{:?} is not a shorthand such as @daily or @every 2h", text::head(other, 40)));
            }
            fields => fields,
        };
        Calendar::parse(fields, zone).map(Self::Calendar)
    }

    /// The first tick after `previous`.
    pub fn next(&self, previous: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Calendar(calendar) => calendar.next(previous),
            Self::Every(period) => time::whole_seconds(previous).checked_add(Duration::from_secs(period.get())).ok(),
        }
    }

    /// The last of the ticks after `previous` that have come by `now`, found without visiting them all.
    pub fn latest(&self, previous: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let first = self.next(previous).filter(|first| *first <= now)?;
        Some(match self {
            Self::Calendar(calendar) => calendar.latest(first, now),
            Self::Every(period) => {
                let late = time::between(first, now).as_secs();
                time::after(first, Duration::from_secs(late - late % *period))
            }
        })
    }

    pub fn ticks_within_a_minute(&self) -> bool {
        matches!(self, Self::Every(period) if period.get() < 60)
    }
}

fn bundled_zone(name: &str) -> Result<TimeZone, FieldError> {
    // The database ignores case, and KubeRay does not.
    TimeZoneDatabase::bundled().get(name).ok().filter(|zone| zone.iana_name() == Some(name)).ok_or_else(|| {
        FieldError::new("spec.timeZone", format!("{:?} is not a time zone such as Europe/Paris", text::head(name, 80)))
    })
}
