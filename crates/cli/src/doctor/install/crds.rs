//! Whose CRDs are installed. Neither project writes its version into them, so their fields tell.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rayward_api::crd;
use rayward_core::json;
use serde_json::{Value, json};

use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, Report, Subject};
use crate::doctor::source::{Source, Unread};
use crate::words;

const TOPIC: &str = "CRDs";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// Everybody who can log in may read this.
const PUBLISHED: &str = "/openapi/v3/apis/ray.io/v1";
const APPLY: &str = "rayward crds | kubectl apply --server-side --force-conflicts -f -";
/// Kubernetes' own types, whose fields vary with its release.
const EMBEDDED: [&str; 14] = [
    "metadata",
    "template",
    "submitterPodTemplate",
    "headService",
    "serveService",
    "env",
    "envFrom",
    "volumeMounts",
    "securityContext",
    "resources",
    "valueFrom",
    "ingressRules",
    "egressRules",
    "tls",
];
const ADDED_TO_SPEC: [&str; 2] = [".idleTerminationOptions", ".idleSuspend"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Missing,
    Older,
    Newer,
    KubeRay,
    OtherRayward,
    Rayward,
}

pub async fn check(source: &impl Source, is_hand_back: bool, report: &mut Report) {
    static KNOWN: LazyLock<Vec<(Value, Value)>> =
        LazyLock::new(|| crd::all().into_iter().zip(crd::all_without_added_status()).collect());
    let (mut published, mut origins) = (None, Vec::new());
    for (ours, kuberays) in KNOWN.iter() {
        let kind = json::text(ours, "/spec/names/kind");
        let installed = match source.read(&format!("{CRDS}/{}", json::text(ours, "/metadata/name"))).await {
            Err(Unread::Forbidden) => {
                report.could_not(TOPIC, "their stored versions: get on customresourcedefinitions is denied");
                if published.is_none() {
                    published = Some(source.read(PUBLISHED).await);
                }
                published.iter().flatten().find_map(|all| from_published(all, kind)).ok_or_else(|| {
                    published.iter().find_map(|read| read.as_ref().err().cloned()).unwrap_or(Unread::Absent)
                })
            }
            installed => installed,
        };
        if let Err(why @ (Unread::Forbidden | Unread::Failed(_))) = &installed {
            report.could_not(TOPIC, format!("{kind}: {why}"));
            continue;
        }
        let (origin, findings) = judge(installed.as_ref().ok(), ours, kuberays);
        // KubeRay works under our CRDs too, so only errors matter for a hand-back.
        report.findings.extend(findings.into_iter().filter(|it| !is_hand_back || it.severity == Error));
        origins.push((origin, kind.to_owned()));
    }
    origins.sort();
    for group in origins.chunk_by(|one, other| one.0 == other.0) {
        let kinds = words::some(group.iter().map(|(_, kind)| kind));
        report.did(TOPIC, format!("{kinds}: {}", group[0].0.describe()));
    }
}

