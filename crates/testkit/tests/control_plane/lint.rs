//! `rayward lint` against the judges that it speaks for: the real API server, and the operator.

use rayward_testkit::*;

const PASSES: &str = "";
const API: &str = "api-server";
const OPERATOR: &str = "operator";
const CHILD: &str = "child";

/// Who would reject a manifest, and the end of the field's path.
type Case = (Manifest, &'static str, &'static str);

fn base() -> Manifest {
    cluster("case")
}

fn group() -> Manifest {
    base().workers("small", 1)
}

fn ray(field: &str, value: Value) -> Manifest {
    base().in_head(&format!("/containers/0/{field}"), value)
}

fn pod(field: &str, value: Value) -> Manifest {
    base().in_head(&format!("/{field}"), value)
}

fn variable(variable: Value) -> Manifest {
    ray("env/-", variable)
}

fn deletion(strategy: Value) -> Manifest {
    job("case").set("/spec/deletionStrategy", strategy)
}

fn head_service(spec: Value) -> Manifest {
    base().in_cluster("/headGroupSpec/headService/spec", spec)
}

fn good() -> Vec<Manifest> {
    vec![
        group(),
        job("case"),
        service("case"),
        cron_job("case", "@yearly"),
        base().without("/metadata/name").set("/metadata/generateName", "made-"),
        base().set("/spec/autoscalerOptions", Value::Null).set("/status", json!({"state": "ready"})),
        base().annotate("Example.com/Key", "any text").label("a.io/b", ""),
        ray("resources", json!({"limits": {"cpu": 1, "nvidia.com/gpu": "1"}, "requests": {"cpu": "1000m"}})),
        ray("volumeMounts", json!([{"name": "shared-mem", "mountPath": "/also"}])),
        ray("ports", json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP", "name": "dns"}])),
        variable(json!({"name": "1 odd.name", "value": "x"})),
        variable(json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['a']"}}})),
        pod("volumes", json!([{"name": "no-source"}])),
        pod("tolerations", json!([{"operator": "Exists"}])),
        head_service(json!({"type": "NodePort"})),
        base().workers("Mixed.Case", 1),
    ]
}

fn for_the_api_server() -> Vec<(Manifest, &'static str)> {
    let rule = |condition: Value| json!({"deletionRules": [{"policy": "DeleteSelf", "condition": condition}]});
    let mut both_styles = rule(json!({"jobStatus": "FAILED"}));
    both_styles["onSuccess"] = json!({"policy": "DeleteSelf"});
    vec![
        (base().without("/metadata/name"), "metadata.name"),
        (cluster("Upper"), "metadata.name"),
        (base().label("a", "two words"), "labels.a"),
        (base().label("a/b/c", "x"), "labels[a/b/c]"),
        (base().set("/metadata/labels/version", 1), "labels.version"),
        (base().annotate("two words", "x"), "annotations[two words]"),
        (base().annotate("long", &"x".repeat(256 << 10)), "metadata.annotations"),
        (base().set("/metadata/lables", json!({})), "lables"),
        (base().set("/specs", json!({})), "specs"),
        (base().set("/spec/rayversion", "2"), "rayversion"),
        (base().in_cluster("/headGroupSpec/template/metadata/creationTimestamp", Value::Null), "creationTimestamp"),
        (base().set("/spec/rayVersion", 2.55), "rayVersion"),
        (base().set("/spec/suspend", "true"), "suspend"),
        (base().set("/spec/workerGroupSpecs", json!({})), "workerGroupSpecs"),
        (base().without("/spec/headGroupSpec"), "headGroupSpec"),
        (base().set("/spec/managedBy", "me"), "managedBy"),
        (base().set("/spec/upgradeStrategy/type", "recreate"), "type"),
        (base().in_cluster("/headGroupSpec/rayStartParams/num-cpus", 0), "num-cpus"),
        (group().without("/spec/workerGroupSpecs/0/groupName"), "groupName"),
        (group().in_group("/replicas", 1.5), "replicas"),
        (ray("args", json!(["a", null])), "args[1]"),
        (ray("resources/requests/cpu", json!(0.5)), "cpu"),
        (ray("resources/limits/memory", json!("4GB")), "memory"),
        (ray("ports", json!([{"containerPort": 80}, {"containerPort": 80, "protocol": "TCP"}])), "ports[1]"),
        (ray("env", json!([{"name": "A"}, {"name": "A"}])), "env[1]"),
        (job("case").set("/spec/preRunningDeadlineSeconds", 0), "preRunningDeadlineSeconds"),
        (deletion(json!({"deletionRules": []})), "deletionRules"),
        (deletion(json!({"onSuccess": {"policy": "DeleteSelf"}})), "deletionStrategy"),
        (deletion(both_styles), "deletionStrategy"),
        (deletion(rule(json!({}))), "condition"),
        (deletion(rule(json!({"jobStatus": "FAILED", "jobDeploymentStatus": "Failed"}))), "condition"),
        (cron_job("case", "@yearly").set("/spec/timeZone", ""), "timeZone"),
    ]
}

fn for_the_operator() -> Vec<(Manifest, &'static str)> {
    vec![
        (cluster("1st"), "metadata.name"),
        (job(&"a".repeat(48)), "metadata.name"),
        (base().without("/spec"), "spec"),
        (group().in_group("/minReplicas", 11), "minReplicas"),
        (group().in_group("/replicas", 1_u64 << 31), "replicas"),
        (group().workers("small", 1), "groupName"),
        (ray("resources/requests/cpu", json!("1e1.5")), "cpu"),
        (base().set("/spec/tlsOptions/enabled", true), "tlsOptions"),
        (base().token_auth().set("/spec/rayVersion", "2.51.0"), "mode"),
        (job("case").mode("HttpMode"), "submissionMode"),
        (job("case").set("/spec/suspend", true), "suspend"),
        (job("case").set("/spec/runtimeEnvYAML", "a: ["), "runtimeEnvYAML"),
        (service("case").set("/spec/serveConfigV2", "- a list"), "serveConfigV2"),
        (cron_job("case", "every day"), "schedule"),
        (cron_job("case", "0 0 30 2 *"), "schedule"),
        (cron_job("case", "@yearly").set("/spec/timeZone", "Mars/Olympus"), "timeZone"),
    ]
}

fn for_the_children() -> Vec<(Manifest, &'static str)> {
    let term = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "In"}]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": term}});
    let autoscaled = || base().set("/spec/enableInTreeAutoscaling", true);
    let secret = json!({"secretKeyRef": {"name": "a", "key": "b"}});
    vec![
        (ray("name", json!("Ray")), "name"),
        (ray("image", json!("")), "image"),
        (ray("image", json!("ray ")), "image"),
        (ray("imagePullPolicy", json!("always")), "imagePullPolicy"),
        (ray("ports", json!([{"containerPort": 1, "name": "longer-than-fifteen"}])), "name"),
        (ray("resources/requests/memory", json!("4Gi")), "memory"),
        (ray("resources/limits/gpu", json!(1)), "gpu"),
        (ray("resources", json!({"limits": {"nvidia.com/gpu": "500m"}})), "gpu]"),
        (ray("resources", json!({"requests": {"nvidia.com/gpu": 1}})), "gpu]"),
        (ray("volumeMounts", json!([{"name": "absent", "mountPath": "/a"}])), "name"),
        (ray("volumeMounts", json!([{"name": "shared-mem", "mountPath": "/a", "subPath": "/b"}])), "subPath"),
        (ray("livenessProbe", json!({"periodSeconds": 5})), "livenessProbe"),
        (variable(json!({"name": "A=1"})), "name"),
        (variable(json!({"name": "A", "value": "x", "valueFrom": secret})), "valueFrom"),
        (variable(json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "status.podIp"}}})), "fieldPath"),
        (pod("volumes", json!([{"name": "a_b", "emptyDir": {}}])), "name"),
        (pod("volumes", json!([{"name": "a", "emptyDir": {}, "configMap": {"name": "a"}}])), "volumes[0]"),
        (pod("volumes", json!([{"name": "a", "configMap": {"name": "a", "defaultMode": 755}}])), "defaultMode"),
        (pod("volumes", json!([{"name": "a", "secret": {}}])), "secretName"),
        (pod("restartPolicy", json!("never")), "restartPolicy"),
        (pod("nodeSelector", json!({"pool": "two words"})), "pool"),
        (pod("tolerations", json!([{"key": "a", "operator": "Exists", "value": "b"}])), "value"),
        (pod("affinity", affinity), "values"),
        (base().in_cluster("/headGroupSpec/template/metadata/labels/a", "b c"), "labels.a"),
        (base().workers("a_b", 1), "groupName"),
        (
            autoscaled().in_head("/containers/-", json!({"name": "autoscaler", "image": ray_image()})),
            "containers[1].name",
        ),
        (autoscaled().set("/spec/autoscalerOptions/resources/limits/gpu", 1), "autoscalerOptions"),
        (head_service(json!({"ports": [{"name": "a", "port": 1, "nodePort": 30001}]})), "nodePort"),
        (head_service(json!({"type": "Loadbalancer"})), "type"),
        (job("case").in_submitter("/restartPolicy", Value::Null), "restartPolicy"),
        (service("case").set("/spec/serveService/metadata/name", "a.b"), "serveService.metadata.name"),
    ]
}

