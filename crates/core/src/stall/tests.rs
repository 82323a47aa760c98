//! What is a stall and what is none, on plain values. The simulator checks the timing under faults.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::cluster::tests::{NAME, group, spec};
use crate::pass::{Answer, Found, Lookup, Request};
use crate::ray::{RayCall, RayError, RayReply};
use crate::ray_state::*;
use crate::testing::World;
use crate::{Kind, Role};

/// A cluster whose head and workers have one CPU each, and what its Ray tells.
struct Rig {
    world: World,
    scope: fn() -> Scope,
    placed: Vec<Placed>,
    waiting: Vec<Waiter>,
    progress: Progress,
    restarted: Vec<Restarted>,
    installing: Vec<String>,
    is_cut: bool,
    /// The load lacks the demand of tasks.
    is_load_old: bool,
    fails: bool,
    node_is_coming: bool,
    rows: u32,
    /// In milliseconds: any answer, and one about tasks beyond that.
    took: (u64, u64),
    calls: Vec<RayCall>,
    stall: Option<Stall>,
    shown_installing: Option<String>,
}

fn job() -> Scope {
    Scope::Job { whose: Whose::Driver("02".into()), is_shared: false, entrypoint: None }
}

fn waiter(kind: WorkKind, class: &str, ask: Ask) -> Waiter {
    Waiter { work: Work { kind, class: class.into(), name: String::new() }, ask, placement_group: None }
}

fn task(amounts: impl Into<Amounts>) -> Waiter {
    waiter(WorkKind::Task, "train", Ask::one(amounts.into()))
}

fn actor() -> Waiter {
    waiter(WorkKind::Actor, "Learner", Ask::one([(CPU, 1.0)].into()))
}

fn bundles(count: u64, cpus: f64, strategy: Strategy) -> Waiter {
    waiter(
        WorkKind::PlacementGroup,
        "4f2",
        Ask { bundles: vec![([(CPU, cpus)].into(), count)], strategy: Some(strategy) },
    )
}

fn still(ended: u64) -> Progress {
    Progress::Still { submitted: ended + 1, ended, created: [("Reader".into(), 1)].into() }
}

fn with(mut group: Value, fields: Value) -> Value {
    crate::json::merge(&mut group, fields);
    group
}

impl Rig {
    fn new(groups: &[Value], is_autoscaling: bool, waiting: Vec<Waiter>) -> Self {
        let mut world = World::default();
        world.put(Kind::RayCluster, json!({"metadata": {"name": NAME}, "spec": spec(groups)}));
        world.settle(Kind::RayCluster, NAME);
        world.start_pods();
        world.patch(Kind::RayCluster, NAME, json!({"spec": {"enableInTreeAutoscaling": is_autoscaling}}));
        let (placed, restarted, installing, calls) = Default::default();
        let (is_cut, is_load_old, fails, node_is_coming, rows, took, stall, shown_installing) = Default::default();
        let (scope, progress) = (job, still(1));
        Self {
            world,
            scope,
            placed,
            waiting,
            progress,
            restarted,
            installing,
            is_cut,
            is_load_old,
            fails,
            node_is_coming,
            rows,
            took,
            calls,
            stall,
            shown_installing,
        }
    }

    /// An actor holds the head's CPU, and another waits for it.
    fn held(groups: &[Value], is_autoscaling: bool) -> Self {
        let mut rig = Self::new(groups, is_autoscaling, vec![actor()]);
        let work = Work { kind: WorkKind::Actor, class: "main.<locals>.Reader".into(), name: String::new() };
        rig.placed.push(Placed { work, node: rig.world.pods(Role::Head).remove(0), holds: [(CPU, 1.0)].into() });
        rig
    }

