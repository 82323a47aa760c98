//! The exception that ended the driver leads the job's message.

use rayward_testkit::*;

crate::cases!(the_exception_leads_though_a_hundred_lines_follow:
    k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode",
);

fn the_exception_leads_though_a_hundred_lines_follow(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode(mode).token_auth());
    let (driver, secret) = (t.driver(1), t.resource(Kind::SECRET, job.cluster().name()).get());
    let token = pod::secret_value(&secret, "auth_token").unwrap();

    driver.print("Traceback (most recent call last):").print("  File \"train.py\", line 1, in <module>");
    driver.print(&format!("ValueError: not {token}"));
    (0..100).for_each(|_| _ = driver.print(&"shutting down ".repeat(10)));
    driver.exit(1);

    let failed = job.wait_failed("AppFailed");
    assert!(failed.text("/status/message").starts_with("ValueError: not ***"), "{}", failed["status"]);
    assert!(!failed.to_string().contains(&token));
    job.wait_for_warning(&["exit code 1"]);
    assert!(job.events().iter().all(|event| !event.to_string().contains("ValueError")));
}
