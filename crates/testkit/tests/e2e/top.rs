//! `rayward top` on real Ray, with GPUs that are declared and do not exist.

use rayward_testkit::*;
use serde_json::Value;

use crate::user::rayward;

const DRIVER: &str = r#"
import os, time, ray

@ray.remote(num_cpus=0, num_gpus=1)
class Holder:
    pass

@ray.remote(num_cpus=1)
def work():
    while not os.path.exists("/shared/go"):
        time.sleep(0.2)

@ray.remote(num_cpus=0, num_gpus=2)
def train():
    pass

holder = Holder.remote()
ray.get(holder.__ray_ready__.remote())
waiting = train.remote()
ray.get(work.remote())
"#;

#[test]
#[ignore = "slow"]
fn top_shows_what_a_shared_cluster_and_its_job_hold_reserve_use_and_wait_for() {
    let t = Test::end_to_end();
    let gpus = json!({"example.com/gpu": "8"});
    let patch = json!({"status": {"capacity": gpus, "allocatable": gpus}}).to_string();
    t.kubectl(&["patch", "node", "lab", "--subresource=status", "--type=merge", "-p", &patch]).ok();
    let script = Script::new(&t);
    script.write("main.py", DRIVER);
    let shared = script
        .mount(cluster("shared").token_auth())
        .in_cluster("/headGroupSpec/rayStartParams/num-cpus", "2")
        .in_cluster("/headGroupSpec/rayStartParams/num-gpus", "2")
        .in_head("/containers/0/resources/limits/example.com~1gpu", "2")
        // Ray's own defaults, which the other tests switch off.
        .in_head("/containers/0/env/0/value", "true")
        .in_head("/containers/0/env/1/value", "1000");
    t.create(shared);
    let job = t.create(job("demo").on_cluster("shared").mode("HTTPMode").entrypoint("python /shared/main.py"));
    job.wait_running();
    let top_when = |what, holds: &dyn Fn(&Value) -> bool| {
        let mut row = Value::Null;
        t.until(what, || {
            let items: Value = serde_json::from_str(&rayward(&t, "top -o json").exits_with(0).stdout()).unwrap();
            row = items["items"][0].clone();
            holds(&row)
        });
        row
    };

    let row = top_when("the job's task runs, and another waits", &|row| {
        let (own, has_use) = (&row["jobs"][0], row["memory"]["used"].as_f64() > Some(1e8));
        // Ray sums up the cluster only every few seconds.
        let is_summed_up = row["waiting"] != json!([]) && row["gpus"]["reserved"] != 0.0;
        own["cpus"]["reserved"] == 1.0 && own["waiting"] == json!(["train for 2 GPU"]) && has_use && is_summed_up
    });
    assert_eq!(row["gpus"], json!({"held": 2.0, "reserved": 1.0, "used": null}));
    assert_eq!((&row["cpus"]["held"], &row["cpus"]["reserved"]), (&json!(0.5), &json!(1.0)));
    assert_eq!((&row["jobs"][0]["name"], &row["jobs"][0]["gpus"]["reserved"]), (&json!("demo"), &json!(1.0)));
    assert_eq!((&row["waiting"], &row["idleSince"]), (&json!(["1 for 2 GPU"]), &Value::Null));
    let watch = rayward(&t, "top -A -w");
    watch.wait_for("└─ rayjob/demo");

    script.write("go", "");
    job.wait_succeeded();
    let row = top_when("the cluster is idle", &|row| row["idleSince"].is_string() && row["gpus"]["reserved"] == 0.0);
    assert_eq!((&row["gpus"]["reserved"], &row["jobs"]), (&json!(0.0), &json!([])));
    watch.wait_for("2 / 0 / -");
}
