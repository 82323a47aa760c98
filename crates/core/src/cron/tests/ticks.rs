use jiff::tz::{TimeZone, offset};

use super::*;

#[test]
fn it_sleeps_until_the_tick_and_then_makes_kuberays_job() {
    let mut world = hourly();
    assert_eq!(plan(&world).wake_at, today("01:00:00"));
    assert_eq!(after(&mut world, HOUR - 1), []);

    after(&mut world, 1);

    let job = world.json(Kind::RayJob, FIRST);
    assert_eq!(job["spec"], template());
    assert_eq!(job["metadata"]["labels"], json!({"ray.io/cronjob-name": "demo"}));
    assert_eq!(job["metadata"]["annotations"], json!({"ray.io/cronjob-scheduled-timestamp": "2026-01-01T01:00:00Z"}));
    assert_eq!(json::text(job, "/metadata/ownerReferences/0/kind"), "RayCronJob");
    let status = status(&world);
    assert_eq!((status.last_schedule_time, status.added.next_schedule_time), (today("01:00:00"), today("02:00:00")));
    assert_eq!(status.added.active, [FIRST]);
    assert_eq!(plan(&world).wake_at, today("02:00:00"));
}

#[test]
fn a_job_has_its_cron_jobs_labels_but_none_that_would_have_it_pruned() {
    let mut world = world("0 * * * *", json!({}));
    let mut passed = json!({"team": "vision", "kueue.x-k8s.io/queue-name": "batch", "notfluxcd.io/name": "a"});
    let tracking =
        json!({"app.kubernetes.io/instance": "a", "kustomize.toolkit.fluxcd.io/name": "a", "kapp.k14s.io/app": "1"});
    for labels in [&passed, &tracking, &json!({"ray.io/cronjob-name": "other"})] {
        world.patch(Kind::RayCronJob, "demo", json!({"metadata": {"labels": labels}}));
    }
    after(&mut world, 3600);
    passed["ray.io/cronjob-name"] = "demo".into();
    assert_eq!(world.json(Kind::RayJob, FIRST)["metadata"]["labels"], passed);
}

#[test]
fn names_count_minutes_unless_two_ticks_can_share_one() {
    for (schedule, step, expected) in [
        ("* * * * *", 60, ["demo-29453761", "demo-29453762"]),
        ("@every 1m", 60, ["demo-29453761", "demo-29453762"]),
        ("@every 90s", 90, ["demo-29453761", "demo-29453763"]),
        ("@every 20s", 20, ["demo-1767225620", "demo-1767225640"]),
    ] {
        let mut world = world(schedule, json!({}));
        after(&mut world, step);
        after(&mut world, step);
        assert_eq!(jobs(&world), expected, "{schedule}");
    }
}

#[test]
fn the_zone_is_the_specs_or_else_the_operators() {
    for (zone, expected) in [(None, "07:00:00"), (Some("Local"), "07:00:00"), (Some("Asia/Kathmandu"), "03:15:00")] {
        let mut world = world("0 9 * * *", json!({}));
        world.config.time_zone = TimeZone::fixed(offset(2));
        edit(&mut world, json!({"spec": {"timeZone": zone}}));
        assert_eq!(plan(&world).wake_at, today(expected), "{zone:?}");
    }
}

#[test]
fn jobs_inherit_only_the_options_that_are_about_jobs() {
    let annotations = json!({
        "rayward/retry-delay": "5s", "rayward/paused": "false", "rayward/concurrency-policy": "Allow",
        "rayward/starting-deadline": "1h", "rayward/successful-jobs-history-limit": "1",
        "rayward/failed-jobs-history-limit": "1", "state.rayward/record": "{}", "team": "ml",
    });
    let mut world = world("@hourly", annotations);
    after(&mut world, HOUR);
    let keys: Vec<_> = world.all(Kind::RayJob)[0].meta.annotations.keys().collect();
    assert_eq!(keys, ["ray.io/cronjob-scheduled-timestamp", "rayward/retry-delay"]);
}

#[test]
fn after_a_year_away_only_the_latest_tick_runs() {
    for (schedule, expected) in [("@every 1s", "2027-01-01T00:00:30Z"), ("@hourly", "2027-01-01T00:00:00Z")] {
        let mut world = world(schedule, json!({}));
        after(&mut world, 365 * 24 * HOUR + 30);
        assert_eq!(jobs(&world).len(), 1);
        assert_eq!(status(&world).last_schedule_time, expected.parse().ok());
    }
}

