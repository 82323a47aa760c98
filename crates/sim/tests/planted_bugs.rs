//! The checks can fail: each test plants a bug in the planners, and demands that the right promise catches it.

use std::sync::LazyLock;
use std::time::Duration;

use rayward_core::pass::{Lookup, Pass, Plan, Query, Question, Request, StatusWrite, Urgency, Verb, Write};
use rayward_core::ray::{RayCall, RayReply, RayRequest};
use rayward_core::{Config, Kind, Object, plan};
use rayward_sim::scenario::Scenario;
use rayward_sim::{Planner, Promise, Simulation};
use serde_json::{Value, json};

#[track_caller]
fn assert_caught(promise: Promise, words: &str, planner: Planner) {
    assert_caught_in(Simulation::from_seed, promise, words, planner);
}

#[track_caller]
fn assert_caught_in(family: fn(u64) -> Simulation, promise: Promise, words: &str, planner: Planner) {
    let is_caught = |seed: &u64| {
        let violation = Simulation { planner, ..family(*seed) }.run().violation;
        violation.is_some_and(|violation| violation.promise == promise && violation.what.contains(words))
    };
    let seed = (0..2000).find(is_caught).expect("a seed catches the bug");
    assert!(family(seed).run().violation.is_none(), "seed {seed} fails without the bug");
}

fn status_of(resource: &Object) -> Value {
    resource.field("status").unwrap()
}

fn ray_request(question: &Question) -> Option<&RayRequest> {
    match &question.query.as_ref()?.request {
        Request::Ray(request) => Some(request),
        _ => None,
    }
}

fn without_actions(pass: Pass, verb: Verb, kind: Kind, noun: &str) -> Plan {
    let mut plan = plan(pass);
    plan.actions.retain(|action| (action.write.verb(), action.kind, action.noun) != (verb, kind, Some(noun)));
    plan
}

#[test]
fn p1_catches_a_job_that_fails_with_its_submitter() {
    assert_caught(Promise::RaysAnswerDecides, "its driver is running", |mut pass| {
        let (resource, mut status) = (pass.resource, status_of(pass.resource));
        let submitters = pass.children_of(Kind::SubmitterPod, Kind::Job, &resource.meta.name);
        if status["jobDeploymentStatus"] != "Running"
            || !submitters.iter().filter_map(|it| it.pod()).any(|it| it.is_dead())
        {
            return plan(pass);
        }
        status["jobDeploymentStatus"] = "Failed".into();
        pass.set_status(StatusWrite { status, urgency: Urgency::Now, events: Vec::new(), summary: None });
        pass.finish()
    });
}

#[test]
fn p2_catches_a_job_that_is_submitted_again_whenever_ray_lacks_it() {
    assert_caught(Promise::NoSilentRerun, "before its record authorises that", |mut pass| {
        let status = status_of(pass.resource);
        let answer = pass.recall_ray("job 1").cloned();
        let mut plan = plan(pass);
        let endpoint = plan.questions.iter().find_map(ray_request).map(|request| request.endpoint.clone());
        if let (Some(Ok(RayReply::NoJob { session })), Some(endpoint)) = (answer, endpoint)
            && status["jobStatus"] == "RUNNING"
        {
            let call = RayCall::Submit { session, body: json!({"submission_id": status["jobId"]}).to_string().into() };
            let query = Query { request: Request::Ray(RayRequest { endpoint, call }), newer_than: 0 };
            plan.questions.push(Question { topic: "again".into(), query: Some(query), every: None });
        }
        plan
    });
}

#[test]
fn p3_catches_a_status_that_leaves_out_the_cause() {
    assert_caught(Promise::NoSilentWait, "does not say what holds it up", |pass| {
        let mut plan = plan(pass);
        if let Some(write) = &mut plan.status {
            write.status =
                serde_json::from_str(&write.status.to_string().replace("ImagePullBackOff", "Pending")).unwrap();
        }
        plan
    });
}

#[test]
fn p3_catches_a_status_that_leaves_out_a_refusal() {
    assert_caught(Promise::NoSilentWait, "does not say that a write is refused", |pass| {
        let mut plan = plan(pass);
        plan.status.take_if(|write| write.status.to_string().contains("denied the request"));
        plan
    });
}

#[test]
fn p3_catches_a_stall_that_is_missed_because_tasks_are_never_listed() {
    assert_caught_in(Simulation::stall, Promise::NoSilentWait, "does not name its stall", |pass| {
        let mut plan = plan(pass);
        let lists_tasks = |it: &RayRequest| matches!(it.call, RayCall::WaitingTasks(_));
        plan.questions.retain(|question| !ray_request(question).is_some_and(lists_tasks));
        plan
    });
}

