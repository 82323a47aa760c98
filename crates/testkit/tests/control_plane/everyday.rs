//! `stop`, `suspend`, `resume`, `rerun` and `dashboard`, and the filters of `status`.

use rayward_testkit::*;

use crate::cases;
use crate::user::{items, rayward, write};

cases!(stop_ends_a_job_for_good: k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode");
fn stop_ends_a_job_for_good(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(job("train").mode(mode).backoff_limit(3).clean_up_after(0));
    job.wait_running();
    assert_eq!(rayward(&t, "stop train").exits_with(0).stdout(), "rayjob/train stopped\n");
    t.driver(1).wait_stopped();
    t.wait_for_no_ray_pods();
    assert_eq!((job.field("/status/jobStatus"), t.ray().starts()), ("STOPPED".into(), 1));
    assert!(rayward(&t, "stop train").exits_with(0).stdout().contains("has ended already"));
}

#[test]
fn stop_ends_a_job_that_has_not_started_and_rerun_starts_it_anew() {
    let t = Test::control_plane();
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    let job = t.create(job("train").mode("HTTPMode"));
    t.until("it has a pod", || !t.ray_pods().is_empty());
    rayward(&t, "stop train").exits_with(0);
    assert_eq!(job.field("/status/jobStatus"), "STOPPED");
    t.wait_for_no_ray_pods();
    t.node().release();
    let again = rayward(&t, "rerun train --name again");
    t.driver(1).exit(5);
    again.exits_with(5);
}

#[test]
fn suspend_and_resume_leave_what_kueue_holds_alone() {
    let t = Test::control_plane();
    let lab = t.create(cluster("lab"));
    lab.wait_ready();
    rayward(&t, "suspend lab").exits_with(0);
    t.wait_for_no_ray_pods();
    rayward(&t, "resume lab").exits_with(0);
    lab.head();

    let queued =
        t.create(job("queued").clean_up_after(0).set("/spec/suspend", true).label("kueue.x-k8s.io/queue-name", "gpus"));
    assert!(rayward(&t, "resume queued").exits_with(1).stderr().contains("Kueue holds rayjob/queued"));
    assert_eq!(queued.field("/spec/suspend"), true);
}

#[test]
fn status_filters_by_label_and_by_user() {
    let t = Test::control_plane();
    t.create(job("theirs").label("team", "speech"));
    write(&t, "job.json", job("ours").json());
    rayward(&t, "submit -d -f job.json").exits_with(0);
    let names = |filter: &str| {
        Vec::from_iter(items(&t, &format!("status {filter}")).iter().map(|it| it.text("/name").to_owned()))
    };
    assert_eq!([names("--mine"), names("-l team")], [["ours"], ["theirs"]]);
}

#[test]
fn dashboard_supplies_the_token_and_answers_only_its_own_pages() {
    let t = Test::control_plane();
    t.create(cluster("lab").token_auth()).wait_ready();
    let dashboard = rayward(&t, "dashboard lab --no-open");
    let url = dashboard.address() + "api/version";
    let get = |header: &str| {
        run("curl", &["--silent", "--noproxy", "*", "--write-out", " %{http_code}", "--header", header, &url], "").ok()
    };
    assert!(get("Accept: */*").contains("session_name"));
    for header in ["Host: example.test", "Origin: http://example.test"] {
        assert!(get(header).ends_with(" 403"), "{header}");
    }
}
