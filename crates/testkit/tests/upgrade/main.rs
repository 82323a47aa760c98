//! An upgrade from an earlier release, on real Kubernetes and real Ray. `lab/test` names the release.

mod operator;
mod stored;
#[path = "../e2e/workload.rs"]
mod workload;

use rayward_testkit::*;

use crate::operator::Installation;

const TICK: &str = "/metadata/annotations/ray.io~1cronjob-scheduled-timestamp";
/// Only the latest of two missed ticks runs, so this has to be longer than the change of operators.
const PERIOD_SECONDS: i64 = 20;

#[test]
fn work_goes_on_across_an_upgrade() {
    let t = Setup::end_to_end().without_operator().start();
    let operator = Installation::of_earlier_release();
    let histories = Kind::RAY_KINDS.map(|kind| t.record(kind));
    let script = Script::new(&t);

    let annotated = script.mount(cluster("shared")).set("/spec/headServiceAnnotations/team", "vision");
    let shared = t.create(annotated.workers("small", 1));
    let service = t.create(echo_service(&script));
    let alone = t.create(script.drive(job("alone")).clean_up_after(0));
    shared.wait_ready();
    let cron = t.create(ticker(&shared));
    let guest = t.create(job("guest").mode("HTTPMode").entrypoint(Script::ENTRYPOINT).on_cluster(shared.name()));
    let running = [&alone, &guest];
    assert_eq!(workload::run(&t, &shared, &["count", "old"]), "1");
    running.iter().for_each(|job| _ = job.wait_running());
    let serving = service.wait_serving();
    serving.set(stored::HAND_TUNED, 7);
    let load = Load::through(&t, "echo-serve-svc");
    wait_for_next_tick(&t, &cron);

    let (pods, before) = (t.record(Kind::POD), t.list(Kind::POD));
    let annotations = stored::annotations(&t);
    stored::expect_statuses_read_whole(&histories);
    let ready_since = service.get().condition("Ready").time("/lastTransitionTime");
    operator.upgrade();
    // A change to a CRD ends the watches of its kind for good. That of the pods goes on.
    let [_, services, jobs, clusters] = Kind::RAY_KINDS.map(|kind| t.record(kind));
    wait_for_next_tick(&t, &cron);
    stored::expect_annotations_kept(&t, &annotations);
    assert_eq!(pods.count(|_| true), before.len(), "a pod was made");

    // The new worker is the only place for a second actor.
    shared.set("/spec/workerGroupSpecs/0/replicas", 2);
    shared.wait_for_workers(2);
    workload::wait_joined(&t, &shared);
    assert_eq!(workload::run(&t, &shared, &["count", "old", "new"]), "2 1");

    stored::expect_tuning_read(&service, &serving);
    stored::expect_keys_read(&t, &shared);
    assert_eq!(clusters.count(|it| !it.condition("PodsOutdated").is_null()), 0, "pods turned outdated");
    stored::expect_template_hashes_read(&shared);

    cron.set("/spec/suspend", true);
    load.expect_only("one");
    expect_untouched(&t, &pods, &before);
    assert_eq!(pods.count(|_| true), before.len() + 1, "more pods were made than the one worker");
    assert_eq!(clusters.count(|_| true), 3, "a cluster was made");
    for Change { object, .. } in services.changes() {
        assert_eq!(object.condition("Ready")["status"], "True", "{}", object["status"]);
        assert_eq!(object.condition("Ready").time("/lastTransitionTime"), ready_since);
        assert_eq!(object.text("/status/activeServiceStatus/rayClusterName"), serving.name());
        assert_eq!(object.text("/status/pendingServiceStatus/rayClusterName"), "");
    }

    let its_cluster = alone.cluster();
    script.exit(0);
    running.iter().for_each(|job| assert_eq!(job.wait_succeeded().number("/status/failed"), 0));
    assert_eq!(script.starts(), running.len(), "a driver ran again");
    its_cluster.wait_gone();
    cron.wait_for_event(&["SuspendedRayCronJob"]);
    expect_each_tick_ran_once(&t, &jobs, &script);
    load.expect_only("one");
    operator.expect_healthy();
}

fn echo_service(script: &Script) -> Manifest {
    script.write("echo.py", include_str!("../e2e/echo.py"));
    let service = script.mount(service("echo")).token_auth().workers("spare", 0);
    // The two releases hash this differently.
    let service = service.in_head("/hostNetwork", false);
    service.in_head("/containers/0/env/-", json!({"name": "PYTHONPATH", "value": "/shared"}))
}

fn ticker(cluster: &Resource) -> Manifest {
    let job = job("tick").mode("HTTPMode").entrypoint("sh -c 'echo >>/shared/ticks'").on_cluster(cluster.name());
    cron_job("tick", &format!("@every {PERIOD_SECONDS}s")).set("/spec/jobTemplate", job.json()["spec"].clone())
}

fn wait_for_next_tick(t: &Test, cron: &Resource) {
    let last = cron.field("/status/lastScheduleTime");
    t.until("the cron job ticks", || cron.field("/status/lastScheduleTime") != last);
}

fn expect_untouched(t: &Test, pods: &History, before: &[Value]) {
    for Change { object, deleted } in pods.changes() {
        assert!(!deleted && !object.is_terminating(), "pod {} was deleted", object.name());
    }
    let containers = |pod: &Value| {
        let statuses = pod.items("/status/containerStatuses").iter();
        statuses.map(|it| (it["containerID"].clone(), it["state"].clone())).collect::<Vec<_>>()
    };
    for pod in before {
        assert_eq!(containers(&t.resource(Kind::POD, pod.name()).get()), containers(pod), "{} restarted", pod.name());
    }
}

fn expect_each_tick_ran_once(t: &Test, jobs: &History, script: &Script) {
    let is_tick = |job: &Value| !job.text(TICK).is_empty();
    let mut ticks = Vec::new();
    for job in t.list(Kind::RAY_JOB).into_iter().filter(is_tick) {
        t.resource(Kind::RAY_JOB, job.name()).wait_succeeded();
        ticks.push(job.time(TICK).as_second());
    }
    ticks.sort();
    assert!(ticks.len() >= 2 && ticks.windows(2).all(|pair| pair[1] - pair[0] == PERIOD_SECONDS), "ticks: {ticks:?}");
    assert_eq!((jobs.count(is_tick), script.read("ticks").lines().count()), (ticks.len(), ticks.len()));
}