#[test]
fn p3_catches_a_false_stall_from_a_single_look() {
    assert_caught_in(Simulation::stall, Promise::NoSilentWait, "its work has never been", |pass| {
        let mut plan = plan(pass);
        for suspect in plan.notes.iter_mut().filter_map(|(_, notes)| notes.waits.suspect.as_mut()) {
            suspect.first_seen = rayward_core::time::Timestamp::UNIX_EPOCH;
        }
        plan
    });
}

#[test]
fn p4_catches_an_orphan_that_is_never_adopted() {
    assert_caught(Promise::NoLeak, "is not adopted", |pass| {
        let mut plan = plan(pass);
        plan.actions.retain(|action| !matches!(action.write, Write::Adopt(_)));
        plan
    });
}

#[test]
fn p4_catches_a_cluster_that_is_never_deleted() {
    assert_caught(Promise::NoLeak, "is not cleaned up", |pass| {
        without_actions(pass, Verb::Delete, Kind::RayCluster, "RayCluster")
    });
}

#[test]
fn p4_catches_a_driver_that_is_never_stopped() {
    assert_caught(Promise::NoLeak, "its driver runs on", |pass| {
        let mut plan = plan(pass);
        plan.questions
            .retain(|question| !ray_request(question).is_some_and(|it| matches!(it.call, RayCall::Stop { .. })));
        plan
    });
}

#[test]
fn p5_catches_a_cluster_that_stays_ready_for_ever() {
    assert_caught(Promise::StatusIsCurrent, "wrong Ready condition", |pass| {
        let was_ready = status_of(pass.resource)["state"] == "ready";
        let mut plan = plan(pass);
        plan.status.take_if(|_| was_ready);
        plan
    });
}

#[test]
fn p6_catches_the_deletion_of_a_pod_that_only_has_the_label() {
    assert_caught(Promise::HandsOff, "not its own", |mut pass| {
        let name = &pass.resource.meta.name;
        for pod in
            pass.children_of(Kind::Pod, Kind::RayCluster, name).into_iter().filter(|pod| pod.meta.owner.is_none())
        {
            pass.delete(pod, "it is surplus");
        }
        plan(pass)
    });
}

#[test]
fn p5_catches_a_restored_job_that_forgets_its_end() {
    assert_caught(Promise::StatusIsCurrent, "is restored with", |pass| {
        let is_restored = pass.resource.meta.label("velero.io/restore-name").is_some();
        let is_new = status_of(pass.resource)["jobDeploymentStatus"].is_null();
        let mut plan = plan(pass);
        if let Some(write) =
            plan.status.as_mut().filter(|it| is_restored && is_new && it.status.get("endTime").is_some())
        {
            write.status["jobDeploymentStatus"] = "Initializing".into();
        }
        plan
    });
}

#[test]
fn p6_catches_the_adoption_of_a_pod_that_only_has_the_label() {
    assert_caught(Promise::HandsOff, "not its orphan", |mut pass| {
        let (kind, meta) = (pass.resource.kind, &pass.resource.meta);
        if let Some(pod) = pass.get(Kind::Pod, "bystander").filter(|pod| pod.meta.owner.is_none()) {
            let owner = json!({"kind": kind.name(), "name": meta.name, "uid": meta.uid, "controller": true});
            pass.patch(pod, json!({"metadata": {"ownerReferences": [owner]}}), "it has the label");
        }
        plan(pass)
    });
}

#[test]
fn p6_catches_a_restart_that_replaces_pods() {
    assert_caught(Promise::HandsOff, "deletes with no reason", |mut pass| {
        if status_of(pass.resource)["state"] == "ready" && !pass.has_watched_for(Duration::from_millis(500)) {
            for pod in pass.owned(Kind::Pod) {
                pass.delete(pod, "it may be outdated");
            }
        }
        plan(pass)
    });
}

#[test]
fn p6_catches_a_roll_that_takes_every_worker_at_once() {
    assert_caught(Promise::HandsOff, "rolls more workers than may be unavailable", |mut pass| {
        let spec: Value = pass.resource.field("spec").unwrap();
        let is_outdated = status_of(pass.resource)["conditions"].to_string().contains("PodsOutdated");
        if is_outdated && spec["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["image"] == "ray:4" {
            for pod in pass.owned(Kind::Pod).into_iter().filter(|pod| pod.meta.name.contains("worker")) {
                pass.delete(pod, "it may be outdated");
            }
        }
        plan(pass)
    });
}

