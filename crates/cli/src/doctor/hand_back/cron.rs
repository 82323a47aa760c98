//! RayCronJobs. KubeRay runs every tick since `lastScheduleTime`, and names jobs by the minute.

use rayward_api::{FeatureGates, RayCronJobSpec, RayCronJobStatus};
use rayward_core::{CauseKind, Object};

use crate::doctor::dry_run::Prediction;
use crate::doctor::report::Finding;
use crate::doctor::report::Severity::{Error, Warning};

pub fn findings(cron: &Object, prediction: &Prediction, gates: &FeatureGates) -> Vec<Finding> {
    let Ok(spec) = cron.field::<RayCronJobSpec>("spec") else { return Vec::new() };
    let mut findings = Vec::new();
    if !gates.ray_cron_job {
        let finding = Error.on(cron, "gate", "KubeRay would start no more jobs: its feature gate RayCronJob is off");
        findings.push(finding.remedy("run KubeRay with --feature-gates=RayCronJob=true, and name it here after --"));
    }
    let last = cron.field::<RayCronJobStatus>("status").unwrap_or_default().last_schedule_time;
    let replay = format!("KubeRay would run every tick since {} at once", last.unwrap_or(cron.meta.created));
    let has_skipped = prediction.warnings.iter().any(|warning| warning.reason == CauseKind::MissedSchedule.reason());
    if spec.suspend {
        let finding = Warning.on(cron, "missed-ticks", format!("it is suspended. When it resumes, {replay}"));
        findings.push(finding.remedy("resume it first, or make it anew when it is needed"));
    } else if has_skipped
        || !prediction.writes.is_empty()
        || ["Blocked", "Paused"].iter().any(|it| prediction.holds(it).is_some())
    {
        let finding = Error.on(cron, "missed-ticks", format!("it is behind its schedule. {replay}"));
        findings.push(finding.remedy("wait until Rayward has run the next tick"));
    }
    let period =
        spec.schedule.trim().strip_prefix("@every ").and_then(|it| rayward_api::parse_duration(it.trim()).ok());
    if period.is_some_and(|period| period.as_secs() < 60) {
        let finding = Warning.on(cron, "schedule", "KubeRay would start one job a minute at most");
        findings.push(finding.remedy("use a period of a minute or more"));
    }
    findings
        .extend(spec.job_template.ray_cluster_spec.iter().filter_map(|it| super::cluster::idle_termination(cron, it)));
    findings
}
