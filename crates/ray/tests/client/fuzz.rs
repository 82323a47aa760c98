//! Ray's replies, mangled and in any chunks, and replies past the limits.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rayward_api::JobStatus;
use rayward_core::ray::{Endpoint, RayCall, RayError, RayReply, RayRequest, Token};
use rayward_ray::{BoxError, Client, Sending, Transport};
use serde_json::{Value, json};

use crate::mock::{TOKEN, job};
use crate::properties::{JsonEdit, TextEdit, for_all, json_edit, text_edit};

/// Replies with what a function makes of the path and the query.
struct Scripted<F>(Mutex<F>);

/// It then ends, or hangs.
#[derive(Default)]
pub struct Chunks {
    rest: VecDeque<Bytes>,
    declared_length: Option<u64>,
    hangs: bool,
}

impl<F: FnMut(&str) -> Chunks + Send> Transport for Scripted<F> {
    fn send<'a>(&'a self, _: &'a Endpoint, request: Request<Bytes>) -> Sending<'a> {
        let body = self.0.lock().unwrap()(&request.uri().to_string());
        Box::pin(std::future::ready(Ok(Response::new(body.boxed_unsync()))))
    }
}

impl hyper::body::Body for Chunks {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match self.rest.pop_front() {
            None if self.hangs => Poll::Pending,
            chunk => Poll::Ready(chunk.map(Frame::data).map(Ok)),
        }
    }

    fn size_hint(&self) -> SizeHint {
        self.declared_length.map(SizeHint::with_exact).unwrap_or_default()
    }
}

pub fn chunks(bytes: &[u8], size: usize) -> Chunks {
    Chunks { rest: bytes.chunks(size).map(Bytes::copy_from_slice).collect(), ..Chunks::default() }
}

fn client(reply: impl FnMut(&str) -> Chunks + Send + 'static) -> Client {
    Client::new(Scripted(Mutex::new(reply)))
}

fn request(call: RayCall) -> RayRequest {
    let (ip, token) = ([127, 0, 0, 1].into(), Some(Token::new(TOKEN)));
    let endpoint =
        Endpoint { namespace: "ml".into(), pod: "head".into(), host: String::new(), ip, port: 1, pod_port: 1, token };
    RayRequest { endpoint, call }
}

pub fn call(call: RayCall, reply: impl FnMut(&str) -> Chunks + Send + 'static) -> Result<RayReply, RayError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(client(reply).call(&request(call)))
}

fn rays_reply(path: &str) -> Value {
    let part = json!({"status": "RUNNING", "message": "fine"});
    let node = json!({"node_id": "n", "node_ip": "10.0.0.1", "state": "ALIVE", "is_head_node": true});
    let record = json!({
        "status": "RUNNING", "message": format!("uses {TOKEN}"), "error_type": "E", "start_time": 1, "end_time": 2,
        "driver_exit_code": 0, "driver_info": {"node_ip_address": "10.0.0.1"}, "driver_agent_http_address": "http://[::1]:1",
        "driver_node_id": "n",
    });
    match path.split('?').next().unwrap() {
        "/api/jobs/j" => record,
        "/api/jobs/" => json!([record]),
        "/api/v0/logs/file" => json!(format!("é😀\n{TOKEN}\n")),
        "/api/version" => json!({"ray_version": "2.55.0", "session_name": "s"}),
        "/api/component_activities" => json!({"driver": {"is_active": "INACTIVE", "last_activity_at": 1.5}}),
        "/api/serve/applications/" => {
            json!({"target_capacity": 50, "applications": {"a": {"status": "RUNNING", "deployments": {"d": part}}}})
        }
        _ => json!({"data": {"result": {"result": [node], "total": 1, "num_after_truncation": 1, "num_filtered": 1}}}),
    }
}

pub fn mangled((is_text, text_edit, json_edit): &(bool, TextEdit, JsonEdit), mut reply: Value) -> Vec<u8> {
    if *is_text {
        return text_edit.bytes(reply.to_string().as_bytes());
    }
    json_edit.apply(&mut reply);
    reply.to_string().into_bytes()
}

