//! The operator as a user has it: a Helm release with the chart's defaults, CRDs included.

use std::{env, thread};

use rayward_testkit::*;

const IMAGE_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/operator-image");
const NAMESPACE: &str = "--namespace=rayward-system";
const LOGS: [&str; 3] = ["logs", NAMESPACE, "deployment/kuberay-operator"];

pub struct Installation;

impl Installation {
    pub fn of_earlier_release() -> Self {
        let built = env::var("RAYWARD_EARLIER").expect("`./dev test upgrade` builds the earlier release");
        // Both images are there from the start, as a pull would not be part of the operator's absence.
        let (repository, _) = operator_image();
        run(IMAGE_SCRIPT, &[&format!("{built}/rayward"), &format!("{repository}:earlier")], "").ok();
        let values = json!({
            "image": {"repository": repository, "tag": "earlier"},
            "featureGates": [{"name": "RayCronJob", "enabled": true}],
        });
        let installation = Self;
        helm(&["install", "rayward", &format!("{built}/chart"), "--create-namespace"], &values);
        installation
    }

    /// Returns once only the new operator runs.
    pub fn upgrade(&self) {
        let (repository, tag) = operator_image();
        helm(&["upgrade", "rayward", CHART, "--reset-then-reuse-values"], &json!({"image": {"tag": tag}}));
        assert_eq!(self.pods("spec.containers[0].image"), format!("{repository}:{tag}"));
        for wanted in objects_in(&run(&rayward_binary(), &["crds"], "").ok()) {
            let live = run("kubectl", &["get", "crd", wanted.name(), "--output=json"], "").ok();
            let live: Value = live.parse().expect("kubectl prints JSON");
            let lost = crate::stored::lost(&wanted["spec"]["versions"], &live["spec"]["versions"]);
            assert_eq!(lost, [""; 0], "CRD {} is not the new one", wanted.name());
        }
    }

    pub fn expect_healthy(&self) {
        assert_eq!(self.pods("status.containerStatuses[0].restartCount"), "0");
        let log = run("kubectl", &LOGS, "").ok();
        assert!(!log.contains("panicked at"), "the operator panicked");
    }

    fn pods(&self, field: &str) -> String {
        run("kubectl", &["get", "pods", NAMESPACE, &format!("--output=jsonpath={{.items[*].{field}}}")], "").ok()
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- operator log\n{}", run("kubectl", &LOGS, "").stdout);
        }
    }
}

fn helm(args: &[&str], values: &Value) {
    run("helm", &[args, &[NAMESPACE, "--values=-", "--wait"]].concat(), &values.to_string()).ok();
}
