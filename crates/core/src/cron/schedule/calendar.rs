//! Five fields, read against the clock of a time zone.

use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::field::{self, Field};
use crate::{Timestamp, time};

/// Longer than the eight years that can lie between two leap days.
const HORIZON: Duration = Duration::from_hours(9 * 366 * 24);

/// It ticks whenever the clock shows a matching time: never at one that daylight saving skips, and twice at one that
/// it repeats. If neither day field is a wildcard, a day needs to match only one of them.
#[derive(Clone, Debug)]
pub struct Calendar {
    minute: Field,
    hour: Field,
    day: Field,
    month: Field,
    weekday: Field,
    zone: TimeZone,
}

impl Calendar {
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, String> {
        let fields: Vec<&str> = text.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!("needs 5 fields (minute, hour, day, month, weekday), and has {}", fields.len()));
        };
        Ok(Self {
            minute: Field::parse(minute, &field::MINUTE)?,
            hour: Field::parse(hour, &field::HOUR)?,
            day: Field::parse(day, &field::DAY)?,
            month: Field::parse(month, &field::MONTH)?,
            weekday: Field::parse(weekday, &field::WEEKDAY)?,
            zone,
        })
    }

    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        let horizon = time::after(after, HORIZON);
        let mut start = time::after(time::whole_seconds(after), Duration::from_secs(1));
        // Between two changes of the zone's offset, the clock runs evenly.
        while start < horizon {
            let end = self.zone.following(start).next().map_or(horizon, |change| change.timestamp().min(horizon));
            let offset = self.zone.to_offset(start);
            if let Some(shown) = self.first_match(offset.to_datetime(start), offset.to_datetime(end)) {
                return offset.to_timestamp(shown).ok();
            }
            start = end;
        }
        None
    }

    /// The last tick that is not after `now`, given an earlier one. It takes one step for each bit of their distance.
    pub fn latest(&self, mut tick: Timestamp, now: Timestamp) -> Timestamp {
        // No tick lies after `bound` and up to `now`.
        let mut bound = now;
        while tick < bound {
            let middle = time::whole_seconds(time::after(tick, time::between(tick, bound) / 2));
            match self.next(middle).filter(|next| *next <= now) {
                Some(later) => tick = later,
                None => bound = middle,
            }
        }
        tick
    }

    fn first_match(&self, start: DateTime, end: DateTime) -> Option<DateTime> {
        let dates = std::iter::successors(Some(start.date()), |date| date.tomorrow().ok());
        let dates = dates.take_while(|date| *date <= end.date()).filter(|date| self.matches(*date));
        let hours = dates.flat_map(|date| (0..24).filter(|hour| self.hour.has(*hour)).map(move |hour| (date, hour)));
        let mut times = hours.flat_map(|(date, hour)| {
            (0..60).filter(|minute| self.minute.has(*minute)).map(move |minute| date.at(hour, minute, 0, 0))
        });
        times.find(|time| *time >= start).filter(|time| *time < end)
    }

    fn matches(&self, date: Date) -> bool {
        let (day, weekday) = (self.day.has(date.day()), self.weekday.has(date.weekday().to_sunday_zero_offset()));
        let needs_both = self.day.is_wildcard || self.weekday.is_wildcard;
        self.month.has(date.month()) && if needs_both { day && weekday } else { day || weekday }
    }
}
