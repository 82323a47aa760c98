//! The calls that look inside Ray, on replies that real heads with 2 CPUs and 2 declared GPUs gave.
//!
//! The recordings are cut down to the records that the client's filters select.

use proptest::prelude::any;
use proptest::sample::select;
use rayward_core::ray::{RayCall, RayError, RayReply};
use rayward_core::ray_state::{CPU, GPU, Listed, MEMORY, Progress, Waiter, Whose};
use serde_json::{Value, json};

use crate::fuzz::{call, chunks, mangled};
use crate::properties::{for_all, json_edit, text_edit};

const RECORDINGS: [&str; 3] = [
    include_str!("../recordings/2.9.3.jsonl"),
    include_str!("../recordings/2.55.0.jsonl"),
    include_str!("../recordings/2.61.0.jsonl"),
];
/// The first whose words are in the request applies.
const ROUTES: [(&str, &str); 13] = [
    ("cluster_status?format=1", "status-text"),
    ("v0/nodes", "nodes"),
    ("=PENDING_CREATION", "actors-pending"),
    ("=RESTARTING", "actors-restarting"),
    ("=ALIVE", "actors-alive"),
    ("placement_groups", "pgs"),
    ("=PENDING_NODE_ASSIGNMENT", "tasks-waiting"),
    ("=RUNNING", "summarize-running"),
    ("summarize", "summarize"),
    ("workers", "workers"),
    ("logical/actors", "logical"),
    ("runtime_envs", "envs"),
    ("view=summary", "summary"),
];

