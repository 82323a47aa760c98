use serde_json::json;

use super::*;
use crate::pass::{Answer, Found, Request};
use crate::ray::{Activity, RayError, RayReply};

#[test]
fn state_stays_ready_while_the_condition_follows_the_pods() {
    let mut world = ready(&[group("a", 1)]);
    let worker = world.pods(Role::Worker).remove(0);
    let waiting =
        json!({"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}});
    world.patch(Kind::Pod, &worker, json!({"status": {"conditions": [], "containerStatuses": [waiting]}}));
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.status()["state"], "ready");
    assert_eq!(world.condition("Ready")["reason"], "ImagePullBackOff");
    says(&world.condition("Ready")["message"], &[&worker, "no such image"]);
}

#[test]
fn an_evicted_head_is_replaced_and_its_workers_ends_do_not_hide_that() {
    let mut world = ready(&[group("a", 1)]);
    let head = world.pods(Role::Head).remove(0);
    world.end_pod(&head, "Evicted");
    assert_eq!(pods_with(Verb::Create, &world.settle(Kind::RayCluster, NAME)).len(), 1);
    says(&world.condition("HeadPodReady")["message"], &[&head, "Evicted"]);
    world.wait(20);
    world.end_pod(&world.pods(Role::Worker)[0], "Error");
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.status()["lastTermination"]["pod"], head);
}

#[test]
fn a_stuck_head_is_reported_and_never_doubled() {
    let mut world = ready(&[]);
    world.terminate(&world.pods(Role::Head)[0], 30);
    world.wait(3600);
    assert_eq!(world.settle(Kind::RayCluster, NAME), []);
    assert_eq!(world.condition("Ready")["reason"], "HeadPodStuck");
}

#[test]
fn the_head_of_an_earlier_cluster_of_this_name_is_waited_for() {
    let mut world = ready(&[]);
    let head = world.pods(Role::Head).remove(0);
    world.put(Kind::RayCluster, json!({"metadata": {"name": NAME}, "spec": spec(&[])}));
    let actions = world.settle(Kind::RayCluster, NAME);
    assert!(actions.iter().all(|action| action.kind != Kind::Pod), "{actions:?}");
    world.remove(Kind::Pod, &head);
    assert_eq!(pods_with(Verb::Create, &world.settle(Kind::RayCluster, NAME)).len(), 1);
}

#[test]
fn pods_that_keep_dying_are_replaced_ever_later() {
    let mut world = ready(&[group("a", 1)]);
    let delays: Vec<_> = (0..4)
        .map(|_| {
            world.end_pod(&world.pods(Role::Worker)[0], "OOMKilled");
            (0..).find(|_| {
                world.settle(Kind::RayCluster, NAME);
                let replaced = !world.pods(Role::Worker).is_empty();
                world.wait(1);
                replaced
            })
        })
        .collect();
    assert_eq!(delays, [Some(0), Some(2), Some(4), Some(8)]);
    assert_eq!(world.status()["lastTermination"]["reason"], "OOMKilled");
    assert_eq!(world.status()["lastTermination"]["exitCode"], 137);
}

#[test]
fn a_suspension_is_stored_first_cannot_be_aborted_and_ends_when_the_field_is_removed() {
    let mut world = ready(&[group("a", 1)]);
    world.patch(Kind::RayCluster, NAME, json!({"spec": {"suspend": true}}));
    let plan = world.plan(Kind::RayCluster, NAME);
    assert_eq!(plan.actions, []);
    world.patch(Kind::RayCluster, NAME, json!({"status": plan.status.unwrap().status}));
    let actions = world.edit(json!({"suspend": null}));
    assert_eq!((pods_with(Verb::Delete, &actions).len(), pods_with(Verb::Create, &actions).len()), (2, 2));
}

