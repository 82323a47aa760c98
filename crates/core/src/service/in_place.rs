//! Edits that reach a live cluster: its [tuning](super::basis), and worker groups that are added at the end.
//!
//! Only a field that the user has changed is written, so what the autoscaler and Kueue wrote stays.

use serde_json::{Map, Value, json};

use super::Service;
use super::basis::{Basis, COUNTS, Fit, Goal, LISTS, Tuning};
use super::site::Site;
use crate::pass::{Pass, Verb};
use crate::proxies::Proxies;
use crate::{Cause, Kind, json, leftover, offspring};

pub fn plan(pass: &mut Pass, service: &mut Service, site: &Site) {
    // Scaling does not wait with an unseen edit.
    let follows = site.follows_spec || service.record.unseen_edit.is_some();
    let (Some(goal), Some(basis), true) = (service.goal, &site.basis, follows) else { return };
    let live: Value = site.object.field("spec").unwrap_or_default();
    if site.fit == Fit::Differs {
        let what = if site.has_other_proxies {
            "what spec.serveConfigV2 says of the proxies"
        } else {
            "spec.rayClusterConfig"
        };
        let message = format!("{what} has changed, and the upgrade strategy does not replace clusters");
        service.next.outdated = Some(site.cause("UpgradesDisabled", message));
    }
    // An older cluster's proxies are known only from its last configuration, which this edit is about to replace.
    let is_unstamped = site.has_other_proxies && site.follows_spec && Proxies::stamped_on(&site.object.meta).is_none();
    if let Some(proxies) = site.started_proxies.filter(|_| is_unstamped) {
        let mut patch = json!({});
        proxies.stamp(&mut patch);
        return write(pass, service, site, patch, "its proxies stay where they are");
    }
    let mut basis = basis.clone();
    let stamped = Basis::stamped_on(&site.object.meta);
    if stamped.as_ref().is_some_and(|stamped| stamped.shape != basis.shape) {
        let mut patch = json!({});
        basis.stamp(&mut patch);
        return write(pass, service, site, patch, "its hash has an earlier release's form");
    }
    let is_inherited = stamped.is_none();
    if is_inherited && retuned(&live, &Tuning::default(), &goal.basis.tuning) != live {
        if service.options.adopt {
            basis.tuning = Tuning::default();
        } else {
            let message = "KubeRay left an edit of its replicas or tolerations undone; rayward/adopt: Now applies it";
            pass.warn(leftover::REASON, site.cause(leftover::REASON, message).message);
            service.next.outdated.get_or_insert(site.cause("EditNotAdopted", message));
        }
    }
    if basis.tuning == goal.basis.tuning && site.fit != Fit::Extends {
        return;
    }
    write(pass, service, site, patch(&live, basis, goal, site.fit), "spec.rayClusterConfig has changed");
}

pub fn write(pass: &mut Pass, service: &mut Service, site: &Site, patch: Value, why: &str) {
    pass.patch(site.object, patch, why).event("RayCluster");
    let refusal = pass.refusal(Verb::Update, Kind::RayCluster, site.name());
    let refusal = refusal.map(|words| format!("cannot update RayCluster {}: {words}", site.name()));
    service.health_of(site).note(refusal.map(|message| Cause::new("FailedToUpdateRayCluster", message)));
}

/// The new basis is in the same request as the change, so the two never disagree.
fn patch(live: &Value, before: Basis, goal: &Goal, fit: Fit) -> Value {
    let tuning = &goal.basis.tuning;
    let mut spec = retuned(live, &before.tuning, tuning);
    if fit == Fit::Extends {
        let groups = json::array_at(&mut spec, &["workerGroupSpecs"]);
        for added in json::items(&goal.spec, "/workerGroupSpecs").iter().skip(before.groups) {
            if groups.iter().all(|group| group.get("groupName") != added.get("groupName")) {
                groups.push(added.clone());
            }
        }
        offspring::complete_for_autoscaler(&mut spec);
    }
    let removed = before.tuning.options.keys().map(|key| (key.clone(), Value::Null));
    let options: Map<_, _> = removed.chain(tuning.options.iter().map(|(key, it)| (key.clone(), json!(it)))).collect();
    let mut patch = json!({"metadata": {"annotations": options}, "spec": spec});
    let after = if fit == Fit::Differs { Basis { tuning: tuning.clone(), ..before } } else { goal.basis.clone() };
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
