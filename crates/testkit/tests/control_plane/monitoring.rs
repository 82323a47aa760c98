//! The files in `monitoring/`, judged by a real Prometheus and a real Lua.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayward_testkit::*;

const PROMTOOL: &str = "promtool/usr/bin/promtool";
const LUA: &str = "lua/bin/lua";

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../monitoring").join(name)
}

/// Runs a program that `lab/install` has fetched, with a file as its input.
#[track_caller]
fn run(program: &str, args: &[&str], input: &Path) -> String {
    let program = Path::new(&std::env::var("RAYWARD_LAB_HOME").expect("./dev sets it")).join(program);
    let output = Command::new(program).args(args).stdin(fs::File::open(input).unwrap()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}

fn written(t: &Test, name: &str, text: &str) -> PathBuf {
    let path = t.folder().join(name);
    fs::write(&path, text).unwrap();
    path
}

#[test]
fn the_alerts_pass_their_unit_tests() {
    let tests = shipped("alerts.test.yaml");
    run(PROMTOOL, &["test", "rules", tests.to_str().unwrap()], &tests);
    let [rules, tests] = [shipped("alerts.yaml"), tests].map(|path| fs::read_to_string(path).unwrap());
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(&format!("alertname: {alert}\n")), "{alert} is never seen to fire");
    }
}

#[test]
fn prometheus_accepts_a_scrape_and_it_has_all_that_the_alerts_and_the_dashboard_ask_for() {
    let t = Test::control_plane();
    let replica = t.replica(&["--enable-metrics", &format!("--history-store=file://{}/history", t.folder().display())]);
    t.ray().drivers_exit_at_once(0);
    t.create(cluster("paused").annotate("rayward/paused", "true"));
    let (job, service) = (t.create(job("job").mode("HTTPMode")), t.create(service("service")));
    job.wait_succeeded();
    service.wait_serving();
    let scrape = replica.wait_for_metric("rayward_blocked", &[("reason", "Paused")], 1.0);

    run(PROMTOOL, &["check", "metrics"], &written(&t, "scrape", &scrape.0));

    let [rules, dashboard] = ["alerts.yaml", "dashboard.json"].map(|name| fs::read_to_string(shipped(name)).unwrap());
    let prefixes = ["rayward_", "kuberay_", "controller_runtime_", "workqueue_", "rest_client_", "process_"];
    for text in [&rules, &dashboard] {
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let names: Vec<&str> = words.filter(|word| prefixes.iter().any(|it| word.starts_with(it))).collect();
        // Without a rival, a stall or a GPU, these are only declared. `stalls` sees the last two.
        let is_served = |name: &str| match name {
            "rayward_rival_operator" | "rayward_stalled" | "rayward_gpu_idle_seconds_total" => {
                scrape.0.contains(&format!("# TYPE {name} "))
            }
            _ => !scrape.values(name, &[]).is_empty(),
        };
        let absent: Vec<_> = names.iter().filter(|name| !is_served(name)).collect();
        assert!(names.len() > 10 && absent.is_empty(), "{absent:?}");
    }
    let dashboard: Value = dashboard.parse().unwrap();
    let queries = dashboard.items("/panels").iter().flat_map(|panel| panel.items("/targets")).enumerate();
    let as_rule = |(at, query): (usize, &Value)| {
        let expr = query.text("/expr").replace("$__rate_interval", "5m").replace("$__range", "6h");
        json!({"record": format!("query{at}"), "expr": expr})
    };
    let rules: Vec<Value> = queries.map(as_rule).collect();
    let file = written(&t, "queries", &json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    let verdict = run(PROMTOOL, &["check", "rules", file.to_str().unwrap()], &file);
    assert!(rules.len() > 10 && verdict.contains(&format!("{} rules found", rules.len())), "{verdict}");
}

fn to_lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    let quoted = |text: &str| format!("[=====[\n{text}]=====]");
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => quoted(text),
        Value::Array(items) => table(items.iter().map(to_lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, it)| format!("[ {} ]={}", quoted(key), to_lua(it))).collect())
        }
        other => other.to_string(),
    }
}

