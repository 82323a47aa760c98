//! Edits that reach a live cluster: its [tuning](super::revision), and worker groups that are added at the end.
//!
//! Only a field that the user has changed is written, so what the autoscaler and Kueue wrote stays.

use serde_json::{Map, Value, json};

use super::revision::{COUNTS, LISTS, Tuning};
use super::{Desired, Revision, ServeCluster, Service, SpecMatch};
use crate::build::children;
use crate::build::proxies::Proxies;
use crate::{CauseKind, Kind, Pass, Verb, json, takeover};

pub fn plan(pass: &mut Pass, service: &mut Service, cluster: &ServeCluster) {
    // Scaling goes on while the take-over holds an edit.
    let follows = cluster.follows_spec || service.record.held_edit.is_some();
    let (Some(desired), Some(revision), true) = (service.desired, &cluster.revision, follows) else { return };
    let live = cluster.object.spec();
    if cluster.spec_match == SpecMatch::Differs {
        let what = if cluster.has_other_proxies {
            "what spec.serveConfigV2 says of the proxies"
        } else {
            "spec.rayClusterConfig"
        };
        let message = format!("{what} has changed, and the upgrade strategy does not replace clusters");
        service.next.outdated = Some(cluster.cause(CauseKind::UpgradesDisabled, message));
    }
    // An older cluster's proxies are known only from its last configuration, which this edit is about to replace.
    let is_unstamped =
        cluster.has_other_proxies && cluster.follows_spec && Proxies::stamped_on(&cluster.object.meta).is_none();
    if let Some(proxies) = cluster.started_proxies.filter(|_| is_unstamped) {
        let mut patch = json!({});
        proxies.stamp(&mut patch);
        return write(pass, service, cluster, patch, "its proxies stay where they are");
    }
    let mut revision = revision.clone();
    let stamped = Revision::stamped_on(&cluster.object.meta);
    if stamped.as_ref().is_some_and(|stamped| stamped.shape != revision.shape) {
        let mut patch = json!({});
        revision.stamp(&mut patch);
        return write(pass, service, cluster, patch, "its hash has an earlier release's form");
    }
    let is_inherited = stamped.is_none();
    if is_inherited && retuned(&live, &Tuning::default(), &desired.revision.tuning) != live {
        match takeover::service::hold_tuning(pass, service.options, cluster.name()) {
            Some(held) => _ = service.next.outdated.get_or_insert(held),
            None => revision.tuning = Tuning::default(),
        }
    }
    if revision.tuning == desired.revision.tuning && cluster.spec_match != SpecMatch::Extends {
        return;
    }
    let patch = patch(&live, revision, desired, cluster.spec_match);
    write(pass, service, cluster, patch, "spec.rayClusterConfig has changed");
}

pub fn write(pass: &mut Pass, service: &mut Service, cluster: &ServeCluster, patch: Value, why: &str) {
    pass.patch(cluster.object, patch, why).event("RayCluster");
    service.health_of(cluster).note(pass.refused(Verb::Update, Kind::RayCluster, cluster.name()));
}

/// The new revision is in the same request as the change, so the two never disagree.
fn patch(live: &Value, before: Revision, desired: &Desired, spec_match: SpecMatch) -> Value {
    let tuning = &desired.revision.tuning;
    let mut spec = retuned(live, &before.tuning, tuning);
    if spec_match == SpecMatch::Extends {
        let groups = json::array_at(&mut spec, &["workerGroupSpecs"]);
        for added in json::items(&desired.spec, "/workerGroupSpecs").iter().skip(before.groups) {
            if groups.iter().all(|group| group.get("groupName") != added.get("groupName")) {
                groups.push(added.clone());
            }
        }
        children::complete_for_autoscaler(&mut spec);
    }
    let removed = before.tuning.options.keys().map(|key| (key.clone(), Value::Null));
    let options: Map<_, _> = removed.chain(tuning.options.iter().map(|(key, it)| (key.clone(), json!(it)))).collect();
    let mut patch = json!({"metadata": {"annotations": options}, "spec": spec});
    let after = if spec_match == SpecMatch::Differs {
        Revision { tuning: tuning.clone(), ..before }
    } else {
        desired.revision.clone()
    };
    after.stamp(&mut patch);
    patch
}

fn retuned(live: &Value, before: &Tuning, now: &Tuning) -> Value {
    let mut spec = live.clone();
    if let Some(head) = spec.get_mut("headGroupSpec") {
        retune(head, &before.head, &now.head);
    }
    for group in spec.get_mut("workerGroupSpecs").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = json::text(group, "/groupName").to_owned();
        if let Some(now) = now.workers.get(&name) {
            retune(group, before.workers.get(&name).unwrap_or(&Map::new()), now);
        }
    }
    spec
}

fn retune(group: &mut Value, before: &Map<String, Value>, now: &Map<String, Value>) {
    let is_edited = |field: &&str| before.get(*field) != now.get(*field);
    for field in COUNTS.into_iter().filter(is_edited) {
        if let Some(count) = now.get(field) {
            json::set(group, &[field], count.clone());
        }
    }
    for field in LISTS.into_iter().filter(is_edited) {
        let [before, now] = [before, now].map(|it| it.get(field).map_or(&[][..], |list| json::items(list, "")));
        let live = json::items(group, &format!("/template/spec/{field}"));
        let mut merged: Vec<Value> =
            live.iter().filter(|it| now.contains(it) || !before.contains(it)).cloned().collect();
        merged.extend(now.iter().filter(|it| !before.contains(it) && !live.contains(it)).cloned());
        if merged != live {
            json::set(group, &["template", "spec", field], merged.into());
        }
    }
}
