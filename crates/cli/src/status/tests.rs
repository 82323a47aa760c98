//! The screens, on objects that were recorded from real failures on the local cluster.
//!
//! A recording is `kubectl get rayjobs,rayclusters,jobs,pods,events -o json` for one job, less templates and annotations,
//! and the time.

use rayward_core::json;

use super::*;
use crate::text::{is_control, render};

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn recording(name: &str) -> Value {
    serde_json::from_str(&read(&format!("recordings/{name}.json"))).unwrap()
}

fn snapshot(recording: &Value) -> Snapshot {
    let mut snapshot = Snapshot::at(json::text(recording, "/now").parse().unwrap());
    for object in json::items(recording, "/items").iter().cloned() {
        let kind = match json::text(&object, "/kind") {
            "RayJob" => Kind::RayJob,
            "RayCluster" => Kind::RayCluster,
            "Pod" => Kind::Pod,
            _ => {
                snapshot.events.push(object);
                continue;
            }
        };
        Item::new(kind, object).into_iter().for_each(|item| snapshot.add(item));
    }
    snapshot
}

fn summary(snapshot: &Snapshot) -> Summary {
    rows(Scene { snapshot, hints: &Hints::default() }, Some(Kind::RayJob), &Default::default()).remove(0)
}

fn screen(recording: &Value, columns: Option<usize>) -> String {
    let snapshot = snapshot(recording);
    render(&view::screen(&summary(&snapshot), snapshot.now, columns), false)
}

const FAILURES: [(&str, &str, &str); 6] = [
    ("image", "The image cannot be pulled", "localhost:1/ray:2.55.O"),
    ("capacity", "No node has room", "nvidia.com/gpu=8"),
    ("quota", "The namespace's quota is used up", "limits.cpu=8"),
    ("oom", "A container ran out of memory", "limit of 100Mi"),
    ("evicted", "A pod was evicted for filling its disk", "scratch"),
    ("typo", "The command or its file was not found", "pyhton"),
];

#[test]
fn each_failure_is_named_first_with_its_particulars_and_a_next_step() {
    for (name, headline, particular) in FAILURES {
        let (summary, screen) = (summary(&snapshot(&recording(name))), screen(&recording(name), None));
        let [finding] = &summary.findings[..] else { panic!("not one finding in\n{screen}") };
        assert!(finding.headline == headline && !finding.advice.is_empty() && screen.contains(particular), "{screen}");
        assert!(summary.health.is_troubled() && !screen.contains("preemption"), "{screen}");
    }
}

#[test]
fn the_manual_shows_these_very_screens() {
    let screens = ["image", "oom", "evicted", "typo"].map(|name| screen(&recording(name), None));
    let manual = read("../../docs/troubleshooting.md") + &read("../../docs/cli.md");
    let missing: Vec<_> = screens.into_iter().filter(|screen| !manual.contains(screen)).collect();
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}

#[test]
fn pods_tell_the_cause_when_the_operator_does_not() {
    for (name, headline, _) in [FAILURES[0], FAILURES[1]] {
        let mut recording = recording(name);
        for object in json::array_at(&mut recording, &["items"]).iter_mut().filter(|it| it["kind"] != "Pod") {
            json::object_at(object, &["status"]).retain(|field, _| field != "conditions" && field != "message");
        }
        assert_eq!(summary(&snapshot(&recording)).findings[0].headline, headline);
    }
}

#[test]
fn a_head_that_cannot_start_gets_only_advice_that_fits() {
    let crash = |words: &str| {
        let exit = json!({"reason": "Error", "exitCode": 2, "message": words});
        let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        json!({"containerStatuses": [{"name": "ray", "state": state, "lastState": {"terminated": exit}}]})
    };
    let claim = "0/2 nodes are available: persistentvolumeclaim \"corpus\" not found.";
    let claim = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": claim});
    let mount = "MountVolume.SetUp failed for volume \"data\" : code = DeadlineExceeded\nOutput: no route";
    for (status, words, has_advice) in [
        (crash("Error: '0.5' is not a valid integer."), ["A container has crashed", "not a valid integer"], true),
        (crash("bash: ray: command not found"), ["`ray` is not in this image", "rayproject/ray"], true),
        (json!({"conditions": [claim]}), ["A PersistentVolumeClaim is missing", "corpus"], true),
        (json!({"phase": "Pending"}), ["A volume cannot be mounted", "Output: no route"], false),
    ] {
        let mut recording = recording("image");
        let items = json::array_at(&mut recording, &["items"]);
        let head = items.iter_mut().find(|it| it["metadata"]["labels"]["ray.io/node-type"] == "head").unwrap();
        head["status"] = status;
        let about = json!({"uid": head["metadata"]["uid"]});
        items.retain(|it| it["kind"] != "Event" && it["metadata"]["labels"]["ray.io/node-type"] != "worker");
        items.push(json!({
            "type": "Warning", "reason": "FailedMount", "message": mount, "involvedObject": about,
            "lastTimestamp": "2026-01-01T00:00:00Z",
        }));
        let screen = screen(&recording, None);
        assert!(words.iter().all(|it| screen.contains(it)) && screen.contains('→') == has_advice, "{screen}");
        assert!(has_advice || !screen.contains("image pull"), "{screen}");
    }
}

