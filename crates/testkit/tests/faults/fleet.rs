//! RayJobs in every mode, and what truly became of their drivers.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use rayward_testkit::*;

pub const SHARED: &str = "shared";
const RUNNING: usize = 60;
/// In each round so many jobs start, and so many end. It holds one turn of [`MODES`].
const WAVE: usize = 10;
const MODES: [&str; WAVE] = [
    "K8sJobMode",
    "HTTPMode",
    "SidecarMode",
    "HTTPMode",
    SHARED,
    "K8sJobMode",
    "HTTPMode",
    "InteractiveMode",
    "HTTPMode",
    "HTTPMode",
];
/// Four replies of 4 MiB from Ray, a small one for every other job, and room for the allocator.
const MEMORY_GROWTH_KIB: usize = 64 << 10;
const MOST_OPEN_FILES: usize = 400;
/// Kubernetes' own controllers back off for a while after an outage.
pub const RECOVERY: Duration = Duration::from_secs(90);

pub struct RayPod {
    pub name: String,
    pub mode: &'static str,
    pub workers: usize,
    /// Set once the driver has ended.
    pub exit_code: Option<i32>,
}

pub struct Fleet<'t> {
    pub t: &'t Test,
    pub members: Vec<RayPod>,
    calm_memory_kib: usize,
}

impl RayPod {
    pub fn state(&self) -> [&'static str; 2] {
        match self.exit_code {
            None => ["Running", "RUNNING"],
            Some(0) => ["Complete", "SUCCEEDED"],
            Some(_) => ["Failed", "FAILED"],
        }
    }

    /// Fails at once if the job has ended as its driver did not.
    pub fn is_shown_by(&self, job: &Value) -> bool {
        let shown = [job.text("/status/jobDeploymentStatus"), job.text("/status/jobStatus")];
        let has_ended = matches!(shown[0], "Complete" | "Failed" | "ValidationFailed");
        assert!(!has_ended || shown == self.state(), "{} should be {:?}: {}", self.name, self.state(), job["status"]);
        shown == self.state()
    }
}

impl<'t> Fleet<'t> {
    pub fn launch(t: &'t Test) -> Self {
        let mut fleet = Self { t, members: Vec::new(), calm_memory_kib: 0 };
        t.create(cluster(SHARED).workers("small", 1));
        fleet.add(RUNNING);
        fleet.wait_until_current();
        fleet.calm_memory_kib = fleet.peak_memory_kib();
        println!("{RUNNING} jobs run: peak memory {} KiB", fleet.calm_memory_kib);
        fleet
    }

    /// One round. A wave of jobs is created just before `begin`, and gets its nodes after it, as another wave's
    /// drivers end. The fault lasts until `during` has returned and what `begin` returned is dropped.
    pub fn through<T>(&mut self, fault: &str, begin: impl FnOnce(&Self) -> T, during: impl FnOnce(&mut Self)) {
        let began = Instant::now();
        self.t.node().hold(Pods::All, Hold::Unschedulable);
        self.add(WAVE);
        let in_force = begin(self);
        self.t.node().release();
        self.end(WAVE);
        assert!(self.members.iter().filter(|member| member.exit_code.is_none()).count() >= RUNNING);
        during(self);
        self.check_bounds(fault);
        drop(in_force);

        let lifted = Instant::now();
        self.wait_until_current();
        let (memory, files) = self.check_bounds(fault);
        let (lasted, recovery) = (lifted - began, lifted.elapsed());
        println!("{fault}: {lasted:.1?}, then current in {recovery:.1?}; peak memory {memory} KiB, {files} open files");
    }

    pub fn finish(&mut self) {
        self.end(usize::MAX);
        self.wait_until_current();
        let is_clean = || self.t.list(Kind::RAY_CLUSTER).len() == 1 && self.t.ray_pods().len() == 2;
        self.t.wait_longer(RECOVERY, "only the shared cluster is left", || is_clean().then_some(()));
    }

    pub fn add(&mut self, count: usize) {
        for index in (self.members.len()..).take(count) {
            let (name, mode) = (format!("job{index:03}"), MODES[index % WAVE]);
            let workers = if index % 7 == 0 { 3 } else { 1 };
            let own = job(&name).workers("small", workers).clean_up_after(0);
            self.t.create(match mode {
                SHARED => job(&name).mode("HTTPMode").on_cluster(SHARED),
                "InteractiveMode" => own.mode(mode).without("/spec/entrypoint"),
                _ => own.mode(mode),
            });
            self.members.push(RayPod { name, mode, workers: workers as usize, exit_code: None });
        }
    }

    /// Ends the drivers of the oldest jobs. Every third fails.
    fn end(&mut self, count: usize) {
        let drivers = self.drivers();
        let running = self.members.iter_mut().enumerate().filter(|(_, member)| member.exit_code.is_none());
        for (index, member) in running.take(count) {
            let code = *member.exit_code.insert(i32::from(index % 3 == 0));
            drivers[&member.name].exit(code);
        }
    }

    /// By their jobs' names, which begin their ids. Fails if a job has had two.
    pub fn drivers(&self) -> BTreeMap<String, Driver<'t>> {
        let mut drivers = BTreeMap::new();
        for driver in (1..=self.t.ray().starts()).map(|number| self.t.driver(number)) {
            let id = driver.id();
            assert!(drivers.insert(job_of(&id).to_owned(), driver).is_none(), "{id} is a second driver of its job");
        }
        drivers
    }

    pub fn jobs(&self) -> impl Iterator<Item = (&RayPod, Value)> {
        let jobs = self.t.list(Kind::RAY_JOB);
        assert!(jobs.iter().map(Json::name).eq(self.members.iter().map(|member| &member.name)), "a RayJob is gone");
        self.members.iter().zip(jobs)
    }

    /// Until every status shows what the driver is doing, and no mark of the fault.
    fn wait_until_current(&self) {
        self.t.wait_longer(RECOVERY, "every job shows the state of its driver", || {
            let mut is_current = true;
            for (member, job) in self.jobs() {
                if job["status"]["jobDeploymentStatus"] == "Waiting" && job["spec"]["jobId"].is_null() {
                    self.submit_by_hand(&member.name);
                }
                is_current &= member.is_shown_by(&job) && !job.text("/status/message").contains("dashboard");
            }
            is_current.then_some(())
        });
    }

    fn submit_by_hand(&self, name: &str) {
        let (job, id) = (self.t.resource(Kind::RAY_JOB, name), format!("{name}-mine"));
        job.cluster().dashboard().post("/api/jobs/", &json!({"entrypoint": "work", "submission_id": id}));
        job.set("/spec/jobId", id);
    }

    fn check_bounds(&self, fault: &str) -> (usize, usize) {
        let memory = self.peak_memory_kib();
        let files = fs::read_dir(format!("/proc/{}/fd", self.t.operator().pid())).unwrap().count();
        assert!(memory < self.calm_memory_kib + MEMORY_GROWTH_KIB, "{fault}: the operator took {memory} KiB");
        assert!(files < MOST_OPEN_FILES, "{fault}: the operator has {files} open files");
        (memory, files)
    }

    fn peak_memory_kib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.t.operator().pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the operator is running");
        peak.trim_end_matches("kB").trim().parse().unwrap()
    }
}

/// The job that a child or a driver is named after.
pub fn job_of(name: &str) -> &str {
    name.split('-').next().unwrap_or_default()
}
