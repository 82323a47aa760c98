use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::options::Options;
use crate::pass::record;
use crate::properties::{for_all, json_edit, text_edit};
use crate::{Kind, Meta, Object, json, keys};

#[test]
fn a_mangled_option_is_either_taken_or_reported_and_harms_no_other() {
    let valid = [
        ("rayward/paused", "true"),
        ("rayward/on-head-loss", "Fail"),
        ("rayward/retry-delay", "1h30m"),
        ("rayward/no-retry-exit-codes", "2, -9"),
        ("rayward/log-tail-lines", "100"),
        ("rayward/retention", "None"),
        ("rayward/max-unavailable", "25%"),
        ("rayward/failed-jobs-history-limit", "3"),
    ];
    let defaults: BTreeMap<String, String> =
        valid.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    let (usual, _) = Options::read(&defaults, &BTreeMap::new());
    for_all(3000, (select(valid.to_vec()), text_edit(), any::<usize>()), |((key, value), edit, replicas)| {
        let own = BTreeMap::from([(key.to_owned(), edit.text(value))]);
        match Options::read(&defaults, &own) {
            (options, problems) if problems.is_empty() => {
                assert!(options.max_unavailable.of(replicas) > 0);
                let restored = BTreeMap::from([(key.to_owned(), value.to_owned())]);
                assert_eq!(Options::read(&defaults.clone().into_iter().chain(own).collect(), &restored).0, usual);
            }
            (options, problems) => {
                let limit = usual.failed_jobs_history_limit.filter(|_| !key.ends_with("history-limit"));
                assert_eq!(options, Options { failed_jobs_history_limit: limit, ..usual.clone() });
                assert!(problems.len() == 1 && problems[0].contains(key) && problems[0].len() < 1000, "{problems:?}");
            }
        }
    });
}

#[test]
fn a_record_is_read_back_by_its_own_resource_only() {
    for_all(2000, (json_edit(), text_edit()), |(change, edit)| {
        let mut written = json!({"attempt": {"cluster": "a", "starts": [1, 2]}, "done": true});
        change.apply(&mut written["attempt"]);
        let mut meta = Meta { uid: "0123-4567".into(), ..Meta::default() };
        let text = record::encode(&meta, &written);
        meta.record = Some(text.as_str().into());
        assert_eq!(record::read::<Value>(&meta), Some(written));

        meta.uid = "another".into();
        meta.record = Some(edit.text(&text).into());
        assert_eq!(record::read::<Value>(&meta), None);
    });
}

#[test]
fn a_pods_record_agrees_with_its_json_and_stays_small() {
    let time = "2026-01-01T00:00:00Z";
    let ended = json!({"terminated": {"reason": "Error", "message": "why", "exitCode": 1, "finishedAt": time}});
    let labels = json!({keys::CLUSTER: "c", keys::NODE_TYPE: "head", keys::REPLICA_INDEX: "1", keys::SERVE: "true"});
    let pod = json!({
        "metadata": {"name": "p", "resourceVersion": "7", "creationTimestamp": time, "labels": labels},
        "spec": {"restartPolicy": "Always", "containers": [{"name": "ray"}, {"name": keys::SUBMITTER_CONTAINER}]},
        "status": {
            "phase": "Running", "podIP": "10.0.0.1", "reason": "", "message": "",
            "conditions": [
                {"type": "Ready", "status": "True"},
                {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": "m"},
            ],
            "containerStatuses": [
                {"name": "ray", "restartCount": 2, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended},
                {"name": keys::SUBMITTER_CONTAINER, "state": {"running": {"startedAt": time}}},
            ],
        },
    });
    for_all(3000, (text_edit(), vec(json_edit(), 1..4)), |(edit, edits)| {
        let _ = Object::decode(Kind::Pod, &edit.text(&pod.to_string()));
        let mut mangled = pod.clone();
        edits.iter().for_each(|edit| edit.apply(&mut mangled));
        // serde also takes a list for a struct, which the API server never sends.
        let is_plausible = ["/metadata", "/status"].iter().all(|it| mangled.pointer(it).is_some_and(Value::is_object));
        let Some(object) = Object::decode(Kind::Pod, &mangled.to_string()).ok().filter(|_| is_plausible) else {
            return;
        };
        let record = object.pod().unwrap();
        assert_eq!(object.meta.name, json::text(&mangled, "/metadata/name"));
        assert_eq!(&*record.cluster, json::text(&mangled, "/metadata/labels/ray.io~1cluster"));
        assert_eq!(record.ip, json::text(&mangled, "/status/podIP").parse().ok());
        let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        assert_eq!(record.ready, json::items(&mangled, "/status/conditions").iter().any(is_ready));
        assert!(record.trouble.iter().chain(&record.disruption).all(|cause| cause.message.len() <= 1024));
    });
}