#[test]
fn an_invalid_spec_touches_no_pod_but_can_be_suspended() {
    let mut world = ready(&[group("a", 1)]);
    let mut broken = group("a", 5);
    broken["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "1e1.5".into();
    assert_eq!(world.edit(json!({"workerGroupSpecs": [broken]})), []);
    says(&world.condition("SpecInvalid")["message"], &["workerGroupSpecs[0]", "cpu"]);
    world.edit(json!({"suspend": true}));
    assert_eq!(world.status()["state"], "suspended");
}

#[test]
fn added_fields_that_were_pruned_cause_no_write() {
    let mut world = pending(&[group("a", 1)]);
    world.patch(Kind::RayCluster, NAME, json!({"status": {"message": null, "workerGroups": null}}));
    assert_eq!(world.plan(Kind::RayCluster, NAME).status, None);
}

#[test]
fn only_an_idle_answer_from_after_the_timeout_suspends() {
    let idle = Ok(RayReply::Activity(Activity::default()));
    let busy = Ok(RayReply::Activity(Activity { busy: true, last_active: None }));
    for (last_word, suspends) in
        [(idle.clone(), true), (busy, false), (Err(RayError::Unreachable("timeout".into())), false)]
    {
        let mut world = ready(&[]);
        world.edit(json!({"idleTerminationOptions": {"timeoutSeconds": 60}}));
        world.answer(Kind::RayCluster, NAME, |_| Some(Answer::Ray(idle.clone())));
        world.wait(60);
        assert_eq!(world.settle(Kind::RayCluster, NAME), []);
        world.answer(Kind::RayCluster, NAME, |_| Some(Answer::Ray(last_word.clone())));
        let head = world.all(Kind::Pod)[0].clone();
        let read = Answer::Kubernetes(Found::Object(head.into()));
        world.answer(Kind::RayCluster, NAME, |it| matches!(it.request, Request::Kubernetes(_)).then(|| read.clone()));
        world.settle(Kind::RayCluster, NAME);
        assert_eq!(world.status()["state"] == "suspended", suspends, "{last_word:?}");
    }
}

#[test]
fn a_cluster_is_not_ready_without_its_head_service() {
    let mut world = pending(&[]);
    world.remove(Kind::Service, "demo-head-svc");
    world.refusals.push((Verb::Create, Kind::Service, "demo-head-svc".into(), "exceeded quota".into()));
    world.start_pods();
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.status()["state"], Value::Null);
    says(&world.condition("Ready")["message"], &["demo-head-svc", "exceeded quota"]);
}

#[test]
fn a_refused_finalizer_that_holds_the_pods_back_is_why_the_cluster_is_not_ready() {
    let (mut world, mut spec) = (World::default(), spec(&[]));
    spec["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis:6379"});
    world.refusals.push((Verb::Update, Kind::RayCluster, NAME.into(), "a change freeze is on".into()));
    world.put(Kind::RayCluster, json!({"metadata": {"name": NAME}, "spec": spec}));
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.all(Kind::Pod).len(), 0);
    says(&world.condition("Ready")["message"], &["a change freeze is on"]);
}

#[test]
fn a_head_that_may_not_be_replaced_is_named_with_its_cause() {
    let mut world = ready(&[]);
    world.annotate(crate::keys::DISABLE_HEAD_RESTART, "true");
    let head = world.pods(Role::Head).remove(0);
    world.end_pod(&head, "Evicted");
    world.settle(Kind::RayCluster, NAME);
    says(&world.condition("Ready")["message"], &[&head, "Evicted", "forbids a new one"]);
}

#[test]
fn an_invalid_spec_does_not_keep_the_words_of_an_old_refusal() {
    let mut world = ready(&[group("a", 0)]);
    world.refusals.push((Verb::Create, Kind::Pod, "a worker pod of group a".into(), "exceeded quota".into()));
    world.edit(json!({"workerGroupSpecs": [group("a", 1)]}));
    says(&world.condition("ReplicaFailure")["message"], &["exceeded quota"]);
    // The engine forgets the refusal of a write that is no longer planned.
    world.refusals.clear();
    world.edit(json!({"headGroupSpec": {"template": {"spec": {"containers": []}}}}));
    assert!(!world.status().to_string().contains("exceeded quota"), "{}", world.status());
}

