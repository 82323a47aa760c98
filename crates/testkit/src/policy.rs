//! Admission that refuses some of the operator's writes in a test's namespace.

use serde_json::{Value, json};

use crate::api::Kind;
use crate::test::Test;

/// It is lifted when this is dropped.
pub struct Policy<'t> {
    test: &'t Test,
    objects: String,
}

impl<'t> Policy<'t> {
    /// The words of [`Policy::deny`].
    pub const DENIAL: &'static str = "frozen until Monday";

    /// A ValidatingAdmissionPolicy against one operation, such as `UPDATE`, on a resource such as `rayjobs/status`.
    pub fn deny(test: &'t Test, operation: &str, resource: &str) -> Self {
        let policy = json!({
            "matchConstraints": {"resourceRules": rules(operation, resource), "namespaceSelector": namespace(test)},
            "matchConditions": conditions(test),
            "validations": [{"expression": "false", "message": Self::DENIAL}],
        });
        let binding = json!({"policyName": test.namespace(), "validationActions": ["Deny"]});
        let objects = [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)];
        Self::apply(test, objects.map(|(kind, spec)| object(test, kind, "spec", spec)).into())
    }

    /// The same by a webhook that nothing serves.
    pub fn dead_webhook(test: &'t Test, operation: &str, resource: &str) -> Self {
        let webhook = json!({
            "name": "dead.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": "https://127.0.0.1:1"},
            "namespaceSelector": namespace(test), "matchConditions": conditions(test), "rules": rules(operation, resource),
        });
        Self::apply(test, vec![object(test, "ValidatingWebhookConfiguration", "webhooks", json!([webhook]))])
    }

    fn apply(test: &'t Test, items: Vec<Value>) -> Self {
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        test.kubectl_with_input(&["apply", "-f", "-"], &objects).ok();
        // It takes a moment to reach admission, so it refuses a probe as well.
        let probe = format!("{}?dryRun=All", Kind::CONFIG_MAP.collection(test.namespace()));
        test.until("the policy is in force", || {
            test.request("POST", &probe, &json!({"metadata": {"name": "probe"}})).is_err()
        });
        Self { test, objects }
    }
}

impl Drop for Policy<'_> {
    fn drop(&mut self) {
        self.test.kubectl_with_input(&["delete", "-f", "-"], &self.objects);
    }
}

fn object(test: &Test, kind: &str, field: &str, content: Value) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": test.namespace()}, field: content})
}

fn rules(operation: &str, resource: &str) -> Value {
    let rule = |operation: &str, resource: &str| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
    json!([rule(operation, resource), rule("CREATE", "configmaps")])
}

fn namespace(test: &Test) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": test.namespace()}})
}

fn conditions(test: &Test) -> Value {
    let account = format!("system:serviceaccount:{}:", test.operator().namespace());
    json!([{"name": "operator", "expression": format!("request.name == 'probe' || request.userInfo.username.startsWith('{account}')")}])
}
