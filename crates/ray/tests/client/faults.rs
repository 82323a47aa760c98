use std::time::Duration;

use rayward_core::ray::{RayCall, RayError, Token};
use rayward_ray::{Client, Direct};

use crate::mock::{Dashboard, TOKEN, job, unreachable};

const RUNNING: (&str, u16, &str) = ("GET /api/jobs/j", 200, r#"{"status": "RUNNING"}"#);

#[tokio::test]
async fn garbage_is_never_a_job() {
    let deep = "[".repeat(100_000);
    for reply in
        ["", "<html>", "{}", "[]", "null", r#"{"status": "DONE"}"#, r#"{"status": ""}"#, r#"{"status": 1}"#, &deep]
    {
        let outcome = Dashboard::with(&[("GET /api/jobs/j", 200, reply)]).await.call(job()).await;
        assert!(matches!(outcome, Err(RayError::Unreachable(_))), "{reply:.20}: {outcome:?}");
    }
}

#[tokio::test]
async fn no_call_takes_a_strangers_page_for_an_answer() {
    let dashboard = Dashboard::raw("HTTP/1.0 200 OK\r\n\r\n<html>", b"").await;
    for call in [
        job(),
        RayCall::Session,
        RayCall::Submit { session: "s1".into(), body: "{}".into() },
        RayCall::Stop { id: "j".into(), session: None },
        RayCall::LogTail { id: "j".into(), bytes: 10 },
        RayCall::IdleNodes,
        RayCall::Workers,
        RayCall::Activity,
        RayCall::Load,
        RayCall::ServeStatus,
        RayCall::ServeDeploy { body: "{}".into() },
    ] {
        assert_eq!(dashboard.call(call.clone()).await, unreachable("the reply is not Ray's"), "{call:?}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let dashboard = Dashboard::with(&[("GET /api/jobs/j", 307, "")]).await;
    assert_eq!(dashboard.call(job()).await, unreachable("the reply is not Ray's: HTTP 307"));
    assert_eq!(dashboard.lines(), ["GET /api/jobs/j"]);
}

#[tokio::test]
async fn an_endless_body_is_cut_off() {
    let success = Dashboard::raw("HTTP/1.1 200 OK\r\n\r\n", &[b' '; 65536]).await;
    assert_eq!(success.call(job()).await, unreachable("the reply is longer than 4096 KiB"));
    let failure = Dashboard::raw("HTTP/1.1 500 Oops\r\n\r\n", &[b'x'; 65536]).await;
    let outcome = failure.call(job()).await;
    assert!(matches!(outcome, Err(RayError::Refused { status: 500, message }) if message.len() <= 4096));
}

#[tokio::test]
async fn a_broken_reply_gives_the_same_error_each_time() {
    let cut_short = "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"status\": \"RUNNING\"}";
    for reply in ["", "SSH-2.0-OpenSSH\r\n", cut_short] {
        let dashboard = Dashboard::raw(reply, b"").await;
        let first = dashboard.call(job()).await;
        assert!(matches!(first, Err(RayError::Unreachable(_))), "{first:?}");
        assert_eq!(dashboard.call(job()).await, first);
    }
}

#[tokio::test]
async fn a_closed_port_is_named() {
    // Bound but not listening, so that nobody else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let mut dashboard = Dashboard::with(&[]).await;
    dashboard.endpoint.port = address.port();
    assert_eq!(dashboard.call(job()).await, unreachable(&format!("cannot connect to {address}: connection refused")));
}

#[tokio::test(start_paused = true)]
async fn a_hung_dashboard_meets_a_deadline() {
    let (dashboard, _never_accepting) = Dashboard::bind().await;
    assert_eq!(dashboard.call(job()).await, unreachable("no answer within 3 s"));
    let stop = RayCall::Stop { id: "j".into(), session: None };
    assert_eq!(dashboard.call(stop).await, unreachable("no answer within 15 s"));
}

#[tokio::test]
async fn a_refusal_holds_no_token_and_no_address_of_an_object() {
    let reply = format!("<Actor object at 0x7f3a9c> rejects {TOKEN}\n");
    let outcome = Dashboard::with(&[("GET /api/jobs/j", 403, &reply)]).await.call(job()).await;
    assert_eq!(outcome, Err(RayError::Refused { status: 403, message: "<Actor object> rejects [token]".into() }));
}

#[tokio::test]
async fn a_token_that_is_no_header_value_is_neither_sent_nor_shown() {
    let mut dashboard = Dashboard::with(&[RUNNING]).await;
    dashboard.endpoint.token = Some(Token::new("hidden\r\nx-evil: 1"));
    assert_eq!(dashboard.call(job()).await, unreachable("the auth token holds a character that HTTP cannot carry"));
    assert!(dashboard.lines().is_empty());
}

#[tokio::test]
async fn polls_share_a_connection() {
    let dashboard = Dashboard::with(&[RUNNING]).await;
    for _ in 0..20 {
        dashboard.call(job()).await.unwrap();
    }
    assert_eq!(*dashboard.connections.borrow(), (1, 0));
}

#[tokio::test]
async fn an_idle_connection_is_closed() {
    let mut dashboard = Dashboard::with(&[RUNNING]).await;
    dashboard.client = Client::new(Direct::keeping_connections_for(Duration::from_millis(50)));
    dashboard.call(job()).await.unwrap();
    let mut connections = dashboard.connections.subscribe();
    let closing = tokio::time::timeout(Duration::from_secs(30), connections.wait_for(|counts| *counts == (1, 1)));
    assert!(closing.await.is_ok());
}