    /// The autoscaler has asked for a worker.
    fn growing(is_unschedulable: bool) -> Self {
        let mut rig = Self::held(&[group("a", 0)], false);
        rig.world.patch(Kind::RayCluster, NAME, json!({"spec": {"workerGroupSpecs": [group("a", 1)]}}));
        rig.world.settle(Kind::RayCluster, NAME);
        let scheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"});
        let status = json!({"phase": "Pending", "conditions": is_unschedulable.then_some([scheduled])});
        rig.world.patch(Kind::Pod, &rig.world.pods(Role::Worker)[0], json!({"status": status}));
        rig
    }

    fn reply(&self, call: &RayCall) -> RayReply {
        fn listed<T>(rig: &Rig, facts: T) -> Listed<T> {
            Listed { facts: (!rig.is_cut).then_some(facts), rows: rig.rows, took: Duration::from_millis(rig.took.0) }
        }
        let listed_waiters = |are_tasks: bool| {
            let waiters = self.waiting.iter().filter(|it| (it.work.kind == WorkKind::Task) == are_tasks);
            waiters.map(|it| Waiter { ask: Ask { strategy: None, ..it.ask.clone() }, ..it.clone() }).collect()
        };
        match call {
            RayCall::Load => {
                let demand = self.waiting.iter().filter(|it| it.placement_group.is_none());
                let demand = demand.filter(|it| !self.is_load_old || it.work.kind != WorkKind::Task);
                let demand = demand.map(|it| Demand { ask: it.ask.clone(), count: 1, in_placement_groups: 0 });
                RayReply::Load(Some(Load { demand: demand.collect(), ..Load::default() }))
            }
            RayCall::Placement(_) => {
                let pods = RayPod::all(self.world.all(Kind::Pod)).into_iter().filter(RayPod::is_up);
                let nodes = pods.map(|pod| Node { id: pod.name().into(), ip: pod.ip, total: [(CPU, 1.0)].into() });
                let (placed, waiting) = (self.placed.clone(), listed_waiters(false));
                RayReply::Placement(listed(self, Placement { nodes: nodes.collect(), placed, waiting }))
            }
            RayCall::WaitingTasks(_) => {
                RayReply::WaitingTasks(listed(self, WaitingTasks { tasks: listed_waiters(true), has_more: false }))
            }
            RayCall::Progress { .. } => {
                let took = Duration::from_millis(self.took.0 + self.took.1);
                RayReply::Progress(Listed { took, ..listed(self, self.progress.clone()) })
            }
            RayCall::Restarted { .. } => RayReply::Restarted(listed(self, self.restarted.clone())),
            RayCall::Installing => RayReply::Installing(listed(self, self.installing.clone())),
            RayCall::WorkerExit { pid } => RayReply::Text(format!("SYSTEM_ERROR\nprocess {pid} was killed")),
            other => panic!("{other:?}"),
        }
    }

    /// Runs passes until Ray has no news.
    fn step(&mut self) {
        loop {
            let ((stall, installing), plan) = self.world.pass(Kind::RayCluster, NAME, |pass| {
                let (meta, spec) = (&pass.resource.meta, pass.resource.field("spec").unwrap());
                let cluster = ClusterConfig { meta, spec: &spec, config: pass.config, options: &Default::default() };
                let (head, scope, known) = (pass.head_of(meta).unwrap(), (self.scope)(), self.stall.clone());
                let seen = watch(pass, Subject { cluster, head, scope, known, deadline: None });
                (seen.stall, seen.installing)
            });
            (self.stall, self.shown_installing, self.world.notes) = (stall, installing, plan.notes);
            let earlier = std::mem::take(&mut self.world.answers);
            let mut has_news = false;
            for question in plan.questions {
                let (query, known) = (question.query.unwrap(), earlier.get(&question.topic));
                let known = known.filter(|(asked, _)| *asked == query).map(|(_, answer)| answer);
                let answer = match (&query.request, known) {
                    (_, Some(known)) if question.every.is_none() => known.clone(),
                    (Request::Ray(_), _) if self.fails => Answer::Ray(Err(RayError::Unreachable("garbage".into()))),
                    (Request::Ray(request), _) => {
                        self.calls.push(request.call.clone());
                        Answer::Ray(Ok(self.reply(&request.call)))
                    }
                    (Request::Kubernetes(Lookup::ScaleUp { .. }), _) if self.node_is_coming => {
                        Answer::Kubernetes(Found::Text("TriggeredScaleUp".into()))
                    }
                    _ => Answer::Kubernetes(Found::Nothing),
                };
                has_news |= known != Some(&answer);
                self.world.answers.insert(question.topic, (query, answer));
            }
            if !has_news {
                return;
            }
        }
    }

