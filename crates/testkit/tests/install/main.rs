//! The chart and `rayward manifests`. These tests install CRDs and cluster-wide operators, so they have a cluster to
//! themselves.

mod lifecycle;
mod rendering;

use rayward_testkit::*;

fn helm(namespace: &str, args: &[&str], values: &Value) -> Output {
    run("helm", &[args, &["--namespace", namespace, "--values=-"]].concat(), &values.to_string())
}

fn manifests(args: &[&str]) -> String {
    run(&rayward_binary(), &[&["manifests"], args].concat(), "").ok()
}
