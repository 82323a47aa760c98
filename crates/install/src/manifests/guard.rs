//! Keeps `kubectl delete -f` of the manifests from deleting the CRDs, and with them every Ray cluster.
//!
//! kubectl heeds no annotation, but it deletes in the order given. So an admission policy that comes after the CRDs
//! still stands at their turn.

use serde_json::{Value, json};

const NAME: &str = "rayward-keep-crds";
const VERSION: &str = "admissionregistration.k8s.io/v1";

pub(super) fn of(crds: &[Value]) -> [Value; 2] {
    let names: Vec<&Value> = crds.iter().map(|crd| &crd["metadata"]["name"]).collect();
    let rule = json!({
        "apiGroups": ["apiextensions.k8s.io"],
        "apiVersions": ["*"],
        "resources": ["customresourcedefinitions"],
        "resourceNames": names,
        "operations": ["DELETE"],
    });
    let message = format!(
        "this CRD is kept, because deleting it deletes every resource of its kind. Do not repeat an uninstall for this \
         error: the policy {NAME} goes last, and without it the CRD is deleted"
    );
    [
        json!({
            "apiVersion": VERSION,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": NAME},
            "spec": {
                "matchConstraints": {"resourceRules": [rule]},
                "validations": [{"expression": "false", "reason": "Forbidden", "message": message}],
            },
        }),
        json!({
            "apiVersion": VERSION,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": NAME},
            "spec": {"policyName": NAME, "validationActions": ["Deny"]},
        }),
    ]
}
