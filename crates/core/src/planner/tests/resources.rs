//! Resources of each kind live through mangled edits, a Ray that says anything, and their deletion.

use std::fs;
use std::iter::Cycle;
use std::slice::Iter;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rayward_api::{ApplicationStatus, FeatureGates, JobStatus, yaml};
use serde_json::{Value, json};

use crate::pass::{Answer, Found, Plan, Query, Request, Verb, Write};
use crate::properties::{JsonEdit, for_all, json_edit};
use crate::ray::{Activity, JobInfo, RayCall, RayError, RayReply, ServeStatus, Token};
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

fn resource((kind, mode, retries, upgrade): (usize, &str, u8, &str), cluster: &Value) -> (Kind, Value) {
    let job = json!({
        "entrypoint": "python a.py", "runtimeEnvYAML": "pip: [a]", "metadata": {"a": "b"}, "jobId": "", "suspend": false,
        "submissionMode": mode,
        "shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": 5, "activeDeadlineSeconds": 900,
        "backoffLimit": retries, "entrypointNumCpus": 1, "rayClusterSpec": cluster,
    });
    let steps = json!({"gatewayClassName": "g", "maxSurgePercent": 50, "stepSizePercent": 25, "intervalSeconds": 1});
    let service = json!({
        "serveConfigV2": "applications: [{name: a, import_path: b}]", "rayClusterConfig": cluster, "suspend": false,
        "rayClusterDeletionDelaySeconds": 5,
        "upgradeStrategy": {"type": upgrade, "clusterUpgradeOptions": steps},
    });
    let cron = json!({"schedule": "*/5 * * * *", "timeZone": "Europe/Oslo", "jobTemplate": job});
    let kinds =
        [(Kind::RayCluster, cluster), (Kind::RayJob, &job), (Kind::RayService, &service), (Kind::RayCronJob, &cron)];
    let (kind, spec) = kinds[kind];
    let options = json!({
        "rayward/retry-delay": "1s", "rayward/update-strategy": "RollingUpdate", "rayward/max-unavailable": "50%",
        "rayward/upgrade-deadline": "1h", "rayward/concurrency-policy": "Replace", "rayward/disruption-retries": "1",
    });
    (kind, json!({"metadata": {"name": NAME, "annotations": options}, "spec": spec}))
}

#[test]
fn no_edit_makes_a_planner_panic_run_away_or_keep_its_finalizer() {
    let clusters = clusters();
    let mode = select(&["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"]);
    let variant = (0..4_usize, mode, 0..2_u8, select(&["NewCluster", "NewClusterWithIncrementalUpgrade"]));
    let step = (proptest::option::of((any::<Index>(), 0..6_u8, vec(json_edit(), 1..4))), select(&[1, 6, 301]));
    for_all(
        60,
        (0..clusters.len(), variant, vec(step, 8), vec(ray_state(), 64)),
        |(cluster, variant, steps, states)| {
            let mut world = World::default();
            world.config.gates =
                FeatureGates::NAMES.iter().map(|name| format!("{name}=true,")).collect::<String>().parse().unwrap();
            let (kind, resource) = resource(variant, &clusters[cluster]);
            let mut ray = states.iter().cycle();
            world.put(kind, resource);
            for (edit, seconds) in steps {
                if let Some((resource, part, edits)) = edit {
                    mangle(&mut world, resource, part, &edits);
                }
                run(&mut ray, &mut world);
                world.start_pods();
                world.wait(seconds);
            }
            if world.all(kind).iter().all(|it| it.meta.name != NAME) {
                return;
            }
            world.patch(kind, NAME, json!({"metadata": {"deletionTimestamp": world.now}}));
            for _ in 0..4 {
                run(&mut ray, &mut world);
                world.wait(3600);
            }
            assert_eq!(json::items(world.json(kind, NAME), "/metadata/finalizers"), [(); 0].map(|()| Value::Null));
        },
    );
}

