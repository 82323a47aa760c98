use std::cell::RefCell;
use std::rc::Rc;

use rayward_core::pass::Pass;
use serde_json::{Value, json};

use super::*;
use crate::{Output, Settings, WatchEvent, WatchKey};

const CLUSTERS: WatchKey = WatchKey { kind: Kind::RayCluster, namespace: None };
const START: i64 = 10_000;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn cluster(namespace: &str, version: i64, written: Option<i64>) -> Object {
    let managers = Vec::from_iter(
        written.map(|time| json!({"manager": rayward_core::keys::KUBERAY_FIELD_MANAGER, "time": at(time)})),
    );
    let metadata = json!({
        "name": "demo", "namespace": namespace, "uid": namespace, "resourceVersion": version.to_string(),
        "generation": version, "creationTimestamp": at(50), "managedFields": managers,
    });
    Object::decode(Kind::RayCluster, &json!({"metadata": metadata}).to_string()).unwrap()
}

/// A leader with a cluster in `shared` and one in `own`, whose planner only notes its passes.
struct Rig {
    engine: Engine,
    now: i64,
    /// When KubeRay's term began, and when it stops renewing. Without one, Leases may not be listed.
    term: Option<(i64, i64)>,
    planned: Rc<RefCell<Vec<String>>>,
    lease_reads: usize,
    events: Vec<Value>,
}

impl Rig {
    fn new(written: Option<i64>, term: Option<(i64, i64)>) -> Self {
        let planned = Rc::<RefCell<Vec<String>>>::default();
        let notes = planned.clone();
        let mut engine = Engine::new(Settings::for_test(Box::new(move |pass: Pass| {
            notes.borrow_mut().push(pass.resource.meta.namespace.clone());
            pass.finish()
        })));
        engine.lead();
        while let Some(Output::Watch(watch)) = engine.poll(at(START)) {
            let clusters = vec![cluster("shared", 1, written), cluster("own", 1, None)];
            assert!(engine.handle_list(&watch, if watch == CLUSTERS { clusters } else { Vec::new() }, 1, at(START)));
            if !engine.watches.has_unstarted() {
                break;
            }
        }
        Self { engine, now: START, term, planned, lease_reads: 0, events: Vec::new() }
    }

    /// Returns the namespaces that had a pass meanwhile.
    fn run(&mut self, seconds: i64) -> Vec<String> {
        for _ in 0..seconds {
            while let Some(Output::Api(id, request)) = self.engine.poll(at(self.now)) {
                let response = if request.target == Target::Leases { self.leases() } else { (201, String::new()) };
                self.events.extend(request.body.map(|event| event["reason"].clone()));
                self.engine.handle_response(id, Ok(response), at(self.now));
            }
            self.now += 1;
        }
        self.planned.take()
    }

    fn leases(&mut self) -> (u16, String) {
        self.lease_reads += 1;
        let Some((acquired, stopped)) = self.term else { return (403, String::new()) };
        let lease = json!({
            "metadata": {"creationTimestamp": at(0), "managedFields": [{"manager": "manager"}]},
            "spec": {
                "holderIdentity": format!("pod-{acquired}"), "leaseDurationSeconds": 15,
                "acquireTime": at(acquired), "renewTime": at(self.now.min(stopped)),
            },
        });
        (200, json!({"items": [lease]}).to_string())
    }

    fn see(&mut self, written: i64) {
        self.engine.handle_event(
            &CLUSTERS,
            WatchEvent::Changed(cluster("shared", self.now, Some(written))),
            at(self.now),
        );
    }
}

#[test]
fn a_namespace_is_left_to_a_silent_rival_until_it_stops_or_restarts() {
    for next_term in [(60, START + 600), (START + 600, i64::MAX)] {
        let mut rig = Rig::new(Some(100), Some((60, i64::MAX)));
        assert_eq!(rig.run(600), ["own"]);
        assert_eq!(Vec::from_iter(rig.engine.contested()), ["shared"]);

        rig.term = Some(next_term);
        assert_eq!(rig.run(20), ["shared"]);
        assert_eq!(rig.events, ["RivalOperator", "RivalOperatorGone"]);
        let reads = rig.lease_reads;
        rig.run(600);
        assert_eq!((rig.lease_reads, rig.engine.contested().count()), (reads, 0));
    }
}

#[test]
fn a_take_over_raises_no_alarm_and_waits_only_for_the_lease_to_run_out() {
    for (term, wait) in [(Some((60, START - 1)), 17), (Some((60, 200)), 1), (Some((200, i64::MAX)), 1), (None, 1)] {
        let mut rig = Rig::new(Some(100), term);
        assert!(rig.run(wait).contains(&"shared".into()), "{term:?}");
        let reads = rig.lease_reads;
        // Somebody else's write shows KubeRay's old one again.
        rig.see(100);
        assert_eq!(rig.run(600), ["shared"]);
        assert_eq!((rig.lease_reads, rig.events.len()), (reads, 0));
    }
}

#[test]
fn a_namespace_that_rayward_has_worked_in_since_is_not_left_to_another_kuberay() {
    for (own_write, is_free) in [(100, false), (101, false), (115, true)] {
        let mut rig = Rig::new(Some(100), Some((60, i64::MAX)));
        let mut adopted = cluster("shared", 2, Some(100));
        adopted.meta.rayward_write = Some(at(own_write));
        rig.engine.handle_event(&CLUSTERS, WatchEvent::Changed(adopted), at(START));
        assert_eq!((rig.run(60).contains(&"shared".into()), rig.events.is_empty()), (is_free, is_free));
    }
}

#[test]
fn without_leases_a_rival_that_keeps_answering_is_tried_ever_more_rarely() {
    let mut rig = Rig::new(None, None);
    rig.run(1);
    assert_eq!(rig.lease_reads, 0);
    for quiet in [20, 40, 80] {
        rig.see(rig.now);
        assert_eq!(rig.run(quiet), [""; 0]);
        assert_eq!(rig.run(2), ["shared"]);
    }
    assert_eq!(rig.events.len(), 6);
}

#[test]
fn an_object_restored_from_a_backup_is_no_rival() {
    let mut rig = Rig::new(None, None);
    rig.run(1);
    rig.see(10);
    assert_eq!((rig.run(1), rig.events.len()), (vec!["shared".to_owned()], 0));
}

#[test]
fn a_namespace_that_has_emptied_is_forgotten() {
    let mut rig = Rig::new(None, None);
    for version in (2..200).step_by(2) {
        let mut passing = cluster(&format!("run-{version}"), version, None);
        passing.meta.rayward_write = Some(at(START));
        rig.engine.handle_event(&CLUSTERS, WatchEvent::Changed(passing.clone()), at(START));
        passing.meta.version += 1;
        rig.engine.handle_event(&CLUSTERS, WatchEvent::Deleted(passing), at(START));
        rig.run(1);
    }
    assert_eq!(Vec::from_iter(rig.engine.kuberay.namespaces.keys()), ["run-198"]);
}