fn cases() -> Vec<Case> {
    let by = |judge, cases: Vec<(Manifest, _)>| cases.into_iter().map(move |(it, field)| (it, judge, field));
    let cases = by(PASSES, good().into_iter().map(|it| (it, "")).collect())
        .chain(by(API, for_the_api_server()))
        .chain(by(OPERATOR, for_the_operator()))
        .chain(by(CHILD, for_the_children()));
    let named = |(index, (manifest, judge, field)): (usize, Case)| match manifest.json().name() {
        "case" => (manifest.set("/metadata/name", format!("case-{index}")), judge, field),
        _ => (manifest, judge, field),
    };
    cases.enumerate().map(named).collect()
}

/// `None` until the operator has either objected, or made all that it makes for the resource.
fn outcome(object: &Value, warnings: &[Value]) -> Option<&'static str> {
    let mut own = warnings.iter().filter(|event| event.at("/involvedObject/uid") == object.uid());
    let status = object.at("/status");
    let objection = own.find_map(|event| match event.text("/reason") {
        reason if reason.starts_with("InvalidRay") || reason == "FailedToUpdateServeApplications" => Some(OPERATOR),
        reason if reason.starts_with("FailedToCreate") && event.text("/message").contains("is invalid") => Some(CHILD),
        _ => None,
    });
    let has_passed = status["state"] == "ready"
        || status["jobStatus"] == "RUNNING"
        || status["serviceStatus"] == "Running"
        || status["nextScheduleTime"].is_string();
    objection.or(has_passed.then_some(PASSES))
}

