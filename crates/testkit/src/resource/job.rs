//! What a handle on a RayJob can do.

use serde_json::Value;

use super::{Resource, mentions};
use crate::api::Kind;
use crate::json::Json;
use crate::ray::RUNNING_MESSAGE;

const STATE: &str = "/status/jobDeploymentStatus";

impl<'t> Resource<'t> {
    /// The present `jobDeploymentStatus`.
    #[track_caller]
    pub fn state(&self) -> String {
        self.get().text(STATE).to_owned()
    }

    /// Waits for a `jobDeploymentStatus`, and fails at once if the job ends in another.
    #[track_caller]
    pub fn wait_for_state(&self, state: &str) -> Value {
        let job = self.wait(&format!("is {state}"), |job| [state, "Complete", "Failed"].contains(&job.text(STATE)));
        assert_eq!(job.text(STATE), state, "{self} ended: {}", job.text("/status/message"));
        job
    }

    /// Waits until the operator has seen the driver run.
    #[track_caller]
    pub fn wait_running(&self) -> Value {
        self.wait_for_state("Running");
        self.wait_for("/status/jobStatus", "RUNNING")
    }

    #[track_caller]
    pub fn wait_succeeded(&self) -> Value {
        let job = self.wait_for_state("Complete");
        assert_eq!(job.text("/status/jobStatus"), "SUCCEEDED");
        job
    }

    #[track_caller]
    pub fn wait_failed(&self, reason: &str) -> Value {
        let job = self.wait_for_state("Failed");
        assert_eq!(job.text("/status/reason"), reason, "{}", job.text("/status/message"));
        job
    }

    #[track_caller]
    pub fn wait_for_message(&self, words: &[&str]) -> Value {
        self.wait(&format!("has a message mentioning {words:?}"), |job| mentions(job.text("/status/message"), words))
    }

    /// Waits until `status.message` names a problem with these words, and so does the condition where the CRD has
    /// conditions. Returns the message.
    #[track_caller]
    pub fn wait_for_problem(&self, condition: &str, words: &[&str]) -> String {
        let job = self.wait(&format!("reports {condition} mentioning {words:?}"), |job| {
            let (message, condition) = (job.text("/status/message"), job.condition(condition));
            let in_condition = condition["status"] == "True" && mentions(condition.text("/message"), words);
            let in_message = !["", RUNNING_MESSAGE].contains(&message) && mentions(message, words);
            in_message && (in_condition || !self.test.has_added_fields())
        });
        job.text("/status/message").to_owned()
    }

    /// Waits until a problem that [`Self::wait_for_problem`] returned has left no mark.
    #[track_caller]
    pub fn wait_for_recovery(&self, condition: &str, problem: &str) -> Value {
        let recovered = |job: &Value| job.condition(condition).is_null() && job.text("/status/message") != problem;
        self.wait(&format!("no longer reports {condition}"), recovered)
    }

    /// Waits until the job names its cluster, which may not exist yet.
    #[track_caller]
    pub fn cluster(&self) -> Resource<'t> {
        self.test.resource(Kind::RAY_CLUSTER, &self.wait_for_text("/status/rayClusterName"))
    }

    pub fn submitter(&self) -> Resource<'t> {
        self.test.resource(Kind::JOB, &self.name)
    }

    /// The submitter Job's pods, ended ones included.
    pub fn submitter_pods(&self) -> Vec<Value> {
        self.test.select(Kind::POD, &format!("batch.kubernetes.io/job-name={}", self.name))
    }

    /// Waits for a running submitter pod, other than `old`.
    #[track_caller]
    pub fn running_submitter(&self, old: Option<&Resource>) -> Resource<'t> {
        let matches = |pod: &Value| {
            pod["status"]["phase"] == "Running" && !pod.is_terminating() && old.is_none_or(|old| old.name != pod.name())
        };
        let pod =
            self.test.wait(&format!("{self} has a submitter"), || self.submitter_pods().into_iter().find(matches));
        self.test.resource(Kind::POD, pod.name())
    }

    /// `status.attempts`, or nothing where the CRD lacks that field.
    pub fn attempts(&self) -> Option<Vec<Value>> {
        self.test.has_added_fields().then(|| self.get().items("/status/attempts").to_vec())
    }

    /// What a submitter pod, or a head's submitter container, has printed.
    pub fn output(&self) -> String {
        match &self.test.node {
            Some(node) => node.output(&self.name),
            None => self.test.kubectl(&["logs", &self.name, "--all-containers", "--ignore-errors"]).stdout,
        }
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        self.test.until(&format!("{self} prints {text:?}"), || self.output().contains(text));
    }
}