#[test]
fn p7_catches_a_switch_to_a_cluster_that_is_not_ready() {
    assert_caught(Promise::ServingNeverDrops, "which is not ready for 100%", |mut pass| {
        let pending = &status_of(pass.resource)["pendingServiceStatus"]["rayClusterName"];
        if let Some(front) = pass.get(Kind::Service, "service-serve-svc").filter(|_| pending.is_string()) {
            pass.patch(front, json!({"spec": {"selector": {"ray.io/cluster": pending}}}), "it is the new one");
        }
        plan(pass)
    });
}

#[test]
fn p7_catches_a_weight_that_outruns_its_capacity() {
    assert_caught(Promise::ServingNeverDrops, "which is not ready for 100%", |pass| {
        let mut plan = plan(pass);
        for action in plan.actions.iter_mut().filter(|action| action.kind == Kind::HttpRoute) {
            if let Write::Replace(route) | Write::Patch(route) = &mut action.write
                && let Some(Value::Array(backends)) = route.pointer_mut("/spec/rules/0/backendRefs")
                && let [active, pending] = &mut backends[..]
                && pending["weight"] == 50
            {
                (active["weight"], pending["weight"]) = (0.into(), 100.into());
            }
        }
        plan
    });
}

#[test]
fn p7_catches_a_deletion_that_does_not_wait_for_the_endpoints() {
    assert_caught(Promise::ServingNeverDrops, "is deleted while traffic leads to it", |mut pass| {
        let status = status_of(pass.resource).to_string();
        if pass.resource.kind == Kind::RayService {
            for cluster in pass.owned(Kind::RayCluster).into_iter().filter(|it| !status.contains(&it.meta.name)) {
                pass.delete(cluster, "it has been replaced");
            }
        }
        plan(pass)
    });
}

#[test]
fn p7_catches_a_new_configuration_that_goes_to_both_clusters() {
    assert_caught(Promise::ServingNeverDrops, "was meant for another cluster", |pass| {
        let mut plan = plan(pass);
        let requests: Vec<RayRequest> = plan.questions.iter().filter_map(ray_request).cloned().collect();
        let deployment = requests.iter().find(|request| matches!(request.call, RayCall::ServeDeploy { .. }));
        let first = requests.iter().find(|request| request.call == RayCall::ServeStatus);
        if let Some((deployment, first)) = deployment.zip(first) {
            let request = RayRequest { endpoint: first.endpoint.clone(), call: deployment.call.clone() };
            let query = Query { request: Request::Ray(request), newer_than: 0 };
            plan.questions.push(Question { topic: "both".into(), query: Some(query), every: None });
        }
        plan
    });
}

#[test]
fn p7_catches_a_cluster_that_is_built_beside_its_like() {
    assert_caught(Promise::ServingNeverDrops, "is just like it", |pass| {
        let mut plan = plan(pass);
        for action in plan.actions.iter_mut().filter(|action| action.kind == Kind::RayCluster) {
            if let Write::Create(cluster) = &mut action.write {
                cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "ray".into();
            }
        }
        plan
    });
}

#[test]
fn p8_catches_workers_that_are_never_made() {
    assert_caught(Promise::ItSettles, "after the last fault", |pass| {
        without_actions(pass, Verb::Create, Kind::Pod, "WorkerPod")
    });
}

#[test]
fn p8_catches_polling() {
    assert_caught(Promise::ItSettles, "still sends requests", |mut pass| {
        let lookup = Lookup::Object { kind: pass.resource.kind, name: pass.resource.meta.name.clone() };
        pass.look_up("itself", lookup, |_| Some(Duration::from_secs(120)));
        plan(pass)
    });
}

/// Plans as if every resource had `rayward/adopt: Now`.
fn adopting_at_once(mut pass: Pass) -> Plan {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| Config {
        default_options: [("rayward/adopt".into(), "Now".into())].into(),
        ..Scenario::take_over(0).config
    });
    pass.config = &CONFIG;
    plan(pass)
}

#[test]
fn p6_catches_a_take_over_that_does_not_wait_for_the_user() {
    for act in ["deletes Pod", "rewrites Service", "makes RayCluster", "resumes RayJob", "deletes RayCluster"] {
        assert_caught_in(Simulation::take_over, Promise::HandsOff, &format!("{act} inherited"), adopting_at_once);
    }
}

/// Changes the status with which a job leaves `Retrying`.
fn after_retrying(pass: Pass, change: fn(&mut Value)) -> Plan {
    let was_retrying = status_of(pass.resource)["jobDeploymentStatus"] == "Retrying";
    let mut plan = plan(pass);
    let write = plan.status.as_mut().filter(|it| was_retrying && it.status["jobDeploymentStatus"] == "Initializing");
    write.into_iter().for_each(|write| change(&mut write.status));
    plan
}

