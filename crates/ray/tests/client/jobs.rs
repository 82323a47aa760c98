use rayward_api::JobStatus;
use rayward_core::ray::{JobInfo, RayCall, RayError, RayReply};
use rayward_core::time::Timestamp;
use serde_json::json;

use crate::mock::{Dashboard, TOKEN, VERSION, job};

const ACCEPTED: &str = r#"{"job_id": "j", "submission_id": "j"}"#;

fn submit(session: &str) -> RayCall {
    RayCall::Submit { session: session.into(), body: r#"{"entrypoint":"true"}"#.into() }
}

fn stop(session: Option<&str>) -> RayCall {
    RayCall::Stop { id: "j".into(), session: session.map(Into::into) }
}

async fn info(reply: &str) -> JobInfo {
    match Dashboard::with(&[("GET /api/jobs/j", 200, reply)]).await.call(job()).await {
        Ok(RayReply::Job(info)) => info,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_job_is_read_whole() {
    let reply = json!({
        "type": "SUBMISSION", "status": "FAILED", "message": "boom", "error_type": "JOB_ENTRYPOINT_COMMAND_ERROR",
        "start_time": 1500, "end_time": 2500, "driver_exit_code": -9, "driver_node_id": "n",
        "driver_info": {"node_ip_address": "10.0.0.7"}, "job_id": "02000000",
    });
    let expected = JobInfo {
        status: JobStatus::Failed,
        message: "boom".into(),
        error_type: "JOB_ENTRYPOINT_COMMAND_ERROR".into(),
        start_time: Timestamp::from_millisecond(1500).ok(),
        end_time: Timestamp::from_millisecond(2500).ok(),
        exit_code: Some(-9),
        driver_ip: "10.0.0.7".parse().ok(),
        driver_node: Some("n".into()),
        driver_id: Some("02000000".into()),
    };
    assert_eq!(info(&reply.to_string()).await, expected);
}

#[tokio::test]
async fn a_dead_supervisors_log_gives_the_result_that_it_could_not_report() {
    let died = r#"{"status": "FAILED", "error_type": "JOB_SUPERVISOR_ACTOR_DIED", "driver_node_id": "n"}"#;
    let route = "GET /api/v0/logs/file";
    let start = "INFO -- Submitting job with RAY_ADDRESS = head:6379\n";
    let run = |code| format!("{start}INFO -- Job j entrypoint command exited with code {code}\tjob_id=01\n");
    for (http_status, log, expected) in [
        (200, run(0), (JobStatus::Succeeded, Some(0))),
        (200, run(0) + &run(-9), (JobStatus::Failed, Some(-9))),
        (200, run(0) + start, (JobStatus::Failed, None)),
        (500, run(0), (JobStatus::Failed, None)),
    ] {
        let dashboard = Dashboard::with(&[("GET /api/jobs/j", 200, died), (route, http_status, &log)]).await;
        let Ok(RayReply::Job(info)) = dashboard.call(job()).await else { panic!("no job") };
        assert_eq!((info.status, info.exit_code), expected, "{log}");
    }
}

#[tokio::test]
async fn pythons_json_is_understood() {
    let reply = r#"{"status": "RUNNING", "message": "a\udcffb", "end_time": 0, "error_type": null, "driver_info": null,
        "runtime_env": {"x": NaN, "y": "\udcff"}, "driver_agent_http_address": "http://[fd00::7]:52365"}"#;
    let info = info(reply).await;
    assert_eq!((info.status, info.end_time, info.driver_ip), (JobStatus::Running, None, "fd00::7".parse().ok()));
    assert_eq!(info.message.replace('\u{fffd}', ""), "ab");
}

#[tokio::test]
async fn a_long_message_keeps_its_start_and_end_but_no_token() {
    let message = format!("first {TOKEN} {} last", "é".repeat(100_000));
    let message = info(&json!({"status": "FAILED", "message": message}).to_string()).await.message;
    assert!(message.starts_with("first [token] é") && message.ends_with("é last"), "{message}");
    assert!((4000..=4096).contains(&message.len()));
}

#[tokio::test]
async fn a_request_names_the_service_and_carries_the_token_and_an_escaped_id() {
    let dashboard = Dashboard::with(&[]).await;
    let _ = dashboard.call(RayCall::Job { id: "../a b?c#é".into() }).await;
    let seen = dashboard.seen.lock().unwrap();
    assert_eq!(seen[0].line, "GET /api/jobs/..%2Fa%20b%3Fc%23%C3%A9");
    assert_eq!(seen[0].headers["host"], format!("head-svc.ml.svc.cluster.local:{}", dashboard.endpoint.port));
    assert_eq!(seen[0].headers["x-ray-authorization"], format!("Bearer {TOKEN}"));
}

#[tokio::test]
async fn an_id_that_names_another_route_is_not_sent() {
    let dashboard = Dashboard::with(&[]).await;
    for id in ["", ".", ".."] {
        assert!(dashboard.call(RayCall::Stop { id: id.into(), session: None }).await.is_err());
    }
    assert!(dashboard.lines().is_empty());
}

#[tokio::test]
async fn the_session_of_a_missing_job_is_read_after_the_denial() {
    let dashboard = Dashboard::with(&[("GET /api/jobs/j", 404, "Job j does not exist"), VERSION]).await;
    assert_eq!(dashboard.call(job()).await, Ok(RayReply::NoJob { session: "s1".into() }));
    assert_eq!(dashboard.lines(), ["GET /api/jobs/j", "GET /api/version"]);
}

#[tokio::test]
async fn a_strangers_404_is_not_a_missing_job() {
    let dashboard = Dashboard::with(&[VERSION]).await;
    let refused = Err(RayError::Refused { status: 404, message: "404: Not Found".into() });
    assert_eq!(dashboard.call(job()).await, refused);
    assert_eq!(dashboard.call(stop(None)).await, refused);
}

#[tokio::test]
async fn a_job_is_submitted_only_to_the_expected_session() {
    let dashboard = Dashboard::with(&[("POST /api/jobs/", 200, ACCEPTED), VERSION]).await;
    assert_eq!(dashboard.call(submit("s0")).await, Ok(RayReply::Session("s1".into())));
    assert_eq!(dashboard.call(submit("s1")).await, Ok(RayReply::Done));
    assert_eq!(dashboard.lines(), ["GET /api/version", "GET /api/version", "POST /api/jobs/"]);
    assert_eq!(dashboard.seen.lock().unwrap()[2].body, r#"{"entrypoint":"true"}"#);
}

#[tokio::test]
async fn only_a_receipt_or_a_duplicate_counts_as_submitted() {
    let duplicate =
        format!("{}\nValueError: Job with submission_id j already exists.\n.", "Traceback\n".repeat(30_000));
    for (status, reply, is_done) in [
        (500, duplicate.as_str(), true),
        (500, "OSError: the file already exists", false),
        (500, "No available agent to submit job, please try again later.", false),
        (200, "<html>", false),
        (200, "{}", false),
    ] {
        let dashboard = Dashboard::with(&[("POST /api/jobs/", status, reply), VERSION]).await;
        assert_eq!(dashboard.call(submit("s1")).await.ok(), is_done.then_some(RayReply::Done), "{reply:.60}");
    }
}

#[tokio::test]
async fn a_job_is_stopped_only_in_its_session_and_an_unknown_one_is_done() {
    for (status, reply) in [(200, r#"{"stopped": false}"#), (404, "Job j does not exist")] {
        let dashboard = Dashboard::with(&[("POST /api/jobs/j/stop", status, reply), VERSION]).await;
        assert_eq!(dashboard.call(stop(Some("s0"))).await, Ok(RayReply::Session("s1".into())));
        assert_eq!(dashboard.lines(), ["GET /api/version"]);
        assert_eq!(dashboard.call(stop(Some("s1"))).await, Ok(RayReply::Done));
        assert_eq!(dashboard.call(stop(None)).await, Ok(RayReply::Done));
    }
}

const ON_A_NODE: (&str, u16, &str) = ("GET /api/jobs/j", 200, r#"{"status": "FAILED", "driver_node_id": "n"}"#);
const LOG_FILE: &str = "GET /api/v0/logs/file";
const NO_FILE: &str = "GET /api/v0/logs/file?such";

#[tokio::test]
async fn a_line_longer_than_any_other_reply_may_be_gives_its_tail() {
    let reply = format!("{}{TOKEN}\nend\n", "x".repeat(5 << 20));
    let dashboard = Dashboard::with(&[ON_A_NODE, (LOG_FILE, 200, &reply)]).await;
    let tail = dashboard.call(RayCall::LogTail { id: "j".into(), bytes: 8 }).await;
    assert_eq!(tail, Ok(RayReply::Text("***\nend\n".into())));
    assert_eq!(dashboard.lines(), [ON_A_NODE.0, LOG_FILE]);
}

#[tokio::test]
async fn a_log_that_has_not_begun_is_empty_and_one_that_cannot_be_read_is_an_error() {
    let pending = ("GET /api/jobs/j", 200, r#"{"status": "PENDING", "driver_node_id": null}"#);
    for (job, status, reply, expected) in [
        (pending, 200, "not asked for", Some("")),
        (ON_A_NODE, 500, "A file is not found at: /tmp/ray", Some("")),
        (ON_A_NODE, 500, "Agent for node id: n doesn't exist.", None),
        (ON_A_NODE, 200, "1an old Ray", Some("an old Ray")),
        (ON_A_NODE, 200, "0Closing HTTP stream.\nA file is not found at: /tmp/ray", Some("")),
        (ON_A_NODE, 200, "0Closing HTTP stream.\nAgent for node id: n doesn't exist.", None),
    ] {
        let dashboard =
            Dashboard::with(&[job, (NO_FILE, 200, "0Closing HTTP stream."), (LOG_FILE, status, reply)]).await;
        let tail = dashboard.call(RayCall::LogTail { id: "j".into(), bytes: 100 }).await;
        assert_eq!(tail.ok(), expected.map(|text| RayReply::Text(text.into())), "{reply}");
    }
}

#[tokio::test]
async fn a_log_that_begins_with_a_digit_keeps_it_however_a_new_ray_tells_of_a_missing_file() {
    for (status, reply) in [(500, "A file is not found at: /tmp/ray"), (200, "")] {
        let dashboard = Dashboard::with(&[ON_A_NODE, (NO_FILE, status, reply), (LOG_FILE, 200, "100 steps")]).await;
        let tail = dashboard.call(RayCall::LogTail { id: "j".into(), bytes: 100 }).await;
        assert_eq!(tail, Ok(RayReply::Text("100 steps".into())));
    }
}
