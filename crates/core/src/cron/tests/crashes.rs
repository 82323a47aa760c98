use super::*;
use crate::pass::{Answer, Found};

/// The job for 01:00 exists and is claimed, and its tick was not stored.
fn crashed() -> World {
    let mut world = hourly();
    world.wait(HOUR);
    for verb in [Verb::Create, Verb::Update] {
        let action = plan(&world).actions.remove(0);
        assert_eq!(action.write.verb(), verb);
        world.apply(&action);
    }
    assert_eq!(status(&world).last_schedule_time, None);
    world
}

fn is_held(world: &World) -> bool {
    world.pass(Kind::RayJob, FIRST, crate::cron::holds_back).0
}

#[test]
fn the_tick_is_stored_before_anything_else_happens() {
    for (patch, state) in [
        (json!({}), "Running"),
        (json!({"spec": {"suspend": true}}), "Running"),
        (json!({"spec": {"schedule": "nonsense"}}), "Running"),
        (json!({"metadata": {"annotations": {"rayward/paused": "true"}}}), "Running"),
        (json!({"metadata": {"annotations": {"rayward/concurrency-policy": "Replace"}}}), "Running"),
        (json!({"metadata": {"annotations": {"rayward/failed-jobs-history-limit": "0"}}}), "Failed"),
    ] {
        let mut world = crashed();
        edit(&mut world, patch.clone());
        world.patch(Kind::RayJob, FIRST, json!({"status": {"jobDeploymentStatus": state}}));
        world.wait(HOUR);
        let plan = plan(&world);
        assert_eq!(plan.actions, [], "{patch}");
        assert_eq!(plan.status.unwrap().status["lastScheduleTime"], "2026-01-01T01:00:00Z", "{patch}");
    }
}

#[test]
fn a_job_starts_only_once_its_tick_is_stored_and_is_then_never_made_again() {
    let mut world = crashed();
    let held = world.plan(Kind::RayJob, FIRST);
    let status = held.status.unwrap().status;
    assert_eq!((held.actions, status.get("jobDeploymentStatus")), (vec![], None));
    assert!(status["message"].to_string().contains("has yet to claim this job"), "{status}");
    assert_eq!(held.warnings[0].reason, "WaitingForRayCronJob");

    settle(&mut world);
    assert!(!is_held(&world));

    world.remove(Kind::RayJob, FIRST);
    assert_eq!(after(&mut world, 60), []);
}

#[test]
fn a_create_that_lands_after_its_repeat_has_gone_never_starts() {
    for is_cache_behind in [false, true] {
        let mut world = hourly();
        world.wait(HOUR);
        let late = plan(&world).actions.remove(0);
        settle(&mut world);
        let claimed = world.all(Kind::RayJob)[0].clone();
        world.remove(Kind::RayJob, FIRST);
        world.apply(&late);
        assert!(is_held(&world));
        assert_eq!(settle(&mut world), []);

        let truth = if is_cache_behind { claimed } else { world.all(Kind::RayJob)[0].clone() };
        world.answer(Kind::RayCronJob, "demo", |_| Some(Answer::Kubernetes(Found::Object(Box::new(truth.clone())))));
        settle(&mut world);
        assert_eq!(jobs(&world).len(), usize::from(is_cache_behind));
    }
}

#[test]
fn a_job_that_is_lost_before_it_could_start_is_made_again() {
    let mut world = crashed();
    world.remove(Kind::RayJob, FIRST);
    after(&mut world, 60);
    assert_eq!(jobs(&world), [FIRST]);
}

#[test]
fn a_job_is_not_held_once_started_or_for_a_tick_that_nobody_will_store() {
    let changes: [fn(&mut World); 6] = [
        |world| world.config.gates.ray_cron_job = false,
        |world| world.remove(Kind::RayCronJob, "demo"),
        |world| edit(world, json!({"metadata": {"uid": "another"}})),
        |world| edit(world, json!({"metadata": {"deletionTimestamp": "2026-01-01T01:00:00Z"}})),
        |world| world.patch(Kind::RayJob, FIRST, json!({"metadata": {"annotations": null}})),
        |world| world.patch(Kind::RayJob, FIRST, json!({"status": {"jobDeploymentStatus": "Running"}})),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut world = crashed();
        assert!(is_held(&world));
        change(&mut world);
        assert!(!is_held(&world), "change {number}");
    }
}

#[test]
fn somebody_elses_job_of_that_name_counts_as_the_tick_and_is_left_alone() {
    let mut world = world("@hourly", json!({"rayward/concurrency-policy": "Replace"}));
    world.put(Kind::RayJob, json!({"metadata": {"name": FIRST, "labels": {"ray.io/cronjob-name": "demo"}}}));
    assert_eq!(after(&mut world, HOUR), []);
    assert_eq!(status(&world).last_schedule_time, today("01:00:00"));
    after(&mut world, HOUR);
    assert_eq!(jobs(&world), [FIRST, SECOND]);
}

#[test]
fn a_tick_edited_into_the_future_does_not_stall_the_schedule() {
    let mut world = hourly();
    after(&mut world, HOUR);
    let annotations = json!({"ray.io/cronjob-scheduled-timestamp": "2999-01-01T00:00:00Z"});
    world.patch(Kind::RayJob, FIRST, json!({"metadata": {"annotations": annotations}}));
    after(&mut world, HOUR);
    assert_eq!(jobs(&world), [FIRST, SECOND]);
}
