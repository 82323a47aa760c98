use crate::mock::{self, Server, Stream};
use rayward_core::Kind;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::*;

struct Fixture {
    server: Server,
    updates: mpsc::Receiver<Update>,
    gaps: Gaps,
}

impl Fixture {
    fn of(kind: Kind) -> Self {
        let ((api, server), (sender, updates)) = (mock::server(), mpsc::channel(1));
        let gaps = Gaps::default();
        tokio::spawn(follow(api, WatchKey { kind, namespace: None }, sender, gaps.clone()));
        Self { server, updates, gaps }
    }

    /// Services, listed at version 5.
    async fn watching() -> (Self, Stream) {
        let mut fixture = Self::of(Kind::Service);
        let watch = fixture.list_at(5).await;
        assert_eq!(fixture.update().await, "list 5");
        (fixture, watch)
    }

    async fn list_at(&mut self, version: u64) -> Stream {
        self.server.expect("limit=").await.reply(200, json!({"metadata": {"resourceVersion": version.to_string()}}));
        self.watch_from(version).await
    }

    async fn watch_from(&mut self, version: u64) -> Stream {
        self.server.expect(&format!("watch=true&allowWatchBookmarks=true&resourceVersion={version}&")).await.stream()
    }

    async fn update(&mut self) -> String {
        match self.updates.recv().await.unwrap() {
            Update::List { objects, version, accepted, .. } => {
                accepted.send(true).unwrap();
                objects.iter().fold(format!("list {version}"), |text, object| format!("{text} {}", object.meta.name))
            }
            Update::Event(_, WatchEvent::Changed(object)) => format!("changed {}", object.meta.name),
            Update::Event(_, WatchEvent::Deleted(object)) => format!("deleted {}", object.meta.name),
            Update::Event(_, WatchEvent::Bookmark(version)) => format!("bookmark {version}"),
            Update::Unavailable(_, why) => why,
        }
    }
}

/// Whose it is and whether it can be decoded follow from its name.
fn service(name: &str, version: u64) -> Value {
    let labels = match name {
        "foreign" => json!({}),
        "broken" => json!(7),
        _ => json!({"ray.io/cluster": "c"}),
    };
    json!({"metadata": {"name": name, "resourceVersion": version.to_string(), "labels": labels}})
}

fn event(kind: &str, object: Value) -> String {
    format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n")
}

#[tokio::test(start_paused = true)]
async fn a_list_is_paged_and_keeps_only_rays_decodable_objects() {
    let mut fixture = Fixture::of(Kind::Service);
    let items = [service("a", 1), service("foreign", 2), service("broken", 3)];
    let first = json!({"metadata": {"resourceVersion": "5", "continue": "x+y="}, "items": items});
    fixture.server.expect("GET /api/v1/services?limit=250").await.reply(200, first);
    let last = json!({"metadata": {"resourceVersion": "5"}, "items": [service("b", 4)]});
    fixture.server.expect("limit=250&continue=x%2By%3D").await.reply(200, last);
    let _watch = fixture.watch_from(5).await;
    assert_eq!(fixture.update().await, "list 5 a b");
}

#[tokio::test(start_paused = true)]
async fn secrets_are_asked_for_as_metadata_only() {
    let mut fixture = Fixture::of(Kind::Secret);
    let list = fixture.server.expect("secrets?labelSelector=ray.io%2Fcluster&limit").await;
    assert_eq!(list.headers["accept"], "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");
    list.reply(200, json!({"metadata": {"resourceVersion": "5"}, "items": null}));
    let watch = fixture.server.expect("secrets?labelSelector=ray.io%2Fcluster&watch").await;
    assert_eq!(watch.headers["accept"], "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");
}