#[test]
fn a_job_on_a_suspended_cluster_is_blocked() {
    let mut recording = recording("image");
    let items = json::array_at(&mut recording, &["items"]);
    items.retain(|it| it["kind"] != "Pod");
    items.iter_mut().find(|it| it["kind"] == "RayCluster").unwrap()["spec"]["suspend"] = true.into();
    let Summary { state, findings, .. } = summary(&snapshot(&recording));
    assert_eq!((&*state, &*findings[0].headline), ("Blocked", "Its cluster is suspended"));
    assert!(findings[0].advice.contains("kubectl patch raycluster"));
}

#[test]
fn an_evicted_head_is_told_without_the_fields_that_kuberays_crd_drops() {
    let mut recording = recording("evicted");
    for object in json::array_at(&mut recording, &["items"]).iter_mut().filter(|it| it["kind"] != "Pod") {
        let is_added = |field: &str| matches!(field, "conditions" | "attempts" | "lastTermination");
        json::object_at(object, &["status"]).retain(|field, _| !is_added(field));
    }
    let job = json::array_at(&mut recording, &["items"]).iter_mut().find(|it| it["kind"] == "RayJob").unwrap();
    let loss = json::text(job, "/status/message").split(';').next();
    let record = json!({"v": 1, "uid": job["metadata"]["uid"], "attempt": {"loss": {"message": loss}}}).to_string();
    job["status"] =
        Item::new(Kind::RayJob, job.clone()).unwrap().object.status_with(job["status"].clone(), Some(&record));
    let Summary { state, findings, .. } = summary(&snapshot(&recording));
    assert_eq!((&*state, findings.len(), &*findings[0].headline), ("Restarting", 1, FAILURES[4].1));
}

#[test]
fn an_ended_job_mentions_its_cluster_unless_that_is_about_to_go() {
    for (ttl, ending) in [(None, "is still up"), (Some(30), "after 2m7s"), (Some(3600), "goes in 1h")] {
        let mut recording = recording("evicted");
        let now = recording["now"].clone();
        let job = json::array_at(&mut recording, &["items"]).iter_mut().find(|it| it["kind"] == "RayJob").unwrap();
        (job["status"]["jobDeploymentStatus"], job["status"]["endTime"]) = ("Failed".into(), now);
        job["spec"] = json!({"shutdownAfterJobFinishes": ttl.is_some(), "ttlSecondsAfterFinished": ttl});
        let detail = summary(&snapshot(&recording)).detail;
        assert!(detail.ends_with(ending), "{detail}");
    }
}

#[test]
fn a_submitter_is_complete_as_soon_as_it_exits_with_zero() {
    for (code, health) in [(0, summary::Health::Done), (1, summary::Health::Failed)] {
        let ended = json!({"name": "submit", "state": {"terminated": {"exitCode": code}}});
        let pod = json!({
            "metadata": {"name": "a", "namespace": "b", "uid": "c", "creationTimestamp": "2026-01-01T00:00:00Z"},
            "spec": {"restartPolicy": "Never", "containers": [{"name": "submit"}]},
            "status": {"phase": "Running", "containerStatuses": [ended]},
        });
        let pod = Item::new(Kind::SubmitterPod, pod).unwrap();
        let scene = Scene { snapshot: &Snapshot::default(), hints: &Hints::default() };
        assert_eq!(cluster::pod_nodes(scene, &[pod.ray_pod().unwrap()])[0].health, health);
    }
}

#[test]
fn a_job_that_no_operator_has_seen_says_so() {
    let mut recording = recording("image");
    let items = json::array_at(&mut recording, &["items"]);
    items.retain(|it| it["kind"] == "RayJob");
    items[0]["status"] = Value::Null;
    recording["now"] = "2100-01-01T00:00:00Z".into();
    assert!(screen(&recording, None).contains("The operator is not acting"));
}

