//! `rayward submit` and `rayward logs` on real Ray.

use std::collections::BTreeMap;

use rayward_testkit::*;

use crate::user::{rayward, write};

const DRIVER: &str = r#"
import os, sys, time
from lib.words import GREETING

print(GREETING, sys.argv[1], flush=True)
while not os.path.exists("/shared/go"):
    time.sleep(0.2)
print("the last line")
sys.exit(7)
"#;

#[test]
fn submit_uploads_a_folder_streams_the_log_and_exits_with_the_drivers_code() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    write(&t, "app/main.py", DRIVER);
    write(&t, "app/lib/words.py", "GREETING = 'grüß dich'");
    write(&t, "job.json", script.mount(job("demo").token_auth().clean_up_after(3600)).json());
    let job = t.resource(Kind::RAY_JOB, "demo");

    let submit = rayward(&t, "submit -f job.json --working-dir app -- python main.py $HOME;");
    submit.wait_for("grüß dich $HOME;\n");
    job.wait_running();
    script.write("go", "");

    let log = submit.exits_with(7).stdout();
    assert!(log.ends_with("grüß dich $HOME;\nthe last line\n"), "{log}");
    assert_eq!(rayward(&t, "logs demo").exits_with(0).stdout(), log);
    job.set("/spec/ttlSecondsAfterFinished", 0);
    t.wait_for_no_ray_pods();
    let kept = rayward(&t, "logs demo").exits_with(0);
    assert!(kept.stdout().ends_with("grüß dich $HOME;\nthe last line\n") && kept.stderr().contains("as kept"));
}

#[test]
#[ignore = "slow"]
fn a_long_log_does_not_grow_the_head() {
    const MEGABYTES: usize = 300;
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let lines = format!("yes $(printf %0999d 1) | head -n {MEGABYTES}000");
    script.write("long.sh", &format!("echo begun; until [ -e /shared/go ]; do sleep 1; done; {lines}; echo over"));
    let job = t.create(script.mount(job("demo")).entrypoint("sh /shared/long.sh"));
    job.running_submitter(None).wait_for_output("begun");
    let head = job.cluster().head();
    let peaks = || {
        let all = t.kubectl(&["exec", head.name(), "--", "sh", "-c", "grep -s VmHWM /proc/[0-9]*/status; true"]).ok();
        let words = all.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        words.map(|it| (it[0].to_owned(), it[1].parse::<usize>().unwrap() >> 10)).collect::<BTreeMap<_, _>>()
    };
    let before = peaks();
    let growth = || -> usize {
        peaks().iter().filter_map(|(process, peak)| Some(peak.saturating_sub(*before.get(process)?))).sum()
    };

    script.write("go", "");

    let done = job.wait_succeeded();
    assert!(job.attempts().is_none_or(|attempts| attempts[0].text("/logTail").trim_end().ends_with("01\nover")));
    assert_eq!(rayward(&t, "logs demo --tail 1").exits_with(0).stdout(), "over\n");
    let log = rayward(&t, "logs demo").exits_with(0).stdout();
    assert!(log.len() > MEGABYTES * 1_000_000 && log.ends_with("01\nover\n"));
    let ours = growth();
    job.cluster().dashboard().get(&format!("/api/jobs/{}/logs", done.text("/status/jobId")));
    let loaded = growth();
    println!("the head's peak memory grew by {ours} MiB, and by {loaded} MiB once it had loaded the log");
    assert!(ours < MEGABYTES / 3 && loaded > MEGABYTES);
}
