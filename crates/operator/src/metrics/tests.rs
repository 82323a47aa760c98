use rayward_core::Config;

use super::*;

const INTRODUCTION: &str = "\
# Metrics

<!-- Generated from the code. To update it: UPDATE_EXPECT=1 ./dev test unit reference -->

[Operations](../operations.md#metrics) says how to scrape them. All work under KubeRay's CRDs too.

- A namespace has 19 `rayward_` series, which go 15 minutes after its last Ray object.
- The `kuberay_` metrics need `--enable-metrics`. Each resource has them, with the labels `name`, `namespace` and `uid`.
- In `controller_runtime_` and `workqueue_` metrics, `controller` is a kind in lower case, and a reconcile is one pass.

| Metric | Type | Meaning |
|---|---|---|
";

#[test]
fn the_reference_lists_every_metric() {
    let mut engine = Engine::new(rayward_engine::Settings {
        config: Config::default(),
        namespaces: Vec::new(),
        qps: 0.0,
        burst: 0,
        concurrency: 1,
        instance: String::new(),
        new_token: Box::new(String::new),
        planner: Box::new(rayward_core::plan),
    });
    engine.keep_metrics();
    let exporter = Exporter {
        started: Timestamp::UNIX_EPOCH,
        leadership: Leadership::unlimited(),
        lease: Some(String::new()),
        server: String::new(),
        concurrency: 1,
        resource_metrics: true,
        history: Some(Arc::default()),
    };
    let text = exporter.render(true, Some(&engine), Timestamp::UNIX_EPOCH);
    let comments = |prefix| text.lines().filter_map(move |line| line.strip_prefix(prefix)?.split_once(' '));
    let mut rows: Vec<_> = comments("# HELP ").zip(comments("# TYPE ")).collect();
    rows.sort_by_key(|((name, _), _)| (!name.starts_with("rayward_"), *name));
    let table: String =
        rows.iter().map(|((name, help), (_, kind))| format!("| `{name}` | {kind} | {help} |\n")).collect();
    expect_test::expect_file!["../../../../docs/reference/metrics.md"].assert_eq(&format!("{INTRODUCTION}{table}"));
}
