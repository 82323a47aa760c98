use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::properties::{for_all, text_edit};

const ZONES: [&str; 4] = ["UTC", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"];

/// A field's text, and the values that it stands for. `None` is a wildcard.
fn field(min: i8, max: i8) -> impl Strategy<Value = (String, Option<BTreeSet<i8>>)> {
    let term = (min..=max).prop_flat_map(move |first| (Just(first), first..=max, 1..9_i8));
    let listed = vec(term, 1..4).prop_map(|terms| {
        let text: Vec<_> = terms.iter().map(|(first, last, step)| format!("{first}-{last}/{step}")).collect();
        let values =
            terms.iter().flat_map(|&(first, last, step)| (first..=last).filter(move |it| (it - first) % step == 0));
        (text.join(","), Some(values.collect()))
    });
    prop_oneof![Just(("*".to_owned(), None)), listed]
}

#[test]
fn the_next_tick_is_the_first_minute_whose_clock_matches() {
    let fields = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)].map(|(min, max)| field(min, max));
    let start = (1_700_000_000..1_900_000_000_i64, proptest::option::of(0..7200_u64));
    for_all(150, (fields, select(&ZONES), start), |(fields, zone, (start, before_change))| {
        let text = fields.each_ref().map(|it| it.0.as_str()).join(" ");
        let has = |index: usize, value| fields[index].1.as_ref().is_none_or(|values| values.contains(&value));
        let clock = bundled_zone(zone).unwrap();
        let matches = |time: &Timestamp| {
            let shown = clock.to_datetime(*time);
            let (day, weekday) = (has(2, shown.day()), has(4, shown.weekday().to_sunday_zero_offset()));
            let is_day = if fields[2].1.is_some() && fields[4].1.is_some() { day || weekday } else { day && weekday };
            is_day && has(0, shown.minute()) && has(1, shown.hour()) && has(3, shown.month())
        };
        // Half of the cases begin shortly before the clocks change.
        let mut start = Timestamp::from_second(start).unwrap();
        if let Some((change, seconds)) = clock.following(start).next().zip(before_change) {
            start = change.timestamp() - Duration::from_secs(seconds);
        }
        let minute = |count| Timestamp::from_second((start.as_second() / 60 + count) * 60).unwrap();
        let next = Schedule::read(&text, zone, &TimeZone::UTC).unwrap().next(start);
        assert_eq!(next.filter(|next| *next <= minute(3000)), (1..=3000).map(minute).find(matches), "{text} in {zone}");
    });
}

#[test]
fn a_mangled_schedule_is_refused_briefly_or_ticks_forward() {
    let text = select(&["*/5 1-3,7 ? jan-jun mon", "0 0 29 2 *", "@every 1h30m", "@daily"]);
    for_all(1000, (text, text_edit(), select(&ZONES), 0..Timestamp::MAX.as_second()), |(text, edit, zone, start)| {
        let start = Timestamp::from_second(start).unwrap();
        match Schedule::read(&edit.text(text), zone, &TimeZone::UTC) {
            Ok(schedule) => {
                let Some(next) = schedule.next(start) else { return };
                assert!(next > start);
                assert_eq!(schedule.latest(start, next), Some(next));
            }
            Err(error) => assert!(error.path == "spec.schedule" && error.message.len() < 1000, "{error}"),
        }
    });
}