#[test]
fn a_mangled_reply_gives_the_same_small_answer_in_any_chunks() {
    let tail = RayCall::LogTail { id: "j".into(), bytes: 100 };
    let calls = [job(), tail, RayCall::Session, RayCall::IdleNodes, RayCall::Activity, RayCall::ServeStatus];
    let edit = (any::<bool>(), text_edit(), json_edit());
    for_all(2000, (select(calls.to_vec()), vec(edit, 3), 1..40_usize), |(asked, edits, size)| {
        let [whole, split] = [usize::MAX, size].map(|size| {
            let mut edits = edits.clone().into_iter().cycle();
            call(asked.clone(), move |path| chunks(&mangled(&edits.next().unwrap(), rays_reply(path)), size))
        });
        assert_eq!(whole, split);
        match whole {
            Ok(RayReply::Job(info)) => {
                assert_eq!(info.status, JobStatus::Running, "no edit spells another status");
                assert!(info.message.len() <= 4096 && info.error_type.len() <= 128 && !info.message.contains(TOKEN));
            }
            Ok(RayReply::Text(log)) => assert!(log.len() <= 100 && !log.contains(TOKEN)),
            Ok(RayReply::Session(session)) => assert!((1..=256).contains(&session.len())),
            Ok(RayReply::NoJob { .. }) => panic!("only Ray's own 404 denies a job"),
            Ok(_) => {}
            Err(error) => assert!(error.to_string().len() < 200, "{error}"),
        }
    });
}

#[test]
fn a_supervisors_log_counts_only_for_the_last_run_of_that_job() {
    let record = json!({"status": "FAILED", "error_type": "JOB_SUPERVISOR_ACTOR_DIED", "driver_node_id": "n"});
    let line = (0..4, select(&[0, 1, -9, i32::MAX]), text_edit());
    for_all(1000, vec(line, 0..7), |lines| {
        let (mut log, mut has_run, mut expected) = (Vec::new(), false, None);
        for (line, code, edit) in lines {
            let exit = |id| format!("INFO Job {id} entrypoint command exited with code {code}\t{{}}").into_bytes();
            log.extend(match line {
                0 => {
                    (has_run, expected) = (true, None);
                    b"INFO Submitting job with RAY_ADDRESS = a".to_vec()
                }
                1 => {
                    expected = expected.or(has_run.then_some(code));
                    exit("j")
                }
                2 => exit("jj"),
                _ => edit.bytes(b"INFO Job j entrypoint is 0"),
            });
            log.push(b'\n');
        }
        let record = record.to_string().into_bytes();
        let reply = call(job(), move |path| chunks(if path == "/api/jobs/j" { &record } else { &log }, 50));
        let Ok(RayReply::Job(info)) = reply else { panic!("{reply:?}") };
        assert_eq!((info.exit_code, info.status == JobStatus::Succeeded), (expected, expected == Some(0)));
    });
}

fn serve_status(applications: usize, message: &str) -> Result<RayReply, RayError> {
    let application =
        json!({"status": "RUNNING", "deployments": {"Model": {"status": "UNHEALTHY", "message": message}}});
    let all: Value = (0..applications).map(|index| (format!("model-{index}"), application.clone())).collect();
    call(RayCall::ServeStatus, move |_| chunks(json!({"applications": all}).to_string().as_bytes(), 65536))
}

#[test]
fn serves_state_always_fits_a_status() {
    let Ok(RayReply::Serve(serve)) = serve_status(1000, &"x".repeat(3000)) else { panic!("1000 applications fit") };
    let messages: Vec<_> =
        serve.applications.values().map(|it| it.serve_deployment_statuses["Model"].message.len()).collect();
    assert!(messages.len() == 1000 && messages[0] > 0 && messages.iter().sum::<usize>() <= 64 << 10);
    assert!(serve_status(3000, "").unwrap_err().to_string().contains("than a status can hold (256 KiB)"));
}

#[test]
fn a_listing_of_countless_empty_records_is_not_decoded() {
    let listing =
        json!({"data": {"result": {"result": "ALL", "total": 0, "num_after_truncation": 0, "num_filtered": 0}}});
    let tasks = move |count| listing.to_string().replace("\"ALL\"", &format!("[{}{{}}]", "{},".repeat(count)));
    for (count, is_decoded) in [(10_000, true), (500_000, false)] {
        let tasks = tasks(count);
        let reply = call(RayCall::IdleNodes, move |path| match path {
            _ if path.starts_with("/api/v0/tasks?") => chunks(tasks.as_bytes(), 65536),
            _ => chunks(rays_reply(path).to_string().as_bytes(), 65536),
        });
        assert_eq!(reply.is_ok(), is_decoded);
    }
}

#[tokio::test(start_paused = true)]
async fn streams_that_never_end_do_not_keep_out_a_large_reply() {
    let large = json!({"status": "RUNNING", "runtime_env": "x".repeat(200 << 10)}).to_string().into_bytes();
    let client = std::sync::Arc::new(client(move |path| match path {
        "/api/jobs/j" => Chunks { declared_length: Some(large.len() as u64), ..chunks(&large, 65536) },
        _ => Chunks { hangs: true, ..chunks(&large, 65536) },
    }));
    for client in vec![client.clone(); 20] {
        tokio::spawn(async move { client.call(&request(RayCall::ServeStatus)).await });
    }
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert!(client.call(&request(job())).await.is_ok());
}
