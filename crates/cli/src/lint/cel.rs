//! The CRDs' CEL rules. They are few, so each is written out here, and a test demands that none is missing.

use serde_json::Value;

/// Whether a new object satisfies the rule, and advice in case it does not. `None` for an unknown rule.
pub fn evaluate(rule: &str, value: &Value) -> Option<(bool, &'static str)> {
    let has = |field: &str| !value[field].is_null();
    Some(match rule {
        "self == oldSelf" => (true, ""),
        "self in ['ray.io/kuberay-operator', 'kueue.x-k8s.io/multikueue']" => {
            (value == "ray.io/kuberay-operator" || value == "kueue.x-k8s.io/multikueue", "remove managedBy")
        }
        "!((has(self.onSuccess) || has(self.onFailure)) && has(self.deletionRules))" => {
            (!((has("onSuccess") || has("onFailure")) && has("deletionRules")), "remove onSuccess and onFailure")
        }
        "((has(self.onSuccess) && has(self.onFailure)) || has(self.deletionRules))" => (
            (has("onSuccess") && has("onFailure")) || has("deletionRules"),
            "for an outcome that deletes nothing, use policy: DeleteNone",
        ),
        "!(has(self.jobStatus) && has(self.jobDeploymentStatus))" => {
            (!(has("jobStatus") && has("jobDeploymentStatus")), "make two rules of it")
        }
        "has(self.jobStatus) || has(self.jobDeploymentStatus)" => {
            (has("jobStatus") || has("jobDeploymentStatus"), "add jobStatus: SUCCEEDED or jobStatus: FAILED")
        }
        _ => return None,
    })
}
