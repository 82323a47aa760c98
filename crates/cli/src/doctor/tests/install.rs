use rayward_api::crd;
use rayward_install::permissions::RULES;

use super::*;
use crate::doctor::install::crds::{self, Origin};
use crate::doctor::install::operators;
use crate::doctor::install::rbac::{self, Access, Grants};
use crate::doctor::report::{Subject, Verdict};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema/properties";

#[test]
fn crds_are_known_by_their_fields() {
    let (ours, without_status) = (crd::all().swap_remove(0), crd::all_without_added_status().swap_remove(0));
    let edited = |base: &Value, at: &str, patch: Value| {
        let mut crd = base.clone();
        json::merge(crd.pointer_mut(at).unwrap(), patch);
        crd
    };
    let with = |base: &Value, part: &str, fields: Value| edited(base, SCHEMA, json!({part: {"properties": fields}}));
    let kuberays = with(&without_status, "spec", json!({"idleSuspend": null, "idleTerminationOptions": null}));
    let stored = |version| edited(&ours, "", json!({"status": {"storedVersions": [version, "v1"]}}));
    let webhook = edited(&kuberays, "/spec", json!({"conversion": {"strategy": "Webhook"}}));
    for (installed, origin, patterns) in [
        (Some(ours.clone()), Origin::Rayward, vec![]),
        (Some(kuberays.clone()), Origin::KubeRay, vec![]),
        (None, Origin::Missing, vec!["Error*not installed"]),
        (
            Some(with(&kuberays, "spec", json!({"authOptions": null}))),
            Origin::Older,
            vec!["Warning*drops spec.authOptions ->"],
        ),
        (Some(with(&kuberays, "status", json!({"conditions": null}))), Origin::Older, vec!["Error*status.conditions"]),
        (
            Some(edited(&kuberays, "/spec/versions/0", json!({"name": "v1beta1"}))),
            Origin::Older,
            vec!["Error*ray.io/v1"],
        ),
        (Some(with(&kuberays, "spec", json!({"novelty": {}}))), Origin::Newer, vec!["Warning*spec.novelty"]),
        (
            Some(with(&ours, "status", json!({"lastTermination": null}))),
            Origin::OtherRayward,
            vec!["Note*lastTermination"],
        ),
        (Some(stored("v1alpha1")), Origin::Rayward, vec!["Note*stored as v1alpha1"]),
        (Some(stored("v2")), Origin::Rayward, vec!["Warning*stored as v2"]),
        (Some(webhook), Origin::KubeRay, vec!["Error*conversion webhook"]),
    ] {
        let (found, findings) = crds::judge(installed.as_ref(), &ours, &without_status);
        assert_lines(&told(&Report { findings, ..Report::default() }, |_, _| true), &patterns);
        assert_eq!(found, origin);
    }
}

fn deployment(namespace: &str, image: &str, watched: &str) -> Value {
    let flags = Vec::from_iter((!watched.is_empty()).then(|| format!("--watch-namespace={watched}")));
    let pod = json!({"serviceAccountName": "operator", "containers": [{"image": image, "args": flags}]});
    json!({"metadata": {"namespace": namespace}, "spec": {"replicas": 1, "template": {"spec": pod}}})
}

#[test]
fn a_cron_job_that_only_kuberays_gates_hold_back_is_told_of() {
    for (image, gate, suspend, patterns) in [
        ("kuberay/operator", false, false, vec!["Warning dormant RayCronJob ml/demo*kubectl*patch*suspend"]),
        ("kuberay/operator", false, true, vec![]),
        ("kuberay/operator", true, false, vec![]),
        ("rayward", false, false, vec![]),
    ] {
        let mut operator = deployment("old", image, "");
        operator["spec"]["template"]["spec"]["containers"][0]["args"] =
            json!([format!("--feature-gates=RayCronJob={gate}")]);
        let spec =
            json!({"schedule": "@hourly", "suspend": suspend, "jobTemplate": {"rayClusterSpec": cluster_spec()}});
        let mut cluster = Cluster::new();
        cluster.put("deployments", "a", operator).put("raycronjobs", "demo", json!({"spec": spec}));
        assert_lines(&told(&cluster.examine(), |check, _| check == "dormant"), &patterns);
    }
}

#[test]
fn conflicting_operators() {
    let kuberay = |watched| deployment("old", "quay.io/kuberay/operator:v1.7.0", watched);
    let rayward = |namespace, watched| deployment(namespace, "registry:5000/team/rayward:1@sha256:0", watched);
    let mut stopped = kuberay("");
    stopped["spec"]["replicas"] = 0.into();
    for (one, other, patterns) in [
        (kuberay(""), deployment("web", "nginx", ""), vec!["Note*KubeRay watches namespace ml"]),
        (kuberay(""), rayward("new", "ml"), vec!["Error*KubeRay (Deployment old/a)*Rayward*both watch namespace ml"]),
        (kuberay("ml,web"), rayward("new", "ml"), vec!["Error*both watch namespace ml"]),
        (kuberay("web"), rayward("new", "ml"), vec![]),
        (kuberay("web"), rayward("new", "ml,web"), vec![]),
        (kuberay("web"), rayward("old", "ml"), vec!["Error*share the Lease old/ray-operator-leader"]),
        (stopped, rayward("new", ""), vec![]),
    ] {
        let mut cluster = Cluster::new();
        cluster.put("deployments", "a", one).put("deployments", "b", other);
        assert_lines(&told(&cluster.examine(), |check, _| check == "rival"), &patterns);
    }
}

