//! Judges a finished fleet by every write that etcd stored, and every driver that Ray started.

use std::collections::BTreeMap;

use rayward_testkit::*;

use crate::fleet::{Fleet, RayPod, SHARED, job_of};

pub struct Audit<'t> {
    jobs: Ledger<'t>,
    children: [(Kind, Ledger<'t>); 4],
}

impl<'t> Audit<'t> {
    pub fn start(t: &'t Test) -> Self {
        let children = [Kind::RAY_CLUSTER, Kind::POD, Kind::SERVICE, Kind::JOB];
        Self { jobs: Ledger::start(t, Kind::RAY_JOB), children: children.map(|kind| (kind, Ledger::start(t, kind))) }
    }

    pub fn check(&self, fleet: &Fleet) {
        assert!(fleet.drivers().keys().eq(fleet.members.iter().map(|member| &member.name)), "one driver for each job");
        let jobs = self.jobs.lives();
        assert_eq!(jobs.len(), fleet.members.len());
        let ends: BTreeMap<_, _> =
            fleet.members.iter().zip(&jobs).map(|(member, life)| (&*member.name, end_of(member, life))).collect();

        for (kind, ledger) in &self.children {
            let mut lives = ledger.lives();
            // A submitter's pods are the Job controller's work.
            lives.retain(|life| *kind != Kind::POD || life.name.contains("-head-") || life.name.contains("-worker-"));
            let made_for = |job: &str| lives.iter().map(|life| &life.name).filter(|it| job_of(it) == job).collect();
            for member in &fleet.members {
                let made: Vec<_> = made_for(&member.name);
                assert_eq!(made.len(), needed(member, *kind), "{}s ever made for {}: {made:?}", kind.name, member.name);
            }
            let shared = RayPod { name: SHARED.into(), mode: "", workers: 1, exit_code: None };
            assert_eq!(made_for(SHARED).len(), needed(&shared, *kind), "{}s of the shared cluster", kind.name);
            for Life { name, removed, .. } in &lives {
                let end = ends.get(job_of(name)).unwrap_or(&i64::MAX);
                assert!(removed.is_none_or(|removed| removed > *end), "{} {name} went before its job ended", kind.name);
            }
            println!("{} {}s, each made once", lives.len(), kind.name);
        }
    }
}

fn needed(member: &RayPod, kind: Kind) -> usize {
    match kind {
        _ if member.mode == SHARED => 0,
        Kind::POD => 1 + member.workers,
        // The cluster's head Service, and a job's own.
        Kind::SERVICE => 1 + usize::from(member.name != SHARED),
        Kind::JOB => usize::from(member.mode == "K8sJobMode"),
        _ => 1,
    }
}

/// The revision at which a job ended. It must have got there without a step back.
fn end_of(member: &RayPod, life: &Life) -> i64 {
    let [last, _] = member.state();
    let state = |job: &'_ Value| job.text("/status/jobDeploymentStatus").to_owned();
    let mut states: Vec<_> = life.states.values().map(state).collect();
    states.dedup();
    let mut course = ["", "Initializing", "Waiting", "Running", last].into_iter();
    assert!(states.iter().all(|state| course.any(|step| step == state)), "{} went through {states:?}", member.name);
    *life.states.iter().find(|(_, job)| state(job) == last).expect("the job's end is stored").0
}
