use super::*;

fn autoscaling() -> Sample {
    Sample::new().with("enableInTreeAutoscaling", json!(true))
}

fn bound(scene: &Scene) -> Vec<&str> {
    let subjects = json::items(scene.world.json(Kind::RoleBinding, "demo"), "/subjects");
    subjects.iter().map(|subject| json::text(subject, "/name")).collect()
}

#[test]
fn the_role_allows_only_what_the_spec_calls_for() {
    let mut scene = Scene::new(autoscaling());
    assert!(scene.pass(crate::addons::reconcile).0.hold_pods);
    assert_eq!(scene.settle(), Outcome::default());
    let rules = |scene: &Scene| scene.world.json(Kind::Role, "demo")["rules"].clone();
    let own_cluster = json!({
        "apiGroups": ["ray.io"],
        "resources": ["rayclusters"],
        "resourceNames": ["demo"],
        "verbs": ["get", "patch"],
    });
    assert_eq!(
        rules(&scene),
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]}, own_cluster])
    );

    scene.edit(json!({
        "metadata": {"annotations": {"ray.io/ippr": "{}"}},
        "spec": {"idleTerminationOptions": {"policy": "Delete"}},
    }));
    scene.settle();
    assert_eq!(rules(&scene)[1]["verbs"], json!(["get", "patch", "delete"]));
    assert_eq!(rules(&scene)[2]["resources"], json!(["pods", "pods/resize"]));
}

#[test]
fn somebody_elses_role_is_never_bound() {
    let mut scene = Scene::new(autoscaling());
    scene.world.put(Kind::Role, json!({"metadata": {"name": "demo"}}));
    assert_eq!(scene.settle().brief(), (false, vec!["NameTaken"]));
    assert_eq!(scene.names(Kind::RoleBinding), [""; 0]);
}

#[test]
fn clusters_whose_names_clip_alike_each_get_an_account_and_keep_it() {
    let usual = "x".repeat(50);
    let (first, second) = (format!("a-{usual}"), format!("b-{usual}"));
    let (mut world, spare) = (World::default(), format!("{second}.autoscaler"));
    let run = |world: &mut World, cluster: &str| {
        for _ in 0..3 {
            world.settle(Kind::RayCluster, cluster);
            world.answer(Kind::RayCluster, cluster, |_| Some(Answer::Kubernetes(Found::Nothing)));
        }
        let is_head = |it: &&Object| it.parent().unwrap().1 == cluster && it.pod().unwrap().role == Role::Head;
        world.all(Kind::Pod).into_iter().find(is_head).expect("a head").meta.name.clone()
    };
    let expect = |world: &mut World, cluster: &str, name: &str| {
        let head = run(world, cluster);
        assert_eq!(world.json(Kind::Pod, &head)["spec"]["serviceAccountName"], name);
        assert_eq!(world.json(Kind::ServiceAccount, name)["metadata"]["ownerReferences"][0]["name"], cluster);
        assert_eq!(world.json(Kind::RoleBinding, name)["subjects"][0]["name"], name);
        assert_eq!(world.json(Kind::Role, name)["rules"][1]["resourceNames"], json!([cluster]));
        head
    };
    for cluster in [&first, &second] {
        world.put(Kind::RayCluster, json!({"metadata": {"name": cluster}, "spec": autoscaling().spec}));
    }
    expect(&mut world, &first, &usual);
    let head = expect(&mut world, &second, &spare);
    expect(&mut world, &first, &usual);

    [Kind::ServiceAccount, Kind::Role, Kind::RoleBinding].into_iter().for_each(|kind| world.remove(kind, &usual));
    assert_eq!(expect(&mut world, &second, &spare), head);
    assert_eq!([Kind::ServiceAccount, Kind::Role].map(|kind| world.all(kind).len()), [1, 1]);
}

#[test]
fn a_named_account_must_exist() {
    let mut scene = Scene::new(autoscaling().with("headGroupSpec.template.spec.serviceAccountName", json!("mine")));
    assert_eq!(scene.settle().brief(), (true, vec!["AutoscalerServiceAccountNotFound"]));
    scene.uncached.push((Kind::ServiceAccount, json!({"metadata": {"name": "mine"}})));
    assert_eq!(scene.settle(), Outcome::default());
    assert_eq!((bound(&scene), scene.names(Kind::ServiceAccount)), (vec!["mine"], vec![]));
    assert!(scene.pass(crate::addons::reconcile).1.questions.iter().all(|question| question.every.is_none()));
}

#[test]
fn an_account_of_the_clusters_name_is_used_as_it_is() {
    let mut scene = Scene::new(autoscaling());
    scene.uncached.push((Kind::ServiceAccount, json!({"metadata": {"name": "demo"}})));
    assert_eq!(scene.settle(), Outcome::default());
    assert_eq!((bound(&scene), scene.names(Kind::ServiceAccount)), (vec!["demo"], vec![]));
}