#[test]
fn its_verdicts_are_those_of_the_api_server_and_the_operator() {
    let t = Test::control_plane();
    // A cron job's consent shows only in a field that KubeRay's CRDs lack.
    let is_silent =
        |(it, judge, _): &Case| it.kind() == Kind::RAY_CRON_JOB && *judge == PASSES && !t.has_added_fields();
    let cases: Vec<Case> = cases().into_iter().filter(|case| !is_silent(case)).collect();
    let created: Vec<_> = cases.iter().map(|(manifest, ..)| t.try_create(manifest.clone())).collect();

    let lines: String = cases.iter().map(|(manifest, ..)| format!("{}\n", manifest.json())).collect();
    let linted = run(&rayward_binary(), &["lint", "-", "-o", "json"], &lines);
    let report: Value = serde_json::from_str(&linted.stdout).expect(&linted.stderr);
    let mut real: Vec<Option<&str>> = created.iter().map(|it| it.is_err().then_some(API)).collect();
    t.until("the operator has judged each", || {
        let objects: Vec<Value> = Kind::RAY_KINDS.into_iter().flat_map(|kind| t.list(kind)).collect();
        let warnings: Vec<Value> = t.list(Kind::EVENT).into_iter().filter(|it| it["type"] == "Warning").collect();
        for (verdict, resource) in real.iter_mut().zip(&created) {
            let object = objects.iter().find(|it| resource.as_ref().is_ok_and(|resource| resource.name() == it.name()));
            *verdict = verdict.or_else(|| outcome(object?, &warnings));
        }
        real.iter().all(Option::is_some)
    });

    let mut differences = Vec::new();
    for (index, (manifest, judge, field)) in cases.iter().enumerate() {
        let is_its_error = |it: &&Value| it["line"] == index + 1 && it["severity"] == "error";
        let errors: Vec<&Value> = report.items("/findings").iter().filter(is_its_error).collect();
        let names_field = |it: &&Value| it["rule"] == *judge && it.text("/field").ends_with(field);
        let agrees = if *judge == PASSES { errors.is_empty() } else { errors.iter().any(names_field) };
        if !agrees || real[index] != Some(judge) {
            let (name, refusal) = (manifest.json().name(), created[index].as_ref().err());
            differences
                .push(format!("{name} {field}: {judge:?}, really {:?} {refusal:?}, lint {errors:?}", real[index]));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(!linted.succeeded);
}