fn recorded(recording: &str, case: &str, request: &str) -> Value {
    let (_, route) = ROUTES.into_iter().find(|(words, _)| request.contains(words)).unwrap();
    let start = format!(r#"{{"case":"{case}","route":"{route}","#);
    let line = recording.lines().find(|line| line.starts_with(&start));
    line.map_or(Value::Null, |line| serde_json::from_str::<Value>(line).unwrap()["reply"].take())
}

fn edited(
    recording: &'static str,
    case: &'static str,
    asked: RayCall,
    edit: fn(&mut Value),
) -> Result<RayReply, RayError> {
    call(asked, move |request| {
        let mut reply = recorded(recording, case, request);
        edit(&mut reply);
        chunks(reply.to_string().as_bytes(), usize::MAX)
    })
}

fn of_each_ray(case: &'static str, asked: RayCall) -> [RayReply; 3] {
    RECORDINGS.map(|recording| edited(recording, case, asked.clone(), |_| {}).unwrap())
}

fn whose() -> Whose {
    Whose::Driver("02000000".into())
}

fn listings() -> [(&'static str, RayCall); 5] {
    [
        ("impossible", RayCall::Placement(whose())),
        ("impossible", RayCall::WaitingTasks(whose())),
        ("impossible", RayCall::Progress { driver: "02000000".into() }),
        ("crash", RayCall::Restarted { driver: "04000000".into() }),
        ("env", RayCall::Installing),
    ]
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

fn described(waiters: &[Waiter]) -> Vec<String> {
    sorted(waiters.iter().map(|it| format!("{:?} {} {}", it.work.kind, it.placement_group.is_some(), it.ask)))
}

#[test]
fn the_load_counts_all_of_a_placement_group_as_reserved() {
    for reply in of_each_ray("held", RayCall::Load) {
        let RayReply::Load(Some(load)) = reply else { panic!("{reply:?}") };
        assert_eq!([CPU, GPU, MEMORY].map(|it| load.reserved.of(it)), [2.0, 2.0, 0.0]);
        assert!(load.total.of(GPU) == 2.0 && load.total.of(MEMORY) > 3e9, "{load:?}");
    }
}

#[test]
fn the_load_lists_what_waits() {
    for reply in of_each_ray("impossible", RayCall::Load) {
        let RayReply::Load(Some(load)) = reply else { panic!("{reply:?}") };
        let lines = sorted(load.demand.iter().map(|it| format!("{} {} {}", it.ask, it.count, it.in_placement_groups)));
        for expected in ["1 CPU + 4 GPU 3 0", "1 CPU 1 1", "3 x {1 CPU} (STRICT_SPREAD) 1 0"] {
            assert!(lines.iter().any(|line| line == expected), "{expected}: {lines:?}");
        }
    }
}

#[test]
fn a_status_that_is_absent_or_not_understood_is_no_load() {
    let edits: [fn(&mut Value); 2] = [
        |reply| reply["data"]["clusterStatus"] = json!("No cluster status. It may take a few seconds."),
        |reply| reply["data"]["clusterStatus"] = json!("Usage:\n 0.0/1.0 CPU\n\nDemands:\n a new kind of demand"),
    ];
    for edit in edits {
        assert_eq!(edited(RECORDINGS[2], "held", RayCall::Load, edit), Ok(RayReply::Load(None)));
    }
}

#[test]
fn the_placement_tells_what_waits_and_who_holds_what() {
    for reply in of_each_ray("impossible", RayCall::Placement(whose())) {
        let RayReply::Placement(Listed { facts: Some(placement), .. }) = reply else { panic!("{reply:?}") };
        assert_eq!(placement.nodes[0].total.of(GPU), 2.0);
        let expected = [
            "Actor false 1 CPU + 1 TPU + 0.09 GiB memory",
            "Actor true no resources",
            "PlacementGroup false 1 x {2 CPU + 1 GPU}, 1 x {2 CPU}",
            "PlacementGroup false 3 x {1 CPU}",
            "PlacementGroup false 9 CPU",
        ];
        assert_eq!(described(&placement.waiting), expected);
    }
    for reply in of_each_ray("held", RayCall::Placement(whose())) {
        let RayReply::Placement(Listed { facts: Some(placement), .. }) = reply else { panic!("{reply:?}") };
        let holders = placement.placed.iter().filter(|it| it.holds.of(GPU) > 0.0 && it.node == placement.nodes[0].id);
        let holders = sorted(holders.map(|it| format!("{:?} {}", it.work.kind, it.holds)));
        assert_eq!(holders, ["Actor 1 CPU + 1 GPU", "PlacementGroup 1 CPU + 1 GPU"]);
    }
}

#[test]
fn tasks_that_are_alike_wait_once() {
    for reply in of_each_ray("impossible", RayCall::WaitingTasks(whose())) {
        let RayReply::WaitingTasks(Listed { facts: Some(waiting), .. }) = reply else { panic!("{reply:?}") };
        let tasks = described(&waiting.tasks);
        assert_eq!(
            tasks.iter().filter(|it| it.starts_with("Task false")).collect::<Vec<_>>(),
            ["Task false 1 CPU + 4 GPU"]
        );
    }
}

#[test]
fn progress_is_a_task_that_runs_or_else_the_counts() {
    let progress = |case| {
        of_each_ray(case, RayCall::Progress { driver: "02000000".into() }).map(|reply| match reply {
            RayReply::Progress(listed) => listed.facts.unwrap(),
            other => panic!("{other:?}"),
        })
    };
    assert_eq!(progress("held").to_vec(), vec![Progress::Running; 3]);
    let still = Progress::Still { submitted: 6, ended: 0, created: [("A".into(), 0)].into() };
    assert_eq!(progress("impossible").to_vec(), vec![still; 3]);
}

#[test]
fn restarts_are_counted_and_explained() {
    for reply in of_each_ray("crash", RayCall::Restarted { driver: "04000000".into() }).into_iter().skip(1) {
        let RayReply::Restarted(Listed { facts: Some(actors), .. }) = reply else { panic!("{reply:?}") };
        let classes: Vec<_> = actors.iter().filter(|it| it.restarts >= 2 && it.pid > 0).map(|it| &it.class).collect();
        assert_eq!(classes, ["CrashInit", "Crash"]);
    }
    for reply in of_each_ray("crash", RayCall::WorkerExit { pid: 1 }) {
        assert!(
            matches!(&reply, RayReply::Text(it) if it.starts_with("SYSTEM_ERROR\nWorker unexpectedly")),
            "{reply:?}"
        );
    }
}

#[test]
fn an_old_rays_restarts_come_from_the_dashboards_table() {
    // That table was recorded from its cache, before the actors were made.
    let renew: fn(&mut Value) = |reply| {
        if let Some(table) = reply["data"]["actors"].as_object_mut() {
            let listed = recorded(RECORDINGS[0], "crash", "=RESTARTING");
            let id = listed["data"]["result"]["result"][0]["actor_id"].as_str().unwrap();
            table.insert(id.into(), json!({"numRestarts": "4"}));
        }
    };
    let reply = edited(RECORDINGS[0], "crash", RayCall::Restarted { driver: "04000000".into() }, renew).unwrap();
    assert!(matches!(&reply, RayReply::Restarted(Listed { facts: Some(it), .. }) if it[0].restarts == 4), "{reply:?}");
}

#[test]
fn an_environment_that_is_being_installed_is_named_by_its_fields() {
    for reply in of_each_ray("env", RayCall::Installing) {
        let listed = Listed { facts: Some(vec!["pip".into()]), rows: 2, took: Default::default() };
        assert_eq!(reply, RayReply::Installing(listed));
    }
}

#[test]
fn usage_is_what_the_agent_measures() {
    let with_gpu: fn(&mut Value) = |reply| reply["data"]["summary"][0]["gpus"] = json!([{"utilizationGpu": 40}]);
    let reply = edited(RECORDINGS[2], "held", RayCall::Usage, with_gpu);
    let Ok(RayReply::Usage(nodes)) = reply else { panic!("{reply:?}") };
    assert_eq!((nodes[0].cpus, nodes[0].memory, &nodes[0].gpus[..]), (Some(0.586), Some(833_073_152.0), &[0.4][..]));
}

#[test]
fn a_listing_that_ray_has_cut_gives_no_facts() {
    let cuts: [fn(&mut Value); 3] = [
        |reply| reply["data"]["result"]["total"] = json!(20_000),
        |reply| reply["data"]["result"]["partial_failure_warning"] = json!("1 of 2 agents did not answer"),
        |reply| reply["data"]["result"]["warnings"] = json!(["There is missing data in this aggregation."]),
    ];
    for (case, asked) in listings() {
        for cut in cuts {
            let reply = format!("{:?}", edited(RECORDINGS[2], case, asked.clone(), cut));
            assert!(reply.contains("facts: None"), "{reply}");
        }
    }
}

#[test]
fn a_mangled_reply_gives_a_small_answer_or_an_error() {
    let others = [("impossible", RayCall::Load), ("held", RayCall::Load), ("crash", RayCall::WorkerExit { pid: 1 })];
    let calls = [&listings()[..], &others].concat();
    for_all(500, (select(calls), (any::<bool>(), text_edit(), json_edit())), |((case, asked), edit)| {
        let reply = call(asked, move |request| chunks(&mangled(&edit, recorded(RECORDINGS[2], case, request)), 512));
        assert!(format!("{reply:?}").len() < 16 << 10, "{reply:?}");
    });
}
