//! Shows that the new operator reads what the earlier one stored.
//!
//! It passes over what it cannot read, so an annotation that merely stays proves nothing. Each check here makes it
//! write a record back, or act in a way that needs the annotation.

use std::collections::{BTreeMap, BTreeSet};

use rayward_api::{RayClusterStatus, RayCronJobStatus, RayJobStatus, RayServiceStatus, decode};
use rayward_testkit::*;

/// Somebody sets this on the service's cluster before the upgrade.
pub const HAND_TUNED: &str = "/spec/workerGroupSpecs/0/maxReplicas";

const PREFIX: &str = "state.rayward/";
const RECORD: &str = "state.rayward/record";

/// By the object's kind and name, and the key without its prefix.
type Annotations = BTreeMap<(&'static str, String, String), Value>;

/// The paths of the values in `stored` that `read` lacks or has otherwise.
pub fn lost(stored: &Value, read: &Value) -> Vec<String> {
    let below = |step: String, stored, read| lost(stored, read).into_iter().map(move |rest| format!("/{step}{rest}"));
    match stored {
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| below(key.clone(), it, &read[key])).collect(),
        Value::Array(items) => {
            items.iter().zip(0..).flat_map(|(it, at)| below(at.to_string(), it, &read[at])).collect()
        }
        _ => Vec::from_iter((stored != read).then(String::new)),
    }
}

/// Every status so far passes through today's types, from which the CRDs are made too.
pub fn expect_statuses_read_whole(histories: &[History]) {
    for history in histories {
        let mut changes = history.changes();
        changes.retain(|change| change.object["status"].is_object());
        assert!(!changes.is_empty(), "a kind has had no status");
        for Change { object, .. } in changes {
            let status = &object["status"];
            let text = status.to_string();
            let read = match object.text("/kind") {
                "RayCluster" => decode::<RayClusterStatus>(&text, "status").map(|it| json!(it)),
                "RayJob" => decode::<RayJobStatus>(&text, "status").map(|it| json!(it)),
                "RayService" => decode::<RayServiceStatus>(&text, "status").map(|it| json!(it)),
                _ => decode::<RayCronJobStatus>(&text, "status").map(|it| json!(it)),
            };
            let read = read.unwrap_or_else(|error| panic!("{error}, in {status}"));
            assert_eq!(lost(status, &read), [""; 0], "of {}: {status}", object.name());
        }
    }
}

/// All but those of the cron job's jobs, which move on.
pub fn annotations(t: &Test) -> Annotations {
    let mut found = Annotations::new();
    for kind in Kind::RAY_KINDS.into_iter().chain([Kind::POD, Kind::JOB, Kind::SERVICE]) {
        for object in t.select(kind, "!ray.io/cronjob-name") {
            for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
                let place = key.strip_prefix(PREFIX).map(|key| (kind.name, object.name().to_owned(), key.to_owned()));
                found.extend(place.map(|place| (place, value.clone())));
            }
        }
    }
    found
}

pub fn expect_annotations_kept(t: &Test, before: &Annotations) {
    let keys: BTreeSet<_> = before.keys().map(|(_, _, key)| key.as_str()).collect();
    assert_eq!(keys, ["hash", "keys", "record", "script", "start", "template-hash", "tuning"].into());
    let now = annotations(t);
    // A release may want more of a Service, which it then updates in place.
    for (place, value) in before.iter().filter(|((kind, _, key), _)| (*kind, key.as_str()) != ("Service", "hash")) {
        if place.2 == "record" {
            expect_record_moved_whole(t, place.0, &place.1, parse(value.text("")));
        } else {
            assert_eq!(now.get(place), Some(value), "{place:?}");
        }
    }
}

fn parse(record: &str) -> Value {
    record.parse().expect("a record is JSON")
}

/// The new operator writes it to the status from its own types. It may note more, and has a Secret for a configuration.
fn expect_record_moved_whole(t: &Test, kind: &str, name: &str, mut stored: Value) {
    let resource = t.resource(Kind::RAY_KINDS.into_iter().find(|it| it.name == kind).expect("a resource"), name);
    let written = resource.wait_for_record();
    for (cluster, entry) in stored.get_mut("clusters").and_then(Value::as_object_mut).into_iter().flatten() {
        let config = entry.as_object_mut().and_then(|entry| entry.remove("config")).expect("it has a configuration");
        let copy = format!("{cluster}-serve-config-{}", written["clusters"][cluster].text("/accepted"));
        let copy = t.resource(Kind::SECRET, &copy).wait_exists();
        assert_eq!(pod::secret_value(&copy, "serveConfigV2").as_deref(), config.as_str());
        resource.wait("has lost the annotation", |it| it.annotation(RECORD).is_empty());
    }
    assert_eq!(lost(&stored, &written), [""; 0], "{resource} had {stored}, and has {written}");
}

/// Only what differs from the stored tuning is patched into the cluster.
pub fn expect_tuning_read(service: &Resource, cluster: &Resource) {
    let (by_hand, tolerations) = (cluster.field(HAND_TUNED), json!([{"key": "spot", "operator": "Exists"}]));
    assert_ne!(by_hand, service.field("/spec/rayClusterConfig/workerGroupSpecs/0/maxReplicas"));
    service.set("/spec/rayClusterConfig/workerGroupSpecs/0/template/spec/tolerations", tolerations.clone());
    let tuned = cluster.wait_for("/spec/workerGroupSpecs/0/template/spec/tolerations", tolerations);
    assert_eq!(*tuned.at(HAND_TUNED), by_hand);
}

/// An annotation is taken off a child only if it is listed as ours.
pub fn expect_keys_read(t: &Test, cluster: &Resource) {
    let service = t.resource(Kind::SERVICE, &format!("{}-head-svc", cluster.name()));
    assert_eq!(service.get().annotation("team"), "vision");
    cluster.remove("/spec/headServiceAnnotations");
    service.wait("has lost the annotation", |it| it.annotation("team").is_empty());
}

/// A pod whose stamp cannot be read counts as current, whatever is edited.
pub fn expect_template_hashes_read(cluster: &Resource) {
    cluster.set("/spec/workerGroupSpecs/0/template/spec/containers/0/env/-", json!({"name": "EDITION", "value": "2"}));
    let edited = cluster.wait("has outdated pods", |it| it.number("/status/workerGroups/0/outdated") > 0);
    let group = edited.at("/status/workerGroups/0");
    assert_eq!((&group["outdated"], &group["outdatedFields"]), (&json!(cluster.workers().len()), &json!(["env"])));
}
