//! A further operator process, with the defaults of production: leader election, probes and metrics.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::command::{rayward_binary, signal};
use crate::ray::Reply;
use crate::test::Test;

const METRICS_PORT: u16 = 8080;
const PROBE_PORT: u16 = 8082;

/// It shares the identity of the test's own operator, and is killed when dropped.
pub struct Replica<'t> {
    test: &'t Test,
    process: Child,
    ip: Ipv4Addr,
    log: PathBuf,
}

/// One answer from `/metrics`.
pub struct Scrape(pub String);

impl Test {
    /// Stops the test's own operator, which takes no part in elections.
    pub fn replica(&self, flags: &[&str]) -> Replica<'_> {
        self.replica_with_env(flags, &[])
    }

    pub fn replica_with_env(&self, flags: &[&str], env: &[(&str, &str)]) -> Replica<'_> {
        static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(127, 7, 0, 1).to_bits());
        self.operator().kill();
        let ip = Ipv4Addr::from_bits(NEXT.fetch_add(1, Ordering::Relaxed));
        let path = self.folder.join(format!("replica-{ip}.log"));
        let log = File::create(&path).expect("the test's folder is writable");
        let spawned = Command::new(rayward_binary())
            .args(["run", &format!("--watch-namespace={}", self.namespace)])
            .arg(format!("--metrics-addr={ip}:{METRICS_PORT}"))
            .arg(format!("--health-probe-bind-address={ip}:{PROBE_PORT}"))
            .arg(format!("--webhook-bind-address={ip}:9443"))
            .args(flags)
            .env("KUBECONFIG", self.folder.join("kubeconfig"))
            .envs(env.iter().copied())
            .stdin(Stdio::null())
            .stderr(log.try_clone().expect("the log can be shared"))
            .stdout(log)
            .spawn();
        Replica { test: self, process: spawned.expect("RAYWARD_BIN can be run"), ip, log: path }
    }
}

impl Replica<'_> {
    pub fn ip(&self) -> Ipv4Addr {
        self.ip
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the log is text")
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        self.test.until(&format!("the replica logs {words:?}"), || self.log().contains(words));
    }

    /// Such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        signal(name, self.process.id().into()).ok();
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.test.wait("the replica exits", || self.process.try_wait().expect("the replica is our child"))
    }

    /// Waits until `/healthz` or `/readyz` answers with this code and these words.
    #[track_caller]
    pub fn wait_for_probe(&self, path: &str, code: u16, words: &str) {
        self.test.until(&format!("{path} answers {code} {words:?}"), || {
            self.get(PROBE_PORT, path, "test").is_ok_and(|reply| reply.code == code && reply.body.contains(words))
        });
    }

    #[track_caller]
    pub fn scrape(&self) -> Scrape {
        self.scrape_as("Prometheus/2")
    }

    #[track_caller]
    pub fn scrape_as(&self, agent: &str) -> Scrape {
        let reply = self.test.wait("the replica listens", || self.get(METRICS_PORT, "/metrics", agent).ok());
        assert_eq!(reply.code, 200, "{}", reply.body);
        Scrape(reply.body)
    }

    /// Waits until [`Scrape::sum`] has this value.
    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, labels: &[(&str, &str)], value: f64) -> Scrape {
        let what = format!("{name} {labels:?} is {value}");
        self.test.wait(&what, || Some(self.scrape()).filter(|scrape| scrape.sum(name, labels) == value))
    }

    fn get(&self, port: u16, path: &str, agent: &str) -> io::Result<Reply> {
        let (mut stream, mut text) = (TcpStream::connect((self.ip, port))?, String::new());
        stream.set_read_timeout(Some(self.test.patience))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nUser-Agent: {agent}\r\n\r\n").as_bytes())?;
        stream.read_to_string(&mut text)?;
        let (head, body) = text.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        let code = head.split(' ').nth(1).and_then(|code| code.parse().ok()).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Reply { code, body: body.to_owned() })
    }
}

impl Drop for Replica<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- replica {}\n{}", self.ip, fs::read_to_string(&self.log).unwrap_or_default());
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Scrape {
    /// The values of a metric's series that have all these labels.
    pub fn values(&self, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let samples = self.0.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let has = |line: &str, (label, value): &(&str, &str)| {
            ['{', ','].iter().any(|joint| line.contains(&format!("{joint}{label}=\"{value}\"")))
        };
        let chosen = samples.filter(|line| labels.iter().all(|label| has(line, label)));
        chosen.map(|line| line.rsplit(' ').next().and_then(|value| value.parse().ok()).expect("a number")).collect()
    }

    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.values(name, labels).iter().sum()
    }
}
