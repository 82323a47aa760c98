//! KAI, which forms its own gangs from the owners of pods.

use serde_json::Value;

use super::hooks::{Scheduler, pass_label, set_scheduler};
use crate::addons::Outcome;
use crate::{Cause, CauseKind, ClusterConfig, Pass, json};

const QUEUE: &str = "kai.scheduler/queue";

pub(super) struct Kai;

impl Scheduler for Kai {
    fn decorate_pod(&self, cluster: ClusterConfig, _: &str, pod: &mut Value) {
        set_scheduler(pod, "kai-scheduler");
        pass_label(cluster, QUEUE, pod, QUEUE);
    }

    fn prepare_job(&self, pass: &mut Pass, _: ClusterConfig, _: Option<&Value>) -> Outcome {
        let mut outcome = Outcome::default();
        if matches!(json::text(&pass.resource.spec(), "/submissionMode"), "" | "K8sJobMode") {
            let message = "spec.submissionMode: KAI cannot schedule K8sJobMode, whose submitter pod comes after the \
                           rest of its gang; use HTTPMode or SidecarMode";
            outcome.block(Cause::new(CauseKind::SubmissionModeUnsupported, message));
        }
        outcome
    }
}
