//! RayCronJob.

use std::time::Duration;

use jiff::Timestamp;
use rayward_testkit::*;

const TICK: &str = "ray.io/cronjob-scheduled-timestamp";
const HOUR: Duration = Duration::from_secs(3600);

/// Makes it look as if the last run had been `ago`, while no operator is there to see the change.
fn create_overdue(t: &Test, manifest: Manifest, ago: Duration) -> Resource<'_> {
    t.operator().kill();
    let cron = t.create(manifest);
    cron.merge_status(json!({"lastScheduleTime": format!("{:.0}", Timestamp::now() - ago)}));
    t.operator().start();
    cron
}

/// A daily schedule whose latest tick was two to three hours ago, so that the next cannot fall into the test.
fn daily_not_now(utc_offset: Duration) -> (String, Timestamp) {
    let tick = Timestamp::from_second((Timestamp::now() - 2 * HOUR).as_second() / 3600 * 3600).unwrap();
    ((tick + utc_offset).strftime("%M %H * * *").to_string(), tick)
}

#[track_caller]
fn first_job(t: &Test) -> Value {
    t.wait("a RayJob exists", || t.list(Kind::RAY_JOB).pop())
}

#[test]
fn each_tick_runs_a_job_of_its_own_even_within_a_minute() {
    let t = Test::control_plane();
    let cron = t.create(cron_job("demo", "@every 3s").annotate("rayward/log-tail-lines", "0"));

    t.driver(3);

    assert!(t.ray().most_running_at_once() >= 3, "runs overlap unless a policy is set");
    let jobs = t.list(Kind::RAY_JOB);
    for job in &jobs {
        assert!(job.name().starts_with("demo-"));
        assert_eq!(job.controller()["uid"], cron.get().uid());
        assert_eq!(job.label("ray.io/cronjob-name"), "demo");
        assert_eq!(job.annotation("rayward/log-tail-lines"), "0");
        assert_eq!(job["spec"]["entrypoint"], "python train.py");
        assert_eq!(jobs.iter().filter(|other| other.annotation(TICK) == job.annotation(TICK)).count(), 1);
    }
    cron.delete();
    t.until("its jobs are gone", || t.list(Kind::RAY_JOB).is_empty());
    t.wait_for_no_ray_pods();
}

crate::cases!(after_downtime_only_the_latest_tick_runs:
    in_utc = ("UTC", Duration::ZERO),
    in_another_time_zone = ("Asia/Kathmandu", 5 * HOUR + Duration::from_mins(45)),
);

fn after_downtime_only_the_latest_tick_runs((zone, utc_offset): (&str, Duration)) {
    let t = Test::control_plane();
    let (schedule, tick) = daily_not_now(utc_offset);
    let cron = create_overdue(&t, cron_job("demo", &schedule).set("/spec/timeZone", zone), 6 * 24 * HOUR);

    let job = first_job(&t);

    assert_eq!(job.name(), format!("demo-{}", tick.as_second() / 60));
    assert_eq!(job.annotation(TICK), tick.to_string());
    cron.wait_for("/status/lastScheduleTime", tick.to_string());
    t.operator().restart();
    t.steadily("there is one job", || t.list(Kind::RAY_JOB).len() == 1);
}

#[test]
fn after_a_suspension_only_the_latest_tick_runs() {
    let t = Test::control_plane();
    let manifest = cron_job("demo", &daily_not_now(Duration::ZERO).0).set("/spec/suspend", true);
    let cron = create_overdue(&t, manifest, 6 * 24 * HOUR);
    cron.wait_for_event(&["SuspendedRayCronJob"]);
    assert_eq!(t.list(Kind::RAY_JOB).len(), 0);

    cron.set("/spec/suspend", false);

    first_job(&t);
    t.steadily("there is one job", || t.list(Kind::RAY_JOB).len() == 1);
}

#[test]
fn suspending_stops_new_jobs_and_spares_running_ones() {
    let t = Test::control_plane();
    let cron = t.create(cron_job("demo", "@every 2s"));
    t.driver(1);

    cron.set("/spec/suspend", true);

    cron.wait_for_event(&["SuspendedRayCronJob"]);
    let jobs = t.list(Kind::RAY_JOB).len();
    t.steadily("nothing starts or stops", || t.list(Kind::RAY_JOB).len() == jobs && t.driver(1).is_running());
}

