//! Resources of each kind live through mangled edits, a Ray that says anything, and their deletion.

use std::fs;

use rayward_api::{FeatureGates, JobStatus, yaml};
use rayward_fuzz::{Rng, cases, mutate_json, pick};
use serde_json::{Value, json};

use crate::pass::{Answer, Found, Plan, Query, Request, Verb, Write};
use crate::ray::{Activity, JobInfo, RayCall, RayError, RayReply, ServeApplication, ServeStatus, Token};
use crate::testing::World;
use crate::time::Timestamp;
use crate::{Kind, Object, json};

const NAME: &str = "demo";
/// What etcd has left beside a spec of the largest size, and all that annotations may take.
const STATUS_BYTES: usize = 256 << 10;

/// The clusters that KubeRay was recorded with, which between them use every feature.
fn clusters() -> Vec<Value> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden")).unwrap();
    let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    files.sort();
    let spec = |file| yaml::to_json(&fs::read_to_string(file).unwrap()).unwrap()["cluster"]["spec"].take();
    files.iter().map(spec).collect()
}

fn resource(random: &mut Rng, cluster: &Value) -> (Kind, Value) {
    let job = json!({
        "entrypoint": "python a.py", "runtimeEnvYAML": "pip: [a]", "metadata": {"a": "b"}, "jobId": "", "suspend": false,
        "submissionMode": pick(random, &["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"]),
        "shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": 5, "activeDeadlineSeconds": 900,
        "backoffLimit": random.u8(..2), "entrypointNumCpus": 1, "rayClusterSpec": cluster,
    });
    let steps = json!({"gatewayClassName": "g", "maxSurgePercent": 50, "stepSizePercent": 25, "intervalSeconds": 1});
    let service = json!({
        "serveConfigV2": "applications: [{name: a, import_path: b}]", "rayClusterConfig": cluster, "suspend": false,
        "rayClusterDeletionDelaySeconds": 5,
        "upgradeStrategy": {"type": pick(random, &["NewCluster", "NewClusterWithIncrementalUpgrade"]), "clusterUpgradeOptions": steps},
    });
    let cron = json!({"schedule": "*/5 * * * *", "timeZone": "Europe/Oslo", "jobTemplate": job});
    let kinds =
        [(Kind::RayCluster, cluster), (Kind::RayJob, &job), (Kind::RayService, &service), (Kind::RayCronJob, &cron)];
    let (kind, spec) = *pick(random, &kinds);
    let options = json!({
        "rayward/retry-delay": "1s", "rayward/update-strategy": "RollingUpdate", "rayward/max-unavailable": "50%",
        "rayward/upgrade-deadline": "1h", "rayward/concurrency-policy": "Replace", "rayward/disruption-retries": "1",
    });
    (kind, json!({"metadata": {"name": NAME, "annotations": options}, "spec": spec}))
}

#[test]
fn no_edit_makes_a_planner_panic_run_away_or_keep_its_finalizer() {
    let clusters = clusters();
    cases(60, |random| {
        let mut world = World::default();
        world.config.gates =
            FeatureGates::NAMES.iter().map(|name| format!("{name}=true,")).collect::<String>().parse().unwrap();
        let cluster = pick(random, &clusters);
        let (kind, resource) = resource(random, cluster);
        world.put(kind, resource);
        for _ in 0..8 {
            if random.bool() {
                mangle(random, &mut world);
            }
            run(random, &mut world);
            world.start_pods();
            world.wait(*pick(random, &[1, 6, 301]));
        }
        if world.all(kind).iter().all(|it| it.meta.name != NAME) {
            return;
        }
        world.patch(kind, NAME, json!({"metadata": {"deletionTimestamp": world.now}}));
        for _ in 0..4 {
            run(random, &mut world);
            world.wait(3600);
        }
        assert_eq!(json::items(world.json(kind, NAME), "/metadata/finalizers"), [(); 0].map(|()| Value::Null));
    });
}

fn resources(world: &World) -> Vec<(Kind, String)> {
    Kind::RESOURCES.iter().flat_map(|kind| world.all(*kind)).map(|it| (it.kind, it.meta.name.clone())).collect()
}