#[tokio::test(start_paused = true)]
async fn events_arrive_however_they_are_chunked_and_the_next_watch_resumes() {
    let events = [
        event("ADDED", service("a", 6)),
        event("MODIFIED", service("foreign", 7)),
        event("MODIFIED", service("broken", 8)),
        format!("{}\n\n", json!({"object": service("b", 9), "type": "MODIFIED"})),
        event("DELETED", service("broken", 10)),
        event("BOOKMARK", service("", 11)),
    ];
    for size in [1, 7, 150, 9999] {
        let (mut fixture, watch) = Fixture::watching().await;
        events.concat().as_bytes().chunks(size).for_each(|chunk| watch.send(str::from_utf8(chunk).unwrap()));
        watch.send(r#"{"type":"ADDED","obj"#);
        // The engine is busy for longer than any of the watch's timers.
        sleep(STEADY_WATCH * 2).await;
        for expected in ["changed a", "changed foreign", "changed b", "deleted broken", "bookmark 11"] {
            assert_eq!(fixture.update().await, expected);
        }
        drop(watch);
        fixture.watch_from(11).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_keeps_being_cut_off_while_it_delivers_does_not_back_off() {
    let (mut fixture, watch) = Fixture::watching().await;
    drop(watch);
    let mut watch = fixture.watch_from(5).await;
    for version in 6..16 {
        watch.send(event("MODIFIED", service("a", version)));
        assert_eq!(fixture.update().await, "changed a");
        drop(watch);
        watch = timeout(RESUME_PAUSE * 2, fixture.watch_from(version)).await.expect("it resumes at once");
    }
}

#[tokio::test(start_paused = true)]
async fn an_expired_or_garbled_watch_leads_to_a_list() {
    let too_large = json!({"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}});
    for line in [event("ERROR", json!({"code": 410})), event("ERROR", too_large), "<html>\n".into()] {
        let (mut fixture, watch) = Fixture::watching().await;
        watch.send(line);
        let _watch = fixture.list_at(9).await;
        assert_eq!(fixture.update().await, "list 9");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_the_engine_calls_old_is_repeated() {
    let mut fixture = Fixture::of(Kind::Service);
    let _watch = fixture.list_at(3).await;
    let Some(Update::List { accepted, .. }) = fixture.updates.recv().await else { panic!("no list") };
    accepted.send(false).unwrap();
    fixture.list_at(9).await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_replaced_and_sooner_if_it_had_bookmarks() {
    let (mut fixture, _first) = Fixture::watching().await;
    let start = Instant::now();
    let second = fixture.watch_from(5).await;
    assert!((330..620).contains(&start.elapsed().as_secs()));
    second.send(event("BOOKMARK", service("", 6)));
    let start = Instant::now();
    fixture.watch_from(6).await;
    assert_eq!(start.elapsed().as_secs(), 150);
}

#[tokio::test(start_paused = true)]
async fn watches_that_end_at_once_back_off() {
    let (mut fixture, watch) = Fixture::watching().await;
    drop(watch);
    let start = Instant::now();
    for _ in 0..20 {
        fixture.watch_from(5).await;
    }
    assert!((35..100).contains(&start.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_never_worked_is_unavailable_at_once() {
    for (status, why) in [(404, "the CRD for Route is not installed"), (403, "the operator may not list Route")] {
        let mut fixture = Fixture::of(Kind::Route);
        fixture.server.next().await.reply(status, "");
        assert_eq!(fixture.update().await, why);
    }
    let mut fixture = Fixture::of(Kind::Route);
    fixture.server.next().await.reply(200, json!({"metadata": {"resourceVersion": "5"}}));
    fixture.server.next().await.reply(403, "");
    assert_eq!(fixture.update().await, "the operator may not watch Route");
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_has_worked_is_tried_for_thirty_seconds_first() {
    let (mut fixture, watch) = Fixture::watching().await;
    drop(watch);
    fixture.server.next().await.reply(403, "");
    let recovered = fixture.watch_from(5).await;
    sleep(DENIAL_PATIENCE * 2).await;
    drop(recovered);
    let start = Instant::now();
    while start.elapsed() < DENIAL_PATIENCE {
        assert!(fixture.updates.is_empty());
        fixture.server.next().await.reply(403, "");
    }
    assert_eq!(fixture.update().await, "the operator may not watch Service");
}

#[tokio::test(start_paused = true)]
async fn a_broken_watch_leaves_a_gap_until_the_next_has_caught_up() {
    let (mut fixture, watch) = Fixture::watching().await;
    assert!(timeout(Duration::ZERO, fixture.gaps.all_closed()).await.is_ok());
    drop(watch);
    let next = fixture.server.next().await;
    assert!(timeout(CATCH_UP * 5, fixture.gaps.all_closed()).await.is_err());
    let (_watch, start) = (next.stream(), Instant::now());
    fixture.gaps.all_closed().await;
    assert_eq!(start.elapsed().as_secs(), CATCH_UP.as_secs());
}
