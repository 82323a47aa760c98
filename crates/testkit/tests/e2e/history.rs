//! The chart's history on real Ray, for a user who has no access to the store.

use rayward_testkit::*;

use crate::user::{allow_only, history_has, items, rayward, write};

const DRIVER: &str = r#"
import itertools, os, sys, time

with open("/shared/starts", "a") as starts:
    print("start", file=starts)
for number in itertools.count():
    print("line", number, flush=True)
    with open("/shared/printed", "a") as printed:
        print(number, file=printed)
    if number % 30 == 0:
        # Ray's WebSocket and its file count this line break differently.
        print("50%", end="\r", flush=True)
        time.sleep(1.5)
        print(flush=True)
    if os.path.exists("/shared/exit-code"):
        sys.stdout.buffer.write(b"not UTF-8: \xff\nthe last line\n")
        sys.exit(7)
    time.sleep(0.1)
"#;

/// Checks that each comes once, in order.
fn count_lines(log: &str) -> usize {
    let numbers: Vec<usize> = log.lines().filter_map(|line| line.strip_prefix("line ")?.parse().ok()).collect();
    assert_eq!(numbers, Vec::from_iter(0..numbers.len()));
    numbers.len()
}

#[test]
fn a_folder_and_every_log_outlive_a_head_the_operator_and_the_job() {
    let t = Setup::end_to_end().history().start();
    let script = Script::new(&t);
    let user = |line: &str| rayward(&t, &format!("--kubeconfig user.kubeconfig {line}"));
    let printed = || script.read("printed").lines().count();
    allow_only(&t, &[("get,list,create,delete", "rayjobs")]);
    write(&t, "app/main.py", DRIVER);
    write(&t, "job.json", script.mount(job("train").token_auth().backoff_limit(1).clean_up_after(0)).json());
    t.until("the history answers", || user("history").finished() == Some(0));
    user("submit -d -f job.json --working-dir app -- python main.py").exits_with(0);
    let job = t.resource(Kind::RAY_JOB, "train");
    job.wait_running();

    let shell = rayward(&t, "shell train -- ls /shared/starts /nothing").exits_with(2);
    assert_eq!((shell.stdout().as_str(), shell.stderr().contains("/nothing")), ("/shared/starts\n", true));
    let dashboard = rayward(&t, "dashboard train --no-open");
    let get =
        |path: &str| run("curl", &["--silent", "--fail", "--noproxy", "*", &(dashboard.address() + path)], "").ok();
    assert!(get("").contains("Ray Dashboard") && get("api/jobs/").contains("python main.py"));

    t.operator().restart();
    t.until("the history answers again", || user("history").finished() == Some(0));
    let before = printed();
    t.until("the driver has printed for 10 s", || printed() > before + 70);
    job.cluster().head().delete_now();
    script.wait_for_start(2);
    let lost = script.read("printed").lines().filter_map(|it| it.parse::<usize>().ok()).max().unwrap() + 1;
    script.exit(7);
    job.wait_failed("AppFailed");
    t.wait_for_no_ray_pods();
    user("delete train").exits_with(0);

    let runs = history_has(&t, "", &["train 3 Failed", "train 2 Failed", "train 1 Interrupted"]);
    assert!(runs[0].text("/user").ends_with(":user") && runs[0]["exitCode"] == 7);
    let (first, last) =
        (user("logs train --attempt 1").exits_with(0).stdout(), user("logs train").exits_with(0).stdout());
    println!("of {} lines on the lost head, {} are kept", lost, count_lines(&first));
    assert!(count_lines(&first) > before && last.ends_with("\nthe last line\n"));
    assert!(first.contains("line 30\n50%\nline 31\n") && !first.contains("\n\n"), "{first}");
    assert!(user("status train").exits_with(0).stdout().contains("exit code 7"));
    assert!(items(&t, "usage --by user")[0]["cpuHours"].as_f64() > Some(0.0));

    assert!(user("history -A").exits_with(1).stderr().contains("may not"));
    let service =
        format!("/api/v1/namespaces/{}/services/operator-history:history/proxy/v1/call", t.operator().namespace());
    let call = "%7B%22Runs%22:%7B%22query%22:%7B%7D,%22limit%22:1%7D%7D";
    assert!(t.kubectl(&["get", "--raw", &format!("{service}?call={call}")]).error().contains("ticket"));
}
