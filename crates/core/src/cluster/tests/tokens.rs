//! Which token the pods get without `authOptions`, and which one the operator then sends.

use super::*;
use crate::addons::auth;
use crate::build::{ClusterConfig, pod};
use crate::dashboard::Dashboard;
use crate::pass::{Answer, Found, Lookup, Plan, Request};
use crate::ray::{RayCall, RayError, RayReply, Token};
use crate::{json, keys};

const PATH: &str = "RAY_AUTH_TOKEN_PATH";
const QUOTA: &str = "exceeded quota: no-secrets";

/// A new cluster with an autoscaler and a worker, whose Ray containers have these fields.
fn created(ray: Value, volumes: Value) -> World {
    let mut spec = spec(&[group("a", 1)]);
    spec["enableInTreeAutoscaling"] = true.into();
    for path in ["/headGroupSpec/template/spec", "/workerGroupSpecs/0/template/spec"] {
        let pod = spec.pointer_mut(path).unwrap();
        json::merge(&mut pod["containers"][0], ray.clone());
        json::merge(pod, json!({"volumes": volumes, "serviceAccountName": "mine"}));
    }
    let mut world = World::default();
    world.put(Kind::RayCluster, json!({"metadata": {"name": NAME, "uid": "first"}, "spec": spec}));
    world
}

fn started(ray: Value, volumes: Value) -> World {
    let mut world = created(ray, volumes);
    world.settle(Kind::RayCluster, NAME);
    world.start_pods();
    world.settle(Kind::RayCluster, NAME);
    world
}

fn plain() -> World {
    started(json!({}), Value::Null)
}

fn secret_name() -> String {
    plain().all(Kind::Secret)[0].meta.name.clone()
}

fn pod_of(world: &World, role: Role) -> &Value {
    world.json(Kind::Pod, world.pods(role).last().unwrap())
}

/// Stands for the Secrets and ConfigMaps, as `object/key` and value. A default token's value is its Secret's name.
fn read(objects: &[(&str, &str)], key: &crate::pass::Key) -> Option<Token> {
    let own = objects.iter().find(|(place, _)| *place == format!("{}/{}", key.object, key.key)).map(|it| it.1);
    own.or(key.object.starts_with("demo-token-").then_some("default")).map(Token::new)
}

fn with_blueprint<T>(world: &World, work: impl FnOnce(&mut crate::pass::Pass, ClusterConfig) -> T) -> (T, Plan) {
    world.pass(Kind::RayCluster, NAME, |pass| {
        let (spec, options) = (pass.resource.field("spec").unwrap(), Default::default());
        let (meta, config) = (&pass.resource.meta, pass.config);
        work(pass, ClusterConfig { meta, spec: &spec, config, options: &options })
    })
}

/// The token of each container of the head, the worker and a submitter.
fn tokens(world: &World, objects: &[(&str, &str)]) -> Vec<String> {
    let mut submitter = template("ray:1");
    with_blueprint(world, |pass, cluster| {
        let head = pass.head_of(cluster.meta);
        auth::complete_submitter(pass, cluster, head, &mut submitter)
    });
    let mut tokens = Vec::new();
    for pod in [pod_of(world, Role::Head), pod_of(world, Role::Worker), &submitter] {
        for container in json::items(pod, "/spec/initContainers").iter().chain(json::items(pod, "/spec/containers")) {
            let alone = json!({"spec": {"containers": [container], "volumes": pod["spec"]["volumes"]}});
            let token = auth::find_token(&alone, |key| Ok::<_, ()>(read(objects, &key))).unwrap();
            tokens.push(token.map_or("none".into(), |token| token.expose().to_owned()));
        }
    }
    tokens
}