#[test]
fn a_head_that_refuses_the_token_is_reported_where_idleness_matters() {
    let mut world = ready(&[]);
    world.edit(json!({"idleTerminationOptions": {"timeoutSeconds": 60}}));
    let refusal = RayError::Refused { status: 403, message: "Forbidden".into() };
    // Ray first, and then the Secret.
    for _ in 0..2 {
        world.answer(Kind::RayCluster, NAME, |query| match query.request {
            crate::pass::Request::Ray(_) => Some(Answer::Ray(Err(refusal.clone()))),
            crate::pass::Request::Kubernetes(_) => Some(Answer::Kubernetes(crate::pass::Found::Nothing)),
            crate::pass::Request::History(_) => None,
        });
    }
    world.settle(Kind::RayCluster, NAME);
    says(&world.condition("Degraded")["message"], &["idleTerminationOptions", "refuses the token"]);
}

#[test]
fn ray_is_found_behind_a_meshs_proxy() {
    for role in [Role::Head, Role::Worker] {
        let mut world = ready(&[group("a", 1)]);
        let name = world.pods(role).remove(0);
        let ray = world.json(Kind::Pod, &name)["spec"]["containers"][0].clone();
        let spec = json!({"restartPolicy": "Never", "containers": [{"name": "proxy", "env": [{"name": "A"}]}, ray]});
        let mut deleted_after = |exited: &str, running: &str| {
            let exited = json!({"name": exited, "state": {"terminated": {"exitCode": 1}}});
            let status = json!({"containerStatuses": [exited, {"name": running, "state": {"running": {}}}]});
            world.patch(Kind::Pod, &name, json!({"spec": spec, "status": status}));
            pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME))
        };
        assert_eq!(deleted_after("proxy", "ray"), [""; 0]);
        assert_eq!(deleted_after("ray", "proxy"), [name.as_str()]);
    }
}

#[test]
fn a_restored_cluster_keeps_its_keys_in_redis_unless_it_is_in_another_namespace() {
    use crate::keys::{MADE_IN, STORAGE_NAMESPACE};
    for (made_in, keeps) in [("ml", true), ("production", false)] {
        let mut world = pending(&[]);
        world.edit(json!({"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}));
        let next_head = |world: &mut World| {
            world.remove(Kind::Pod, &world.pods(Role::Head)[0]);
            world.wait(600);
            world.settle(Kind::RayCluster, NAME);
            world.json(Kind::Pod, &world.pods(Role::Head)[0])["metadata"]["annotations"][STORAGE_NAMESPACE].clone()
        };
        let before = next_head(&mut world);
        world.patch(Kind::Pod, &world.pods(Role::Head)[0], json!({"metadata": {"annotations": {MADE_IN: made_in}}}));

        world.restore("backup");
        world.settle(Kind::RayCluster, NAME);

        assert!(before.is_string());
        assert_eq!(next_head(&mut world) == before, keeps, "{made_in}");
    }
}

#[test]
fn a_restored_cluster_leaves_its_originals_keys_in_redis() {
    let mut world = pending(&[]);
    world.edit(json!({"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}));
    world.remove(Kind::Pod, &world.pods(Role::Head)[0]);
    world.settle(Kind::RayCluster, NAME);
    world.restore("drill");
    world.settle(Kind::RayCluster, NAME);
    world.remove(Kind::Pod, &world.pods(Role::Head)[0]);

    world.patch(Kind::RayCluster, NAME, json!({"metadata": {"deletionTimestamp": world.now}}));
    let plan = world.plan(Kind::RayCluster, NAME);

    assert_eq!(plan.warnings[0].reason, "RedisCleanupSkipped");
    assert!(matches!(&plan.actions[..], [release] if release.kind == Kind::RayCluster), "{plan:?}");
}
