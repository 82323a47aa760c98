use axum::body::Body;
use http::Request;
use rayward_client::watch::Update;
use rayward_core::time::Timestamp;
use rayward_core::{Kind, Object};
use rayward_engine::{WatchEvent, WatchKey};
use serde_json::json;

use super::cache::Cache;
use crate::guard::Guard;
use crate::words::Hints;

#[test]
fn only_the_page_itself_with_its_token_gets_through() {
    let guard = Guard::new("127.0.0.1", 80).unwrap();
    let token = guard.address().split_once("token=").unwrap().1.to_owned();
    let cookie = format!("other=1; rayward-80={token}");
    let (host, own) = (("host", "127.0.0.1:80"), ("origin", "http://127.0.0.1:80"));
    let answer = |method: &str, uri: &str, headers: &[(&str, &str)]| {
        let request = headers
            .iter()
            .fold(Request::builder().method(method).uri(uri), |it, (name, value)| it.header(*name, *value));
        guard.intercept(&request.body(Body::empty()).unwrap())
    };
    for (method, uri, headers, status) in [
        ("GET", "/", vec![host, ("cookie", &cookie)], None),
        ("POST", "/", vec![host, own, ("cookie", &cookie)], None),
        ("GET", "/", vec![host, ("sec-fetch-site", "same-site"), ("cookie", &cookie)], Some(403)),
        ("GET", "/assets/page.css", vec![host], Some(401)),
        ("GET", "/?token=", vec![host, ("cookie", "rayward-80=")], Some(401)),
        ("POST", &format!("/?token={token}"), vec![host, own], Some(401)),
        ("GET", "/", vec![("host", "example.test:80"), ("cookie", &cookie)], Some(403)),
        ("GET", "/", vec![("host", "localhost:80"), ("cookie", &cookie)], Some(403)),
        ("GET", "/", vec![host, ("origin", "http://127.0.0.1:81"), ("cookie", &cookie)], Some(403)),
        ("POST", "/", vec![host, ("origin", "null"), ("cookie", &cookie)], Some(403)),
        ("POST", "/", vec![host, ("cookie", &cookie)], Some(403)),
    ] {
        assert_eq!(answer(method, uri, &headers).map(|it| it.status().as_u16()), status, "{method} {uri} {headers:?}");
    }
    let welcome = answer("GET", &format!("//example.test/?q=a&token={token}"), &[host]).unwrap();
    assert_eq!(welcome.headers()["location"], "/example.test/?q=a");
    assert_eq!(welcome.headers()["set-cookie"], format!("rayward-80={token}; Path=/; HttpOnly; SameSite=Lax"));
    let invitation = guard.invite().unwrap();
    assert_eq!([(); 2].map(|()| answer("GET", &invitation, &[host]).unwrap().status().as_u16()), [303, 401]);
}

#[test]
fn a_row_follows_what_belongs_to_it_and_a_cluster_gets_one_when_its_job_goes() {
    let (mut cache, now) = (Cache::default(), Timestamp::UNIX_EPOCH);
    let object = |kind, name: &str, mut json: serde_json::Value| {
        rayward_core::json::merge(&mut json, json!({"metadata": {"name": name, "namespace": "ml", "uid": name}}));
        Object::decode(kind, &json.to_string()).unwrap()
    };
    let owned = |kind: &str, name: &str| json!([{"kind": kind, "name": name, "uid": name, "controller": true}]);
    let job =
        object(Kind::RayJob, "a", json!({"status": {"jobDeploymentStatus": "Initializing", "rayClusterName": "a-1"}}));
    let cluster = object(Kind::RayCluster, "a-1", json!({"metadata": {"ownerReferences": owned("RayJob", "a")}}));
    let unschedulable =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"});
    let head = object(
        Kind::Pod,
        "a-1-head",
        json!({
            "metadata": {"ownerReferences": owned("RayCluster", "a-1"), "labels": {"ray.io/cluster": "a-1", "ray.io/node-type": "head"}},
            "status": {"phase": "Pending", "conditions": [unschedulable]},
        }),
    );
    for (event, expected) in [
        (WatchEvent::Changed(cluster), "a-1 Starting"),
        (WatchEvent::Changed(job.clone()), "a Starting"),
        (WatchEvent::Changed(head.clone()), "a Blocked"),
        (WatchEvent::Deleted(head), "a Starting"),
        (WatchEvent::Deleted(job), "a-1 Starting"),
    ] {
        cache.take(Update::Event(WatchKey { kind: Kind::Pod, namespace: None }, event));
        let rows = cache.rows(&Hints::default(), now);
        assert_eq!(Vec::from_iter(rows.iter().map(|row| format!("{} {}", row.name, row.state))), [expected]);
    }
}
