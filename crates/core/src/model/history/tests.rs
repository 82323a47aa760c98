use super::*;
use crate::time::Timestamp;

fn at(time: &str) -> Timestamp {
    format!("2026-01-{time}Z").parse().unwrap()
}

fn seen(time: &str, state: State, gpus_held: f64, gpus_idle: f64) -> Record {
    let holds = Figures { gpus_held, gpus_idle, ..Figures::default() };
    Record { run: Run { state, message: state.to_string(), ..Run::default() }, holds, ..Record::default() }
        .seen_at(at(time))
}

fn gpu_seconds(record: &Record) -> Vec<(f64, f64)> {
    record.run.usage.iter().map(|span| (span.seconds.gpus_held, span.seconds.gpus_idle)).collect()
}

#[test]
fn what_was_held_is_charged_by_the_day_until_the_pods_have_gone() {
    let mut record = seen("01T23:59:00", State::Starting, 4.0, 4.0);
    record.absorb(seen("01T23:59:30", State::Running, 4.0, 1.0));
    record.absorb(seen("02T00:00:10", State::Failed, 4.0, 4.0));
    record.absorb(seen("02T00:00:20", State::Failed, 0.0, 0.0));
    record.absorb(seen("02T00:01:00", State::Failed, 0.0, 0.0));
    assert_eq!(gpu_seconds(&record), [(240.0, 150.0), (80.0, 50.0)]);
    assert_eq!(record.run.usage[0].within(at("01T23:59:45"), at("03T00:00:00")).gpus_held, 60.0);
    assert_eq!(record.run.timeline.ended, Some(at("02T00:00:10")));
}

#[test]
fn after_a_restart_nothing_is_charged_twice_and_a_long_gap_counts_the_lesser_amount() {
    for (back, expected) in [("01T00:01:00", 8.0 * 60.0 + 20.0), ("01T01:00:00", 2.0 * 3600.0 + 20.0)] {
        let mut stored = seen("01T00:00:00", State::Running, 8.0, 0.0);
        let mut since = seen(back, State::Running, 2.0, 0.0);
        since.absorb(seen(&back.replace(":00:00", ":00:10").replace(":01:00", ":01:10"), State::Running, 2.0, 0.0));
        stored.absorb(since);
        assert_eq!(gpu_seconds(&stored), [(expected, 0.0)]);
    }
}

#[test]
fn an_outcome_and_a_pods_last_words_stay_and_only_a_success_overrules_them() {
    let pod = |reason: &str| PodRecord { name: "w".into(), reason: reason.into(), ..PodRecord::default() };
    let mut record = Record { pods: vec![pod("")], ..seen("01T00:00:00", State::Running, 0.0, 0.0) };
    record.absorb(Record { pods: vec![pod("OOMKilled")], ..seen("01T00:00:01", State::Suspended, 0.0, 0.0) });
    record.absorb(Record { pods: vec![pod("")], ..seen("01T00:00:02", State::Deleted, 0.0, 0.0) });
    assert_eq!((record.run.state, &record.pods), (State::Suspended, &vec![pod("OOMKilled")]));
    record.absorb(seen("01T00:00:03", State::Succeeded, 0.0, 0.0));
    assert_eq!((&*record.run.message, record.pods.len()), ("Succeeded", 1));
}
