//! A pool on real Ray.

use rayward_testkit::*;

use crate::user::rayward;

#[test]
fn each_job_runs_on_a_head_that_was_up_before_it_and_sees_nothing_of_the_last() {
    let t = Test::end_to_end();
    let pool = t.create(pool("warm", 1));
    let wait_for_head = || {
        pool.wait_for_condition("PoolFull", "True", &[]);
        t.wait("one head is left", || Some(t.ray_pods()).filter(|pods| pods.len() == 1)).remove(0)
    };
    let first = wait_for_head();
    let log = rayward(&t, "submit --pool warm -- sh -c hostname;touch${IFS}/tmp/secret").exits_with(0).stdout();
    assert!(log.ends_with(&format!("\n{}\n", first.name())), "{log}");
    t.resource(Kind::POD, first.name()).wait_gone();

    let second = wait_for_head();
    let job =
        t.create(job("next").annotate("rayward/pool", "warm").entrypoint("test ! -e /tmp/secret").clean_up_after(0));
    assert_eq!(job.cluster().name(), second.text("/metadata/labels/ray.io~1cluster"));
    job.wait_succeeded();
    pool.delete();
    t.wait_for_no_ray_pods();
}
