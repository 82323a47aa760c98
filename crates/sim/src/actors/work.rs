//! A driver's work inside Ray, and what the state API tells of it.
//!
//! A head has one `slot` for each driver, and a worker has one `disk`.

use rayward_core::ray::{RayCall, RayReply};
use rayward_core::ray_state::{
    Amounts, Ask, Demand, GPU, Listed, Load, Node, Placed, Placement, Progress, Restarted, Strategy, Waiter,
    WaitingTasks, Whose, Work, WorkKind,
};

use super::kubelet::{Obstacle, Pod};
use super::ray::{self, Driver, Session};
use crate::api::{Install, Uid};
use crate::clock::{Millis, SECOND};
use crate::world::World;

const ACTORS_LIFE: Millis = 6 * SECOND;
const TIME_BETWEEN_CALLS: Millis = 20 * SECOND;

/// What a driver's work does for a part of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plight {
    /// A task asks for a GPU.
    Impossible,
    /// A placement group needs 50 nodes.
    TooLarge,
    /// An actor waits for the slot of an idle one.
    Held,
    /// A task waits until there is a worker.
    NeedsWorker,
    Dying,
    /// Tasks wait behind one that runs.
    Queue,
    /// As `Held`, but the driver calls the first actor now and then.
    SpareActor,
    /// As `Held`, but Ray cuts the driver's listings short.
    Truncated,
}

impl Plight {
    pub const ALL: [Self; 8] = [
        Self::Impossible,
        Self::TooLarge,
        Self::Held,
        Self::NeedsWorker,
        Self::Dying,
        Self::Queue,
        Self::SpareActor,
        Self::Truncated,
    ];
}

/// The plight that a driver is in now.
pub fn plight(world: &World, driver: &Driver) -> Option<Plight> {
    let (plight, span) = world.ray.program(driver.job)?.plight.as_ref()?;
    let has_worker = || workers(world, driver).any(Pod::is_serving);
    let is_now = driver.end.is_none() && span.contains(&(world.now - driver.submitted));
    Some(*plight).filter(|plight| is_now && !(*plight == Plight::NeedsWorker && has_worker()))
}

/// What the message of a job that is truly stalled must name.
pub fn stall(world: &World, driver: &Driver) -> Option<&'static str> {
    // Only events, which KubeRay's role may not read, tell that no node is being made for a pod.
    let is_stuck = |pod: &Pod| match pod.obstacle {
        Some(Obstacle::Unschedulable) => world.api.install != Install::KubeRay,
        obstacle => matches!(obstacle, Some(Obstacle::Image)),
    };
    match plight(world, driver)? {
        Plight::Impossible => Some("task train asks for 1 GPU"),
        Plight::TooLarge => Some("STRICT_SPREAD"),
        Plight::Held => Some("held by actors Holder"),
        Plight::NeedsWorker => workers(world, driver).map(is_stuck).min()?.then_some("workers cannot start"),
        Plight::Dying => Some("actor Fragile keeps dying"),
        Plight::Queue | Plight::SpareActor | Plight::Truncated => None,
    }
}

fn workers<'a>(world: &'a World, driver: &Driver) -> impl Iterator<Item = &'a Pod> {
    let head = world.ray.head_in(driver.session).map(|(head, _)| head);
    head.into_iter().flat_map(|head| ray::workers_beside(world, head))
}

fn slot(driver: &Driver) -> Amounts {
    [(&*format!("slot of {}", driver.id), 1.0)].into()
}

fn work(kind: WorkKind, class: &str) -> Work {
    Work { kind, class: class.into(), name: String::new() }
}

fn waiter(driver: &Driver, plight: Plight) -> Option<Waiter> {
    let (work, ask) = match plight {
        Plight::Impossible => (work(WorkKind::Task, "train"), Ask::one([(GPU, 1.0)].into())),
        Plight::TooLarge => {
            let ask = Ask { bundles: vec![([("CPU", 1.0)].into(), 50)], strategy: Some(Strategy::StrictSpread) };
            (work(WorkKind::PlacementGroup, "ring"), ask)
        }
        Plight::Held | Plight::SpareActor | Plight::Truncated => {
            (work(WorkKind::Actor, "Waiter"), Ask::one(slot(driver)))
        }
        Plight::NeedsWorker => (work(WorkKind::Task, "read"), Ask::one([("disk", 1.0)].into())),
        Plight::Queue => (work(WorkKind::Task, "step"), Ask::one(slot(driver))),
        Plight::Dying => return None,
    };
    Some(Waiter { work, ask, placement_group: None })
}

