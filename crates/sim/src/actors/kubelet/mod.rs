//! The scheduler and the kubelets: they start pods, restart and kill their containers, and report it all late.

mod death;
pub mod nodes;
mod pod;
mod status;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rayward_core::{Kind, keys};

pub use self::death::{Death, strike};
use self::pod::{Exit, Stage};
pub use self::pod::{Obstacle, Pod, Process, Role};
use super::{autoscaler, drain, ray, serve, submitter};
use crate::api::{Author, Change, Deletion, Part, Server, Uid};
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::json::Json;
use crate::world::World;

pub fn on_change(world: &mut World, change: &Change) {
    let (object, uid) = (&change.object, change.object.uid);
    match object.kind {
        Kind::Secret => retry_waiting(world),
        Kind::Pod if change.old.is_none() => {
            world.pods.insert(uid, Pod::new(object.clone(), world));
            world.within(5..=300, move |world| advance(world, uid));
        }
        Kind::Pod if change.removed => {
            kill(world, uid);
            world.pods.remove(&uid);
        }
        Kind::Pod => {
            let was_gated = world.pods.get(&uid).is_some_and(Pod::is_gated);
            world.pods.entry(uid).and_modify(|pod| pod.object = object.clone());
            if was_gated && change.author == Author::Operator {
                world.within(5..=300, move |world| advance(world, uid));
            }
            if let Some(grace_end) = object.deleted.filter(|_| change.is_deletion()) {
                let longest = if world.chance(25) { grace_end.saturating_sub(world.now) + SECOND } else { SECOND };
                let hook = drain::begin(world, uid);
                world.within(hook + 20..=longest.max(hook + SECOND), move |world| {
                    drain::end(world, uid);
                    kill(world, uid);
                });
            }
        }
        _ => {}
    }
}

/// Gives every pod that waits for something another try.
pub fn retry_waiting(world: &mut World) {
    let waiting = world.pods.iter().filter(|(_, pod)| pod.obstacle.is_some() || pod.stage == Stage::Initializing);
    for uid in waiting.map(|(uid, _)| *uid).collect::<Vec<_>>() {
        world.within(5..=600, move |world| advance(world, uid));
    }
}

pub fn is_running(world: &World, process: Process) -> bool {
    world.pods.get(&process.pod).is_some_and(|pod| pod.processes().any(|running| running == process))
}

/// A container's variable. `None` if it has none, or the Secret that holds it is missing.
pub fn env(api: &Server, container: &serde_json::Value, name: &str) -> Option<String> {
    let variable = container["env"].item_with("name", name).as_object()?;
    let Some(source) = variable.get("valueFrom").map(|from| &from["secretKeyRef"]) else {
        return Some(variable.get("value").map_or("", Json::text).to_owned());
    };
    secret_value(api, source["name"].text(), source["key"].text())
}

fn secret_value(api: &Server, secret: &str, key: &str) -> Option<String> {
    let data = &api.get(Kind::Secret, secret)?.json["data"];
    String::from_utf8(BASE64_STANDARD.decode(data[key].text()).ok()?).ok()
}

/// The token that Ray would use in a container that starts now.
pub fn token(world: &World, pod: &Pod, container: usize) -> Option<String> {
    let container = pod.container(container);
    env(&world.api, container, "RAY_AUTH_TOKEN").or_else(|| {
        let path = env(&world.api, container, "RAY_AUTH_TOKEN_PATH").filter(|_| world.ray_is_secure)?;
        let (folder, key) = path.rsplit_once('/')?;
        let mount = container["volumeMounts"].item_with("mountPath", folder);
        let volume = pod.object.spec()["volumes"].item_with("name", mount["name"].text());
        secret_value(&world.api, volume["secret"]["secretName"].text(), key)
    })
}

/// Takes a pod as far towards running as it can go now.
fn advance(world: &mut World, uid: Uid) {
    let Some(pod) = world.pods.get(&uid).filter(|pod| pod.stage < Stage::Started && !pod.lost) else { return };
    if pod.object.deleted.is_some() || pod.is_gated() {
        return;
    }
    let (stage, obstacle) = (pod.stage, obstacle(world, pod));
    let awaits_head = pod.role == Role::Worker && ray::head_of(world, pod.object.label(keys::CLUSTER)).is_none();
    let Some(pod) = world.pods.get_mut(&uid) else { return };
    let was = std::mem::replace(&mut pod.obstacle, obstacle);
    match (obstacle, stage) {
        (Some(Obstacle::Mount), _) => {
            world.api.warnings.insert(uid, (Obstacle::Mount.reason(), "configmap \"code\" not found".into()));
        }
        (Some(_), _) => {}
        (None, Stage::Unscheduled) => {
            pod.stage = Stage::Mounting;
            let node = nodes::choose(world, &world.pods[&uid]);
            world.api.edit(Author::Kubelet, uid, Part::Main, |pod| pod["spec"]["nodeName"] = node.into());
            world.within(50..=1200, move |world| advance(world, uid));
        }
        (None, Stage::Mounting) => {
            pod.stage = Stage::Initializing;
            report(world, uid);
            advance(world, uid);
        }
        (None, _) if awaits_head => {}
        (None, _) => {
            pod.stage = Stage::Started;
            (0..pod.containers.len()).for_each(|container| start(world, uid, container));
        }
    }
    if was != obstacle {
        report(world, uid);
    }
}

