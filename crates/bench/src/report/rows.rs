//! The lines of the table, and their targets.

use self::Target::{AtMost, MoreThanOwn, Times, TimesOwn};
use self::Unit::{Count, Megabytes, Percent, Seconds};
use crate::contender::Family::{self, Floor, KubeRay, Rayward};
use crate::results::{Figure, Results};
use crate::workload::Sizes;

pub struct Row {
    pub figure: Figure,
    pub title: String,
    pub unit: Unit,
    pub target: Option<Target>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Megabytes,
    Count,
    Percent,
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    Times(f64, Family),
    /// Of another of Rayward's own figures, which the words name.
    TimesOwn(f64, Figure, &'static str),
    MoreThanOwn(f64, Figure, &'static str),
}

pub fn rows(scale: f64) -> Vec<Row> {
    use Figure::*;
    let Sizes { clusters, jobs, hung, secrets, services, large, tasks } = Sizes::at(scale);
    let row = |figure, title: &str, unit, target| Row { figure, title: title.to_owned(), unit, target };
    let times = |factor, family| Some(Times(factor, family));
    let at_most = |limit| Some(AtMost(limit));
    let in_step = Some(TimesOwn(1.3, ClustersCpu, "the smaller run"));
    let a_third_of = |cold_start| Some(TimesOwn(0.33, cold_start, "the cold start"));
    let strangers = format!("Peak memory beside {secrets} Secrets, {services} Services");
    vec![
        row(BareStart, "A bare submission to a head that is up: until the driver starts", Seconds, None),
        row(
            HttpWarmStart,
            "A job from a pool, HTTPMode: until the driver starts",
            Seconds,
            Some(MoreThanOwn(1.0, BareStart, "a bare submission")),
        ),
        row(K8sJobWarmStart, "A job from a pool, K8sJobMode: until the driver starts", Seconds, None),
        row(K8sJobTime, "One job, K8sJobMode: start plus ending", Seconds, times(1.1, Floor)),
        row(K8sJobEnding, "One job, K8sJobMode: the ending alone", Seconds, None),
        row(HttpTime, "One job, HTTPMode: start plus ending", Seconds, times(1.05, Floor)),
        row(HttpEnding, "One job, HTTPMode: the ending alone", Seconds, None),
        row(K8sJobColdStart, "Retry in place, K8sJobMode: the cold start", Seconds, None),
        row(K8sJobRetry, "Retry in place, K8sJobMode: end to next start", Seconds, a_third_of(K8sJobColdStart)),
        row(HttpColdStart, "Retry in place, HTTPMode: the cold start", Seconds, None),
        row(HttpRetry, "Retry in place, HTTPMode: end to next start", Seconds, a_third_of(HttpColdStart)),
        row(UndisturbedTime, "24 tasks: undisturbed", Seconds, None),
        row(ExplainedTime, "24 tasks, two drains: what missing workers explain", Seconds, None),
        row(DrainedTime, "24 tasks, two drains: time", Seconds, Some(TimesOwn(1.15, ExplainedTime, "the row above"))),
        row(LostTasks, "24 tasks, two drains: tasks lost", Count, at_most(0.0)),
        row(LostTaskSeconds, "24 tasks, two drains: task-seconds lost", Seconds, at_most(0.0)),
        row(ClustersTime, &format!("{clusters} clusters: until all are ready"), Seconds, times(1.05, Floor)),
        row(ClustersCpu, &format!("{clusters} clusters: CPU"), Seconds, times(0.12, KubeRay)),
        row(ClustersMemory, &format!("{clusters} clusters: peak memory"), Megabytes, times(0.12, KubeRay)),
        row(ClustersRequests, &format!("{clusters} clusters: requests"), Count, times(0.8, KubeRay)),
        row(
            InstalledTime,
            &format!("{clusters} clusters, with the chart as it installs: until all are ready"),
            Seconds,
            None,
        ),
        row(NewcomerTime, "A job arriving meanwhile: until its pods exist", Seconds, at_most(2.0)),
        row(JobsTime, &format!("{jobs} jobs: until all run"), Seconds, times(1.5, Floor)),
        row(JobsRequests, &format!("{jobs} jobs: requests"), Count, times(0.8, KubeRay)),
        row(RunningRequests, &format!("{jobs} jobs running for 30 s: requests"), Count, at_most(0.0)),
        row(RunningCpu, &format!("{jobs} jobs running for 30 s: CPU"), Seconds, times(0.06, KubeRay)),
        row(EndingTime, &format!("{jobs} jobs: mean time for an ending to show"), Seconds, at_most(1.0)),
        row(AloneTime, "One job on stand-ins: start plus ending", Seconds, None),
        row(HungDelay, &format!("That job beside {hung} hung dashboards: delay"), Seconds, at_most(0.2)),
        row(StrangersMemory, &strangers, Megabytes, times(0.1, KubeRay)),
        row(LargeTime, &format!("{large} clusters: until all are ready"), Seconds, None),
        row(LargeCpuPerTenth, &format!("{large} clusters: CPU per {clusters}"), Seconds, in_step),
        row(LargeMemory, &format!("{large} clusters: peak memory"), Megabytes, at_most(200.0)),
        row(RestartTime, &format!("{large} clusters: restart until a new one is ready"), Seconds, at_most(10.0)),
        row(
            LargestTime,
            &format!("{} pods: from the operator's start until all are shown ready", 30 * large),
            Seconds,
            None,
        ),
        row(LargestMemory, &format!("{} pods: peak memory", 30 * large), Megabytes, at_most(600.0)),
        row(WatchingCpu, &format!("A head with {tasks} tasks: CPU per minute of watching"), Seconds, None),
        row(WatchingShare, "The same, of its CPU while the tasks run", Percent, at_most(1.0)),
        row(WatchingRequests, "The same: requests to Kubernetes", Count, at_most(0.0)),
        row(ShippingMemory, &format!("{jobs} logs of 10 kB/s for 60 s: peak memory"), Megabytes, at_most(100.0)),
        row(ShippingCpu, "The same: CPU", Seconds, None),
        row(NewestRunsTime, &format!("`history`: the newest 50 of {tasks} runs"), Seconds, at_most(1.0)),
        row(PageColdTime, &format!("`ui` with {large} jobs: from its start to the first page"), Seconds, None),
        row(PageTime, "The same: opening the page", Seconds, at_most(1.0)),
        row(PageChangeTime, "The same: the slowest of 10 changes to show", Seconds, at_most(2.0)),
        row(PageRequests, "The same: requests in 10 s of refreshing", Count, at_most(0.0)),
        row(LongLogTime, "A log of 100 MB: opening its page and searching it", Seconds, None),
        row(LongLogPause, "The same: the tab's longest pause", Seconds, at_most(0.5)),
    ]
}

impl Unit {
    /// To about three digits, without the unit.
    pub fn number(self, value: f64) -> String {
        let decimals = match self {
            Count => 0,
            _ if value.abs() >= 100.0 => 0,
            Seconds | Percent if value.abs() < 10.0 => 2,
            Seconds | Megabytes | Percent => 1,
        };
        format!("{value:.decimals$}")
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Seconds => " s",
            Megabytes => " MB",
            Count => "",
            Percent => "%",
        }
    }

    pub fn show(self, value: f64) -> String {
        self.number(value) + self.suffix()
    }
}

impl Row {
    /// The target in words, and how Rayward's median stands against it.
    pub fn verdict(&self, results: &Results) -> (String, String) {
        let own = results.median(Rayward, self.figure);
        let (factor, base, whose) = match self.target {
            None => return Default::default(),
            Some(AtMost(limit)) => {
                let verdict = own.map(|own| judge(own, limit).to_owned());
                return (format!("≤ {limit}{}", self.unit.suffix()), verdict.unwrap_or_default());
            }
            Some(MoreThanOwn(limit, other, words)) => {
                let more = own.zip(results.median(Rayward, other)).map(|(own, base)| own - base);
                let verdict = more.map(|more| format!("{} more, {}", self.unit.show(more), judge(more, limit)));
                return (format!("≤ {limit}{} more than {words}", self.unit.suffix()), verdict.unwrap_or_default());
            }
            Some(Times(factor, family)) => (factor, results.median(family, self.figure), format!("{family:?}")),
            Some(TimesOwn(factor, other, words)) => (factor, results.median(Rayward, other), words.to_owned()),
        };
        let ratio = own.zip(base.filter(|base| *base > 0.0)).map(|(own, base)| own / base);
        let verdict = ratio.map(|ratio| format!("{ratio:.2}×, {}", judge(ratio, factor)));
        (format!("≤ {factor}× {whose}"), verdict.unwrap_or_else(|| "nothing to compare".into()))
    }
}

fn judge(value: f64, limit: f64) -> &'static str {
    if value <= limit { "met" } else { "**missed**" }
}