#[test]
fn a_running_head_keeps_its_permissions_through_edits() {
    let mut scene = Scene::new(autoscaling());
    scene.uncached.push((Kind::ServiceAccount, json!({"metadata": {"name": "mine"}})));
    scene.settle();
    scene.start(Role::Head, "head", "10.0.0.1");
    scene.edit(json!({"spec": {"headGroupSpec": {"template": {"spec": {"serviceAccountName": "mine"}}}}}));
    scene.settle();
    assert_eq!((bound(&scene), scene.names(Kind::ServiceAccount)), (vec!["demo", "mine"], vec!["demo"]));

    scene.start(Role::Head, "head", "10.0.0.2");
    scene.settle();
    assert_eq!((bound(&scene), scene.names(Kind::ServiceAccount)), (vec!["mine"], vec![]));

    scene.edit(json!({"spec": {"enableInTreeAutoscaling": false}}));
    scene.settle();
    assert_eq!(scene.names(Kind::Role), ["demo"]);
    scene.world.remove(Kind::Pod, "head");
    scene.settle();
    assert_eq!((scene.names(Kind::Role), scene.names(Kind::RoleBinding)), (vec![], vec![]));
}

#[test]
fn sidecars_share_the_users_own_session_volume() {
    let mount = json!({"name": "scratch", "mountPath": "/tmp/ray/", "subPath": "ray"});
    let pod = autoscaling()
        .with("historyServerOptions.collectorOptions.image", json!("collector"))
        .with("headGroupSpec.template.spec.containers.0.volumeMounts", json!([mount]))
        .head();
    for sidecar in [1, 2] {
        assert_eq!(pod["spec"]["containers"][sidecar]["volumeMounts"], json!([mount]));
    }
    assert!(!pod["spec"]["volumes"].to_string().contains("ray-logs"));
}

#[test]
fn options_replace_the_sidecars_defaults() {
    let options = json!({"image": "own", "args": ["run"], "resources": {"limits": {"cpu": "1"}}, "version": "v1"});
    let pod = autoscaling().with("autoscalerOptions", options).head();
    let sidecar = &pod["spec"]["containers"][1];
    assert_eq!([&sidecar["image"], &sidecar["args"][0]], ["own", "run"]);
    assert_eq!(sidecar["resources"], json!({"limits": {"cpu": "1"}}));
    assert_eq!(
        pod::container::variable(pod::ray_container(&pod), "RAY_enable_autoscaler_v2").unwrap()["value"],
        "false"
    );
    assert_eq!(pod["spec"].get("restartPolicy"), None);
}

#[test]
fn the_collector_knows_its_node_and_its_clusters_owner() {
    let mut sample = Sample::new()
        .with("historyServerOptions.collectorOptions.image", json!("collector"))
        .with("headGroupSpec.rayStartParams.dashboard-port", json!("9000"));
    sample.meta.labels.insert(crate::keys::ORIGIN_NAME.into(), "train".into());
    let value =
        |pod: &Value, name| pod::container::variable(&pod["spec"]["containers"][1], name).map(|it| it["value"].clone());
    let (head, worker) = (sample.head(), sample.worker());
    assert_eq!([value(&head, "RAY_ROLE").unwrap(), value(&worker, "RAY_ROLE").unwrap()], ["Head", "Worker"]);
    assert_eq!(value(&head, "RAY_DASHBOARD_ADDRESS").unwrap(), "http://localhost:9000");
    assert_eq!((value(&worker, "RAY_DASHBOARD_ADDRESS"), value(&worker, "OWNER_NAME")), (None, Some(json!("train"))));
    assert_eq!(having(&worker, "RAY_enable_ray_event"), ["ray"]);
}

#[test]
fn a_provided_account_that_is_deleted_is_made_for_the_next_head() {
    let provided = || {
        let mut scene = Scene::new(autoscaling());
        scene.uncached.push((Kind::ServiceAccount, json!({"metadata": {"name": "demo"}})));
        scene
    };
    let questions = |scene: &Scene| scene.pass(crate::addons::reconcile).1.questions;
    let mut scene = provided();
    let head = json!({"labels": {"ray.io/cluster": "demo", "ray.io/node-type": "head"}, "name": "head"});
    let (owner, _) = scene.pass(|pass, _, _| pass.resource.as_controller());
    scene.world.put(Kind::Pod, json!({"metadata": head}));
    scene.world.patch(Kind::Pod, "head", json!({"metadata": {"ownerReferences": [owner]}}));
    scene.settle();
    assert!(questions(&scene).iter().all(|question| question.every.is_none()));

    scene.world.remove(Kind::Pod, "head");
    assert!(scene.pass(crate::addons::reconcile).0.hold_pods, "the earlier answer no longer counts");
    scene.uncached.clear();
    scene.settle();
    assert_eq!(scene.names(Kind::ServiceAccount), ["demo"]);

    let mut scene = provided();
    scene.settle();
    scene.world.refusals.push((crate::pass::Verb::Create, Kind::Pod, "the head pod".into(), "no account".into()));
    assert!(questions(&scene).iter().any(|question| question.every.is_some()));
}