#[test]
fn a_tick_older_than_the_starting_deadline_is_skipped() {
    let t = Test::control_plane();
    let daily = |name| cron_job(name, &daily_not_now(Duration::ZERO).0).set("/spec/timeZone", "UTC");
    create_overdue(&t, daily("strict").annotate("rayward/starting-deadline", "30s"), 24 * HOUR);
    create_overdue(&t, daily("lenient").annotate("rayward/starting-deadline", "4h"), 24 * HOUR);

    assert_eq!(first_job(&t).label("ray.io/cronjob-name"), "lenient");

    t.steadily("there is one job", || t.list(Kind::RAY_JOB).len() == 1);
}

#[test]
fn forbid_holds_the_next_run_until_the_last_has_ended() {
    let t = Test::control_plane();
    t.create(cron_job("demo", "@every 1s").annotate("rayward/concurrency-policy", "Forbid"));
    t.driver(1);
    t.steadily("there is one job", || t.list(Kind::RAY_JOB).len() == 1);

    t.driver(1).succeed();

    t.driver(2);
    assert_eq!(t.ray().most_running_at_once(), 1);
}

#[test]
fn replace_deletes_the_run_that_is_still_going() {
    let t = Test::control_plane();
    t.create(cron_job("demo", "@every 8s").annotate("rayward/concurrency-policy", "Replace"));
    let first = t.resource(Kind::RAY_JOB, first_job(&t).name());

    t.driver(2);

    first.wait_gone();
    t.until("the first driver has ended", || !t.driver(1).is_running());
}

crate::cases!(a_history_limit_keeps_the_newest_jobs_of_its_outcome:
    successful = (0, "rayward/successful-jobs-history-limit", "rayward/failed-jobs-history-limit"),
    failed = (1, "rayward/failed-jobs-history-limit", "rayward/successful-jobs-history-limit"),
);

fn a_history_limit_keeps_the_newest_jobs_of_its_outcome((exit_code, limit, other_limit): (i32, &str, &str)) {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(exit_code);
    let history = t.record(Kind::RAY_JOB);
    let cron = t.create(cron_job("demo", "@every 2s").annotate(other_limit, "0"));
    t.driver(4);
    cron.set("/spec/suspend", true);
    cron.wait_for_event(&["SuspendedRayCronJob"]);
    t.until("every job has ended", || t.list(Kind::RAY_JOB).iter().all(|job| !job.text("/status/endTime").is_empty()));
    assert_eq!(history.count(Json::is_terminating), 0, "history is kept unless its own limit is set");
    let ticks = || {
        let mut ticks: Vec<_> = t.list(Kind::RAY_JOB).iter().map(|job| job.annotation(TICK).to_owned()).collect();
        ticks.sort();
        ticks
    };
    let all = ticks();

    cron.merge(json!({"metadata": {"annotations": {limit: "2"}}}));

    t.until("the newest two are left", || ticks() == all[all.len() - 2..]);
}

#[test]
fn an_invalid_cron_job_names_the_field_and_recovers() {
    let t = Test::control_plane();
    let often = |name: &str| cron_job(name, "@every 1s");
    let cases = [
        (cron_job("schedule", "61 * * * *"), "schedule"),
        (cron_job("inline-zone", "TZ=UTC * * * * *"), "schedule"),
        (often("zone").set("/spec/timeZone", "Mars/Olympus"), "timeZone"),
        (often("template").set("/spec/jobTemplate/backoffLimit", -1), "backoffLimit"),
        (often(&"a".repeat(37)), "name"),
    ];
    for (cron, field) in cases.map(|(manifest, field)| (t.create(manifest), field)) {
        cron.wait_for_warning(&["InvalidRayCronJobSpec", field]);
    }
    t.steadily("no job starts", || t.list(Kind::RAY_JOB).is_empty());

    t.resource(Kind::RAY_CRON_JOB, "zone").set("/spec/timeZone", "Europe/Oslo");

    assert_eq!(first_job(&t).label("ray.io/cronjob-name"), "zone");
}
