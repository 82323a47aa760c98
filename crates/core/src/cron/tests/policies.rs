use super::*;

/// The job for 01:00 exists.
fn running(annotations: Value) -> World {
    let mut world = world("@hourly", annotations);
    after(&mut world, HOUR);
    world
}

#[test]
fn the_policy_decides_only_about_jobs_that_have_not_ended() {
    for (policy, state, expected) in [
        ("Allow", "Running", &[FIRST, SECOND][..]),
        ("Forbid", "Running", &[FIRST]),
        ("Forbid", "Suspended", &[FIRST]),
        ("Forbid", "Retrying", &[FIRST]),
        ("Forbid", "Complete", &[FIRST, SECOND]),
        ("Forbid", "Failed", &[FIRST, SECOND]),
        ("Forbid", "ValidationFailed", &[FIRST, SECOND]),
        ("Replace", "Running", &[SECOND]),
        ("Replace", "Complete", &[FIRST, SECOND]),
    ] {
        let mut world = running(json!({"rayward/concurrency-policy": policy}));
        world.patch(Kind::RayJob, FIRST, json!({"status": {"jobDeploymentStatus": state}}));
        after(&mut world, HOUR);
        assert_eq!(jobs(&world), expected, "{policy} with a job that is {state}");
    }
}

#[test]
fn forbid_names_the_job_waits_without_writing_and_then_runs_the_latest_tick() {
    let mut world = running(json!({"rayward/concurrency-policy": "Forbid"}));
    after(&mut world, HOUR);
    assert!(condition(&world, "Blocked").unwrap().message.contains(FIRST));
    assert_eq!(events(&world), ["JobStillActive"]);
    world.wait(HOUR + 60);
    assert_eq!(plan(&world).status, None);

    end(&mut world, FIRST, "Complete");
    settle(&mut world);

    assert_eq!((jobs(&world), condition(&world, "Blocked")), (vec![FIRST, "demo-29453940"], None));
}

#[test]
fn replace_waits_until_the_old_job_is_gone() {
    let mut world = running(json!({"rayward/concurrency-policy": "Replace"}));
    world.refusals.push((Verb::Delete, Kind::RayJob, FIRST.into(), "denied".into()));
    assert_eq!(after(&mut world, HOUR), []);
    assert_eq!(condition(&world, "Blocked").unwrap().reason, "FailedToDeleteRayJob");

    world.refusals.clear();
    world.patch(Kind::RayJob, FIRST, json!({"metadata": {"deletionTimestamp": world.now}}));
    assert_eq!(settle(&mut world), []);
    assert_eq!(condition(&world, "Blocked").unwrap().reason, "ReplacingJob");

    world.remove(Kind::RayJob, FIRST);
    settle(&mut world);
    assert_eq!(jobs(&world), [SECOND]);
}

#[test]
fn a_tick_past_its_starting_deadline_is_skipped() {
    for (deadline, late, runs) in [("30s", 30, true), ("30s", 31, false), ("0s", 0, true), ("None", 3000, true)] {
        let mut world = world("@hourly", json!({"rayward/starting-deadline": deadline}));
        after(&mut world, HOUR + late);
        assert_eq!(jobs(&world) == [FIRST], runs, "{late} s late for {deadline}");
        assert_eq!(events(&world) == ["MissedSchedule"], !runs);
        assert_eq!(status(&world).last_schedule_time.is_some(), runs);
        after(&mut world, HOUR - late);
        assert_eq!(jobs(&world).last(), Some(&SECOND));
    }
}

#[test]
fn the_starting_deadline_ends_a_wait() {
    let mut world = running(json!({"rayward/concurrency-policy": "Forbid", "rayward/starting-deadline": "1m"}));
    after(&mut world, HOUR);
    assert_eq!(plan(&world).wake_at, today("02:01:01"));
    after(&mut world, 61);
    assert_eq!(condition(&world, "Blocked"), None);
    end(&mut world, FIRST, "Complete");
    assert_eq!(settle(&mut world), []);
}

#[test]
fn history_limits_keep_the_newest_of_each_outcome() {
    let states = ["Complete", "Failed", "Running", "Complete", "Failed", "Complete"];
    for (successful, failed, paused, kept) in [
        ("None", "None", "false", &[0, 1, 2, 3, 4, 5][..]),
        ("2", "None", "false", &[1, 2, 3, 4, 5]),
        ("None", "1", "false", &[0, 2, 3, 4, 5]),
        ("0", "0", "false", &[2]),
        ("0", "0", "true", &[0, 1, 2, 3, 4, 5]),
    ] {
        let mut world = hourly();
        let names = states.map(|_| after(&mut world, HOUR).remove(0).name);
        names.iter().zip(states).for_each(|(name, state)| end(&mut world, name, state));
        let annotations = json!({
            "rayward/successful-jobs-history-limit": successful,
            "rayward/failed-jobs-history-limit": failed,
            "rayward/paused": paused,
        });
        edit(&mut world, json!({"metadata": {"annotations": annotations}}));
        settle(&mut world);
        assert_eq!(jobs(&world), kept.iter().map(|at| &names[*at]).collect::<Vec<_>>());
        assert_eq!(status(&world).added.last_successful_time, today("06:00:00"));
        assert_eq!(status(&world).added.active, [names[2].as_str()]);
    }
}
