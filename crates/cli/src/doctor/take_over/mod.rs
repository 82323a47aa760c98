//! What Rayward would do with the resources as they are, and what KubeRay has left behind.

pub mod dormant;
mod jobs;
mod leaks;

use std::collections::BTreeMap;

use rayward_api::{ConditionStatus, DeploymentStatus};
use rayward_core::CauseKind::{InvalidSpec, UnreadableStatus};
use rayward_core::pass::Verb;
use rayward_core::{Cause, Kind, Object};

use self::leaks::adopt;
use crate::doctor::dry_run::{DryRun, Prediction};
use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Severity::{Error, Note, Warning};
use crate::doctor::report::{Finding, Subject};
use crate::words;

/// Conditions that tell of trouble while they are true.
const TROUBLES: [&str; 7] =
    ["Blocked", "Degraded", "ReplicaFailure", "Outdated", "PodsOutdated", "ServeConfigInvalid", "UpgradeAbandoned"];
/// Reasons for which `Ready` is false in the ordinary course of things.
const UNREADY_BY_DESIGN: [&str; 7] = [
    "Starting",
    "Initializing",
    "RayClusterSuspended",
    "RayClusterSuspending",
    "SuspendInProgress",
    "SuspendComplete",
    "ValidationFailed",
];
const LEFT_UNDONE: [&str; 2] = ["LeftByKubeRay", "EditNotAdopted"];

type Write<'a> = (&'a (Verb, Kind, String), &'a String);

/// `adopted` is the same dry run with `rayward/adopt: Now` on everything.
pub fn findings(inventory: &Inventory, adopted: &DryRun) -> Vec<Finding> {
    let mut findings = leaks::findings(inventory, adopted);
    let leaked: Vec<Subject> = findings.iter().map(|finding| finding.object.clone()).collect();
    for (resource, prediction) in inventory.resources() {
        let is_told = |((verb, kind, name), _): &Write| {
            *verb == Verb::Delete && leaked.contains(&Subject::new(kind.name(), &resource.meta.namespace, name))
        };
        if resource.kind == Kind::RayJob {
            findings.extend(jobs::finding(inventory, resource, prediction));
        }
        let steps = describe(prediction.writes.iter().filter(|write| !is_told(write)), prediction.calls.iter());
        findings.extend(steps.map(|step| Warning.on(resource, "change", format!("Rayward would {step}"))));

        let eager = adopted.predictions.get(&resource.into()).unwrap_or(prediction);
        // KubeRay's Role for an autoscaler always grants more than ours, and nothing is wrong with that.
        let is_waiting = |(key, _): &Write| !prediction.writes.contains_key(key) && key.1 != Kind::Role;
        let waiting: Vec<Write> = eager.writes.iter().filter(is_waiting).collect();
        let is_leak = waiting.iter().any(is_told);
        let undone = left_undone(inventory, resource, prediction, eager, waiting.into_iter().filter(|it| !is_told(it)));
        let is_covered = is_leak || undone.is_some();
        findings.extend(undone);
        findings
            .extend(troubles(inventory, resource, prediction).filter(|it| !(is_covered && it.check == "left-undone")));
    }
    findings
}

/// One phrase for all the writes that share a verb, a kind and a reason.
fn describe<'a>(
    writes: impl Iterator<Item = Write<'a>>,
    calls: impl Iterator<Item = &'a &'static str>,
) -> impl Iterator<Item = String> {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for ((verb, kind, name), why) in writes {
        groups.entry((*verb, *kind, why)).or_default().push(name);
    }
    let writes = groups.into_iter().map(|((verb, kind, why), names)| {
        let what = match (verb, kind) {
            // Their names are drawn when they are made.
            (Verb::Create, Kind::Pod | Kind::RayCluster) => words::count(names.len(), kind.name()),
            _ => format!("{kind} {}", words::some(names)),
        };
        format!("{} {what} ({why})", verb.as_str())
    });
    writes.chain(calls.map(|call| call.to_string()))
}

fn left_undone<'a>(
    inventory: &Inventory,
    resource: &Object,
    prediction: &Prediction,
    eager: &'a Prediction,
    waiting: impl Iterator<Item = Write<'a>> + Clone,
) -> Option<Finding> {
    let calls = eager.calls.iter().filter(|call| !prediction.calls.contains(*call));
    let steps: Vec<String> = describe(waiting.clone(), calls).collect();
    let doomed = waiting.filter(|((verb, kind, _), _)| (*verb, *kind) == (Verb::Delete, Kind::Pod));
    let pods = doomed.filter_map(|((_, kind, name), _)| inventory.beside(resource, *kind, name));
    let message = format!("KubeRay left work undone, and Rayward waits to be told. It would then {}", steps.join("; "));
    let finding = Warning.on(resource, "left-undone", message).holding(pods);
    (!steps.is_empty()).then(|| finding.remedy(adopt(resource)))
}

/// The warnings and conditions that Rayward would give the resource.
fn troubles<'a>(
    inventory: &Inventory,
    resource: &'a Object,
    prediction: &Prediction,
) -> impl Iterator<Item = Finding> + use<'a> {
    let mut causes: Vec<(String, String)> = Vec::new();
    // A job's or a service's own status tells why its cluster is not ready.
    let speaks_for_itself = inventory.owner(resource).is_none();
    for it in prediction.conditions().0.into_iter().filter(|_| resource.kind != Kind::RayJob) {
        let is_unready = it.type_ == "Ready" && !UNREADY_BY_DESIGN.contains(&&*it.reason) && speaks_for_itself;
        let is_trouble = if it.status == ConditionStatus::True { TROUBLES.contains(&&*it.type_) } else { is_unready };
        if is_trouble && !inventory.is_due_to_denial(resource, &it.type_, &it.reason) {
            causes.push((it.reason, it.message));
        }
    }
    let warnings =
        prediction.warnings.iter().filter(|it| it.warning && !inventory.is_due_to_denial(resource, "", &it.reason));
    causes.extend(warnings.map(|it| (it.reason.clone(), it.note.clone())));
    causes.sort_by(|one, other| one.1.cmp(&other.1));
    causes.dedup_by(|one, other| one.1 == other.1);
    let job = if resource.kind == Kind::RayJob { inventory::job_status(resource) } else { Default::default() };
    causes.into_iter().filter_map(move |(reason, message)| {
        Some(match reason.as_str() {
            reason if LEFT_UNDONE.contains(&reason) => {
                Warning.on(resource, "left-undone", message).remedy(adopt(resource))
            }
            _ if inventory::has_ended(&job) => return None,
            "InvalidOption" => Warning.on(resource, "invalid", message),
            reason if matches!(Cause::classify(reason, "").kind, InvalidSpec | UnreadableStatus) => {
                let was_rejected = job.job_deployment_status == DeploymentStatus::ValidationFailed;
                let severity = if was_rejected { Warning } else { Error };
                severity.on(resource, "invalid", format!("Rayward rejects it: {message}"))
            }
            "TemplateChanged" | "Paused" => Note.on(resource, "trouble", message),
            _ => Warning.on(resource, "trouble", message),
        })
    })
}
