//! A RayCronJob: its next tick and its latest jobs.

use std::cmp::Reverse;

use rayward_api::RayCronJobStatus;
use rayward_core::{Kind, time};

use super::summary::{Finding, Health, Node, OPERATOR_PATIENCE, Scene, Summary};
use crate::snapshot::Item;
use crate::words;

const LISTED_JOBS: usize = 5;

pub fn describe(scene: Scene, cron: &Item, summarise: impl Fn(&Item) -> Summary, summary: &mut Summary) {
    let status = cron.status::<RayCronJobStatus>().added;
    let wait = status.next_schedule_time.map(|next| words::duration(time::between(scene.snapshot.now, next)));
    let schedule = cron.text("/spec/schedule");
    match wait {
        _ if cron.json["spec"]["suspend"] == true => summary.set(Health::Idle, "Suspended", schedule),
        Some(wait) => summary.set(Health::Healthy, "Scheduled", format!("{schedule}, next in {wait}")),
        None => summary.set(Health::Healthy, "Scheduled", schedule),
    }
    scene.flags(cron, &status.conditions, &["SpecInvalid", "Blocked"], Health::Blocked, summary);
    scene.flags(cron, &status.conditions, &["OptionsInvalid", "Paused", "WriteRefused"], Health::Warning, summary);
    let overdue = status.next_schedule_time.filter(|next| scene.seconds_since(*next) > OPERATOR_PATIENCE);
    if let Some(due) = overdue.filter(|_| summary.findings.is_empty() && summary.health != Health::Idle) {
        summary.add(scene.operator_is_silent(format!("the job that was due at {due} has not been made")));
    }
    let mut jobs = scene.snapshot.children(cron, Kind::RayJob);
    jobs.sort_by_key(|job| Reverse(job.meta().created));
    for (age, job) in jobs.into_iter().take(LISTED_JOBS).enumerate() {
        let Summary { name, state, health, detail, findings, children, .. } = summarise(job);
        if let Some(finding) = findings.into_iter().next().filter(|_| age == 0) {
            let message = format!("RayJob {name}: {}", finding.message);
            summary.add(Finding { health: Health::Warning, message, ..finding });
        }
        let children = if age == 0 { children } else { Vec::new() };
        summary.children.push(Node { role: "RayJob".into(), name, state, health, detail, children });
    }
}