fn resources(world: &World) -> Vec<(Kind, String)> {
    Kind::RESOURCES.iter().flat_map(|kind| world.all(*kind)).map(|it| (it.kind, it.meta.name.clone())).collect()
}

/// Changes the spec, the status, the options or the record of any resource.
fn mangle(world: &mut World, resource: Index, part: u8, edits: &[JsonEdit]) {
    let all = resources(world);
    let Some((kind, name)) = (!all.is_empty()).then(|| resource.get(&all).clone()) else { return };
    let mut resource = world.json(kind, &name).clone();
    match (part, world.record(kind, &name)) {
        (0, Some(mut record)) => {
            edits[0].apply(&mut record);
            return world.set_record(kind, &name, Some(&record));
        }
        (1, _) => edits[0].apply(&mut resource["metadata"]["annotations"]),
        (2, _) => edits[0].apply(&mut resource["status"]),
        _ => {
            edits.iter().for_each(|edit| edit.apply(&mut resource["spec"]));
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
fn run(ray: &mut Cycle<Iter<RayState>>, world: &mut World) {
    for (kind, name) in resources(world) {
        for _ in 0..5 {
            if !resources(world).contains(&(kind, name.clone())) {
                break;
            }
            let mut plan = world.plan(kind, &name);
            judge(world, kind, &name, &plan);
            for question in &plan.questions {
                let answered =
                    question.query.clone().map(|query| (query.clone(), answer(ray.next().unwrap(), &query, world.now)));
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

/// Decides the answer to one question, whichever it is.
#[derive(Debug)]
struct RayState {
    /// 0 refuses any call, and 1 or 2 does not know the job.
    fault: u8,
    session: &'static str,
    status: JobStatus,
    times: [Index; 2],
    exit_code: Option<i32>,
    /// Whether Ray is busy, or a token is found.
    flag: bool,
    capacity: Option<f64>,
}

fn ray_state() -> impl Strategy<Value = RayState> {
    let status = select(&[JobStatus::Running, JobStatus::Running, JobStatus::Failed, JobStatus::Succeeded]);
    let (exit_code, capacity) = (select(&[None, Some(1), Some(i32::MIN)]), select(&[None, Some(50.0), Some(-1e300)]));
    (0..8_u8, select(&["a", "a", "a", "b"]), status, any::<[Index; 2]>(), exit_code, any::<bool>(), capacity).prop_map(
        |(fault, session, status, times, exit_code, flag, capacity)| RayState {
            fault,
            session,
            status,
            times,
            exit_code,
            flag,
            capacity,
        },
    )
}

fn answer(ray: &RayState, query: &Query, now: Timestamp) -> Answer {
    let Request::Ray(request) = &query.request else {
        return Answer::Kubernetes(if ray.flag { Found::Token(Token::new("t"), 0) } else { Found::Nothing });
    };
    let [start, end] = ray.times.map(|it| *it.get(&[None, Some(now), Some(now), Some(Timestamp::MAX)]));
    let session = ray.session.to_string();
    Answer::Ray(Ok(match &request.call {
        _ if ray.fault == 0 => return Answer::Ray(Err(RayError::Refused { status: 400, message: "no".into() })),
        RayCall::Job { .. } if ray.fault <= 2 => RayReply::NoJob { session },
        RayCall::Job { .. } => RayReply::Job(JobInfo {
            status: ray.status,
            start_time: start,
            end_time: end,
            exit_code: ray.exit_code,
            ..JobInfo::default()
        }),
        RayCall::Session => RayReply::Session(session),
        RayCall::LogTail { .. } => RayReply::Text("é\n".repeat(1000)),
        RayCall::IdleNodes => RayReply::IdleNodes(Vec::new()),
        RayCall::Activity => RayReply::Activity(Activity { busy: ray.flag, last_active: end }),
        RayCall::ServeStatus => RayReply::Serve(ServeStatus {
            applications: [("a".into(), ApplicationStatus { status: "RUNNING".into(), ..Default::default() })].into(),
            target_capacity: ray.capacity,
        }),
        _ => RayReply::Done,
    }))
}
