//! Other programs, and the environment that `./dev` provides.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

#[derive(Debug)]
pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that has to succeed.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "the command failed: {}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The standard error of a command that has to fail.
    #[track_caller]
    pub fn error(self) -> String {
        assert!(!self.succeeded, "the command succeeded: {}", self.stdout);
        self.stderr
    }
}

pub fn run(program: &str, args: &[&str], input: &str) -> Output {
    let spawned =
        Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().expect("the child can be awaited")
    });
    Output {
        succeeded: output.status.success(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Signals one of our children, or its process group if `target` is negative.
pub fn signal(name: &str, target: i64) -> Output {
    run("bash", &["-c", r#"kill -s "$0" -- "$1""#, name, &target.to_string()], "")
}

/// The test cluster's working folder. Requiring it keeps the tests away from anyone's own cluster.
pub fn lab_folder() -> PathBuf {
    required("RAYWARD_LAB_RUN").into()
}

pub fn rayward_binary() -> String {
    required("RAYWARD_BIN")
}

pub fn required(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: use `./dev test control-plane` or `./dev test e2e`"))
}
