use super::*;

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

fn read(schedule: &str, zone: &str) -> Result<Schedule, FieldError> {
    Schedule::read(schedule, zone, &TimeZone::UTC)
}

fn ticks(schedule: &Schedule, after: Timestamp) -> impl Iterator<Item = Timestamp> {
    std::iter::successors(schedule.next(after), |tick| schedule.next(*tick))
}

#[test]
fn schedules_mean_what_they_mean_to_robfig_cron() {
    let rows: Vec<&str> = include_str!("robfig.txt").lines().filter(|row| !row.starts_with('#')).collect();
    assert!(rows.len() > 100);
    for row in rows {
        let [schedule, zone, after, expected] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let found = read(schedule, zone).map_or("invalid".into(), |schedule| {
            let ticks: Vec<_> = ticks(&schedule, at(after)).take(4).map(|tick| tick.to_string()).collect();
            if ticks.is_empty() { "never".into() } else { ticks.join(" ") }
        });
        assert_eq!(found, expected, "{schedule:?} in {zone:?} after {after}");
    }
}

/// Here robfig/cron misses the tick (Cairo, Lord Howe) or fires a day late as well (Santiago).
#[test]
fn unusual_clock_changes_neither_lose_nor_invent_a_tick() {
    for (schedule, zone, after, expected) in [
        ("* * 7/2 * *", "Africa/Cairo", "2025-04-24T21:04:05Z", "2025-04-24T22:00:00Z"),
        ("* 2-3 * * *", "Australia/Lord_Howe", "2025-04-05T14:25:38Z", "2025-04-05T15:30:00Z"),
        ("3 11 */3 * *", "America/Santiago", "2024-09-07T15:03:00Z", "2024-09-10T14:03:00Z"),
    ] {
        assert_eq!(read(schedule, zone).unwrap().next(at(after)), Some(at(expected)), "{zone}");
    }
}

#[test]
fn the_latest_tick_is_the_one_that_stepping_finds() {
    let start = at("2026-10-23T07:13:05Z");
    for text in ["*/7 * * * *", "30 2 * * *", "0,1 2 25 * *", "0 9-17 * * mon", "@yearly", "@every 11m7s"] {
        let schedule = read(text, "Europe/Oslo").unwrap();
        let all: Vec<_> = ticks(&schedule, start).take(600).collect();
        for now in all.iter().take(40).flat_map(|tick| [-1, 0, 1].map(|by| tick.as_second() + by)) {
            let now = Timestamp::from_second(now).unwrap();
            assert_eq!(schedule.latest(start, now), all.iter().copied().rfind(|tick| *tick <= now), "{text} at {now}");
        }
    }
}

#[test]
fn the_latest_tick_is_found_after_any_absence() {
    let now = at("2026-03-01T10:20:30Z");
    for (text, expected) in [
        ("@every 1s", "2026-03-01T10:20:30Z"),
        ("@every 1h", "2026-03-01T10:00:00Z"),
        ("* * * * *", "2026-03-01T10:20:00Z"),
        ("0 0 29 2 *", "2024-02-28T23:00:00Z"),
    ] {
        for previous in ["2023-01-01T00:00:00Z", "0001-01-01T00:00:00Z"] {
            assert_eq!(read(text, "Europe/Oslo").unwrap().latest(at(previous), now), Some(at(expected)), "{text}");
        }
    }
}

#[test]
fn the_end_of_time_has_no_next_tick() {
    for text in ["* * * * *", "@every 1s"] {
        assert_eq!(read(text, "Pacific/Kiritimati").unwrap().next(Timestamp::MAX), None);
    }
}

#[test]
fn errors_name_the_field_and_the_fault() {
    for (schedule, zone, expected) in [
        ("61 * * * *", "", r#"spec.schedule: the minute "61" is not within 0-59"#),
        ("* * * * 1,fri-mon", "", r#"spec.schedule: the day of the week "fri-mon" ends before it begins"#),
        ("* */0 * * *", "", r#"spec.schedule: the hour "*/0" needs a whole number above zero"#),
        ("* * * *", "", "spec.schedule: needs 5 fields"),
        ("@reboot", "", r#"spec.schedule: "@reboot" is not a shorthand"#),
        ("@every 1d", "", r#"spec.schedule: "1d" is not a duration"#),
        ("@daily", "Mars/Olympus", r#"spec.timeZone: "Mars/Olympus" is not a time zone"#),
    ] {
        let error = read(schedule, zone).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}
