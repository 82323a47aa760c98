//! A backup of a test's namespace, and its restore as Velero does it.

use serde_json::{Value, json};

use crate::api::Kind;
use crate::json::Json;
use crate::test::Test;

const ROLE: Kind = Kind { api_version: "rbac.authorization.k8s.io/v1", name: "Role" };
const ROLE_BINDING: Kind = Kind { api_version: "rbac.authorization.k8s.io/v1", name: "RoleBinding" };
/// In Velero's order.
const KINDS: [Kind; 11] = [
    Kind::SERVICE_ACCOUNT,
    Kind::SECRET,
    Kind::POD,
    Kind::SERVICE,
    Kind::JOB,
    Kind::RAY_CLUSTER,
    Kind::RAY_CRON_JOB,
    Kind::RAY_JOB,
    Kind::RAY_SERVICE,
    ROLE_BINDING,
    ROLE,
];

pub struct Backup<'t> {
    test: &'t Test,
    objects: Vec<(Kind, Value)>,
}

impl<'t> Backup<'t> {
    /// Of Ray's resources and all that they own.
    pub fn take(test: &'t Test) -> Self {
        let objects = KINDS.into_iter().flat_map(|kind| test.list(kind).into_iter().map(move |object| (kind, object)));
        let is_rays = |(kind, object): &(Kind, Value)| {
            Kind::RAY_KINDS.contains(kind) || !object.items("/metadata/ownerReferences").is_empty()
        };
        Self { test, objects: objects.filter(is_rays).collect() }
    }

    /// Destroys the originals behind the operator's back, and restores them under its eyes.
    pub fn restore(&self) {
        let test = self.test;
        test.operator().kill();
        for (kind, object) in self.objects.iter().rev() {
            let original = test.resource(*kind, object.name());
            // Garbage collection may have been quicker.
            _ = original.try_merge(json!({"metadata": {"finalizers": null}}));
            _ = test.request(
                "DELETE",
                &original.path(),
                &json!({"gracePeriodSeconds": 1, "propagationPolicy": "Background"}),
            );
        }
        self.objects.iter().for_each(|(kind, object)| test.resource(*kind, object.name()).wait_gone());
        test.operator().start();
        for (kind, object) in self.objects.iter().filter(|(_, object)| !is_complete(object)) {
            let created = test.request("POST", &kind.collection(test.namespace()), &restored(*kind, object));
            // Velero leaves alone what exists, such as a Role that the operator has made again.
            assert!(created.as_ref().err().is_none_or(|error| error.code == 409), "{created:?}");
        }
    }

    /// The restored objects that exist with no owner, and had one.
    pub fn orphans(&self) -> Vec<String> {
        let children = self.objects.iter().filter(|(_, object)| !object.items("/metadata/ownerReferences").is_empty());
        let children = children.map(|(kind, object)| self.test.resource(*kind, object.name()));
        let is_orphan = |now: Value| now.items("/metadata/ownerReferences").is_empty();
        children.filter(|child| child.try_get().is_some_and(is_orphan)).map(|child| child.to_string()).collect()
    }
}

fn is_complete(object: &Value) -> bool {
    matches!(object.text("/status/phase"), "Succeeded" | "Failed") || !object.text("/status/completionTime").is_empty()
}

fn restored(kind: Kind, object: &Value) -> Value {
    let (mut copy, old) = (object.clone(), &object["metadata"]);
    copy["metadata"] = json!({"name": old["name"], "labels": old["labels"], "annotations": old["annotations"], "finalizers": old["finalizers"]});
    copy["metadata"]["labels"]["velero.io/restore-name"] = "nightly".into();
    (copy["apiVersion"], copy["kind"]) = (kind.api_version.into(), kind.name.into());
    let job_uid = ["controller-uid", "batch.kubernetes.io/controller-uid"];
    let dropped: &[(&str, &[&str])] = match kind {
        Kind::POD => &[("/spec", &["nodeName"])],
        Kind::SERVICE if object.text("/spec/clusterIP") != "None" => &[("/spec", &["clusterIP", "clusterIPs"])],
        Kind::JOB => &[("/spec", &["selector"]), ("/spec/template/metadata/labels", &job_uid)],
        _ => &[],
    };
    for (path, fields) in dropped.iter().chain(&[("", &["status"][..])]) {
        let place = copy.pointer_mut(path).and_then(Value::as_object_mut).expect("every such object has that part");
        place.retain(|field, _| !fields.contains(&field.as_str()));
    }
    copy
}