/// Asks a Ray that wants `wanted`, until the planner has nothing new. Returns the answer, and how many keys it read.
fn call(world: &mut World, objects: &[(&str, &str)], wanted: Option<&str>) -> (Result<RayReply, RayError>, usize) {
    for _ in 0..20 {
        let (reply, plan) = with_blueprint(world, |pass, cluster| {
            let head = pass.head_of(cluster.meta);
            Dashboard::of(pass, cluster, head).ok()?.ask(pass, "call", RayCall::Session, 0, None).cloned()
        });
        if let Some(reply) = reply {
            return (reply, plan.questions.len() - 1);
        }
        for (topic, query) in plan.questions.into_iter().filter_map(|it| Some((it.topic, it.query?))) {
            let answer = match &query.request {
                Request::Kubernetes(Lookup::Token(key)) => {
                    Answer::Kubernetes(read(objects, key).map_or(Found::Nothing, |token| Found::Token(token, 0)))
                }
                Request::Ray(it) if it.endpoint.token.as_ref().map(Token::expose) == wanted => {
                    Answer::Ray(Ok(RayReply::Done))
                }
                _ => Answer::Ray(Err(RayError::Refused { status: 401, message: String::new() })),
            };
            world.answers.insert(topic, (query, answer));
        }
    }
    panic!("it does not settle");
}

