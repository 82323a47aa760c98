//! Rayward beside and around the real KubeRay. These run only by hand: see `tests/recordings/README.md`.

mod real_ray;
mod release;
mod stand_ins;

use rayward_testkit::*;

fn submit_by_hand(job: &Resource, entrypoint: &str) {
    job.wait_for_state("Waiting");
    job.cluster().dashboard().post("/api/jobs/", &json!({"entrypoint": entrypoint, "submission_id": "mine"}));
    job.set("/spec/jobId", "mine");
}

fn doctor(t: &Test, flags: &[&str]) -> Output {
    run(&rayward_binary(), &[&["doctor", "--namespace", t.namespace()], flags].concat(), "")
}

fn wait_adopted(resource: &Resource) {
    resource.wait_for_record();
}
