//! Keeps `kubectl delete -f` of the manifests from deleting the CRDs, and with them every Ray cluster.
//!
//! kubectl heeds no annotation, so an admission policy refuses the deletion. A finalizer keeps that policy in force
//! when it is deleted too, for the day that the command is repeated.

use serde_json::{Value, json};

const NAME: &str = "rayward-keep-crds";
const FINALIZER: &str = "state.rayward/keep-crds";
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
        "this CRD is kept, because deleting it deletes every resource of its kind. To do that on purpose, first remove \
         the finalizer of the ValidatingAdmissionPolicyBinding {NAME}, and delete it"
    );
    // Argo CD and Flux would wait for the finalizer, so they are told to leave these as they leave the CRDs.
    let kept = crds.first().map(|crd| &crd["metadata"]["annotations"]);
    let metadata = json!({"name": NAME, "annotations": kept, "finalizers": [FINALIZER]});
    [
        json!({
            "apiVersion": VERSION,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": metadata,
            "spec": {
                "matchConstraints": {"resourceRules": [rule]},
                "validations": [{"expression": "false", "reason": "Forbidden", "message": message}],
            },
        }),
        json!({
            "apiVersion": VERSION,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": metadata,
            "spec": {"policyName": NAME, "validationActions": ["Deny"]},
        }),
    ]
}