#[test]
fn every_caller_has_the_token_that_the_head_runs_with() {
    let mounted = json!([{"name": "mine", "mountPath": "/tokens/"}]);
    let volumes = json!([{"name": "mine", "secret": {"secretName": "mine", "items": [{"key": "k", "path": "file"}]}}, {"name": "scratch", "emptyDir": {}}]);
    let reference = json!({"secretKeyRef": {"name": "mine", "key": "k"}});
    let objects = [
        ("mine/k", "own"),
        ("mine/RAY_AUTH_TOKEN", "own"),
        ("mine/TOKEN", "own"),
        ("paths/RAY_AUTH_TOKEN_PATH", "/tokens/file"),
    ];
    let from = |sources: Value| json!({"envFrom": sources, "volumeMounts": mounted});
    for (ray, expected) in [
        (json!({}), "default"),
        (from(json!([{"configMapRef": {"name": "other"}}, {"secretRef": {"name": "other"}}])), "default"),
        (json!({"env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}]}), "none"),
        (json!({"env": [{"name": "RAY_AUTH_TOKEN", "value": "own"}]}), "own"),
        (json!({"env": [{"name": "RAY_AUTH_TOKEN", "valueFrom": reference}]}), "own"),
        (json!({"env": [{"name": "A", "valueFrom": reference}, {"name": "RAY_AUTH_TOKEN", "value": "$(A)"}]}), "own"),
        (
            json!({"env": [{"name": "A", "value": "/tokens"}, {"name": PATH, "value": "$(A)/file"}], "volumeMounts": mounted}),
            "own",
        ),
        (json!({"volumeMounts": [{"name": "scratch", "mountPath": "/home/ray/.ray"}]}), "default"),
        (json!({"env": [{"name": PATH, "value": "/tokens/file"}], "volumeMounts": mounted}), "own"),
        (
            json!({"volumeMounts": [{"name": "mine", "mountPath": "/home/ray/.ray/auth_token", "subPath": "file"}]}),
            "own",
        ),
        (from(json!([{"secretRef": {"name": "mine"}}, {"secretRef": {"name": "other"}}])), "own"),
        (from(json!([{"secretRef": {"name": "mine"}, "prefix": "RAY_AUTH_"}])), "own"),
        (from(json!([{"configMapRef": {"name": "paths"}}])), "own"),
    ] {
        let mut world = started(ray.clone(), volumes.clone());
        assert_eq!(tokens(&world, &objects), [expected; 5], "{ray}");
        let wanted = Some(expected).filter(|token| *token != "none");
        assert_eq!(call(&mut world, &objects, wanted).0, Ok(RayReply::Done), "{ray}");
    }
}

#[test]
fn the_default_never_sets_the_mode_and_the_users_mode_reaches_the_sidecars() {
    let mode = |world: &World, container: usize| {
        let container = &pod_of(world, Role::Head)["spec"]["containers"][container];
        pod::container::variable(container, "RAY_AUTH_MODE").map(|variable| variable["value"].clone())
    };
    assert_eq!([mode(&plain(), 0), mode(&plain(), 1)], [None, None]);

    let by_variable = started(json!({"env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}]}), Value::Null);
    let mut by_option = created(json!({}), Value::Null);
    by_option.edit(json!({"authOptions": {"mode": "disabled"}}));
    for world in [by_variable, by_option] {
        assert_eq!([mode(&world, 0), mode(&world, 1)], [Some(json!("disabled")), Some(json!("disabled"))]);
        assert!(world.all(Kind::Secret).is_empty());
    }
}

#[test]
fn a_submitter_never_gets_the_heads_claim() {
    let mount = json!({"volumeMounts": [{"name": "home", "mountPath": "/home/ray/.ray"}]});
    let world = started(mount, json!([{"name": "home", "persistentVolumeClaim": {"claimName": "home"}}]));
    let mut submitter = template("ray:1");
    with_blueprint(&world, |pass, cluster| auth::complete_submitter(pass, cluster, None, &mut submitter));
    assert_eq!(submitter, template("ray:1"));
}

#[test]
fn no_token_is_read_or_sent_before_ray_asks_for_one() {
    assert_eq!(call(&mut plain(), &[], None), (Ok(RayReply::Done), 0));
    assert_eq!(call(&mut plain(), &[], Some("default")), (Ok(RayReply::Done), 1));
    assert!(call(&mut plain(), &[], Some("unknown")).0.unwrap_err().is_denial());
}

#[test]
fn the_secret_comes_before_the_head_under_a_name_of_its_own() {
    let mut world = created(json!({}), Value::Null);
    world.put(Kind::Secret, json!({"metadata": {"name": NAME}}));
    let first = world.plan(Kind::RayCluster, NAME).actions;
    assert!(first.iter().any(|it| it.kind == Kind::Secret) && first.iter().all(|it| it.kind != Kind::Pod));
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(pod_of(&world, Role::Head)["metadata"]["annotations"][keys::TOKEN_SECRET], secret_name());
    assert_eq!(world.all(Kind::Secret).len(), 2);
}

#[test]
fn a_refused_secret_holds_back_no_pod_and_is_blamed_only_for_a_crash() {
    let mut world = created(json!({}), Value::Null);
    world.refusals.push((Verb::Create, Kind::Secret, secret_name(), QUOTA.into()));
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.condition("Ready")["reason"], "Starting");
    let volumes = json::items(pod_of(&world, Role::Worker), "/spec/volumes");
    assert!(volumes.iter().any(|volume| volume["secret"]["optional"] == true));

    let crashed = json!({"name": "ray", "lastState": {"terminated": {"exitCode": 1}}});
    world.patch(Kind::Pod, &world.pods(Role::Head)[0], json!({"status": {"containerStatuses": [crashed]}}));
    world.settle(Kind::RayCluster, NAME);
    says(&world.condition("Ready")["message"], &["without a token", QUOTA]);

    world.start_pods();
    world.settle(Kind::RayCluster, NAME);
    assert_eq!((&world.condition("Ready")["status"], world.condition("Degraded")), (&json!("True"), &Value::Null));
    assert_eq!(world.plan(Kind::RayCluster, NAME).actions, []);
}

#[test]
fn a_pod_that_is_refused_over_the_token_is_tried_without_it() {
    let mut world = plain();
    world.remove(Kind::Pod, &world.pods(Role::Head)[0]);
    for (words, has_token) in [
        (format!("volume with secretName={:?} is not allowed", secret_name()), false),
        (format!("pods \"{}-head\" is forbidden: {QUOTA}", secret_name()), true),
    ] {
        world.refusals = vec![(Verb::Create, Kind::Pod, "the head pod".into(), words)];
        let create = world.plan(Kind::RayCluster, NAME).actions.into_iter().find(|it| it.kind == Kind::Pod).unwrap();
        assert_eq!(format!("{:?}", create.write).contains(PATH), has_token);
    }
}

#[test]
fn a_head_from_before_has_no_token_so_neither_have_its_new_workers() {
    let mut world = plain();
    world.remove(Kind::Secret, &secret_name());
    world.patch(
        Kind::Pod,
        &world.pods(Role::Head)[0],
        json!({"metadata": {"annotations": {keys::TOKEN_SECRET: null}}}),
    );
    world.remove(Kind::Pod, &world.pods(Role::Worker)[0]);

    let actions = world.settle(Kind::RayCluster, NAME);

    assert_eq!((pods_with(Verb::Create, &actions).len(), actions.len()), (1, 1));
    assert_eq!(tokens(&world, &[])[2..], ["none"; 3]);
    assert_eq!(world.condition("PodsOutdated"), &Value::Null);
}