    /// Lets time pass, with `meanwhile` every 5 s. Returns the messages that were shown, without repeats.
    fn run(&mut self, seconds: i64, mut meanwhile: impl FnMut(&mut Self, u32)) -> Vec<String> {
        let mut shown = Vec::new();
        for step in 0..=seconds / 5 {
            self.world.wait(5 * step.min(1));
            meanwhile(self, step as u32);
            self.step();
            shown.extend(self.stall.as_ref().map(|it| it.cause.text()));
        }
        shown.dedup();
        shown
    }

    fn shown(&mut self, seconds: i64) -> String {
        self.run(seconds, |_, _| {}).join(" THEN ")
    }

    fn dear_calls(&self) -> usize {
        self.calls.iter().filter(|it| matches!(it, RayCall::Progress { .. } | RayCall::WaitingTasks(_))).count()
    }
}

#[test]
fn what_no_node_can_hold_is_named_with_the_bound_in_the_way() {
    use Strategy::{Pack, StrictPack, StrictSpread};
    let small = || with(group("small", 1), json!({"maxReplicas": 2}));
    let gpus = |replicas| with(group("gpus", replicas), json!({"rayStartParams": {"num-gpus": "2", "num-cpus": "0"}}));
    for (is_autoscaling, groups, waiter, expected) in [
        (true, vec![small()], task([(GPU, 1.0)]), "task train asks for 1 GPU, but no group offers any GPU"),
        (true, vec![gpus(0)], task([(GPU, 4.0)]), "no node can have 4 GPU: the most is 2 GPU, in group gpus"),
        (
            true,
            vec![gpus(0)],
            task([(CPU, 1.0), (GPU, 1.0)]),
            "group gpus offers 0 CPU + 2 GPU, group headgroup offers 1 CPU + 0 GPU",
        ),
        (false, vec![gpus(0)], task([(GPU, 1.0)]), "; group gpus has replicas: 0 and no autoscaler"),
        (true, vec![with(gpus(0), json!({"suspend": true}))], task([(GPU, 1.0)]), "; group gpus has suspend: true"),
        (
            true,
            vec![small()],
            bundles(4, 0.5, StrictSpread),
            "placement group 4f2 of 4 x {0.5 CPU} (STRICT_SPREAD) cannot fit: it needs 4 nodes of 0.5 CPU, and the cluster can have 3; group small has maxReplicas: 2",
        ),
        (true, vec![small()], bundles(4, 0.6, Pack), "it needs 4 bundles of 0.6 CPU, and the cluster can have 3"),
        (true, vec![small()], bundles(2, 1.0, StrictPack), "no node can have 2 CPU: the most is 1 CPU"),
    ] {
        let mut rig = Rig::new(&groups, is_autoscaling, vec![waiter]);
        // Other work going on changes nothing.
        rig.progress = Progress::Running;
        assert_eq!(rig.shown(25), "");
        let shown = rig.shown(5);
        assert!(shown.contains(expected), "{shown}");
        rig.waiting.clear();
        rig.shown(10);
        assert_eq!(rig.stall, None);
    }
}

#[test]
fn more_impossible_demand_between_two_looks_does_not_delay_the_first() {
    for later in [task([(GPU, 1.0)]), bundles(1, 4.0, Strategy::Pack)] {
        let mut rig = Rig::new(&[], false, vec![task([(GPU, 8.0)])]);
        assert_eq!(rig.shown(15), "");
        rig.waiting.push(later);
        let shown = rig.shown(15);
        assert!(shown.contains("task train asks for 8 GPU"), "{shown}");
    }
}

