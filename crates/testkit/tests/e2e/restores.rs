//! A restore from a backup.

use rayward_testkit::*;

#[test]
#[ignore = "slow"]
fn a_restored_job_runs_again_only_if_it_had_not_ended() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let ended = t.create(script.mount(job("ended")).mode("SidecarMode").entrypoint("echo >>/shared/runs"));
    ended.wait_succeeded();
    let running = t.create(script.drive(job("running")).clean_up_after(0));
    running.wait_running();
    t.until("its driver has started", || script.starts() == 1);
    let backup = Backup::take(&t);

    backup.restore();

    ended.wait_succeeded();
    ended.cluster().head().wait_for_output("restored from a backup");
    running.wait_running();
    script.exit(0);
    assert_eq!(running.wait_succeeded().text("/status/attempts/0/cause"), "Restored");
    assert_eq!((script.read("runs").lines().count(), script.starts()), (1, 2));
    assert_eq!(backup.orphans(), [""; 0]);
}
