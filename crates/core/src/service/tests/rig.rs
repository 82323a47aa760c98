//! One service, with just enough of Kubernetes and Ray around it to go through an upgrade.

use std::collections::BTreeMap;

use rayward_api::{ApplicationStatus, ServeDeploymentStatus};
use serde_json::{Value, json};

use crate::pass::{Action, Answer, Plan, Query, Request};
use crate::ray::{RayCall, RayError, RayReply, ServeStatus};
use crate::testing::World;
use crate::{Kind, json, keys};

pub const NAME: &str = "demo";

#[derive(Default)]
pub struct Rig {
    pub world: World,
    /// Every configuration that Ray accepted, with its cluster.
    pub accepted: Vec<(String, Value)>,
    /// What each cluster's Ray runs now.
    pub running: BTreeMap<String, Value>,
    /// Clusters that get no head.
    pub headless: Vec<String>,
    pub serve_errs: bool,
    pub deploys_time_out: bool,
    pub rejects_everything: bool,
    pub gateway_is_stuck: bool,
    pub endpoints_are_stuck: bool,
    /// The operator loses its memory after every write.
    pub forgetful: bool,
    pub actions: Vec<Action>,
    /// Each new (active capacity, pending capacity, pending traffic) while there are two clusters.
    pub shares: Vec<(i64, i64, i64)>,
}

pub fn config(import_path: &str) -> String {
    format!("applications: [{{name: echo, import_path: '{import_path}'}}]")
}

pub fn group(name: &str) -> Value {
    let template = json!({"spec": {"containers": [{"name": "ray", "image": "ray:1"}]}});
    json!({"groupName": name, "replicas": 1, "minReplicas": 0, "maxReplicas": 4, "template": template})
}

/// A patch of the spec that gives the head an image, and the application the same name.
pub fn version(name: &str) -> Value {
    let template = json!({"spec": {"containers": [{"name": "ray", "image": name}]}});
    json!({"serveConfigV2": config(name), "rayClusterConfig": {"headGroupSpec": {"template": template}}})
}

