//! The archive between a stand-in for Ray and a real folder, on a clock that is sped up.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use rayward_core::history::*;
use rayward_core::ray::{Endpoint, Token};
use rayward_core::time::{self, Timestamp};
use rayward_ray::{Sending, Transport};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::*;
use crate::layout::Key;

/// A head with one job, and no WebSocket. `None` once it has died.
#[derive(Clone)]
struct Head(Arc<Mutex<Option<Vec<u8>>>>);

impl Transport for Head {
    fn send<'a>(&'a self, _: &'a Endpoint, request: Request<Bytes>) -> Sending<'a> {
        let body = self.0.lock().unwrap().clone().map(|log| match request.uri().path() {
            "/api/v0/logs/file" => log,
            _ => json!({"status": "RUNNING", "driver_node_id": "1"}).to_string().into(),
        });
        let response = body.map(|body| Response::new(Full::from(body).map_err(Into::into).boxed_unsync()));
        Box::pin(async { response.ok_or("connection refused".into()) })
    }
}

struct Rig {
    folder: PathBuf,
    head: Head,
    limits: Limits,
    counters: Arc<Counters>,
    run: Run,
}

fn run(name: &str, began: &str) -> Run {
    let timeline = Timeline { began: began.parse().unwrap(), ..Timeline::default() };
    let (id, namespace, name) = (format!("{:x}", timeline.began.as_second()), "ml".into(), name.into());
    Run { version: FORMAT, id, namespace, name, job_id: "a".into(), state: State::Running, timeline, ..Run::default() }
}

fn lines(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|number| format!("step {number:07} {}\n", "·".repeat(20))).collect()
}

impl Rig {
    fn new() -> Self {
        let folder = std::env::temp_dir().join(format!("rayward-history-{:x}", fastrand::u64(..)));
        let limits = Limits { retention: Duration::from_secs(3600), size: None, log: 64 << 20 };
        let head = Head(Arc::new(Mutex::new(Some(Vec::new()))));
        Self { folder, head, limits, counters: Arc::default(), run: run("train", "2026-01-01T00:00:00Z") }
    }

    fn store(&self) -> Store {
        Store::open(&format!("file://{}", self.folder.display())).unwrap()
    }

    fn history(&self) -> History {
        History::direct(self.store())
    }

    /// One life of the operator. Its tasks end with it, wherever they are.
    fn live<T>(&self, life: impl AsyncFnOnce(Arc<Archive>) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        let ray = rayward_ray::Client::new(self.head.clone());
        runtime.block_on(life(Archive::new(self.store(), ray, self.limits.clone(), self.counters.clone())))
    }

    fn print(&self, text: &str) {
        self.head.0.lock().unwrap().as_mut().unwrap().extend(text.bytes());
    }

    async fn call(&self, archive: &Arc<Archive>, is_last: bool) -> Kept {
        let (namespace, pod, host) = Default::default();
        let token = Some(Token::new("the-clusters-own"));
        let endpoint = Endpoint { namespace, pod, host, ip: [127, 0, 0, 1].into(), port: 1, pod_port: 1, token };
        let state = if is_last { State::Failed } else { State::Running };
        let run = Run { state, message: "ValueError: hush-hush".into(), ..self.run.clone() };
        let spec = json!({"runtimeEnvYAML": "env_vars: {PLAIN: hush-hush}"}).to_string().into();
        let (record, log) = (Record { run, ..Record::default() }, LogSource::Head(endpoint));
        let cluster_spec = Some(json!({"env": [{"name": "A", "value": "of-the-cluster"}]}).to_string().into());
        let keep = Keep { record, spec, cluster_spec, hidden_lines: 2, annotations: [].into(), log, is_last };
        let HistoryReply::Kept(kept) = archive.clone().answer(HistoryCall::Keep(keep.into())).await else { panic!() };
        kept
    }

    /// Returns how long the clean-up would wait.
    async fn end(&self, archive: &Arc<Archive>) -> Duration {
        let began = Instant::now();
        while !self.call(archive, true).await.is_settled {}
        began.elapsed()
    }

    async fn log(&self) -> String {
        let log = StoredLog::open(&self.history(), &self.run).await.unwrap();
        String::from_utf8(log.read_from(0).try_collect::<Vec<_>>().await.unwrap().concat()).unwrap()
    }