#[test]
fn no_control_code_in_a_log_a_status_or_an_event_reaches_the_screen() {
    fn poison(key: &str, value: &mut Value) {
        match value {
            Value::String(text) if matches!(key, "message" | "reason" | "logTail" | "outcome" | "nodeName") => {
                text.insert_str(0, "\x1b[2J\x1b]52;c;eA==\x07\u{9b}1m\r\x08\u{202e}¿");
            }
            Value::Array(items) => items.iter_mut().for_each(|item| poison(key, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| poison(key, field)),
            _ => {}
        }
    }
    for (name, ..) in FAILURES {
        let mut recording = recording(name);
        poison("", &mut recording);
        let snapshot = snapshot(&recording);
        let table = render(&view::table(&[summary(&snapshot)], snapshot.now, true, Some(1)), false);
        let data = [Format::Json, Format::Yaml].map(|format| format.render(&summary(&snapshot)).unwrap()).concat();
        let screens = screen(&recording, None) + &screen(&recording, Some(1));
        assert!(screens.contains('¿'), "{screens}");
        assert!(!(screens + &table + &data).contains(|it| it != '\n' && is_control(it)), "{name}");
    }
}

#[test]
fn an_empty_cluster_selector_is_none() {
    let mut edited = recording("image");
    let job = json::array_at(&mut edited, &["items"]).iter_mut().find(|it| it["kind"] == "RayJob").unwrap();
    job["spec"]["clusterSelector"] = json!({});
    assert_eq!(screen(&edited, None), screen(&recording("image"), None));
}

#[test]
fn the_timeline_has_no_gap_and_no_overlap() {
    for (name, ..) in FAILURES {
        let Summary { timeline, created, .. } = summary(&snapshot(&recording(name)));
        assert_eq!(timeline[0].start, created, "{name}");
        assert!(timeline.windows(2).all(|pair| pair[0].end == pair[1].start), "{name}: {timeline:?}");
    }
}

#[test]
fn the_exception_comes_first_and_its_advice_stays() {
    let said = "Job entrypoint command failed with exit code 1, last available logs:\nshutting down";
    for (exception, advice) in [("ValueError: bad size", "Read its log"), ("ModuleNotFoundError: no x", "spelling")] {
        let mut recording = recording("typo");
        let job = json::array_at(&mut recording, &["items"]).iter_mut().find(|it| it["kind"] == "RayJob").unwrap();
        job["status"]["message"] = format!("{exception}\n{said}").into();
        json::object_at(job, &["status"]).remove("attempts");
        let (screen, snapshot) = (screen(&recording, None), snapshot(&recording));
        assert_eq!(screen.lines().nth(2).unwrap(), format!("┃ {exception}"), "{screen}");
        assert!(
            ["Failed with exit code 1", advice, "  shutting down"].iter().all(|it| screen.contains(it)),
            "{screen}"
        );
        assert!(render(&view::table(&[summary(&snapshot)], snapshot.now, false, None), false).contains(exception));
    }
}

#[test]
fn a_stall_comes_first_under_either_crds_and_not_once_the_job_has_ended() {
    let mut recording = recording("typo");
    let message = "task train asks for 8 GPU, but no group offers any GPU";
    let stall = json!({"reason": "ImpossibleDemand", "message": message, "since": recording["now"]});
    let mut screen_in = |state: &str, job_status: &str| {
        let job = json::array_at(&mut recording, &["items"]).iter_mut().find(|it| it["kind"] == "RayJob").unwrap();
        let record = json!({"v": 1, "uid": job["metadata"]["uid"], "attempt": {"start": {"stall": stall}}});
        let record = json!({
            "type": rayward_core::keys::RECORD, "status": "True", "reason": "Stored", "message": record.to_string(),
            "lastTransitionTime": stall["since"],
        });
        job["status"] = json!({
            "jobDeploymentStatus": state, "jobStatus": job_status, "message": format!("stalled: {message}"),
            "rayClusterName": job["status"]["rayClusterName"], "rayClusterStatus": {"conditions": [record]},
        });
        screen(&recording, None)
    };
    let stalled = screen_in("Running", "RUNNING");
    assert!(stalled.contains("Stalled for 0s") && stalled.contains("add a worker group"), "{stalled}");
    assert_eq!(stalled.matches(message).count(), 1, "{stalled}");
    assert!(!screen_in("Complete", "SUCCEEDED").contains("Stalled"));
}
