//! `rayward/retry-cluster: Same` on real Ray.

use rayward_testkit::*;

use crate::exceptions::NOISY_FAILURE;

/// The `first` run of its driver is a shell command that fails, and the second succeeds.
fn retrying(script: &Script, first: &str) -> Manifest {
    script.write("driver.sh", &format!("echo start >>/shared/starts; cd /shared; mkdir ran || exit 0\n{first}"));
    script.drive(job("demo")).backoff_limit(1).annotate("rayward/retry-cluster", "Same")
}

#[test]
fn a_failed_driver_is_named_by_its_exception_and_retried_on_its_cluster() {
    let t = Test::end_to_end();
    let (script, pods) = (Script::new(&t), t.record(Kind::POD));
    script.write("main.py", NOISY_FAILURE);
    let job = t.create(retrying(&script, "python main.py"));

    let done = job.wait_succeeded();

    assert_eq!((done.number("/status/failed"), script.starts(), pods.count(pod::is_head)), (1, 2, 1));
    let is_named = |attempts: Vec<Value>| attempts[0].text("/message").starts_with("ValueError: bad batch size\n");
    assert!(job.attempts().is_none_or(is_named), "{}", done["status"]);
}

#[test]
#[ignore = "slow"]
fn a_driver_that_outlives_its_entrypoint_holds_the_retry_back() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let lingering =
        "import os, time, ray\nray.init()\nopen('up', 'w')\nwhile not os.path.exists('go'): time.sleep(0.1)";
    script.write("main.py", lingering);
    let first = "setsid python main.py & until [ -e up ]; do sleep 0.1; done; exit 1";
    let job = t.create(retrying(&script, first).mode("HTTPMode"));
    let cluster = job.cluster();

    job.wait_for_message(&["a driver still runs"]);
    t.steadily("no other driver starts", || script.starts() == 1);
    script.write("go", "");

    assert_eq!(job.wait_succeeded().text("/status/rayClusterName"), cluster.name());
}
