//! `rayward doctor`, run by an account that has only the role in docs/doctor.md.

use std::process::Command;

use rayward_testkit::*;

const MANUAL: &str = include_str!("../../../../docs/doctor.md");
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

struct Doctor<'t> {
    t: &'t Test,
}

impl<'t> Doctor<'t> {
    /// With the manual's rules and the right to read its own namespace's tokens, less the resources in `withheld`.
    fn new(t: &'t Test, withheld: &[&str]) -> Self {
        let (name, yaml) = (format!("{}-doctor", t.namespace()), MANUAL.split("```yaml").nth(1).unwrap());
        let mut role = objects_in(yaml.split("```").next().unwrap()).remove(0);
        role["metadata"]["name"] = json!(name);
        let rules = role["rules"].as_array_mut().unwrap();
        for rule in rules.iter_mut() {
            assert!(rule.items("/verbs").iter().all(|verb| verb == "get" || verb == "list"));
            rule["resources"].as_array_mut().unwrap().retain(|it| !withheld.iter().any(|name| it == name));
        }
        rules.retain(|rule| !rule.items("/resources").is_empty());
        t.request("POST", &format!("{RBAC}/clusterroles"), &role).unwrap();
        t.create(object(Kind::SERVICE_ACCOUNT, "doctor"));
        let account = format!("--serviceaccount={}:doctor", t.namespace());
        t.kubectl(&["create", "clusterrolebinding", &name, "--clusterrole", &name, &account]).ok();

        t.kubectl(&["create", "role", "tokens", "--verb=get", "--resource=secrets"]).ok();
        t.kubectl(&["create", "rolebinding", "tokens", "--role=tokens", &account]).ok();

        let config = t.kubectl(&["config", "view", "--minify", "--flatten", "--output=json"]).ok();
        let mut config: Value = serde_json::from_str(&config).unwrap();
        config["users"][0]["user"] = json!({"token": t.kubectl(&["create", "token", "doctor"]).ok().trim()});
        config["contexts"][0]["context"]["namespace"] = json!(t.namespace());
        std::fs::write(t.folder().join("doctor"), config.to_string()).unwrap();
        let user = format!("--as=system:serviceaccount:{}:doctor", t.namespace());
        t.until("the role is bound", || t.kubectl(&["auth", "can-i", "list", "pods", &user]).succeeded);
        Self { t }
    }