struct Argo<'t> {
    test: &'t Test,
    settings: Value,
}

impl<'t> Argo<'t> {
    /// Installs the checks as the file's own comment says.
    fn install(test: &'t Test) -> Self {
        test.kubectl(&["create", "configmap", "argocd-cm"]).ok();
        let file = format!("--patch-file={}", shipped("argocd.yaml").display());
        Self {
            test,
            settings: test.kubectl(&["patch", "configmap", "argocd-cm", &file, "-o=json"]).ok().parse().unwrap(),
        }
    }

    /// The health and its message, from a script that has only the basic functions.
    fn judge(&self, object: &Value) -> String {
        let script = &self.settings["data"][format!("resource.customizations.health.ray.io_{}", object.text("/kind"))];
        let program = format!(
            "getmetatable('').__index = nil
            local health = setfenv(assert(loadstring({})), {{obj = {}, ipairs = ipairs, pairs = pairs}})()
            io.write(health.status, ': ', health.message)",
            to_lua(script),
            to_lua(object),
        );
        run(LUA, &["-"], &written(self.test, "health.lua", &program))
    }

    #[track_caller]
    fn wait(&self, resource: &Resource, health: &str, words: &str) {
        resource.wait(&format!("is {health} with {words:?}"), |object| {
            self.judge(object).strip_prefix(health).is_some_and(|message| message.contains(words))
        });
    }
}

#[test]
fn argo_cd_follows_a_cluster_and_a_job() {
    let t = Test::control_plane();
    let argo = Argo::install(&t);
    t.operator().kill();
    let cluster = t.create(cluster("cluster").workers("small", 1));
    let suspended = |name| job(name).mode("HTTPMode").clean_up_after(0).set("/spec/suspend", true);
    let jobs = ["good", "bad"].map(|name| t.create(suspended(name)));
    argo.wait(&cluster, "Progressing", "has not seen");
    argo.wait(&jobs[0], "Progressing", "has not seen");
    t.node().hold(Pods::Workers, Hold::ImagePull);
    t.operator().start();

    argo.wait(&cluster, "Degraded", "ImagePullBackOff");
    t.node().release();
    argo.wait(&cluster, "Healthy", "ready");
    cluster.set("/spec/suspend", true);
    argo.wait(&cluster, "Suspended", "suspended");
    cluster.set("/spec/workerGroupSpecs/0/minReplicas", 11);
    argo.wait(&cluster, "Degraded", "minReplicas");

    for (code, (job, health)) in jobs.iter().zip(["Healthy", "Degraded"]).enumerate() {
        argo.wait(job, "Suspended", "");
        job.set("/spec/suspend", false);
        job.wait_running();
        argo.wait(job, "Progressing", "");
        t.driver(code + 1).exit(code as i32);
        argo.wait(job, health, "");
    }
    argo.wait(&t.create(job("invalid").backoff_limit(-1)), "Degraded", "backoffLimit");
}

#[test]
fn argo_cd_follows_a_service_and_a_cron_job() {
    let t = Test::control_plane();
    let argo = Argo::install(&t);
    t.ray().serve(ServeMood::Deploys);
    let (service, cron) = (t.create(service("service")), t.create(cron_job("cron", "@yearly")));

    argo.wait(&service, "Progressing", "starting");
    t.ray().serve(ServeMood::Runs);
    argo.wait(&service, "Healthy", "takes requests");
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    service.merge(upgrade("two", &serve_config("two")));
    argo.wait(&service, "Progressing", "is pending");
    service.set("/spec/serveConfigV2", "applications: [");
    argo.wait(&service, "Degraded", "serveConfigV2");
    service.merge(json!({"metadata": {"annotations": {"rayward/paused": "true"}}}));
    argo.wait(&service, "Suspended", "rayward/paused");

    argo.wait(&cron, "Healthy", "");
    cron.set("/spec/suspend", true);
    argo.wait(&cron, "Suspended", "");
    if t.has_added_fields() {
        cron.set("/spec/schedule", "often");
        argo.wait(&cron, "Degraded", "spec.schedule");
    }
}
