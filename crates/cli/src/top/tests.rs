use rayward_core::build::pod::Resources;
use rayward_core::pass::record;
use rayward_core::ray::Activity;
use rayward_core::ray_state::{Amounts, Ask, Demand, Load, NodeUsage};
use rayward_core::{Kind, Meta, keys};
use serde_json::{Value, json};

use super::row::{self, Figures, Inside, Row, Share};
use super::view;
use crate::snapshot::{Item, Snapshot};
use crate::text::render;

const START: &str = "2026-01-01T00:00:00Z";

fn add(snapshot: &mut Snapshot, kind: Kind, name: &str, owner: Option<(&str, &str)>, mut object: Value) -> Item {
    let owners = owner.map(|(kind, name)| json!({"kind": kind, "name": name, "uid": name, "controller": true}));
    let metadata = json!({"name": name, "namespace": "ml", "uid": name, "ownerReferences": Vec::from_iter(owners)});
    rayward_core::json::merge(&mut object, json!({"metadata": metadata}));
    let item = Item::new(kind, object).unwrap();
    snapshot.add(item.clone());
    item
}

/// A cluster whose head has run for two hours.
fn cluster(snapshot: &mut Snapshot, name: &str, owner: Option<(&str, &str)>) -> Item {
    snapshot.now = "2026-01-01T02:00:00Z".parse().unwrap();
    let head = json!({
        "metadata": {"labels": {"ray.io/cluster": name, "ray.io/node-type": "head"}},
        "spec": {"containers": [{"name": "ray"}]},
        "status": {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "ray", "state": {"running": {"startedAt": START}}}],
        },
    });
    add(snapshot, Kind::Pod, &format!("{name}-head"), Some(("RayCluster", name)), head);
    add(snapshot, Kind::RayCluster, name, owner, json!({}))
}

fn held(gpus: u32) -> Resources {
    Resources::asked_by(&json!({"resources": {"limits": {"cpu": "8", "memory": "4Gi", "nvidia.com/gpu": gpus}}}))
}

fn inside(gpus: f64, busy: bool) -> Inside {
    let load = Load { reserved: Amounts::from([("GPU", gpus)]), ..Load::default() };
    Inside { load: Some(load), activity: Some(Activity { busy, last_active: None }), ..Inside::default() }
}

fn stalled_job(name: &str, reason: &str) -> Value {
    let stall = json!({"reason": reason, "message": "task train waits", "since": START});
    let meta = Meta { uid: name.into(), ..Meta::default() };
    let record = record::encode(&meta, &json!({"attempt": {"start": {"stall": stall}}}));
    let conditions = json!([{"type": keys::RECORD, "message": record}]);
    let cluster = json!({"conditions": conditions});
    json!({"status": {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING", "rayClusterStatus": cluster}})
}

#[test]
fn the_most_wasteful_come_first() {
    let mut snapshot = Snapshot::default();
    add(&mut snapshot, Kind::RayJob, "stuck", None, stalled_job("stuck", "ResourcesHeld"));
    add(&mut snapshot, Kind::RayJob, "busy", None, stalled_job("busy", "ImpossibleDemand"));
    let mut waiting = inside(8.0, true);
    let ask = Ask::one(Amounts::from([("GPU", 1.0)]));
    waiting.load.as_mut().unwrap().demand.push(Demand { ask, count: 3, in_placement_groups: 0 });
    let silent = Inside { problem: Some("no answer".into()), ..Inside::default() };
    let mut rows = Vec::new();
    for (name, owner, gpus, inside) in [
        ("full", None, 8, waiting),
        ("silent", None, 8, silent),
        ("half", None, 4, inside(2.0, true)),
        ("forgotten", None, 4, inside(0.0, false)),
        ("busy-abcde", Some(("RayJob", "busy")), 8, inside(7.0, true)),
        ("stuck-abcde", Some(("RayJob", "stuck")), 8, inside(8.0, true)),
    ] {
        let cluster = cluster(&mut snapshot, name, owner);
        rows.push(row::of_cluster(&snapshot, &cluster, &held(gpus), &inside));
    }
    row::sort(&mut rows);
    let table = render(&view::table(&rows, &snapshot, Some("ml"), None), false);
    let expected = "\
NAME                  GPUS       CPUS       MEMORY (GiB)  IDLE  WAITING
rayjob/stuck          8 / 8 / -  8 / 0 / -  4 / 0 / -     2h    stalled: task train waits
raycluster/forgotten  4 / 0 / -  8 / 0 / -  4 / 0 / -     2h
raycluster/half       4 / 2 / -  8 / 0 / -  4 / 0 / -
rayjob/busy           8 / 7 / -  8 / 0 / -  4 / 0 / -           stalled: task train waits
raycluster/full       8 / 8 / -  8 / 0 / -  4 / 0 / -           3 for 1 GPU
raycluster/silent     8 / - / -  8 / - / -  4 / - / -           Ray does not tell: no answer
";
    assert!(table.starts_with(expected), "{table}");
}

#[test]
fn use_is_shown_only_if_it_is_known_for_all_that_is_held() {
    let mut snapshot = Snapshot::default();
    let cluster = cluster(&mut snapshot, "demo", None);
    let node = |cpus, gpus: &[f64]| NodeUsage { cpus, gpus: gpus.to_vec(), ..NodeUsage::default() };
    let used = |nodes| {
        let row = row::of_cluster(&snapshot, &cluster, &held(2), &Inside { nodes, ..inside(2.0, true) });
        (row.cpus.used, row.gpus.used)
    };
    assert_eq!(used(vec![node(Some(1.5), &[0.25]), node(Some(2.0), &[0.5])]), (Some(3.5), Some(0.75)));
    assert_eq!(used(vec![node(Some(1.5), &[0.25]), node(None, &[])]), (None, None));
    assert_eq!(used(Vec::new()), (None, None));
}

#[test]
fn a_cluster_is_idle_from_its_last_driver_unless_actors_hold_something_or_it_serves() {
    let mut snapshot = Snapshot::default();
    let (plain, serving) = (cluster(&mut snapshot, "a", None), cluster(&mut snapshot, "b", Some(("RayService", "s"))));
    let last_active = "2026-01-01T01:00:00Z".parse().ok();
    let since = |cluster, gpus| {
        let inside = Inside { activity: Some(Activity { busy: false, last_active }), ..inside(gpus, false) };
        row::of_cluster(&snapshot, cluster, &held(2), &inside).idle_since
    };
    assert_eq!([since(&plain, 0.0), since(&plain, 1.0), since(&serving, 0.0)], [last_active, None, None]);
}

#[test]
fn a_shared_cluster_lists_the_jobs_on_it_with_their_own_shares() {
    let mut snapshot = Snapshot::default();
    let shared = cluster(&mut snapshot, "shared", None);
    for (name, on, state) in [("a", "shared", "Running"), ("b", "shared", "Complete"), ("c", "other", "Running")] {
        let status = json!({"rayClusterName": on, "jobDeploymentStatus": state});
        add(&mut snapshot, Kind::RayJob, name, None, json!({"status": status}));
    }
    let mut inside = inside(3.0, true);
    inside.shares.insert("a".into(), Share { reserved: Amounts::from([("GPU", 1.0)]), waiting: Vec::new() });
    let Row { jobs, .. } = row::of_cluster(&snapshot, &shared, &held(4), &inside);
    let listed: Vec<_> = jobs.iter().map(|job| (&*job.name, job.gpus)).collect();
    assert_eq!(listed, [("a", Figures { held: None, reserved: Some(1.0), used: None })]);
}
