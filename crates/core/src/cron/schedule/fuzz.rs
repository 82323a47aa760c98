use std::collections::BTreeSet;

use rayward_fuzz::{Rng, cases, mutate_text, pick};

use super::*;

const ZONES: [&str; 4] = ["UTC", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"];

/// A field's text, and the values that it stands for. `None` is a wildcard.
fn field(random: &mut Rng, min: i8, max: i8) -> (String, Option<BTreeSet<i8>>) {
    if random.bool() {
        return ("*".into(), None);
    }
    let (mut terms, mut values) = (Vec::new(), BTreeSet::new());
    for _ in 0..random.usize(1..4) {
        let first = random.i8(min..=max);
        let (last, step) = (random.i8(first..=max), random.i8(1..9));
        terms.push(format!("{first}-{last}/{step}"));
        values.extend((first..=last).filter(|value| (value - first) % step == 0));
    }
    (terms.join(","), Some(values))
}

#[test]
fn the_next_tick_is_the_first_minute_whose_clock_matches() {
    cases(150, |random| {
        let fields = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)].map(|(min, max)| field(random, min, max));
        let (text, zone) = (fields.each_ref().map(|it| it.0.as_str()).join(" "), *pick(random, &ZONES));
        let has = |index: usize, value| fields[index].1.as_ref().is_none_or(|values| values.contains(&value));
        let clock = bundled_zone(zone).unwrap();
        let matches = |time: &Timestamp| {
            let shown = clock.to_datetime(*time);
            let (day, weekday) = (has(2, shown.day()), has(4, shown.weekday().to_sunday_zero_offset()));
            let is_day = if fields[2].1.is_some() && fields[4].1.is_some() { day || weekday } else { day && weekday };
            is_day && has(0, shown.minute()) && has(1, shown.hour()) && has(3, shown.month())
        };
        // Half of the cases begin shortly before the clocks change.
        let mut start = Timestamp::from_second(random.i64(1_700_000_000..1_900_000_000)).unwrap();
        if let Some(change) = clock.following(start).next().filter(|_| random.bool()) {
            start = change.timestamp() - Duration::from_secs(random.u64(..7200));
        }
        let minute = |count| Timestamp::from_second((start.as_second() / 60 + count) * 60).unwrap();
        let next = Schedule::read(&text, zone, &TimeZone::UTC).unwrap().next(start);
        assert_eq!(next.filter(|next| *next <= minute(3000)), (1..=3000).map(minute).find(matches), "{text} in {zone}");
    });
}

#[test]
fn a_mangled_schedule_is_refused_briefly_or_ticks_forward() {
    cases(1000, |random| {
        let text = *pick(random, &["*/5 1-3,7 ? jan-jun mon", "0 0 29 2 *", "@every 1h30m", "@daily"]);
        let start = Timestamp::from_second(random.i64(0..Timestamp::MAX.as_second())).unwrap();
        match Schedule::read(&mutate_text(random, text), ZONES[random.usize(..ZONES.len())], &TimeZone::UTC) {
            Ok(schedule) => {
                let Some(next) = schedule.next(start) else { return };
                assert!(next > start);
                assert_eq!(schedule.latest(start, next), Some(next));
            }
            Err(error) => assert!(error.path == "spec.schedule" && error.message.len() < 1000, "{error}"),
        }
    });
}
