//! Writes down a namespace and its stand-in Ray. `tests/recordings/README.md` has the format.

use std::fs;

use serde_json::{Value, json};

use super::{KINDS, SCRIPT, SUBMITTER, file};
use crate::api::Kind;
use crate::json::{Json, now};
use crate::pod;
use crate::test::Test;

/// What the API server, the scheduler and the Job controller fill in.
const FILLED_IN: [&str; 22] = [
    "managedFields",
    "resourceVersion",
    "creationTimestamp",
    "generateName",
    "deletionGracePeriodSeconds",
    "nodeName",
    "dnsPolicy",
    "enableServiceLinks",
    "preemptionPolicy",
    "schedulerName",
    "serviceAccount",
    "tolerations",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "terminationGracePeriodSeconds",
    "clusterIPs",
    "ipFamilies",
    "ipFamilyPolicy",
    "nodePort",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "matchLabels",
];

impl Test {
    pub(super) fn write_recording(&self, name: &str) {
        let mut lines = vec![json!({"kind": "Recording", "namespace": self.namespace, "time": now()})];
        for kind in KINDS {
            let list = self.request("GET", &kind.collection(&self.namespace), &Value::Null).unwrap_or_default();
            let is_rays = |object: &&Value| Kind::RAY_KINDS.contains(&kind) || !object.controller().is_null();
            let objects = list.items("/items").iter().filter(is_rays).filter(|object| !pod::is_submitter(object));
            lines.extend(objects.map(|object| slim(kind, object.clone())));
        }
        for cluster in self.list(Kind::RAY_CLUSTER) {
            let config = self.ray.serve_configs(cluster.name()).pop();
            lines.extend(config.map(|config| json!({"kind": "Serve", "cluster": cluster.name(), "config": config})));
        }
        for driver in (1..=self.ray.starts()).map(|number| self.driver(number)) {
            let cluster = self.resource(Kind::RAY_CLUSTER, &driver.cluster());
            if cluster.try_get().is_some() {
                let exit = &cluster.dashboard().job(&driver.id())["driver_exit_code"];
                lines.push(json!({"kind": "Driver", "cluster": cluster.name(), "id": driver.id(), "exit": exit}));
            }
        }
        fs::write(file(name), lines.iter().map(|line| format!("{line}\n")).collect::<String>()).expect("a recording");
    }
}

fn slim(kind: Kind, mut object: Value) -> Value {
    object["kind"] = kind.name.into();
    if kind == Kind::SECRET {
        object["data"] = json!({"auth_token": "PHNlY3JldD4="});
    }
    if kind == Kind::SERVICE && object["spec"]["clusterIP"] != "None" {
        object["spec"]["clusterIP"].take();
    }
    if kind == Kind::JOB {
        object["spec"]["selector"].take();
    }
    if [Kind::POD, Kind::JOB, Kind::SERVICE, Kind::INGRESS].contains(&kind) {
        object["status"].take();
    }
    strip(&mut object);
    object
}

fn strip(value: &mut Value) {
    if [SUBMITTER, "wait-gcs-ready"].contains(&value.text("/name")) && !value.at("/args").is_null() {
        value["args"] = json!([SCRIPT]);
    }
    if let Some(script) = value.pointer_mut("/exec/command/2") {
        *script = SCRIPT.into();
    }
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() && !FILLED_IN.contains(&name.as_str()));
            fields.values_mut().for_each(strip);
        }
        Value::Array(items) => {
            items.retain(|item| !item.text("/name").starts_with("kube-api-access"));
            items.iter_mut().for_each(strip);
        }
        _ => {}
    }
}
