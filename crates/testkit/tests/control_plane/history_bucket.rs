//! The history in S3, against SeaweedFS.

use std::process::{Child, Command, Stdio};

use rayward_testkit::*;

use crate::user::{history_has, rayward, write};

const ADDRESS: &str = "127.9.0.1";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Server {
    fn start(t: &Test) -> Self {
        let user =
            json!({"name": "test", "credentials": [{"accessKey": "key", "secretKey": "secret"}], "actions": ["Admin"]});
        write(t, "s3/users.json", json!({"identities": [user]}));
        let flags =
            ["-dir=.", "-s3", "-s3.config=users.json", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"];
        let mut command = Command::new(std::env::var("RAYWARD_LAB_HOME").expect("./dev sets it") + "/s3/bin/weed");
        command.arg("server").arg(format!("-ip={ADDRESS}")).args(flags).current_dir(t.folder().join("s3"));
        let server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let signed =
            ["--fail", "--silent", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "key:secret"];
        let bucket = format!("http://{ADDRESS}:8333/runs");
        t.until("there is a bucket", || {
            run("curl", &[&signed[..], &["--request", "PUT", &bucket]].concat(), "").succeeded
        });
        server
    }

    fn signal(&self, name: &str) {
        run("bash", &["-c", r#"kill -s "$0" "$1""#, name, &self.0.id().to_string()], "").ok();
    }
}

#[test]
#[ignore = "slow"]
fn a_bucket_keeps_runs_logs_and_folders_and_one_that_hangs_holds_up_no_job() {
    let t = Setup::control_plane()
        .history_in("s3://runs/rayward")
        .env("AWS_ENDPOINT", &format!("http://{ADDRESS}:8333"))
        .env("AWS_ALLOW_HTTP", "true")
        .env("AWS_ACCESS_KEY_ID", "key")
        .env("AWS_SECRET_ACCESS_KEY", "secret")
        .start();
    let server = Server::start(&t);
    write(&t, "app/main.py", "print('hello')");
    write(&t, "job.json", job("train").mode("HTTPMode").clean_up_after(0).json());
    rayward(&t, "submit -d -f job.json --working-dir app -- python main.py").exits_with(0);
    let (job, driver) = (t.resource(Kind::RAY_JOB, "train"), t.driver(1));
    assert!(t.ray().package(driver.request().text("/runtime_env/working_dir")).is_some());
    let lines = Vec::from_iter((0..20_000).map(|number| format!("step {number}"))).join("\n");
    driver.print(&lines);
    history_has(&t, "", &["train 1 Running"]);

    server.signal("STOP");
    driver.print("the end");
    job.wait_for_condition("HistoryBehind", "True", &["not answered"]);
    driver.exit(3);
    job.wait_failed("AppFailed");
    t.wait_for_no_ray_pods();
    server.signal("CONT");
    job.wait_for_no_condition("HistoryBehind");
    rayward(&t, "delete train").exits_with(0);

    history_has(&t, "-A", &["train 1 Failed"]);
    t.until("the log is whole", || {
        rayward(&t, "logs train").exits_with(0).stdout().ends_with(&format!("main.py\n{lines}\nthe end\n"))
    });
}
