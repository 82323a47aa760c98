//! The operator's own pod.

use std::fs;

use rayward_testkit::*;

#[test]
#[ignore = "slow"]
fn it_runs_as_nobody_on_a_read_only_root_with_rights_in_one_namespace() {
    let t = Test::end_to_end();
    let first = t.operator().pid();
    let read = |file: &str| fs::read_to_string(format!("/proc/{first}/{file}"));
    t.until("the operator has started", || t.operator().log().iter().any(|line| line.contains("starting")));

    assert!(read("cmdline").unwrap().starts_with("/manager\0"));
    let status = read("status").unwrap();
    for line in ["Uid:\t65532\t", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(line), "{line} in {status}");
    }
    assert!(read("mounts").unwrap().contains(" / overlay ro,"));
    let may_read_secrets = |namespace: &str| {
        let user = format!("--as=system:serviceaccount:{}:operator", t.operator().namespace());
        t.kubectl(&["auth", "can-i", "get", "secrets", "--namespace", namespace, &user]).succeeded
    };
    assert!(may_read_secrets(t.namespace()) && !may_read_secrets("kube-system"));

    t.operator().restart();
    t.until("the first process is gone", || read("status").is_err());
    t.until("the log has both starts", || {
        t.operator().log().iter().filter(|line| line.contains("starting")).count() == 2
    });
}
