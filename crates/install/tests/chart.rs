//! The chart's generated files say what the code says. `UPDATE_CHART=1` writes them anew.

use std::fs;
use std::path::PathBuf;

use rayward_api::{FeatureGates, crd};
use rayward_install::permissions::RULES;

const UPDATE: &str = "UPDATE_CHART=1 cargo test -p rayward -p rayward-install --test chart";

fn in_chart(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../charts/rayward", file].iter().collect()
}

#[track_caller]
fn expect_generated(name: &str, content: &str) {
    let path = in_chart("generated").join(name);
    if std::env::var_os("UPDATE_CHART").is_some() {
        fs::write(&path, content).unwrap();
    }
    assert!(fs::read_to_string(path).is_ok_and(|stored| stored == content), "{name} is out of date; run: {UPDATE}");
}

/// They are compact JSON because Helm stores each file, and all that it renders, in one Secret of at most 1 MiB.
#[test]
fn the_crds_are_those_of_the_types() {
    for crd in crd::all() {
        expect_generated(&format!("{}.json", crd["metadata"]["name"].as_str().unwrap()), &format!("{crd}\n"));
    }
}

#[test]
fn the_gates_and_rules_are_the_operators() {
    let is_on = |name: &str| format!("{name}=true").parse() == Ok(FeatureGates::default());
    let gates: String = FeatureGates::NAMES.iter().map(|name| format!("  {name}: {}\n", is_on(name))).collect();
    let rules: String =
        RULES.iter().map(|rule| format!("  - {{feature: {:?}, rule: {}}}\n", rule.feature, rule.to_json())).collect();
    expect_generated("operator.yaml", &format!("# Written by: {UPDATE}\ngates:\n{gates}rules:\n{rules}"));
}

#[test]
fn the_chart_has_the_operators_version() {
    let chart = rayward_api::yaml::to_json(&fs::read_to_string(in_chart("Chart.yaml")).unwrap()).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}
