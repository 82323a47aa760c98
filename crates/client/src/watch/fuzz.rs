use crate::mock;
use proptest::sample::select;
use rayward_core::Kind;
use serde_json::json;

use super::*;
use crate::properties::{for_all, json_edit, text_edit};

/// What one watch makes of a stream, and how it ends.
fn read(stream: &str, chunk: usize) -> (Vec<String>, &'static str) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let ((api, mut server), key) = (mock::server(), WatchKey { kind: Kind::Service, namespace: None });
        let serve = async {
            let (body, characters) = (server.next().await.stream(), stream.chars().collect::<Vec<_>>());
            characters.chunks(chunk).for_each(|part| body.send(String::from_iter(part)));
        };
        let (Ok(mut watch), ()) = tokio::join!(Watch::open(&api, &key, 1), serve) else { panic!("it opens") };
        let mut events = Vec::new();
        loop {
            let taken = match watch.ready().await {
                Ok(true) => watch.take(),
                Ok(false) => return (events, "ended"),
                Err(fault) => Err(fault),
            };
            match taken {
                Ok(event) => events.extend(event.map(|event| format!("{event:?}"))),
                Err(Fault::Expired) => return (events, "expired"),
                Err(_) => return (events, "failed"),
            }
        }
    })
}

#[test]
fn a_mangled_line_costs_no_other_event_unless_it_causes_a_list() {
    let (kind, edit) =
        (select(&["MODIFIED", "DELETED", "BOOKMARK"]), proptest::result::maybe_ok(text_edit(), json_edit()));
    for_all(1000, (kind, edit, 1..50_usize), |(kind, edit, chunk)| {
        let mut object = json!({"metadata": {"name": "é", "resourceVersion": "7", "labels": {"a": "b"}}, "spec": {}});
        let line = |kind: &str, object: &serde_json::Value| format!(r#"{{"type":"{kind}","object":{object}}}"#);
        let sound = line("ADDED", &object);
        let mangled = match edit {
            Ok(edit) => edit.text(&line(kind, &object)),
            Err(edit) => {
                edit.apply(&mut object);
                line(kind, &object)
            }
        };
        let (expected, stream) = (read(&format!("{sound}\n"), 9).0.remove(0), format!("{sound}\n{mangled}\n{sound}\n"));

        let (events, end) = read(&stream, usize::MAX);
        assert_eq!(read(&stream, chunk), (events.clone(), end));
        assert_eq!(events[0], expected);
        match end {
            "ended" => assert!(events.len() >= 2 && events.last() == Some(&expected), "{mangled}"),
            end => assert_eq!(end, "expired", "{mangled}"),
        }
    });
}

#[test]
fn a_line_past_the_limit_fails_the_watch() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        let ((api, mut server), key) = (mock::server(), WatchKey { kind: Kind::Service, namespace: None });
        let serve = async { server.next().await.stream().send(" ".repeat((32 << 20) + 1)) };
        let (Ok(mut watch), ()) = tokio::join!(Watch::open(&api, &key, 1), serve) else { panic!("it opens") };
        assert!(matches!(watch.ready().await, Err(Fault::Passing(why)) if why == "an event has no end"));
    });
}