#[test]
fn what_a_node_may_turn_out_to_hold_is_no_stall() {
    let own_start = json!({"template": {"spec": {"containers": [{"name": "ray", "image": "ray", "args": ["ray start --num-gpus=8"]}]}}});
    let device = json!({"template": {"spec": {"containers": [{"name": "ray", "image": "ray", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}}});
    for (fields, waiter) in [
        (json!({"rayStartParams": {"num-gpus": "1"}}), task([(GPU, 1.0)])),
        (json!({"rayStartParams": {"num-gpus": "$GPUS"}}), task([(GPU, 8.0)])),
        (json!({"rayStartParams": {"resources": r#""{\"disk\": 1}""#}}), task([("disk", 1.0)])),
        (own_start, task([(GPU, 8.0)])),
        (device, task([(GPU, 1.0), ("accelerator_type:A100", 0.001)])),
        (json!({"maxReplicas": 1, "numOfHosts": 3}), bundles(4, 1.0, Strategy::StrictSpread)),
        (json!({"maxReplicas": 0}), bundles(10, 0.1, Strategy::Spread)),
        (json!({}), task([(&*format!("{IMPLICIT}app:a"), 0.5)])),
    ] {
        assert_eq!(Rig::new(&[with(group("a", 0), fields.clone())], true, vec![waiter]).shown(120), "", "{fields}");
    }
}

#[test]
fn held_resources_are_a_stall_only_while_nothing_moves() {
    let expected =
        "actor Learner waits for 1 CPU, and nothing runs that could free what is held by actors Reader (1 CPU)";
    assert_eq!(Rig::held(&[], false).shown(30), expected);
    let excuses: [fn(&mut Rig, u32); 9] = [
        |rig, _| rig.progress = Progress::Running,
        |rig, step| rig.progress = still((step / 5).into()),
        // The holder has no task events.
        |rig, _| rig.progress = Progress::Still { submitted: 1, ended: 0, created: Default::default() },
        // The holder is another job's.
        |rig, _| rig.placed.clear(),
        |rig, _| rig.waiting = vec![actor(), task([])],
        // An actor installs its environment, in a placement group that has its room.
        |rig, _| {
            rig.waiting =
                vec![actor(), Waiter { placement_group: Some("9".into()), ask: Ask::one([].into()), ..actor() }]
        },
        |rig, _| rig.is_cut = true,
        |rig, _| rig.fails = true,
        |rig, _| rig.scope = || Scope::Cluster,
    ];
    for (number, excuse) in excuses.into_iter().enumerate() {
        assert_eq!(Rig::held(&[], false).run(300, excuse), [""; 0], "excuse {number}");
    }
    assert_eq!(Rig::held(&[group("a", 0)], true).shown(300), "", "the autoscaler can add a worker");
}

#[test]
fn a_stuck_worker_is_a_stall_and_one_on_its_way_is_not() {
    let shown = Rig::growing(true).shown(30);
    assert!(
        shown.starts_with("actor Learner waits for 1 CPU") && shown.ends_with("Unschedulable: Insufficient cpu"),
        "{shown}"
    );
    assert_eq!(Rig::growing(false).shown(300), "");
    assert_eq!(Rig::growing(true).run(300, |rig, _| rig.progress = Progress::Running), [""; 0]);
    let mut provisioning = Rig { node_is_coming: true, ..Rig::growing(true) };
    assert_eq!(provisioning.shown(890), "");
    assert_ne!(provisioning.shown(60), "");
}

#[test]
fn a_replica_counts_while_its_deployment_cannot_come_up_and_not_under_load() {
    let shown = |holder: &str, scope| {
        let mut rig = Rig { scope, ..Rig::held(&[], false) };
        (rig.placed[0].work.name, rig.waiting[0].work.name) =
            (format!("SERVE_REPLICA::app#{holder}#1"), "SERVE_REPLICA::app#a#2".into());
        rig.shown(60)
    };
    assert_eq!(shown("a", || Scope::Service { deploying: vec![] }), "");
    assert_ne!(shown("a", || Scope::Service { deploying: vec!["app#a".into()] }), "");
    assert_ne!(shown("b", || Scope::Service { deploying: vec![] }), "");
}

#[test]
fn a_stall_keeps_its_start_over_gaps_and_restarts_and_ends_with_a_long_outage() {
    let mut rig = Rig::held(&[], false);
    rig.shown(30);
    let first = rig.stall.clone().unwrap();
    rig.run(200, |rig, step| {
        rig.waiting = if step % 10 == 3 { vec![] } else { vec![actor()] };
        rig.fails = step % 10 == 7;
        if step == 20 {
            rig.world.notes.clear();
        }
        assert_eq!(rig.stall.as_ref(), Some(&first), "step {step}");
    });
    rig.run(30, |rig, _| rig.fails = true);
    assert_eq!(rig.stall, None);
}

#[test]
fn an_actor_that_keeps_dying_is_named_with_its_last_cause() {
    fn died(rig: &mut Rig, restarts: u32) {
        rig.restarted = vec![Restarted {
            id: "1".into(),
            class: "Loader".into(),
            restarts,
            pid: 100 + restarts,
            is_restarting: false,
        }];
    }
    let mut rig = Rig::new(&[], false, vec![]);
    let expected = "actor Loader keeps dying and restarting; the last cause was SYSTEM_ERROR\nprocess 102 was killed";
    assert_eq!(rig.run(100, |rig, step| died(rig, 1 + step / 2)), [expected]);
    rig.shown(30);
    assert_eq!(rig.stall, None);
    // A burst of deaths that is over, and a death now and then.
    assert_eq!(Rig::new(&[], false, vec![]).run(300, |rig, step| died(rig, if step == 0 { 1 } else { 9 })), [""; 0]);
    assert_eq!(Rig::new(&[], false, vec![]).run(3000, |rig, step| died(rig, 1 + step / 30)), [""; 0]);
}

#[test]
fn a_slow_environment_is_shown_and_is_no_stall() {
    let mut rig = Rig { installing: vec!["pip".into()], ..Rig::new(&[], false, vec![]) };
    assert_eq!((rig.shown(10), rig.shown_installing.clone()), (String::new(), None));
    assert_eq!((rig.shown(300), rig.shown_installing.clone()), (String::new(), Some("pip".into())));
    rig.scope = || Scope::Job { whose: Whose::Driver("02".into()), is_shared: true, entrypoint: None };
    assert_eq!((rig.shown(60), rig.shown_installing.clone()), (String::new(), None), "nothing of this job waits");
}

#[test]
fn tasks_are_listed_only_on_suspicion_and_seldom_if_they_are_many() {
    let mut queue = Rig::new(&[], false, vec![task([(CPU, 1.0)])]);
    assert_eq!((queue.shown(300), queue.dear_calls()), (String::new(), 0));
    let mut large = Rig { rows: 10_000, progress: Progress::Running, ..Rig::held(&[], false) };
    assert_eq!((large.shown(590), large.dear_calls()), (String::new(), 1));
}

#[test]
fn a_head_with_many_tasks_is_seldom_asked_about_them_and_a_busy_one_as_often_as_any() {
    for (took, calls) in [((20, 0), 21), ((900, 0), 21), ((20, 500), 3)] {
        let mut rig = Rig::held(&[], false);
        (rig.progress, rig.took) = (Progress::Running, took);
        assert_eq!((rig.shown(300), rig.dear_calls()), (String::new(), calls), "{took:?}");

        rig.waiting.push(bundles(2, 1.0, Strategy::ALL[0]));
        assert!(rig.shown(60).contains("placement group"), "{took:?}");
    }
}

#[test]
fn an_impossible_task_that_the_load_does_not_show_yet_is_named_as_that() {
    let mut rig = Rig::held(&[], false);
    rig.waiting.push(task([(GPU, 1.0)]));
    rig.is_load_old = true;
    assert!(rig.shown(30).contains("no group offers any GPU"));
}
