//! What an earlier Rayward made must not be taken for KubeRay's.

use super::*;

#[test]
fn an_upgrade_from_the_release_restarts_and_rewrites_nothing() {
    let t = Setup::control_plane().stopped().start();
    let release = t.start_release();
    let recreated = cluster("recreated").workers("a", 1).set("/spec/upgradeStrategy/type", "Recreate");
    let rolling = cluster("rolling").workers("a", 1).annotate("rayward/update-strategy", "RollingUpdate");
    let clusters = [recreated.token_auth().in_cluster("/enableInTreeAutoscaling", true), rolling];
    let clusters = clusters.map(|manifest| t.create(manifest));
    let running = ["K8sJobMode", "HTTPMode", "SidecarMode"].map(|mode| t.create(job(&mode.to_lowercase()).mode(mode)));
    let ended = t.create(job("ended").mode("HTTPMode"));
    let rejected = t.create(job("rejected").mode("HTTPMode").backoff_limit(-1));
    let service = t.create(service("serving"));
    clusters.iter().for_each(|cluster| _ = cluster.wait_ready());
    running.iter().for_each(|job| _ = job.wait_running());
    t.driver_of(&ended).exit(1);
    ended.wait_failed("AppFailed");
    rejected.wait_for_state("ValidationFailed");
    let active = service.wait_serving();

    let witness = Witness::of(&t);
    drop(release);
    t.operator().start();
    running.iter().for_each(|job| t.driver_of(job).succeed());
    running.iter().for_each(|job| _ = job.wait_succeeded());
    t.expect_silence();
    witness.expect_no_harm();
    t.expect_no_child_written();
    assert!(clusters.iter().all(|cluster| cluster.wait_ready().condition("PodsOutdated").is_null()));
    assert_eq!((t.ray().starts(), t.ray().serve_configs(active.name()).len()), (4, 1));

    rejected.set("/spec/backoffLimit", 0);
    rejected.wait_running();
    assert!(t.operator().log().iter().all(|line| !line.contains("KubeRay")));
}
