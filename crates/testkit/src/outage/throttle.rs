//! Has the API server's priority and fairness answer the operator with 429.

use serde_json::{Value, json};

use crate::api::must;
use crate::json::Json;
use crate::test::Test;

const LEVELS: &str = "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations";
const SCHEMAS: &str = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas";

/// The operator gets one request at a time, and any other is rejected.
pub struct Throttle<'t>(&'t Test);

impl<'t> Throttle<'t> {
    pub fn now(test: &'t Test) -> Self {
        let name = test.namespace();
        let limited = json!({
            "nominalConcurrencyShares": 0, "lendablePercent": 0, "borrowingLimitPercent": 0,
            "limitResponse": {"type": "Reject"},
        });
        let level = json!({"metadata": {"name": name}, "spec": {"type": "Limited", "limited": limited}});
        must(test.api.post(LEVELS, &level));
        let rule = json!({
            "subjects": [{"kind": "User", "user": {"name": test.operator().user()}}],
            "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
        });
        let schema = json!({"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": name}, "rules": [rule]});
        must(test.api.post(SCHEMAS, &json!({"metadata": {"name": name}, "spec": schema})));
        test.until("the throttle is in force", || {
            must(test.api.get(&format!("{SCHEMAS}/{name}"))).condition("Dangling")["status"] == "False"
        });
        Self(test)
    }
}

impl Drop for Throttle<'_> {
    fn drop(&mut self) {
        for collection in [SCHEMAS, LEVELS] {
            let _ = self.0.request("DELETE", &format!("{collection}/{}", self.0.namespace()), &Value::Null);
        }
    }
}
