//! Makes the summary of a resource of any kind.

use rayward_api::{RayClusterStatus, RayServiceStatus};
use rayward_core::{Cause, CauseKind, Kind, Stall, keys};

use super::summary::{Health, OPERATOR_PATIENCE, Scene, Summary};
use super::{cluster, cron, job, plain, pool, service};
use crate::snapshot::Item;

impl Scene<'_> {
    pub fn summarise(self, item: &Item) -> Summary {
        let meta = item.meta();
        let (kind, namespace, name) = (item.kind().name(), meta.namespace.clone(), meta.name.clone());
        let user = meta.annotation(keys::USER).unwrap_or_default().to_owned();
        let mut summary = Summary { kind, namespace, name, user, created: meta.created, ..Summary::default() };
        match item.kind() {
            Kind::RayJob => job::describe(self, item, &mut summary),
            Kind::RayService => service::describe(self, item, &mut summary),
            Kind::RayCronJob => cron::describe(self, item, |job| self.summarise(job), &mut summary),
            _ if pool::is_pool(item) => pool::describe(self, item, &mut summary),
            _ => cluster::describe(self, item, &mut summary),
        }
        if let Some(cause) = rayward_core::pool_request(meta).and_then(|request| request.cause()) {
            // A cold start is worth knowing of, and is no trouble.
            summary.findings.retain(|finding| finding.message != cause.message);
            summary.add(self.finding(Health::Idle, cause));
        }
        let stall = stall(item).map(|stall| self.stalled(stall, &mut summary));
        summary.token_command = cluster::token_command(self, item).unwrap_or_default();
        self.check_operator(item, &mut summary);
        summary.findings.sort_by_key(|finding| finding.health);
        for finding in &mut summary.findings {
            finding.message = plain::message(self.snapshot, item, finding);
        }
        match summary.findings.first().map(|finding| finding.health) {
            _ if meta.deleted.is_some() => summary.set(Health::Working, "Deleting", ""),
            _ if let Some(detail) = stall => summary.set(Health::Blocked, "Stalled", detail),
            Some(Health::Blocked) if summary.health == Health::Healthy => summary.set(Health::Blocked, "Blocked", ""),
            Some(Health::Blocked) if summary.health > Health::Failed => summary.state = "Blocked".into(),
            _ => {}
        }
        summary.health = summary.findings.iter().map(|finding| finding.health).fold(summary.health, Health::min);
        summary
    }

    /// Puts it before all else, and returns how long it has lasted.
    fn stalled(self, stall: Stall, summary: &mut Summary) -> String {
        // Under KubeRay's CRDs, a job's message has been read as a finding.
        summary.findings.retain(|finding| !finding.message.contains(&stall.cause.message));
        summary.findings.insert(0, self.finding(Health::Blocked, stall.cause));
        format!("for {}", self.since(stall.since))
    }

    /// What the operator cannot report, because it is not there.
    fn check_operator(self, item: &Item, summary: &mut Summary) {
        let (meta, manager) = (item.meta(), item.text("/spec/managedBy"));
        let is_late = |time| self.seconds_since(time) > OPERATOR_PATIENCE;
        // KubeRay gives a cron job no status before its first tick.
        let is_new = item.json["status"].as_object().is_none_or(|it| it.is_empty()) && item.kind() != Kind::RayCronJob;
        if !matches!(manager, "" | keys::MANAGED_BY_VALUE) {
            summary.detail = format!("managed by {manager}");
        } else if let Some(deleted) = meta.deleted.filter(|time| is_late(*time)) {
            let message = format!("deleted {} ago, and held by {}", self.since(deleted), meta.finalizers.join(", "));
            summary.add(self.finding(Health::Warning, Cause::new(CauseKind::FinalizerPending, message)));
        } else if is_new && is_late(meta.created) && summary.findings.is_empty() {
            summary.add(match self.snapshot.warning(meta) {
                Some((warning, _)) => self.finding(Health::Blocked, warning),
                None => self.operator_is_silent(format!("no operator has given this {} a status", item.kind())),
            });
        }
    }
}

fn stall(item: &Item) -> Option<Stall> {
    match item.kind() {
        Kind::RayJob => rayward_core::current_stall(item.meta(), &item.status()),
        Kind::RayService => Stall::in_conditions(&item.status::<RayServiceStatus>().conditions),
        Kind::RayCluster => Stall::in_conditions(&item.status::<RayClusterStatus>().conditions),
        _ => None,
    }
}