/// As much of a CRD as the API server's OpenAPI document shows.
fn from_published(document: &Value, kind: &str) -> Option<Value> {
    let schema = document["components"]["schemas"].get(format!("io.ray.v1.{kind}"))?;
    let v1 =
        json!({"name": "v1", "served": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    Some(json!({"spec": {"versions": [v1]}}))
}

/// `kuberays` is our CRD without the status fields that we add.
pub fn judge(installed: Option<&Value>, ours: &Value, kuberays: &Value) -> (Origin, Vec<Finding>) {
    let subject = || Subject::new("CRD", "", json::text(ours, "/metadata/name"));
    let Some(installed) = installed else {
        let is_optional = ours["spec"]["names"]["kind"] == "RayCronJob";
        let finding = if is_optional { Note } else { Error }.on(subject(), "crd", "it is not installed");
        return (Origin::Missing, vec![finding.remedy(APPLY)]);
    };
    let Some(v1) = v1(installed).filter(|v1| v1["served"] == true && !v1["subresources"]["status"].is_null()) else {
        let finding =
            Error.on(subject(), "crd", "it does not serve ray.io/v1 with a status, so nothing of its kind runs");
        return (Origin::Older, vec![finding.remedy(APPLY)]);
    };
    let (has, all, mut shared) = (fields(Some(v1)), fields(self::v1(ours)), fields(self::v1(kuberays)));
    shared.retain(|field| !ADDED_TO_SPEC.iter().any(|added| field.contains(added)));
    let (lacks, unknown) = (outermost(&shared, &has), outermost(&has, &all));
    let is_rayward =
        has.iter().any(|field| field.starts_with("status.") && all.contains(field) && !shared.contains(field));
    let mut findings = Vec::new();
    let origin = match (lacks.is_empty(), unknown.is_empty()) {
        (false, _) => {
            // The operator keeps its progress in the status. If a field is pruned, it may repeat an action.
            let severity = if lacks.iter().any(|field| field.starts_with("status")) { Error } else { Warning };
            let message = format!("it is older than KubeRay 1.7.0's, and drops {}", words::some(&lacks));
            findings.push(severity.on(subject(), "crd", message).remedy(APPLY));
            Origin::Older
        }
        (_, false) => {
            let message = format!("it has fields that this Rayward does not act on: {}", words::some(&unknown));
            findings.push(Warning.on(subject(), "crd", message).remedy("keep this CRD: ours would drop their values"));
            Origin::Newer
        }
        _ if has == all => Origin::Rayward,
        _ if is_rayward => {
            let message = format!("it is of an earlier Rayward, and drops {}", words::some(outermost(&all, &has)));
            findings.push(Note.on(subject(), "crd", message).remedy(APPLY));
            Origin::OtherRayward
        }
        _ => Origin::KubeRay,
    };
    findings.extend(storage(installed, ours, subject()));
    (origin, findings)
}

fn storage(installed: &Value, ours: &Value, crd: Subject) -> Option<Finding> {
    let name = json::text(ours, "/metadata/name");
    if installed["spec"]["conversion"]["strategy"] == "Webhook" {
        let remedy = format!(r#"kubectl patch crd {name} --type=merge -p '{{"spec":{{"conversion":null}}}}'"#);
        return Some(
            Error.on(crd, "crd", "it calls a conversion webhook, which Rayward does not serve").remedy(remedy),
        );
    }
    let stored = json::items(installed, "/status/storedVersions").iter().filter_map(Value::as_str);
    let old: Vec<&str> = stored.filter(|version| *version != "v1").collect();
    let is_kept = |old: &&str| json::items(ours, "/spec/versions").iter().any(|version| version["name"] == *old);
    let (severity, effect) = match old.iter().all(is_kept) {
        true => (Note, "Rayward reads them, and its CRD keeps that version"),
        false => (Warning, "Rayward's CRD lacks that version, so the API server would refuse it"),
    };
    let message = format!("objects may still be stored as {}. {effect}", words::some(&old));
    let remedy = format!(
        "kubectl get {name} -A -o json | kubectl replace -f - && kubectl patch crd {name} --subresource=status \
         --type=merge -p '{{\"status\":{{\"storedVersions\":[\"v1\"]}}}}'"
    );
    (!old.is_empty()).then(|| severity.on(crd, "crd", message).remedy(remedy))
}

fn v1(crd: &Value) -> Option<&Value> {
    json::items(crd, "/spec/versions").iter().find(|version| version["name"] == "v1")
}

fn fields(version: Option<&Value>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for part in ["spec", "status"] {
        collect(&version.unwrap_or(&Value::Null)["schema"]["openAPIV3Schema"]["properties"][part], part, &mut found);
    }
    found
}

fn collect(schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        if !EMBEDDED.contains(&name.as_str()) {
            collect(field, &path, found);
        }
        found.insert(path);
    }
    for inner in ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)) {
        collect(inner, path, found);
    }
}

/// The fields that only `these` has, without those inside them.
fn outermost<'a>(these: &'a BTreeSet<String>, those: &BTreeSet<String>) -> Vec<&'a str> {
    let is_outermost =
        |field: &&str| field.rsplit_once('.').is_none_or(|(up, _)| !these.contains(up) || those.contains(up));
    these.iter().filter(|field| !those.contains(*field)).map(String::as_str).filter(is_outermost).collect()
}

impl Origin {
    fn describe(self) -> &'static str {
        match self {
            Origin::Missing => "not installed",
            Origin::Older => "older than KubeRay 1.7.0's",
            Origin::Newer => "newer than this Rayward",
            Origin::KubeRay => "KubeRay 1.7.0's. Rayward runs under these, without its added fields",
            Origin::OtherRayward => "an earlier Rayward's",
            Origin::Rayward => "Rayward's",
        }
    }
}