fn obstacle(world: &World, pod: &Pod) -> Option<Obstacle> {
    let arises_at = |obstacle: &Obstacle| match obstacle {
        Obstacle::Unschedulable => Stage::Unscheduled,
        Obstacle::Mount => Stage::Mounting,
        _ => Stage::Initializing,
    };
    let injected = world.faults.obstacles(pod.role, world.now).find(|obstacle| arises_at(obstacle) == pod.stage);
    let mut secrets =
        pod.container(pod.main)["env"].items().iter().filter_map(|it| it["valueFrom"]["secretKeyRef"]["name"].as_str());
    let lacks_secret =
        pod.stage == Stage::Initializing && secrets.any(|name| world.api.get(Kind::Secret, name).is_none());
    let lacks_image = pod.stage == Stage::Initializing && serve::cannot_pull(world, pod);
    injected.or(lacks_image.then_some(Obstacle::Image)).or(lacks_secret.then_some(Obstacle::MissingSecret))
}

fn start(world: &mut World, uid: Uid, at: usize) {
    let Some(pod) = world.pods.get_mut(&uid).filter(|pod| pod.stage == Stage::Started && !pod.lost) else { return };
    let is_main = at == pod.main;
    let is_ray = is_main && matches!(pod.role, Role::Head | Role::Worker);
    let container = &mut pod.containers[at];
    (container.running_since, container.ready, container.will_restart) = (Some(world.now), !is_ray, false);
    container.previous_exit = container.exit.take();
    container.starts += 1;
    let process = Process { pod: uid, container: at, start: container.starts };
    match (pod.role, is_main, pod.container(at)["name"].text()) {
        (Role::Head | Role::Worker, true, _) => ray::start_node(world, process),
        (Role::Submitter, true, _) | (Role::Head, _, keys::SUBMITTER_CONTAINER) => submitter::start(world, process),
        (Role::Head, _, "autoscaler") => autoscaler::start(world, process),
        (Role::RedisCleanup, true, _) => world.within(100..=2000, move |world| exit(world, process, 0)),
        _ => {}
    }
    if is_ray {
        nodes::on_start(world, process);
    }
    report(world, uid);
}

pub fn set_ready(world: &mut World, process: Process, ready: bool) {
    if is_running(world, process) {
        world.pods.entry(process.pod).and_modify(|pod| pod.containers[process.container].ready = ready);
        report(world, process.pod);
    }
}

pub fn exit(world: &mut World, process: Process, code: i32) {
    end(world, process, code, if code == 0 { "Completed" } else { "Error" });
}

fn end(world: &mut World, process: Process, code: i32, reason: &'static str) {
    if !is_running(world, process) {
        return;
    }
    ray::on_exit(world, process);
    nodes::on_exit(world, process);
    let Some(pod) = world.pods.get_mut(&process.pod) else { return };
    let policy = pod.container(process.container).get("restartPolicy").unwrap_or(&pod.object.spec()["restartPolicy"]);
    let restarts = *policy == "Always" || (*policy == "OnFailure" && code != 0);
    let will_restart = restarts && pod.stage == Stage::Started && pod.object.deleted.is_none();
    let container = &mut pod.containers[process.container];
    (container.running_since, container.ready, container.will_restart) = (None, false, will_restart);
    container.exit = Some(Exit { code, reason, time: world.now });
    if will_restart {
        world.reach(Rare::RestartInPlace);
        let delay: Millis = if process.start == 1 { 500 } else { 10 * SECOND };
        world.within(delay..=delay + SECOND, move |world| start(world, process.pod, process.container));
    }
    report(world, process.pod);
}

/// Ends every container for good.
fn kill(world: &mut World, uid: Uid) {
    let Some(pod) = world.pods.get_mut(&uid).filter(|pod| !pod.lost) else { return };
    (pod.stage, pod.obstacle) = (Stage::Ended, None);
    pod.containers.iter_mut().for_each(|container| container.will_restart = false);
    for process in pod.processes().collect::<Vec<_>>() {
        exit(world, process, 143);
    }
    report(world, uid);
}

fn report(world: &mut World, uid: Uid) {
    if world.pods.get_mut(&uid).is_none_or(|pod| std::mem::replace(&mut pod.report_is_due, true)) {
        return;
    }
    let longest = if world.chance(10) { 2 * SECOND } else { 300 };
    world.within(5..=longest, move |world| {
        let Some(pod) = world.pods.get_mut(&uid).filter(|pod| !pod.lost) else { return };
        pod.report_is_due = false;
        let status = status::of(pod);
        let is_over = pod.object.deleted.is_some() && matches!(pod.phase(), "Succeeded" | "Failed");
        world.api.edit(Author::Kubelet, uid, Part::Status, |pod| pod["status"] = status);
        if is_over {
            world.within(5..=500, move |world| drop(world.api.delete(Author::Kubelet, uid, Deletion::Forced)));
        }
    });
}