/// Changes the spec, the status, the options or the record of any resource.
fn mangle(random: &mut Rng, world: &mut World) {
    let Some((kind, name)) = random.choice(resources(world)) else { return };
    let mut resource = world.json(kind, &name).clone();
    match (random.usize(..6), world.record(kind, &name)) {
        (0, Some(mut record)) => {
            mutate_json(random, &mut record);
            return world.set_record(kind, &name, Some(&record));
        }
        (1, _) => mutate_json(random, &mut resource["metadata"]["annotations"]),
        (2, _) => mutate_json(random, &mut resource["status"]),
        _ => {
            (0..random.usize(1..4)).for_each(|_| mutate_json(random, &mut resource["spec"]));
            resource["metadata"]["generation"] = (resource["metadata"]["generation"].as_i64().unwrap() + 1).into();
        }
    }
    if is_storable(kind, &resource) {
        world.put(kind, resource);
    }
}

fn is_storable(kind: Kind, object: &Value) -> bool {
    object["metadata"].is_object() && Object::decode(kind, &object.to_string()).is_ok()
}

/// A few passes over each resource.
fn run(random: &mut Rng, world: &mut World) {
    for (kind, name) in resources(world) {
        for _ in 0..5 {
            if !resources(world).contains(&(kind, name.clone())) {
                break;
            }
            let mut plan = world.plan(kind, &name);
            judge(world, kind, &name, &plan);
            for question in &plan.questions {
                let answered = question.query.clone().map(|query| (query.clone(), answer(random, &query, world.now)));
                world.answers.extend(answered.map(|it| (question.topic.clone(), it)));
            }
            if plan.actions.is_empty() && plan.status.is_none() && plan.questions.is_empty() {
                break;
            }
            let status = plan.status.filter(|_| plan.actions.is_empty());
            plan.actions.retain(|it| !matches!(&it.write, Write::Create(object) | Write::Replace(object) if !is_storable(it.kind, object)));
            world.apply_plan(kind, &name, plan.actions, status);
        }
    }
}

fn judge(world: &World, kind: Kind, name: &str, plan: &Plan) {
    assert!(plan.actions.len() <= 300, "{kind} {name} plans {} writes", plan.actions.len());
    let Some(status) = plan.status.as_ref().map(|write| &write.status) else { return };
    assert!(status.to_string().len() <= STATUS_BYTES, "{kind} {name} has a status of {}", status.to_string().len());
    let spec = &world.json(kind, name)["spec"];
    let is_refused = json::items(status, "/conditions").iter().any(|it| it["type"] == "SpecInvalid");
    let is_ending = spec["suspend"] == true || !world.json(kind, name)["metadata"]["deletionTimestamp"].is_null();
    if kind == Kind::RayCluster && is_refused && !is_ending {
        let touches_pod = plan.actions.iter().any(|it| it.kind == Kind::Pod && it.write.verb() != Verb::Update);
        assert!(!touches_pod, "an invalid cluster makes or deletes a pod: {:#?}", plan.actions);
    }
}

fn answer(random: &mut Rng, query: &Query, now: Timestamp) -> Answer {
    let Request::Ray(request) = &query.request else {
        return Answer::Kubernetes(pick(random, &[Found::Nothing, Found::Token(Token::new("t"), 0)]).clone());
    };
    let time = |random: &mut Rng| *pick(random, &[None, Some(now), Some(now), Some(Timestamp::MAX)]);
    let session = pick(random, &["a", "a", "a", "b"]).to_string();
    Answer::Ray(Ok(match &request.call {
        _ if random.u8(..8) == 0 => return Answer::Ray(Err(RayError::Refused { status: 400, message: "no".into() })),
        RayCall::Job { .. } if random.u8(..4) == 0 => RayReply::NoJob { session },
        RayCall::Job { .. } => RayReply::Job(JobInfo {
            status: *pick(random, &[JobStatus::Running, JobStatus::Running, JobStatus::Failed, JobStatus::Succeeded]),
            start_time: time(random),
            end_time: time(random),
            exit_code: *pick(random, &[None, Some(1), Some(i32::MIN)]),
            ..JobInfo::default()
        }),
        RayCall::Session => RayReply::Session(session),
        RayCall::LogTail { .. } => RayReply::Text("é\n".repeat(1000)),
        RayCall::IdleNodes => RayReply::IdleNodes(Vec::new()),
        RayCall::Activity => RayReply::Activity(Activity { busy: random.bool(), last_active: time(random) }),
        RayCall::ServeStatus => RayReply::Serve(ServeStatus {
            applications: [("a".into(), ServeApplication { status: "RUNNING".into(), ..Default::default() })].into(),
            target_capacity: *pick(random, &[None, Some(50.0), Some(-1e300)]),
        }),
        _ => RayReply::Done,
    }))
}
