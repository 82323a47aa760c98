//! The RayJob planner's rules, on plain values.

mod causes;
mod cleanup;
mod faults;
mod history;
mod in_place;
mod lifecycle;
mod tools;

use rayward_api::JobStatus;
use serde_json::{Value, json};

use crate::cluster::tests::{group, says, spec};
use crate::pass::{Answer, Query, Request};
use crate::ray::{Activity, JobInfo, RayCall, RayError, RayReply};
use crate::testing::World;
use crate::{Kind, Role};

const NAME: &str = "train";

/// A job, its cluster and a Ray that answers at once.
struct Bench {
    world: World,
    session: u32,
    reachable: bool,
    driver: Option<JobInfo>,
    log: String,
    /// The id that the driver was submitted under.
    id: Option<String>,
    is_busy: bool,
    starts: u32,
    store: Option<history::Store>,
}

impl Bench {
    /// Its pods exist, and have not started.
    fn new(fields: Value, annotations: Value) -> Self {
        let mut world = World::default();
        let base = json!({"entrypoint": "python a.py", "submissionMode": "HTTPMode", "rayClusterSpec": spec(&[group("a", 1)])});
        world.put(Kind::RayJob, json!({"metadata": {"name": NAME, "annotations": annotations}, "spec": base}));
        world.patch(Kind::RayJob, NAME, json!({"spec": fields}));
        let mut bench = Self {
            world,
            session: 1,
            reachable: true,
            driver: None,
            log: "one\ntwo\n".into(),
            id: None,
            is_busy: false,
            starts: 0,
            store: None,
        };
        bench.run();
        bench
    }

    fn running(fields: Value, annotations: Value) -> Self {
        let mut bench = Self::new(fields, annotations);
        bench.start_pods();
        bench
    }

    fn run(&mut self) {
        for _ in 0..8 {
            for cluster in self.clusters() {
                self.world.settle(Kind::RayCluster, &cluster);
            }
            self.world.settle(Kind::RayJob, NAME);
            if self.world.all(Kind::RayJob).is_empty() {
                return;
            }
            self.answer();
        }
    }

    fn answer(&mut self) {
        let mut world = std::mem::take(&mut self.world);
        world.answer(Kind::RayJob, NAME, |query| match &query.request {
            Request::Ray(request) => Some(Answer::Ray(self.reply(&request.call))),
            Request::History(call) => self.store.as_mut().map(|store| Answer::History(store.reply(call))),
            Request::Kubernetes(_) => None,
        });
        self.world = world;
    }

    /// Also answers the reads that an adoption waits for.
    fn adopt(&mut self) {
        for _ in 0..4 {
            for (kind, name) in
                self.clusters().into_iter().map(|it| (Kind::RayCluster, it)).chain([(Kind::RayJob, NAME.into())])
            {
                for question in self.world.plan(kind, &name).questions {
                    if let Some(query @ Query { request: Request::Kubernetes(lookup), .. }) = &question.query {
                        let answer = self.world.look_up(lookup);
                        self.world.answers.extend(answer.map(|answer| (question.topic, (query.clone(), answer))));
                    }
                }
            }
            self.run();
        }
    }

    fn reply(&mut self, call: &RayCall) -> Result<RayReply, RayError> {
        let session = self.session.to_string();
        Ok(match call {
            _ if !self.reachable => return Err(RayError::Unreachable("connection refused".into())),
            RayCall::Job { id } if self.id.as_ref().is_some_and(|it| it != id) => RayReply::NoJob { session },
            RayCall::Activity => RayReply::Activity(Activity { busy: self.is_busy, last_active: None }),
            RayCall::Job { .. } => self.driver.clone().map_or(RayReply::NoJob { session }, RayReply::Job),
            RayCall::Submit { session: expected, body } if *expected == session => {
                let id = serde_json::from_str::<Value>(body).unwrap()["submission_id"].as_str().map(str::to_owned);
                if std::mem::replace(&mut self.id, id.clone()).is_some_and(|last| Some(last) != id) {
                    self.driver = None;
                }
                self.submit();
                RayReply::Done
            }
            RayCall::Stop { .. } => {
                self.driver.iter_mut().for_each(|driver| driver.status = JobStatus::Stopped);
                RayReply::Done
            }
            RayCall::LogTail { bytes, .. } => RayReply::Text(self.log[self.log.len().saturating_sub(*bytes)..].into()),
            RayCall::PodOf { node } => RayReply::Text(node.strip_prefix("node of ").unwrap_or_default().into()),
            _ => RayReply::Session(session),
        })
    }

    fn submit(&mut self) {
        self.starts += u32::from(self.driver.is_none());
        self.driver.get_or_insert(JobInfo {
            status: JobStatus::Running,
            message: "running".into(),
            ..JobInfo::default()
        });
    }

    fn start_pods(&mut self) {
        self.world.start_pods();
        self.run();
    }

    fn wait(&mut self, seconds: i64) {
        self.world.wait(seconds);
        self.run();
    }

    fn edit(&mut self, fields: Value) {
        self.world.patch(Kind::RayJob, NAME, json!({"spec": fields}));
        self.run();
    }

    /// The operator has yet to see it.
    fn exit(&mut self, code: i32) {
        let status = if code == 0 { JobStatus::Succeeded } else { JobStatus::Failed };
        let (message, end_time) = (format!("exit {code}"), Some(self.world.now));
        self.driver = Some(JobInfo { status, message, end_time, exit_code: Some(code), ..JobInfo::default() });
    }

    fn finish(&mut self, code: i32) {
        self.exit(code);
        self.run();
    }

    fn lose_head(&mut self, reason: &str) {
        self.world.end_pod(&self.world.pods(Role::Head)[0], reason);
        self.forget_driver();
    }

    /// Plays the garbage collector for a deleted cluster.
    fn collect_pods(&mut self) {
        for pod in [self.world.pods(Role::Head), self.world.pods(Role::Worker)].concat() {
            self.world.remove(Kind::Pod, &pod);
        }
        self.forget_driver();
    }

    fn forget_driver(&mut self) {
        (self.driver, self.id, self.session) = (None, None, self.session + 1);
        self.run();
    }

    fn clusters(&self) -> Vec<String> {
        self.world.all(Kind::RayCluster).iter().map(|cluster| cluster.meta.name.clone()).collect()
    }

    fn status(&self) -> &Value {
        &self.world.json(Kind::RayJob, NAME)["status"]
    }

    /// Such as "Failed/FAILED/AppFailed".
    fn state(&self) -> String {
        let parts =
            ["jobDeploymentStatus", "jobStatus", "reason"].map(|field| self.status()[field].as_str().unwrap_or(""));
        parts.join("/").trim_end_matches('/').to_owned()
    }

    fn holds(&self, condition: &str) -> bool {
        self.status()["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["type"] == condition && it["status"] == "True")
    }
}