#[test]
fn a_deployments_command_line_is_read_as_the_kubelet_makes_it() {
    let own = json!({"name": "OWN", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}});
    let main = json!({"name": "kuberay-operator", "command": ["/manager", "-a"], "args": ["-b=$(OWN)"], "env": [own]});
    let pod = json!({"containers": [{"name": "mesh", "args": ["-c"]}, main]});
    let launch = operators::launch(&json!({"metadata": {"namespace": "ops"}, "spec": {"template": {"spec": pod}}}));
    assert_eq!(launch.arguments, ["-a", "-b=ops"]);
}

#[test]
fn rules_are_matched_as_the_api_server_does() {
    let rule = |groups, resources, verbs| json!({"apiGroups": groups, "resources": resources, "verbs": verbs});
    let mut named = rule([""], ["pods/proxy"], ["get"]);
    named["resourceNames"] = json!(["head"]);
    for (bound_in, rule, name, is_allowed) in [
        ("", rule([""], ["pods/proxy"], ["get"]), None, true),
        ("ml", rule(["*"], ["*"], ["*"]), None, true),
        ("ml", rule([""], ["*/proxy"], ["get"]), None, true),
        ("web", rule(["*"], ["*"], ["*"]), None, false),
        ("", rule([""], ["pods"], ["get"]), None, false),
        ("", rule([""], ["pods/*"], ["get"]), None, false),
        ("", rule(["apps"], ["pods/proxy"], ["get"]), None, false),
        ("", rule([""], ["pods/proxy"], ["list"]), None, false),
        ("", named.clone(), None, false),
        ("", named, Some("head"), true),
    ] {
        let access = Access { namespace: "ml", group: "", resource: "pods/proxy", verb: "get", name };
        assert_eq!(Grants([(bound_in.to_owned(), vec![rule.clone()])].into()).allow(access), is_allowed, "{rule}");
    }
    for (subject, is_bound) in [
        (json!({"kind": "ServiceAccount", "name": "operator", "namespace": "ops"}), true),
        (json!({"kind": "ServiceAccount", "name": "operator"}), true),
        (json!({"kind": "ServiceAccount", "name": "operator", "namespace": "ml"}), false),
        (json!({"kind": "User", "name": "system:serviceaccount:ops:operator"}), true),
        (json!({"kind": "User", "name": "operator"}), false),
        (json!({"kind": "Group", "name": "system:serviceaccounts:ops"}), true),
        (json!({"kind": "Group", "name": "system:serviceaccounts:ml"}), false),
    ] {
        let binding = json!({"metadata": {"namespace": "ops"}, "subjects": [subject]});
        assert_eq!(rbac::binds(&binding, &Subject::new("ServiceAccount", "ops", "operator")), is_bound, "{binding}");
    }
}

#[test]
fn missing_rules_are_listed_with_their_cost() {
    let granted = |watched, binding: &str, is_granted: &dyn Fn(&rayward_install::permissions::Rule) -> bool| {
        let mut cluster = Cluster::new();
        let rules: Vec<Value> = RULES.iter().filter(|rule| is_granted(rule)).map(|rule| rule.to_json()).collect();
        let subjects = json!([{"kind": "ServiceAccount", "name": "operator", "namespace": "ml"}]);
        cluster.put("deployments", "a", deployment("ml", "rayward", watched));
        cluster.put("clusterroles", "role", json!({"rules": rules}));
        cluster.put(binding, "a", json!({"subjects": subjects, "roleRef": {"kind": "ClusterRole", "name": "role"}}));
        cluster
    };
    assert_eq!(granted("", "clusterrolebindings", &|_| true).examine().findings, []);
    let by_roles = granted("ml", "rolebindings", &|_| true).examine();
    assert_lines(&told(&by_roles, |_, _| true), &["Note*2 rules in all namespaces"]);
    let too_narrow = granted("", "rolebindings", &|_| true).examine();
    assert_lines(&told(&too_narrow, |_, severity| severity == Severity::Error), &["in all namespaces*ClusterRole"]);

    let kuberays = granted("", "clusterrolebindings", &|rule| rule.granted_by_kuberay).examine();
    assert_eq!((kuberays.verdict, kuberays.findings.len()), (Verdict::Clear, 1));

    let mut cluster = granted("ml", "rolebindings", &|rule| rule.resource != "rayjobs/status");
    let text = crate::text::render(&crate::doctor::display::lines(&cluster.examine(), 120), false);
    let yaml: Vec<&str> = text.lines().skip(3).take(4).collect();
    let expected = json!([{"apiGroups": ["ray.io"], "resources": ["rayjobs/status"], "verbs": ["patch"]}]);
    assert_eq!(rayward_api::yaml::to_json(&yaml.join("\n")).unwrap(), expected, "{text}");
    assert!(text.starts_with("ERROR ServiceAccount ml/operator") && yaml[0].contains("no RayJob runs"), "{text}");

    cluster.forbidden.push("clusterroles");
    let report = cluster.examine();
    assert_eq!((report.verdict, report.findings.len()), (Verdict::Incomplete, 0));
    assert!(report.unchecked[0].message.contains("cannot read ClusterRole role"));
}
