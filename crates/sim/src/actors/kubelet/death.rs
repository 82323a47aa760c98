//! The ways in which a pod dies.

use rayward_core::json::array_at;

use super::{Role, end, kill, ray, status};
use crate::api::{Author, Deletion, Part, Uid};
use crate::clock::SECOND;
use crate::coverage::Rare;
use crate::trace::note;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    /// By the kubelet, under node pressure. The pod stays, as `Failed`.
    Evicted,
    Preempted,
    /// Its main container restarts if the pod's policy says so.
    OutOfMemory,
    /// The same for its last container.
    SidecarOutOfMemory,
    /// A mesh's proxy ends, and starts again.
    ProxyCrash,
    /// The pod is marked unready, is deleted later, and then stays terminating for a long time.
    NodeLost,
    Deleted,
}

/// Kills one of the pods with that role that has a node, if there is one.
pub fn strike(world: &mut World, role: Role, death: Death) {
    let candidates = world.pods.values().filter(|pod| pod.role == role && pod.is_viable());
    let candidates: Vec<Uid> =
        candidates.filter(|it| it.object.spec().get("nodeName").is_some()).map(|it| it.object.uid).collect();
    let Some(pod) = world.rng.choice(candidates).and_then(|uid| world.pods.get_mut(&uid)) else { return };
    let (uid, main, last) = (pod.object.uid, pod.main_process(), pod.processes().last());
    let proxy = pod.processes().find(|process| process.container < pod.main);
    note!(world, "fault", "{death:?}: {}", pod.name());
    match death {
        Death::Evicted => {
            (pod.evicted, pod.disruption) = (true, Some("TerminationByKubelet"));
            kill(world, uid);
        }
        Death::Preempted => {
            pod.disruption = Some("PreemptionByScheduler");
            disrupt(world, uid, "PreemptionByScheduler");
        }
        Death::OutOfMemory => main.into_iter().for_each(|process| {
            proxy.into_iter().for_each(|_| world.reach(Rare::RayDiesBehindProxy));
            end(world, process, 137, "OOMKilled");
        }),
        Death::ProxyCrash => proxy.into_iter().for_each(|process| {
            world.reach(Rare::ProxyRestarts);
            end(world, process, 1, "Error");
        }),
        Death::SidecarOutOfMemory => last.into_iter().for_each(|process| end(world, process, 137, "OOMKilled")),
        Death::NodeLost => {
            (pod.lost, pod.obstacle) = (true, None);
            main.into_iter().for_each(|process| ray::on_exit(world, process));
            world.within(3 * SECOND..=20 * SECOND, move |world| notice_lost_node(world, uid));
        }
        Death::Deleted => drop(world.api.delete(Author::User, uid, Deletion::Background)),
    }
}

fn disrupt(world: &mut World, uid: Uid, reason: &str) {
    world.api.edit(Author::Kubelet, uid, Part::Status, |pod| {
        array_at(pod, &["status", "conditions"]).push(status::disruption_target(reason));
    });
    world.api.delete(Author::Kubelet, uid, Deletion::Background);
}

/// What the node controller, the taint manager and the pod garbage collector do in turn.
fn notice_lost_node(world: &mut World, uid: Uid) {
    world.api.edit(Author::Kubelet, uid, Part::Status, |pod| {
        let conditions = array_at(pod, &["status", "conditions"]).iter_mut();
        conditions.filter(|condition| condition["type"] == "Ready").for_each(|ready| ready["status"] = "False".into());
    });
    world.within(2 * SECOND..=20 * SECOND, move |world| {
        disrupt(world, uid, "DeletionByTaintManager");
        world.within(10 * SECOND..=90 * SECOND, move |world| {
            drop(world.api.delete(Author::Kubelet, uid, Deletion::Forced))
        });
    });
}