    /// The exit code, and all that it printed.
    fn run(&self, args: &[&str]) -> (i32, String) {
        let mut command = Command::new(rayward_binary());
        let output =
            command.arg("doctor").args(args).env("KUBECONFIG", self.t.folder().join("doctor")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// Waits for this exit code, and for all of these words.
    #[track_caller]
    fn says(&self, args: &[&str], code: i32, words: &[&str]) -> String {
        self.t.wait(&format!("doctor exits with {code} and says {words:?}"), || {
            let (found, text) = self.run(args);
            let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
            println!("exit code {found}\n{text}");
            (found == code && words.iter().all(|word| line.contains(word))).then_some(text)
        })
    }

    /// By the API server's audit log, which also has the requests that it refused.
    fn has_only_read(&self) {
        let log = std::fs::read(format!("{}/audit.log", std::env::var("RAYWARD_LAB_RUN").unwrap())).unwrap();
        let user = format!("system:serviceaccount:{}:doctor", self.t.namespace());
        let log = String::from_utf8_lossy(&log);
        let entries =
            log.lines().filter(|line| line.contains(&user)).filter_map(|line| serde_json::from_str(line).ok());
        let own: Vec<Value> = entries.filter(|entry: &Value| entry.text("/user/username") == user).collect();
        assert!(own.len() > 10, "the audit log has {} of its requests", own.len());
        let writes: Vec<_> = own.iter().filter(|entry| entry["verb"] != "get" && entry["verb"] != "list").collect();
        assert!(writes.is_empty(), "{writes:#?}");
    }
}

#[test]
fn hand_back_is_clear_until_a_job_loses_its_submitter() {
    let t = Test::control_plane();
    let doctor = Doctor::new(&t, &[]);
    let (job, service) = (t.create(job("train").workers("small", 1)), t.create(service("serve")));
    job.wait_running();
    service.wait_serving();
    let crds = if t.has_added_fields() { "Rayward's" } else { "KubeRay 1.7.0's" };
    doctor.says(&[], 0, &["Nothing stands in Rayward's way", &format!("RayService: {crds}")]);
    doctor.says(&["--hand-back"], 0, &["Nothing stands in the way of handing back"]);

    t.operator().kill();
    job.submitter().delete();
    service.merge(json!({"metadata": {"annotations": {"rayward/upgrade-deadline": "1h"}}}));
    let report = doctor.says(&["--hand-back", "-o", "json"], 3, &["no submitter Job"]);
    let report: Value = serde_json::from_str(&report).unwrap();
    let findings = report.items("/findings").iter().filter(|it| it["severity"] != "note");
    let findings: Vec<_> = findings.map(|it| (it.text("/object/name"), it.text("/check"))).collect();
    assert_eq!(findings, [("train", "submitter"), ("serve", "option")]);
    doctor.has_only_read();
}

#[test]
fn an_operators_settings_and_permissions_come_from_its_deployment() {
    let t = Setup::control_plane().stopped().start();
    let (doctor, namespace) = (Doctor::new(&t, &[]), t.namespace());
    let apply = |object: Value| t.kubectl_with_input(&["apply", "-f", "-"], &object.to_string()).ok();
    let deploy = |name: &str, container: Value| {
        let (labels, volumes) = (json!({"app": name}), json!([{"name": "config", "configMap": {"name": "config"}}]));
        // There is no such account, so no pod is made.
        let pod = json!({"serviceAccountName": name, "containers": [container], "volumes": volumes});
        let spec =
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        apply(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}));
    };
    let file = json!({"apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration", "watchNamespace": namespace});
    let data = json!({"config.yaml": file.to_string()});
    apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config"}, "data": data}));
    let kuberay = json!({
        "name": "kuberay-operator", "image": "kuberay/operator:v1.7.0", "command": ["/manager"],
        "args": ["--config", "/etc/kuberay/config.yaml"], "volumeMounts": [{"name": "config", "mountPath": "/etc/kuberay"}],
    });
    deploy("kuberay", kuberay);
    let grant = |rules: Value| {
        let version = "rbac.authorization.k8s.io/v1";
        apply(json!({"apiVersion": version, "kind": "Role", "metadata": {"name": "kuberay"}, "rules": rules}));
    };
    let mut rules = kuberay_rules();
    rules.retain(|rule| rule["resources"] != json!(["jobs"]));
    grant(json!(rules));
    t.kubectl(&[
        "create",
        "rolebinding",
        "kuberay",
        "--role=kuberay",
        &format!("--serviceaccount={namespace}:kuberay"),
    ])
    .ok();

    let watches = format!("KubeRay watches namespace {namespace}");
    let text = doctor.says(&[], 3, &[&watches, "ERROR ServiceAccount", r#"resources: ["jobs"]"#]);
    // What it prints can be pasted into the Role, and the API server then agrees that nothing is missing.
    let printed: Vec<&str> = text.lines().filter(|line| line.starts_with("    ") && line.contains(": [")).collect();
    let role = format!("apiVersion: v1\nkind: Role\nmetadata: {{name: x}}\nrules:\n{}", printed.join("\n"));
    let may_create_jobs = || {
        let user = format!("--as=system:serviceaccount:{namespace}:kuberay");
        t.kubectl(&["auth", "can-i", "create", "jobs", &user]).succeeded
    };
    assert!(!may_create_jobs());
    rules.extend_from_slice(objects_in(&role.replace("v1", "rbac.authorization.k8s.io/v1"))[0].items("/rules"));
    grant(json!(rules));
    doctor.says(&[], 0, &[&watches]);
    t.until("the API server agrees", may_create_jobs);

    let flags = ["run".into(), format!("--watch-namespace={namespace}"), "--leader-election-id=rayward".into()];
    deploy("rayward", json!({"name": "operator", "image": "rayward", "args": flags}));
    doctor.says(&[], 3, &[&format!("both watch namespace {namespace}")]);
    doctor.says(&["--", "--no-such-flag"], 1, &["--no-such-flag"]);
    doctor.has_only_read();
}

#[test]
fn what_it_may_not_read_is_said() {
    let t = Test::control_plane();
    let doctor = Doctor::new(&t, &["customresourcedefinitions", "deployments", "pods/proxy", "clusterrolebindings"]);
    t.create(job("train").mode("HTTPMode")).wait_running();
    let crds = if t.has_added_fields() { "RayService: Rayward's" } else { "RayService: KubeRay 1.7.0's" };
    let gaps = ["stored versions", "cannot list the Deployments", "pods/proxy is denied", "clusterrolebindings", crds];
    doctor.says(&["--service-account", &format!("{}/operator", t.namespace())], 4, &gaps);
    doctor.says(&["-n", "no-such-namespace"], 1, &["there is no namespace"]);
    doctor.has_only_read();
}
