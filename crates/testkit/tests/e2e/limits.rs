//! Jobs at the limit of their size.

use rayward_testkit::*;

/// The job with the most repeats that `lint` accepts.
fn largest(t: &Test, job: impl Fn(usize) -> Manifest) -> Manifest {
    let is_accepted = |repeats: &usize| {
        let file = t.folder().join("job.json");
        std::fs::write(&file, job(*repeats).json().to_string()).expect("the test's folder is writable");
        run(&rayward_binary(), &["lint", &file.to_string_lossy()], "").succeeded
    };
    let repeats = Vec::from_iter(0..200_000).partition_point(is_accepted);
    assert!((10_000..200_000).contains(&repeats), "the limit is at {repeats}");
    job(repeats - 1)
}

#[test]
#[ignore = "slow"]
fn the_largest_job_that_is_accepted_runs() {
    let t = Test::end_to_end();
    t.create(cluster("shared")).wait_ready();
    let ways = [("K8sJobMode", "Auto"), ("K8sJobMode", "Shell"), ("HTTPMode", "Verbatim")];
    for (number, (mode, reading)) in ways.into_iter().enumerate() {
        let base = |name: &str| {
            job(&format!("{name}-{number}")).mode(mode).annotate("rayward/entrypoint", reading).on_cluster("shared")
        };
        let plain = largest(&t, |repeats| base("plain").entrypoint(&format!("true {}", "x".repeat(repeats))));
        let quoted = largest(&t, |repeats| base("quoted").entrypoint(&format!("true {}", "'$' ".repeat(repeats / 4))));
        let environment = largest(&t, |repeats| {
            let variables = json!({"env_vars": {"A": "x\"é".repeat(repeats)}});
            base("environment").entrypoint("true").set("/spec/runtimeEnvYAML", variables.to_string())
        });
        [plain, quoted, environment].into_iter().for_each(|job| _ = t.create(job).wait_succeeded());
    }
}
