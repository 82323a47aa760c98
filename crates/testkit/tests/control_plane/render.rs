//! `rayward render` against what the operator really creates.

use std::collections::BTreeMap;

use rayward_testkit::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const KINDS: [Kind; 9] = [
    Kind::RAY_JOB,
    Kind::RAY_CLUSTER,
    Kind::POD,
    Kind::SERVICE,
    Kind::JOB,
    Kind::SECRET,
    Kind::SERVICE_ACCOUNT,
    Kind { api_version: RBAC, name: "Role" },
    Kind { api_version: RBAC, name: "RoleBinding" },
];

crate::cases!(it_shows_what_is_created_for:
    a_cluster = cluster("demo").workers("small", 2).in_group("/numOfHosts", 2).token_auth()
        .set("/spec/enableInTreeAutoscaling", true),
    a_job = job("demo").workers("small", 1).set("/spec/runtimeEnvYAML", "env_vars: {A: '010'}"),
    a_sidecar_job = job("demo").mode("SidecarMode"),
    a_service = service("demo").workers("small", 1),
    a_cron_job = cron_job("demo", "@every 1s").annotate("rayward/concurrency-policy", "Forbid"),
);

fn it_shows_what_is_created_for(manifest: Manifest) {
    let t = Test::control_plane();
    let arguments = ["render", "-", "-o", "json", "-n", t.namespace()];
    let render = || run(&rayward_binary(), &arguments, &manifest.json().to_string()).ok();
    let text = render();
    assert_eq!(text, render());
    let rendered: Vec<Value> = serde_json::from_str::<Value>(&text).unwrap().items("/items").to_vec();

    t.create(manifest.clone());

    let made = t.wait("there are as many children as were rendered", || {
        let made = children(&t);
        (made.len() >= rendered.len()).then_some(made)
    });
    let (rendered, made) = (comparable(&rendered), comparable(&made));
    assert_eq!(Vec::from_iter(rendered.keys()), Vec::from_iter(made.keys()));
    assert_eq!(Vec::from_iter(rendered.iter().flat_map(|(name, it)| differences(it, &made[name], name))), [""; 0]);
    t.steadily("nothing else is created", || children(&t).len() == made.len());
}

/// A submitter's pod is the Job controller's.
fn children(t: &Test) -> Vec<Value> {
    let typed = |kind: Kind| t.list(kind).into_iter().map(move |it| (kind, it));
    let owned = KINDS.into_iter().flat_map(typed).filter(|(_, it)| it.controller().text("/kind").starts_with("Ray"));
    let with_type = |(kind, mut object): (Kind, Value)| {
        (object["kind"], object["apiVersion"]) = (kind.name.into(), kind.api_version.into());
        object
    };
    owned.map(with_type).collect()
}

/// By kind and name, with a fixed word for all that is random or depends on timing.
fn comparable(objects: &[Value]) -> BTreeMap<String, Value> {
    let mut words: Vec<(String, String)> = Vec::new();
    for object in objects {
        let slot =
            ["ray.io/worker-group-replica-index", "ray.io/replica-host-index"].map(|it| object.label(it)).join("-");
        let variables = [object.at("/spec/containers"), object.at("/spec/template/spec/containers")];
        let variables = variables.into_iter().flat_map(|it| it.items("")).flat_map(|it| it.items("/env"));
        for variable in variables.filter(|it| matches!(it.text("/name"), "RAY_JOB_SUBMISSION_ID" | "RAYWARD_SESSION")) {
            words.push((variable.text("/value").into(), variable.text("/name").into()));
        }
        words.push((object.label("ray.io/worker-group-replica-name").into(), "REPLICA".into()));
        words.push((object.annotation("ray.io/cronjob-scheduled-timestamp").into(), "TICK".into()));
        words.push((object.annotation("state.rayward/time").into(), "TIME".into()));
        words.push((object.controller().text("/uid").into(), "UID".into()));
        match object.text("/kind") {
            "Pod" => words.push((object.name().into(), format!("{}-{slot}", object.label("ray.io/group")))),
            "Secret" if object.name().contains("-token-") => words.push((object.name().into(), "DEFAULT-TOKEN".into())),
            kind @ ("RayCluster" | "RayJob") => words.push((object.name().into(), kind.to_uppercase())),
            _ => {}
        }
    }
    words.retain(|(random, _)| !random.is_empty());
    words.sort_by_key(|(random, _)| std::cmp::Reverse(random.len()));
    let fix = |object: &Value| {
        let text = words.iter().fold(object.to_string(), |text, (random, word)| text.replace(random, word));
        let mut object: Value = serde_json::from_str(&text).unwrap();
        drop_what_varies(&mut object);
        if !object.named("/spec/containers", "ray-job-submitter").is_null() {
            // They cover the job's random id.
            for hash in ["state.rayward/template-hash", "ray.io/upgrade-strategy-recreate-hash"] {
                object["metadata"]["annotations"][hash] = Value::Null;
            }
        }
        (format!("{} {}", object.text("/kind"), object.name()), object)
    };
    objects.iter().map(fix).collect()
}

fn drop_what_varies(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            // Hashes of random names, the token, and marks that the operator changes after the creation.
            let varies =
                ["state.rayward/hash", "stringData", "ray.io/serve", "state.rayward/unclaimed", "schedulingGates"];
            fields.retain(|name, _| !varies.contains(&name.as_str()));
            fields.values_mut().for_each(drop_what_varies);
        }
        Value::Array(items) => {
            // Admission adds the account's token. A worker gives its head a start only if that has no address yet.
            let varies = |name: &str| name.starts_with("kube-api-access-") || name == "RAYWARD_HEAD_START_SECONDS";
            items.retain(|item| !varies(item.text("/name")));
            items.iter_mut().for_each(drop_what_varies);
        }
        _ => {}
    }
}

/// The API server adds defaults to maps, and leaves out zeros. It adds no item to a list that has some.
fn differences(rendered: &Value, made: &Value, path: &str) -> Vec<String> {
    match rendered {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| differences(it, &made[name], &format!("{path}.{name}"))).collect()
        }
        Value::Array(items) if items.len() == made.items("").len() => {
            let items = items.iter().enumerate();
            items.flat_map(|(index, it)| differences(it, &made[index], &format!("{path}[{index}]"))).collect()
        }
        _ if rendered == made || (made.is_null() && [json!(""), json!(0), json!(false)].contains(rendered)) => {
            Vec::new()
        }
        _ => vec![format!("{path}: rendered {rendered}, made {made}")],
    }
}