/// `None` for a call that is not about work.
pub fn answer(world: &World, head: Uid, session: Session, call: &RayCall) -> Option<RayReply> {
    let drivers = || world.ray.drivers.iter().filter(|driver| driver.session == session);
    let plights = |whose: &Whose| -> Vec<(&Driver, Plight)> {
        let own = drivers().filter(|it| *whose == Whose::Anyones || *whose == Whose::Driver(it.id.clone()));
        own.filter_map(|driver| Some((driver, plight(world, driver)?))).collect()
    };
    let waiters = |whose: &Whose, are_tasks: bool| -> Vec<Waiter> {
        let all = plights(whose).into_iter().filter_map(|(driver, plight)| waiter(driver, plight));
        let listed = all.filter(|it| (it.work.kind == WorkKind::Task) == are_tasks);
        listed.map(|it| Waiter { ask: Ask { strategy: None, ..it.ask }, ..it }).collect()
    };
    let own = |driver: &String| plights(&Whose::Driver(driver.clone())).pop();
    Some(match call {
        RayCall::Load => {
            let waiting = plights(&Whose::Anyones).into_iter().filter_map(|(driver, plight)| waiter(driver, plight));
            let demand = waiting.map(|it| Demand { ask: it.ask, count: 1, in_placement_groups: 0 }).collect();
            RayReply::Load(Some(Load { demand, ..Load::default() }))
        }
        RayCall::Placement(whose) => {
            let node = |pod: &Pod, total| Node { id: pod.name().into(), ip: Some(pod.ip), total };
            let mut total = Amounts::from([("CPU", 1.0)]);
            drivers().for_each(|driver| total.add(&slot(driver), 1.0));
            let workers = ray::workers_beside(world, head).filter(|pod| pod.is_serving());
            let workers = workers.map(|pod| node(pod, [("CPU", 1.0), ("disk", 1.0)].into()));
            let head = node(&world.pods[&head], total);
            let holding = plights(whose).into_iter().filter(|(_, it)| matches!(it, Plight::Held | Plight::SpareActor));
            let holder = |(driver, _)| Placed {
                work: work(WorkKind::Actor, "Holder"),
                node: head.id.clone(),
                holds: slot(driver),
            };
            let placed = holding.map(holder).collect();
            let placement =
                Placement { placed, nodes: workers.chain([head]).collect(), waiting: waiters(whose, false) };
            let is_whole =
                *whose == Whose::Anyones || plights(whose).iter().all(|(_, plight)| *plight != Plight::Truncated);
            RayReply::Placement(Listed { facts: is_whole.then_some(placement), rows: 1, took: Default::default() })
        }
        RayCall::WaitingTasks(whose) => {
            RayReply::WaitingTasks(whole(WaitingTasks { tasks: waiters(whose, true), has_more: false }))
        }
        RayCall::Progress { driver } => RayReply::Progress(whole(match own(driver) {
            None | Some((_, Plight::Queue)) => Progress::Running,
            Some((_, plight)) => {
                let ended = if plight == Plight::SpareActor { world.now / TIME_BETWEEN_CALLS } else { 0 };
                Progress::Still { submitted: ended + 2, ended, created: [("Holder".into(), 1)].into() }
            }
        })),
        RayCall::Restarted { driver } => {
            let driver = drivers().find(|it| it.id == *driver);
            RayReply::Restarted(whole(driver.and_then(|driver| restarted(world, driver)).into_iter().collect()))
        }
        RayCall::WorkerExit { .. } => RayReply::Text("SYSTEM_ERROR\nIt was killed.".into()),
        RayCall::Installing => RayReply::Installing(whole(Vec::new())),
        _ => return None,
    })
}

fn restarted(world: &World, driver: &Driver) -> Option<Restarted> {
    let (Plight::Dying, span) = world.ray.program(driver.job)?.plight.as_ref()? else { return None };
    let restarts = ((world.now - driver.submitted).min(span.end).saturating_sub(span.start) / ACTORS_LIFE) as u32;
    let actor = Restarted { id: "1".into(), class: "Fragile".into(), restarts, pid: restarts, is_restarting: false };
    (restarts > 0).then_some(actor)
}

fn whole<T>(facts: T) -> Listed<T> {
    Listed { facts: Some(facts), rows: 1, took: Default::default() }
}
