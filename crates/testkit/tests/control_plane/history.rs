//! No run vanishes: the history store, and the commands that read it.

use std::fs;

use rayward_testkit::*;

use crate::cases;
use crate::user::{history_has, items, rayward, write};

fn with_history() -> Test {
    Setup::control_plane().history().start()
}

fn log(t: &Test, what: &str) -> String {
    rayward(t, &format!("logs {what}")).exits_with(0).stdout()
}

/// Whether any file of the store has it.
fn is_stored(t: &Test, text: &str) -> bool {
    run("grep", &["-rqF", text, &t.folder().join("history").to_string_lossy()], "").succeeded
}

cases!(every_attempt_outlives_its_job: k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode");
fn every_attempt_outlives_its_job(mode: &str) {
    let t = with_history();
    let manifest = job("train").mode(mode).token_auth().workers("small", 1).backoff_limit(1).clean_up_after(0);
    write(&t, "job.json", manifest.label("team", "vision").json());
    rayward(&t, "submit -d -f job.json").exits_with(0);
    let job = t.resource(Kind::RAY_JOB, "train");
    let lines: String = (0..20_000).map(|number| format!("step {number}\n")).collect();
    t.driver(1).print(&lines).print("ValueError: first").exit(3);
    t.driver(2).print("ValueError: second").exit(4);
    job.wait_failed("AppFailed");
    t.wait_for_no_ray_pods();
    assert_eq!(rayward(&t, "delete train").exits_with(0).stdout(), "rayjob/train deleted\n");

    let runs = history_has(&t, "", &["train 2 Failed", "train 1 Failed"]);
    assert_eq!([&runs[0]["exitCode"], &runs[1]["exitCode"]], [4, 3]);
    assert!(log(&t, "train").ends_with("train.py\nValueError: second\n"));
    assert!(log(&t, "train --attempt 1").ends_with(&format!("train.py\n{lines}\nValueError: first\n")));
    assert_eq!(log(&t, &format!("train --run {} --tail 1", runs[1].text("/id"))), "ValueError: first\n");
    let screen = rayward(&t, "status train").exits_with(0).stdout();
    assert!(["Failed", "exit code 4", "ValueError: second", "worker"].iter().all(|it| screen.contains(it)), "{screen}");
    assert_eq!(
        ["--mine", "-l team=vision", "-l team!=vision", "--state Succeeded"].map(|it| items(
            &t,
            &format!("history {it}")
        )
        .len()),
        [2, 2, 0, 0]
    );
    let usage = items(&t, "usage --by label:team");
    assert_eq!((usage.len(), usage[0].text("/key"), usage[0].number("/runs")), (1, "vision", 2));
    assert_eq!(t.ray().logs_loaded_whole(), 0);
}

cases!(a_log_survives_kills_with_no_gap_and_no_line_twice: streamed = true, polled = false);
fn a_log_survives_kills_with_no_gap_and_no_line_twice(is_streamed: bool) {
    let t = with_history();
    if is_streamed {
        t.ray().streams_logs();
    }
    let job = t.create(job("train").mode("HTTPMode").clean_up_after(0));
    let (driver, mut expected) = (t.driver(1), String::new());
    let mut print = |round: usize| {
        let text = Vec::from_iter((0..3000).map(|line| format!("round {round}, línea {line}"))).join("\n");
        driver.print(&text);
        expected += &format!("{text}\n");
    };
    for round in [0, 2, 4] {
        print(round);
        t.until("the round is stored", || is_stored(&t, &format!("round {round}, línea 2999")));
        t.operator().kill();
        print(round + 1);
        t.operator().start();
    }
    driver.succeed();
    job.wait_succeeded();
    t.wait_for_no_ray_pods();
    assert_eq!(log(&t, "train").split_once('\n').unwrap().1, expected);
}

#[test]
fn a_lost_head_leaves_its_log_and_its_last_words() {
    let t = with_history();
    let job = t.create(job("train").mode("HTTPMode"));
    t.driver(1).print("before the loss");
    job.wait_running();
    t.until("the line is stored", || is_stored(&t, "before the loss"));
    t.node().strike(&job.cluster().head(), Fault::Evicted);
    t.driver(2).print("after the loss");
    job.wait_running();
    job.delete();
    job.wait_gone();
    history_has(&t, "", &["train 2 Deleted", "train 1 Interrupted"]);
    assert!(
        log(&t, "train --attempt 1").ends_with("before the loss\n") && log(&t, "train").ends_with("after the loss\n")
    );
    assert!(rayward(&t, "status train --attempt 1").exits_with(0).stdout().contains("Evicted"));
}

#[test]
fn a_store_that_is_away_holds_up_no_job_and_catches_up() {
    let t = Setup::control_plane().history().stopped().start();
    // Nothing can be made below a file.
    write(&t, "history", "");
    let operator = t.replica_with_env(&[], &[(&t.user_env()[0].0, &t.user_env()[0].1)]);
    let job = t.create(job("train").mode("HTTPMode").clean_up_after(0));
    t.driver(1).print("while it is away");
    job.wait_for_condition("HistoryBehind", "True", &["not stored yet"]);
    operator.wait_for_metric("rayward_history_runs_behind", &[], 1.0);
    t.driver(1).succeed();
    job.wait_succeeded();
    t.wait_for_no_ray_pods();

    fs::remove_file(t.folder().join("history")).unwrap();
    operator.wait_for_metric("rayward_history_runs_behind", &[], 0.0);
    job.wait_for_no_condition("HistoryBehind");
    history_has(&t, "", &["train 1 Succeeded"]);
    t.until("the log is there", || log(&t, "train").ends_with("while it is away\n"));
}

#[test]
fn a_stored_folder_is_retried_and_rerun_and_a_secret_is_asked_for() {
    let t = with_history();
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    write(&t, "app/main.py", "print('hello')");
    let manifest = job("train")
        .backoff_limit(1)
        .clean_up_after(0)
        .set("/spec/runtimeEnvYAML", "env_vars: {HF_TOKEN: hush-hush-01}");
    write(&t, "job.json", manifest.json());
    rayward(&t, "submit -d -f job.json --working-dir app -- python main.py").exits_with(0);
    t.node().release();
    let has_folder = |number| {
        let folder = t.driver(number).request().text("/runtime_env/working_dir").to_owned();
        t.ray().package(&folder).is_some_and(|zip| String::from_utf8_lossy(&zip).contains("main.py"))
    };
    assert!(has_folder(1));
    t.driver(1).print("it is hush-hush-01").exit(1);
    assert!(has_folder(2));
    t.driver(2).succeed();
    t.resource(Kind::RAY_JOB, "train").wait_succeeded();
    rayward(&t, "delete train").exits_with(0);
    assert!(is_stored(&t, "it is ***") && !is_stored(&t, "hush-hush"));

    assert!(rayward(&t, "rerun train -d").exits_with(1).stderr().contains("--set HF_TOKEN=VALUE"));
    assert_eq!(t.list(Kind::RAY_JOB).len(), 0);
    let again = rayward(&t, "rerun train --set HF_TOKEN=hush-hush-02");
    assert!(has_folder(3));
    assert_eq!(t.driver(3).request().text("/runtime_env/env_vars/HF_TOKEN"), "hush-hush-02");
    t.driver(3).exit(0);
    again.exits_with(0);
    let second = rayward(&t, "submit -d -f job.json --working-dir app -- python main.py").exits_with(0);
    assert!(second.stderr().contains("not sent again"));
    history_has(&t, "train --state Succeeded", &["train 2 Succeeded"]);
}

#[test]
fn without_a_store_the_commands_say_how_to_get_one() {
    let t = Test::control_plane();
    for command in ["history", "usage", "logs gone"] {
        assert!(rayward(&t, command).exits_with(1).stderr().contains("history.persistence.enabled"));
    }
}