pub fn incremental(surge: i32, step: i32) -> Value {
    let steps =
        json!({"gatewayClassName": "any", "maxSurgePercent": surge, "stepSizePercent": step, "intervalSeconds": 10});
    json!({
        "upgradeStrategy": {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": steps},
        "rayClusterConfig": {"enableInTreeAutoscaling": true},
    })
}

impl Rig {
    /// A service at version `one`, that no pass has seen.
    pub fn new(patch: Value) -> Self {
        let mut rig = Self::default();
        rig.world.put(Kind::RayService, json!({"metadata": {"name": NAME}, "spec": version("one")}));
        rig.edit(json!({"rayClusterConfig": {"workerGroupSpecs": [group("small")]}}));
        rig.edit(patch);
        rig
    }

    pub fn serving(patch: Value) -> Self {
        let mut rig = Self::new(patch);
        rig.run(1);
        assert_eq!(rig.condition("Ready"), "True NonZeroServeEndpoints");
        rig.actions.clear();
        rig
    }

    pub fn edit(&mut self, spec: Value) {
        let generation = self.service()["metadata"]["generation"].as_i64().unwrap() + 1;
        self.world.patch(Kind::RayService, NAME, json!({"metadata": {"generation": generation}, "spec": spec}));
    }

    pub fn annotate(&mut self, key: &str, value: impl Into<Value>) {
        self.world.patch(Kind::RayService, NAME, json!({"metadata": {"annotations": {key: value.into()}}}));
    }

    pub fn service(&self) -> &Value {
        self.world.json(Kind::RayService, NAME)
    }

    pub fn active(&self) -> String {
        json::text(self.service(), "/status/activeServiceStatus/rayClusterName").to_owned()
    }

    pub fn pending(&self) -> String {
        json::text(self.service(), "/status/pendingServiceStatus/rayClusterName").to_owned()
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.world.all(kind).iter().map(|object| object.meta.name.clone()).collect()
    }

    pub fn selected(&self, service: &str) -> &str {
        json::text(self.world.json(Kind::Service, service), "/spec/selector/ray.io~1cluster")
    }

    /// Its status and reason, or the empty string.
    pub fn condition(&self, kind: &str) -> String {
        format!("{} {}", self.of_condition(kind, "/status"), self.of_condition(kind, "/reason")).trim().to_owned()
    }

    pub fn message(&self, kind: &str) -> &str {
        self.of_condition(kind, "/message")
    }

    fn of_condition(&self, kind: &str, field: &str) -> &str {
        let found = json::items(self.service(), "/status/conditions").iter().find(|it| it["type"] == kind);
        found.map_or("", |condition| json::text(condition, field))
    }

    /// The import paths that a cluster was sent, without repeats.
    pub fn deployed_to(&self, cluster: &str) -> Vec<&str> {
        let own = self.accepted.iter().filter(|(to, _)| to == cluster);
        let mut paths: Vec<_> = own.map(|(_, config)| json::text(config, "/applications/0/import_path")).collect();
        paths.dedup();
        paths
    }

    /// Takes a cluster's head away, and gives it no other.
    pub fn behead(&mut self, cluster: &str) {
        self.headless.push(cluster.to_owned());
        self.stop_head(cluster);
    }

    fn stop_head(&mut self, cluster: &str) {
        self.running.remove(cluster);
        if self.names(Kind::Pod).contains(&format!("{cluster}-head")) {
            self.world.remove(Kind::Pod, &format!("{cluster}-head"));
        }
    }

    /// Lets everything settle, once a second.
    pub fn run(&mut self, seconds: u32) {
        for _ in 0..seconds {
            let settles = (0..200).any(|_| !self.step());
            assert!(settles, "it does not settle: {:#?}", self.world.plan(Kind::RayService, NAME));
            self.world.wait(1);
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, holds: impl Fn(&Self) -> bool) {
        for _ in 0..5000 {
            if holds(self) {
                return;
            }
            if !self.step() {
                self.world.wait(1);
            }
        }
        panic!("it never happened: {:#}", self.service());
    }

    /// One pass and what follows from it. Returns whether anything happened.
    pub fn step(&mut self) -> bool {
        let Plan { mut actions, status, questions, .. } = self.world.plan(Kind::RayService, NAME);
        actions.retain(|action| self.world.refusals.iter().all(|it| (it.1, &it.2) != (action.kind, &action.name)));
        self.world.answers.retain(|topic, _| questions.iter().any(|question| question.topic == *topic));
        let mut changed = false;
        for question in questions {
            let (Some(query), known) = (question.query, self.world.answers.get(&question.topic).cloned()) else {
                continue;
            };
            if question.every.is_some() || known.as_ref().is_none_or(|known| known.0 != query) {
                let answer = match &query.request {
                    Request::Ray(_) => Answer::Ray(self.ray(&query)),
                    Request::Kubernetes(lookup) => self.world.look_up(lookup).unwrap(),
                    Request::History(_) => panic!("only a job has a history"),
                };
                let answered = (query, answer);
                changed |= known.as_ref() != Some(&answered);
                self.world.answers.insert(question.topic, answered);
            }
        }
        let writes = !actions.is_empty() || status.is_some();
        actions.iter().for_each(|action| self.world.apply(action));
        if let Some(write) = status.filter(|_| actions.is_empty()) {
            let mut service = self.service().clone();
            service["status"] = write.status;
            self.world.put(Kind::RayService, service);
        }
        self.actions.extend(actions);
        if self.forgetful && writes {
            self.world.answers.clear();
        }
        self.note_shares();
        self.kubernetes() | changed | writes
    }

    fn note_shares(&mut self) {
        let number = |cluster: &str, field: &str| self.service()["status"][cluster][field].as_i64();
        let capacities = ["activeServiceStatus", "pendingServiceStatus"].map(|it| number(it, "targetCapacity"));
        if let ([Some(active), Some(pending)], Some(traffic)) =
            (capacities, number("pendingServiceStatus", "trafficRoutedPercent"))
        {
            self.shares.push((active, pending, traffic));
            self.shares.dedup();
        }
    }

    fn ray(&mut self, query: &Query) -> Result<RayReply, RayError> {
        let Request::Ray(request) = &query.request else { panic!("unexpected: {query:?}") };
        let cluster = request.endpoint.pod.trim_end_matches("-head").to_owned();
        let refused = |status, message: &str| Err(RayError::Refused { status, message: message.into() });
        let path = self.running.get(&cluster).map(|config| json::text(config, "/applications/0/import_path"));
        match &request.call {
            RayCall::ServeProxyHealth if path.is_some_and(|path| path != "broken") => Ok(RayReply::Done),
            RayCall::ServeProxyHealth => refused(503, "no routes"),
            _ if self.serve_errs => refused(503, "the controller is dead"),
            RayCall::ServeDeploy { .. } if self.deploys_time_out => Err(RayError::Unreachable("timed out".into())),
            RayCall::ServeDeploy { .. } if self.rejects_everything => refused(400, "the controller has died"),
            RayCall::ServeDeploy { body } if body.contains("invalid") => refused(400, "import_path is malformed"),
            RayCall::ServeDeploy { body } => {
                let config: Value = serde_json::from_str(body).unwrap();
                self.running.insert(cluster.clone(), config.clone());
                self.accepted.push((cluster, config));
                Ok(RayReply::Done)
            }
            _ => {
                let application = path.map(|path| {
                    if path == "greedy" {
                        let said = r#"required for each replica: {"CPU":1,"GPU":2}, resources available: {"CPU":4}."#;
                        let echo = ServeDeploymentStatus { status: "UPDATING".into(), message: said.into() };
                        let serve_deployment_statuses = [("Echo".into(), echo)].into();
                        return (
                            "echo".into(),
                            ApplicationStatus {
                                status: "DEPLOYING".into(),
                                serve_deployment_statuses,
                                ..Default::default()
                            },
                        );
                    }
                    let (status, message) =
                        if path == "broken" { ("DEPLOY_FAILED", "no such module") } else { ("RUNNING", "") };
                    (
                        "echo".into(),
                        ApplicationStatus { status: status.into(), message: message.into(), ..Default::default() },
                    )
                });
                Ok(RayReply::Serve(ServeStatus {
                    applications: application.into_iter().collect(),
                    target_capacity: self.running.get(&cluster).and_then(|body| body["target_capacity"].as_f64()),
                }))
            }
        }
    }

    /// Plays the cluster planner, the garbage collector, the endpoints controller and a gateway.
    fn kubernetes(&mut self) -> bool {
        let (clusters, services) = (self.names(Kind::RayCluster), self.names(Kind::Service));
        for kind in [Kind::Pod, Kind::Service, Kind::Secret, Kind::EndpointSlice] {
            let is_orphan = |name: &String| {
                let owner = json::text(self.world.json(kind, name), "/metadata/ownerReferences/0/name").to_owned();
                !owner.is_empty() && owner != NAME && !clusters.contains(&owner) && !services.contains(&owner)
            };
            let orphans: Vec<_> = self.names(kind).into_iter().filter(is_orphan).collect();
            orphans.iter().for_each(|name| self.world.remove(kind, name));
        }
        let is_suspended = |name: &&String| self.world.json(Kind::RayCluster, name)["spec"]["suspend"] == true;
        let suspended: Vec<String> = clusters.iter().filter(is_suspended).cloned().collect();
        suspended.iter().for_each(|cluster| self.stop_head(cluster));
        let mut wanted = Vec::new();
        for cluster in self.world.all(Kind::RayCluster) {
            let name = &cluster.meta.name;
            if !self.headless.contains(name) && !suspended.contains(name) {
                let labels = json!({keys::CLUSTER: name, keys::NODE_TYPE: "head"});
                let ready = json!({"type": "Ready", "status": "True"});
                let status = json!({"phase": "Running", "podIP": "10.0.0.1", "conditions": [ready]});
                let owners = [cluster.as_controller()];
                let metadata = json!({"name": format!("{name}-head"), "labels": labels, "ownerReferences": owners});
                wanted.push((Kind::Pod, json!({"metadata": metadata, "status": status})));
            }
        }
        for service in self.world.all(Kind::Service).into_iter().filter(|it| it.meta.label(keys::SERVE).is_some()) {
            let mut pods = self.world.all(Kind::Pod);
            pods.retain(|it| {
                it.pod()
                    .is_some_and(|pod| pod.serves == Some(true) && *pod.cluster == *self.selected(&service.meta.name))
            });
            let endpoints: Vec<_> = pods.iter().map(|pod| json!({"targetRef": {"uid": pod.meta.uid}})).collect();
            let metadata = json!({"name": service.meta.name, "ownerReferences": [service.as_controller()]});
            if !self.endpoints_are_stuck {
                wanted.push((Kind::EndpointSlice, json!({"metadata": metadata, "endpoints": endpoints})));
            }
        }
        let conditions = ["Accepted", "Programmed", "ResolvedRefs"].map(|it| json!({"type": it, "status": "True"}));
        let parent = json!({"parentRef": {"name": "demo-gateway"}, "conditions": conditions});
        let status = json!({"conditions": conditions, "parents": [parent]});
        for kind in [Kind::Gateway, Kind::HttpRoute].into_iter().filter(|_| !self.gateway_is_stuck) {
            wanted.extend(
                self.names(kind).into_iter().map(|name| (kind, json!({"metadata": {"name": name}, "status": status}))),
            );
        }
        wanted.into_iter().fold(false, |changed, (kind, object)| self.upsert(kind, object) | changed)
    }

    fn upsert(&mut self, kind: Kind, object: Value) -> bool {
        let name = json::text(&object, "/metadata/name").to_owned();
        if !self.names(kind).contains(&name) {
            self.world.put(kind, object);
        } else if json::contains(self.world.json(kind, &name), &object) {
            return false;
        } else {
            self.world.patch(kind, &name, object);
        }
        true
    }
}