#[test]
fn p2_catches_a_retry_in_place_that_is_not_counted() {
    assert_caught(Promise::NoSilentRerun, "does not count that", |pass| {
        after_retrying(pass, |status| status["failed"] = 0.into())
    });
}

#[test]
fn p6_catches_a_retry_that_frees_its_quota() {
    assert_caught(Promise::HandsOff, "gives up its quota", |pass| {
        after_retrying(pass, |status| status["jobDeploymentStatus"] = "Suspended".into())
    });
}

#[test]
fn p6_catches_a_retry_in_place_that_deletes_its_cluster() {
    assert_caught(Promise::HandsOff, "gives up a healthy cluster", |mut pass| {
        if status_of(pass.resource)["jobDeploymentStatus"] == "Retrying" {
            for cluster in pass.owned(Kind::RayCluster).into_iter().filter(|it| it.meta.deleted.is_none()) {
                pass.delete(cluster, "its attempt is over");
            }
        }
        plan(pass)
    });
}

fn with_a_bad_node(seed: u64) -> Simulation {
    Simulation::from_seed(25 * seed + 3)
}

#[test]
fn p8_catches_a_retry_that_forgets_the_bad_node() {
    assert_caught_in(with_a_bad_node, Promise::ItSettles, "does not avoid the bad node", |pass| {
        let mut plan = plan(pass);
        for action in plan.actions.iter_mut().filter(|action| action.kind == Kind::RayCluster) {
            if let Write::Create(cluster) = &mut action.write {
                rayward_core::json::object_at(cluster, &["metadata", "annotations"])
                    .remove("state.rayward/node-deaths");
            }
        }
        plan
    });
}

#[test]
fn p3_catches_a_bad_node_that_is_not_named() {
    assert_caught_in(with_a_bad_node, Promise::NoSilentWait, "does not name the bad node", |pass| {
        let mut plan = plan(pass);
        plan.status.take_if(|write| write.status.to_string().contains("BadNodes"));
        plan
    });
}

#[test]
fn p9_catches_a_worker_without_its_hook() {
    assert_caught(Promise::WorkGetsItsNotice, "kills a task that fits", |pass| {
        let mut plan = plan(pass);
        for action in &mut plan.actions {
            if let Write::Create(object) = &mut action.write
                && let Some(ray) = object.pointer_mut("/spec/containers/0").and_then(Value::as_object_mut)
            {
                ray.remove("lifecycle");
            }
        }
        plan
    });
}

#[test]
fn p9_catches_a_replacement_that_waits_for_the_drain() {
    assert_caught(Promise::WorkGetsItsNotice, "is not replaced", |pass| {
        let mut plan = plan(pass);
        plan.actions.retain(|action| action.subject != rayward_core::pass::EARLY_REPLACEMENT);
        plan
    });
}

#[test]
fn p9_catches_a_status_that_hides_a_drain() {
    assert_caught(Promise::WorkGetsItsNotice, "does not say so", |pass| {
        let mut plan = plan(pass);
        plan.status.take_if(|write| write.status.to_string().contains("WorkersDraining"));
        plan
    });
}

#[test]
fn p10_catches_a_clean_up_that_does_not_wait_for_the_log() {
    assert_caught_in(Simulation::history, Promise::NoRunVanishes, "before the end of the log", |mut pass| {
        let (resource, clusters) = (pass.resource, pass.owned(Kind::RayCluster));
        if resource.kind == Kind::RayJob && status_of(resource)["jobDeploymentStatus"] == "Complete" {
            clusters
                .into_iter()
                .filter(|it| it.meta.deleted.is_none())
                .for_each(|it| _ = pass.delete(it, "it has ended"));
        }
        plan(pass)
    });
}

#[test]
fn p10_catches_a_retry_that_takes_over_the_record_of_the_last_attempt() {
    assert_caught_in(Simulation::history, Promise::NoRunVanishes, "without a record", |pass| {
        let mut plan = plan(pass);
        for query in plan.questions.iter_mut().filter_map(|question| question.query.as_mut()) {
            if let Request::History(rayward_core::history::HistoryCall::Keep(keep)) = &mut query.request {
                let run = &mut std::sync::Arc::make_mut(keep).record.run;
                run.id.clone_from(&run.uid);
            }
        }
        plan
    });
}

#[test]
fn p6_catches_a_claim_that_does_not_name_the_copys_version() {
    assert_caught_in(Simulation::pool, Promise::HandsOff, "is claimed twice", |pass| {
        let mut plan = plan(pass);
        for action in plan.actions.iter_mut().filter(|action| action.kind == Kind::RayCluster) {
            if let Write::Patch(patch) = &mut action.write {
                rayward_core::json::remove(patch, &["metadata"], &["resourceVersion"]);
            }
        }
        plan
    });
}
