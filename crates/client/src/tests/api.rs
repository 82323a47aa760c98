use rayward_core::ray::{Endpoint, RayCall, RayError, RayReply, RayRequest, Token};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::mock::{self, Server};
use crate::{JSON, PodProxy};

#[tokio::test(start_paused = true)]
async fn a_429_is_held_back_as_long_as_it_asks_within_a_bound() {
    for (retry_after, seconds) in [("7", 7), ("86400", 30), ("soon", 0)] {
        let ((api, mut server), start) = (mock::server(), Instant::now());
        let throttle = async { server.next().await.respond(429, ("retry-after", retry_after)).send("slow down") };
        assert_eq!(tokio::join!(api.get("/x", JSON), throttle).0, Ok((429, "slow down".into())));
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_covers_the_body() {
    let (api, mut server) = mock::server();
    let (response, _unfinished) = tokio::join!(api.get("/x", JSON), async { server.next().await.stream() });
    assert_eq!(response, Err("the API server did not answer within 30 s".into()));
}

fn through_proxy(call: RayCall) -> (JoinHandle<Result<RayReply, RayError>>, Server) {
    let (api, server) = mock::server();
    let (namespace, pod, host) = ("ml".into(), "head".into(), "head-svc.ml.svc.cluster.local".into());
    let endpoint = Endpoint {
        namespace,
        pod,
        host,
        ip: [10, 0, 0, 2].into(),
        port: 80,
        pod_port: 8265,
        token: Some(Token::new("t0k")),
    };
    let client = rayward_ray::Client::new(PodProxy(api));
    (tokio::spawn(async move { client.call(&RayRequest { endpoint, call }).await }), server)
}

#[tokio::test(start_paused = true)]
async fn a_post_that_the_pods_proxy_forbids_goes_through_the_service() {
    let (reply, mut server) = through_proxy(RayCall::Stop { id: "j".into(), session: None });
    let to_pod = server.expect("POST /api/v1/namespaces/ml/pods/head:8265/proxy/api/jobs/j/stop").await;
    assert_eq!(to_pod.headers["x-ray-authorization"], "Bearer t0k");
    to_pod.reply(403, json!({"kind": "Status"}));
    let to_service = server.expect("POST /api/v1/namespaces/ml/services/head-svc:80/proxy/api/jobs/j/stop").await;
    to_service.reply(200, json!({"stopped": true}));
    assert_eq!(reply.await.unwrap(), Ok(RayReply::Done));
}

#[tokio::test(start_paused = true)]
async fn the_proxys_own_failure_is_not_rays_and_reads_the_same_each_time() {
    let (reply, mut server) = through_proxy(RayCall::Job { id: "j".into() });
    let message = "read tcp 10.0.0.1:49152->10.0.0.2:8265: reset";
    server.next().await.reply(503, json!({"kind": "Status", "message": message}));
    let why = "the API server's proxy failed: read tcp 10.0.0.2:8265: reset";
    assert_eq!(reply.await.unwrap(), Err(RayError::Unreachable(why.into())));
}

#[tokio::test(start_paused = true)]
async fn an_id_with_a_slash_does_not_enter_the_proxy() {
    let (reply, _server) = through_proxy(RayCall::Job { id: "../../x".into() });
    assert!(reply.await.unwrap().unwrap_err().to_string().contains("slash"));
}
