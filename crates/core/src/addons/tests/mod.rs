//! Features as the planner runs them: a cluster's JSON in, its children out.

mod access;
mod autoscaler;
mod golden;
mod scheduler;
mod storage;
mod tls;

use rayward_api::RayClusterSpec;
use serde_json::{Value, json};

use super::Outcome;
use crate::build::cluster_config::Sample;
use crate::build::{ClusterConfig, pod};
use crate::options::Options;
use crate::pass::{Answer, Found, Lookup, Pass, Plan, Query, Request};
use crate::testing::World;
use crate::{Kind, Object, Role, json};

/// A world with one resource, the one under test.
struct Scene {
    world: World,
    kind: Kind,
    name: String,
    /// Objects that only a lookup finds.
    uncached: Vec<(Kind, Value)>,
}

impl Scene {
    fn new(sample: Sample) -> Self {
        let Sample { meta, spec, config, .. } = sample;
        let metadata =
            json!({"name": meta.name, "uid": meta.uid, "labels": meta.labels, "annotations": meta.annotations});
        let mut scene = Self::of(Kind::RayCluster, json!({"metadata": metadata, "spec": spec}));
        scene.world.config = config;
        scene
    }

    fn of(kind: Kind, resource: Value) -> Self {
        let (mut world, name) = (World::default(), json::text(&resource, "/metadata/name").to_owned());
        world.put(kind, resource);
        Self { world, kind, name, uncached: Vec::new() }
    }

    fn edit(&mut self, patch: Value) {
        self.world.patch(self.kind, &self.name, patch);
    }

    /// One pass, with the cluster of the resource's cluster and the pods that it owns.
    fn pass<T>(&self, planner: impl FnOnce(&mut Pass, ClusterConfig, &[&Object]) -> T) -> (T, Plan) {
        self.world.pass(self.kind, &self.name, |pass| {
            let spec = &self.world.json(self.kind, &self.name)["spec"];
            let spec: RayClusterSpec =
                serde_json::from_value(spec.get("rayClusterSpec").unwrap_or(spec).clone()).unwrap();
            let (meta, config) = (&pass.resource.meta, pass.config);
            let (options, _) = Options::read(&config.default_options, &meta.annotations);
            let pods = self.world.all(Kind::Pod);
            planner(pass, ClusterConfig { meta, spec: &spec, config, options: &options }, &pods)
        })
    }

    /// Repeats a planner, doing what it plans and answering what it asks, until it has nothing new.
    fn run<T>(&mut self, planner: impl Fn(&mut Pass, ClusterConfig, &[&Object]) -> T) -> (T, Vec<String>) {
        let mut warnings = Vec::new();
        for _ in 0..20 {
            let (result, plan) = self.pass(&planner);
            warnings.extend(plan.warnings.into_iter().map(|warning| format!("{}: {}", warning.reason, warning.note)));
            let answers = plan.questions.into_iter().filter_map(|question| {
                let query = question.query?;
                let answer = self.look_up(&query);
                Some((question.topic, (query, answer)))
            });
            let answers = answers.collect();
            let is_refused = |action: &&crate::pass::Action| self.world.refusals.iter().any(|it| it.1 == action.kind);
            let actions: Vec<_> = plan.actions.iter().filter(|action| !is_refused(action)).collect();
            if actions.is_empty() && answers == self.world.answers {
                return (result, warnings);
            }
            self.world.answers = answers;
            actions.into_iter().for_each(|action| self.world.apply(action));
        }
        panic!("it does not settle: {:#?}", self.pass(&planner).1);
    }

    fn look_up(&self, query: &Query) -> Answer {
        let Request::Kubernetes(Lookup::Object { kind, name }) = &query.request else { panic!("{query:?}") };
        let found = self.uncached.iter().find(|(other, object)| other == kind && object["metadata"]["name"] == *name);
        let found = found.map(|(kind, object)| Object::decode(*kind, &object.to_string()).unwrap());
        Answer::Kubernetes(found.map_or(Found::Nothing, |object| Found::Object(object.into())))
    }

    fn settle(&mut self) -> Outcome {
        self.run(super::reconcile).0
    }

    /// Adds the pod that the builders make now, running at `ip`.
    fn start(&mut self, role: Role, name: &str, ip: &str) {
        let (mut pod, _) = self.pass(|_, cluster, _| match role {
            Role::Head => crate::addons::head_pod(cluster),
            _ => crate::addons::worker_pod(cluster, &cluster.spec.worker_group_specs[0]),
        });
        pod["metadata"]["name"] = name.into();
        let ray = json!({"name": "ray", "state": {"running": {"startedAt": self.world.now}}});
        pod["status"] = json!({"phase": "Running", "podIP": ip, "containerStatuses": [ray]});
        self.world.put(Kind::Pod, pod);
    }

    fn names(&self, kind: Kind) -> Vec<&str> {
        self.world.all(kind).into_iter().map(|object| object.meta.name.as_str()).collect()
    }
}

impl Outcome {
    /// Whether pods are held, and the reasons of the problems.
    fn brief(&self) -> (bool, Vec<&str>) {
        (self.hold_pods, self.problems.iter().map(|cause| cause.reason.as_str()).collect())
    }
}

/// The containers of a pod, init containers first, that define a variable.
fn having<'a>(pod: &'a Value, variable: &str) -> Vec<&'a str> {
    let containers = json::items(pod, "/spec/initContainers").iter().chain(json::items(pod, "/spec/containers"));
    let having = containers.filter(|container| pod::container::variable(container, variable).is_some());
    having.map(|container| json::text(container, "/name")).collect()
}
