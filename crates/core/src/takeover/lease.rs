//! Tells whether a KubeRay is at work in a namespace, from what it leaves in objects and in its Lease.
//!
//! A Lease says that a KubeRay runs, and not what it watches. A write says where one has worked, and not that it still
//! runs. Together they settle it, because a process watches the same namespaces for as long as it lives.

use serde_json::Value;

use crate::{Timestamp, json, keys, time};

/// The leader Leases of every KubeRay and Rayward.
pub const LEASES_PATH: &str = "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3Dray-operator-leader";

/// A leader Lease that a KubeRay holds, or once held.
#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub namespace: String,
    pub holder: String,
    /// It moves on with each renewal.
    pub expires: Timestamp,
    created: Timestamp,
    acquired: Timestamp,
    is_raywards: bool,
}

impl Lease {
    fn read(lease: &Value) -> Option<Self> {
        let time = |pointer| json::text(lease, pointer).parse::<Timestamp>().ok();
        let managers = json::items(lease, "/metadata/managedFields");
        let is_ours = |entry: &Value| entry["manager"] == keys::FIELD_MANAGER;
        if managers.iter().all(is_ours) {
            return None;
        }
        let names_holder = |entry: &&Value| entry.pointer("/fieldsV1/f:spec/f:holderIdentity").is_some();
        let duration = time::seconds(lease.pointer("/spec/leaseDurationSeconds")?.as_i64()?);
        // Writes are timed in whole seconds.
        let acquired = time::whole_seconds(time("/spec/acquireTime")?);
        Some(Self {
            namespace: json::text(lease, "/metadata/namespace").to_owned(),
            holder: json::text(lease, "/spec/holderIdentity").to_owned(),
            expires: time::after(time("/spec/renewTime")?, duration),
            created: time("/metadata/creationTimestamp")?.min(acquired),
            acquired,
            is_raywards: managers.iter().filter(names_holder).any(is_ours),
        })
    }

    /// Whether a KubeRay holds it now.
    pub fn is_live(&self, now: Timestamp) -> bool {
        !self.is_raywards && !self.holder.is_empty() && now < self.expires
    }

    fn may_have_been_kuberays(&self, time: Timestamp) -> bool {
        (self.created..=self.expires).contains(&time) && !(self.is_raywards && self.acquired <= time)
    }
}

/// Reads the reply to [`LEASES_PATH`].
pub fn leases(list: &str) -> Vec<Lease> {
    json::items(&serde_json::from_str(list).unwrap_or_default(), "/items").iter().filter_map(Lease::read).collect()
}

/// The Lease of the KubeRay that wrote at `written`, if that process still runs. Where several could have written, all
/// of them must still run.
pub fn author(leases: &[Lease], written: Timestamp, now: Timestamp) -> Option<&Lease> {
    let mut candidates = leases.iter().filter(|lease| lease.may_have_been_kuberays(written));
    let all_run = candidates.clone().all(|lease| lease.is_live(now) && lease.acquired <= written);
    candidates.next().filter(|_| all_run)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WRITTEN: i64 = 100;
    const NOW: i64 = 1000;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The last of `managers` holds it.
    fn lease(managers: &[&str], acquired: i64, renewed: i64) -> Value {
        let mut entries: Vec<Value> = managers.iter().map(|manager| json!({"manager": manager})).collect();
        entries.last_mut().unwrap()["fieldsV1"] = json!({"f:spec": {"f:holderIdentity": {}}});
        json!({
            "metadata": {"namespace": "ray-system", "creationTimestamp": at(0), "managedFields": entries},
            "spec": {
                "holderIdentity": "pod_1", "leaseDurationSeconds": 15,
                "acquireTime": at(acquired), "renewTime": at(renewed),
            },
        })
    }

    #[test]
    fn a_write_is_a_rivals_only_while_the_process_that_made_it_runs() {
        let running = || lease(&["manager"], 50, NOW);
        for (case, items, expected) in [
            ("it runs", vec![running()], true),
            ("there is no Lease", vec![], false),
            ("it was stopped", vec![lease(&["manager"], 50, NOW - 15)], false),
            ("it was restarted, perhaps for other namespaces", vec![lease(&["manager"], 500, NOW)], false),
            ("Rayward has taken its Lease", vec![lease(&["manager", "rayward"], 500, NOW)], false),
            ("it runs beside Rayward", vec![lease(&["rayward"], 500, NOW), running()], true),
            ("another KubeRay was stopped since", vec![running(), lease(&["manager"], 50, 500)], false),
            ("another was replaced since", vec![running(), lease(&["manager", "rayward"], 500, NOW)], false),
            ("another was stopped before", vec![lease(&["manager"], 10, 20), running()], true),
            ("another was replaced before", vec![lease(&["manager", "rayward"], 10, NOW), running()], true),
            ("the Lease is malformed", vec![json!({"metadata": {"managedFields": [{}]}, "spec": 1})], false),
        ] {
            let leases = leases(&json!({"items": items}).to_string());
            assert_eq!(author(&leases, at(WRITTEN), at(NOW)).is_some(), expected, "{case}");
        }
    }
}