    async fn put(&self, run: &Run) {
        let store = self.store();
        store.put(&store.record_path(&Key::of(run)), json!(run).to_string().into()).await.unwrap();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}

#[test]
fn a_log_has_no_gap_and_no_line_twice_wherever_the_operator_is_killed() {
    let (rig, mut dice, mut printed) = (Rig::new(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..12 {
        rig.live(async |archive| {
            for _ in 0..dice.u32(1..4) {
                let more = dice.choice([0, 1, 40, 900, 2500]).unwrap();
                rig.print(&lines(printed..printed + more));
                printed += more;
                rig.call(&archive, false).await;
                sleep(Duration::from_millis(dice.choice([0, 1, 3000, 5000]).unwrap())).await;
            }
            assert!(lines(0..printed).starts_with(&rig.log().await));
        });
    }
    rig.print("the end");
    rig.live(async |archive| {
        assert_eq!(rig.end(&archive).await.as_secs(), 0);
        assert!(rig.log().await == lines(0..printed) + "the end");
        assert_eq!(rig.history().record(&rig.run).await.unwrap().log_end, LogEnd::Whole);
    });
}

#[test]
fn a_head_that_dies_loses_less_than_its_last_ten_seconds_and_holds_nothing_up_for_long() {
    let rig = Rig::new();
    rig.live(async |archive| {
        for second in 0..30 {
            rig.print(&lines(second..second + 1));
            rig.call(&archive, false).await;
            sleep(Duration::from_secs(1)).await;
        }
        rig.head.0.lock().unwrap().take();
        assert!(rig.log().await.starts_with(&lines(0..23)));
        assert_eq!(rig.end(&archive).await.as_secs(), 20);
        sleep(Duration::from_secs(3)).await;
        assert_eq!(rig.history().record(&rig.run).await.unwrap().log_end, LogEnd::Cut);
    });
}

#[test]
fn a_long_log_keeps_its_beginning_and_its_end_and_marks_the_gap() {
    let mut rig = Rig::new();
    rig.limits.log = 400_000;
    for part in 0..8 {
        rig.print(&lines(part * 3000..(part + 1) * 3000));
        rig.live(async |archive| {
            rig.call(&archive, false).await;
            sleep(Duration::from_secs(4)).await;
        });
    }
    let log = rig.live(async |archive| (rig.end(&archive).await, rig.log().await).1);
    let (beginning, rest) = log.split_once("[rayward: ").unwrap();
    let (gap, end) = rest.split_once(" bytes of the log are left out here]\n").unwrap();
    let whole = lines(0..24_000);
    assert!(whole.starts_with(beginning) && whole.ends_with(end) && end.starts_with("step "));
    assert_eq!(beginning.len() + gap.parse::<usize>().unwrap() + end.len(), whole.len());
    assert!([beginning, end].iter().all(|part| (200_000..400_000).contains(&part.len())));
}

#[test]
fn a_store_that_is_away_holds_nothing_up_and_gets_it_all_later_without_a_secret() {
    let rig = Rig::new();
    std::fs::write(&rig.folder, "a file in the folder's place").unwrap();
    rig.print("a hush-hush b the-clusters-own c\n");
    rig.live(async |archive| {
        assert_eq!(rig.end(&archive).await.as_secs(), 0);
        assert!(rig.call(&archive, true).await.trouble.is_some() && rig.counters.behind.load(Relaxed) == 1);
        rig.head.0.lock().unwrap().take();
        sleep(Duration::from_secs(600)).await;
        std::fs::remove_file(&rig.folder).unwrap();
        sleep(Duration::from_secs(15)).await;

        assert_eq!((&*rig.log().await, rig.counters.behind.load(Relaxed)), ("a ********* b **************** c\n", 0));
        let record = rig.history().record(&rig.run).await.unwrap();
        assert_eq!((record.run.state, &*record.run.message), (State::Failed, "ValueError: <redacted>"));
        assert!(record.manifest["spec"]["runtimeEnvYAML"].as_str().unwrap().contains("PLAIN"));
        assert!(!json!(record).to_string().contains("hush"));
    });
}

#[test]
fn a_log_has_no_secret_of_the_entrypoint_of_a_shared_cluster_or_of_a_key_at_a_segments_end() {
    let mut rig = Rig::new();
    rig.run.labels = [("project".into(), "hush-hush".into())].into();
    rig.live(async |archive| {
        rig.print("Running entrypoint for job a: run expanded \\\n  expanded\nkept of-the-cluster\n");
        rig.print(&("-\n".repeat(32 << 10) + "-----BEGIN PRIVATE KEY-----\nexpanded\n"));
        rig.call(&archive, false).await;
        sleep(Duration::from_secs(10)).await;
        rig.print("expanded\n-----END PRIVATE KEY-----\nthe end");
        rig.end(&archive).await;
        let log = rig.log().await;
        assert!(log.contains("kept **") && log.ends_with("*\nthe end") && !log.contains("expanded"));
        assert_eq!(rig.history().record(&rig.run).await.unwrap().run.labels, rig.run.labels);
    });
}

#[test]
fn runs_come_newest_first_across_hours_and_namespaces_and_a_stray_file_is_passed_over() {
    let rig = Rig::new();
    let ended = |name, began| Run { state: State::Succeeded, ..run(name, began) };
    let runs = [
        Run { user: "ada".into(), ..ended("a", "2026-01-01T09:59:59Z") },
        Run { namespace: "web".into(), ..ended("b", "2026-01-01T10:00:00Z") },
        run("a", "2026-01-01T10:00:01Z"),
        ended("a-b", "2026-01-02T00:00:00Z"),
    ];
    rig.live(async |_| {
        for run in &runs {
            rig.put(run).await;
        }
        std::fs::write(rig.folder.join("v1/ml/runs/2026-01-01T10/0002_0001_c_1.json"), "{").unwrap();
        let all = Query::default();
        for (query, limit, expected) in [
            (all.clone(), 9, vec![3, 2, 1, 0]),
            (Query { namespace: Some("ml".into()), ..all.clone() }, 2, vec![3, 2]),
            (Query { namespace: Some("../v1/ml".into()), ..all.clone() }, 9, vec![]),
            (Query { name: Some("a".into()), ..all.clone() }, 9, vec![2, 0]),
            (Query { user: Some("ada".into()), ..all.clone() }, 9, vec![0]),
            (Query { state: Some(State::Unknown), ..all.clone() }, 9, vec![2]),
            (Query { until: Some(runs[2].timeline.began), ..all.clone() }, 9, vec![1, 0]),
        ] {
            let found = rig.history().runs(query.clone(), limit).await.unwrap();
            let found: Vec<_> = found.iter().map(|run| runs.iter().position(|it| it.id == run.id).unwrap()).collect();
            assert_eq!(found, expected, "{query:?}");
        }
    });
}

#[test]
fn retention_takes_whole_runs_by_age_and_then_by_size_and_spares_what_is_in_use() {
    let (rig, now) = (Rig::new(), Timestamp::now());
    let runs = [1, 2, 3, 4].map(|day| run("a", &format!("2026-01-0{day}T00:00:00Z")));
    rig.live(async |_| {
        let store = rig.store();
        for (run, age) in runs.iter().zip([7200, 7200, 600, 60]) {
            rig.put(run).await;
            store.put(&store.segment_path("ml", &run.id, 0), "log".into()).await.unwrap();
            for path in [store.record_path(&Key::of(run)), store.segment_path("ml", &run.id, 0)] {
                let file = std::fs::File::open(format!("/{path}")).unwrap();
                file.set_modified((now - time::seconds(age)).try_into().unwrap()).unwrap();
            }
        }
        std::fs::write(rig.folder.join("v1/notes.txt"), "somebody's").unwrap();
        let spared = HashSet::from([format!("ml/{}", runs[0].id)]);
        for (size, left) in [(None, vec![3, 2, 0]), (Some(4 * 4096), vec![3, 0])] {
            let total = store.sweep(&Limits { size, ..rig.limits.clone() }, &spared, now).await.unwrap();
            let found = rig.history().runs(Query::default(), 9).await.unwrap();
            assert_eq!(
                Vec::from_iter(found.iter().map(|it| &it.id)),
                Vec::from_iter(left.iter().map(|at| &runs[*at].id))
            );
            assert_eq!(std::fs::read_dir(rig.folder.join("v1/ml/logs")).unwrap().count(), left.len());
            assert_eq!(total, 2 * 4096 * left.len() as u64);
        }
        assert!(rig.folder.join("v1/notes.txt").exists());
    });
}

#[test]
fn a_folder_is_sent_once_and_only_under_its_own_hash() {
    let rig = Rig::new();
    rig.live(async |_| {
        let (zip, other) = (Bytes::from("one"), futures::stream::iter([Ok("two".into())]));
        assert!(rig.store().put_folder("ml", &folder_hash(&zip), other).await.is_err());
        for (namespace, is_sent) in [("ml", true), ("ml", false), ("web", true)] {
            assert_eq!(rig.history().keep_folder(namespace, zip.clone()).await.unwrap(), is_sent);
        }
    });
}

/// The example on that page is what version 1 writes. Every later release must read all of it.
#[test]
fn the_documented_record_is_read_whole() {
    let page = include_str!("../../../docs/history-format.md");
    let example: serde_json::Value =
        serde_json::from_str(page.split("```json").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    let record: Record = serde_json::from_value(example.clone()).unwrap();
    assert_eq!(json!(record), example);
    assert!(
        page.contains(Rig::new().store().record_path(&Key::of(&record.run)).as_ref().split_once("/v1/").unwrap().1)
    );
}

#[test]
fn only_a_folder_or_a_bucket_is_a_store() {
    for url in ["/var/history", "file://history", "memory:///", "https://example.test/a", "ftp://a", ""] {
        assert!(format!("{:#}", Store::open(url).unwrap_err()).contains("expected file:///"), "{url}");
    }
    for url in ["s3://bucket/prefix", "gs://bucket"] {
        assert!(!Store::open(url).unwrap().is_folder());
    }
}