#[test]
fn suspension_and_a_pause_start_nothing_and_end_with_one_run() {
    let suspend = |on: bool| json!({"spec": {"suspend": on}});
    let pause = |on: bool| json!({"metadata": {"annotations": {"rayward/paused": on.to_string()}}});
    for (stop, resume, kind) in [(suspend(true), suspend(false), "Suspended"), (pause(true), pause(false), "Paused")] {
        let mut world = hourly();
        after(&mut world, HOUR);
        edit(&mut world, stop);
        assert_eq!(after(&mut world, 6 * HOUR), []);
        assert!(condition(&world, kind).is_some());
        assert_eq!((plan(&world).wake_at, status(&world).added.next_schedule_time), (None, None));
        let announced = plan(&world).warnings.iter().any(|it| it.reason == "SuspendedRayCronJob" && !it.warning);
        assert_eq!(announced, kind == "Suspended");

        edit(&mut world, resume);
        settle(&mut world);

        assert_eq!(jobs(&world), [FIRST, "demo-29454180"]);
        assert_eq!(condition(&world, kind), None);
    }
}

#[test]
fn an_invalid_spec_names_its_field_and_recovers() {
    for (spec, expected) in [
        (json!({"schedule": "61 * * * *"}), "spec.schedule: the minute"),
        (json!({"schedule": "TZ=UTC * * * * *"}), "spec.schedule: must not hold TZ"),
        (json!({"schedule": "0 0 30 2 *"}), "spec.schedule: never fires"),
        (json!({"timeZone": "Mars/Olympus"}), "spec.timeZone"),
        (json!({"jobTemplate": {"backoffLimit": -1}}), "spec.jobTemplate.backoffLimit"),
        (json!({"jobTemplate": {"backoffLimit": "many"}}), "spec.jobTemplate.backoffLimit"),
    ] {
        let mut world = hourly();
        edit(&mut world, json!({"spec": spec, "status": null}));
        assert_eq!(after(&mut world, HOUR), []);
        let message = condition(&world, "SpecInvalid").unwrap().message;
        assert!(message.starts_with(expected), "{message}");
        assert_eq!(events(&world), ["InvalidRayCronJobSpec"]);

        let repair = json!({"schedule": "@hourly", "timeZone": null, "jobTemplate": {"backoffLimit": null}});
        edit(&mut world, json!({"spec": repair}));
        settle(&mut world);

        assert_eq!((jobs(&world), condition(&world, "SpecInvalid")), (vec![FIRST], None));
    }
}

#[test]
fn a_refused_job_is_reported_and_its_tick_stays_due() {
    let mut world = hourly();
    world.refusals.push((Verb::Create, Kind::RayJob, FIRST.into(), "exceeded quota".into()));
    after(&mut world, HOUR);
    let blocked = condition(&world, "Blocked").unwrap();
    assert_eq!(blocked.reason, "FailedToCreateRayJob");
    assert_eq!(blocked.message, format!("cannot create RayJob {FIRST}: exceeded quota"));
    assert_eq!(status(&world).last_schedule_time, None);

    world.refusals.clear();
    after(&mut world, 60);

    assert_eq!((jobs(&world), condition(&world, "Blocked")), (vec![FIRST], None));
}

#[test]
fn a_cron_job_that_is_being_deleted_or_cannot_be_read_starts_nothing() {
    let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for patch in [deleted, json!({"status": {"lastScheduleTime": "yesterday"}})] {
        let mut world = hourly();
        edit(&mut world, patch);
        assert_eq!(after(&mut world, HOUR), []);
    }
}

#[test]
fn fields_that_kuberays_crd_prunes_cause_no_write() {
    let mut world = world("@hourly", json!({"rayward/successful-jobs-history-limit": "0"}));
    let prune = |world: &mut World| {
        let mut cron = world.json(Kind::RayCronJob, "demo").clone();
        json::object_at(&mut cron, &["status"]).retain(|field, _| field == "lastScheduleTime");
        world.put(Kind::RayCronJob, cron);
    };
    prune(&mut world);
    assert_eq!(plan(&world).status, None);
    after(&mut world, HOUR);
    prune(&mut world);
    assert_eq!((plan(&world).status, plan(&world).actions), (None, vec![]));

    end(&mut world, FIRST, "Complete");
    edit(&mut world, json!({"spec": {"suspend": true}}));

    assert_eq!(plan(&world).status, None);
    assert_eq!(events(&world), ["SuspendedRayCronJob"]);
    assert_eq!(plan(&world).actions[0].write.verb(), Verb::Delete);
}
