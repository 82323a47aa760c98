//! The sockets of the stand-in dashboards.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::nonsense::{self, Body};
use super::{Dashboard, Ray, StateApi};

pub async fn serve(ray: Ray, session: usize, cluster: String, address: SocketAddr) {
    let mut moods = ray.moods.subscribe();
    loop {
        let _ = moods.wait_for(|moods| moods.of(&cluster) != Dashboard::Refuses).await;
        let listener = listen(address).await;
        // Leaving the inner loop closes the listener and every open connection.
        let mut connections = JoinSet::new();
        loop {
            let stream = tokio::select! {
                Ok((stream, _)) = listener.accept() => stream,
                _ = moods.wait_for(|moods| moods.of(&cluster) == Dashboard::Refuses) => break,
            };
            let (ray, cluster) = (ray.clone(), cluster.clone());
            let service = service_fn(move |request| respond(ray.clone(), session, cluster.clone(), request));
            connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades());
            while connections.try_join_next().is_some() {}
        }
    }
}

async fn listen(address: SocketAddr) -> TcpListener {
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => return listener,
            // The listener of a container that has just died is about to close.
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                tokio::time::sleep(Duration::from_millis(5)).await
            }
            Err(error) => panic!("cannot listen on {address}; is it routed to loopback? {error}"),
        }
    }
}

async fn respond(
    ray: Ray,
    session: usize,
    cluster: String,
    mut request: Request<Incoming>,
) -> io::Result<Response<Body>> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, body.collect().await.map_err(io::Error::other)?.to_bytes().to_vec());
    let mut moods = ray.moods.subscribe();
    // Ray's own clients follow redirects, and would read an endless body until this machine's memory is gone.
    let agent = request.headers().get("user-agent").and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let is_rays_client = agent.starts_with("python-requests") || agent.contains("aiohttp");
    let hangs = |mood| mood == Dashboard::Hangs || (mood == Dashboard::SendsEndlessBodies && is_rays_client);
    let mood = moods.wait_for(|moods| !hangs(moods.of(&cluster))).await.map_err(io::Error::other)?.of(&cluster);
    ray.world().redirects_followed += usize::from(request.uri() == nonsense::ELSEWHERE && !is_rays_client);
    match mood {
        Dashboard::Redirects => return nonsense::redirect().map_err(io::Error::other),
        Dashboard::SendsGarbage => return nonsense::garbage().map_err(io::Error::other),
        Dashboard::SendsEndlessBodies => return nonsense::endless().map_err(io::Error::other),
        _ => {}
    }
    let state_api = ray.world().mood_for(request.uri().path());
    match state_api {
        StateApi::Hangs => std::future::pending().await,
        StateApi::SendsGarbage => return nonsense::garbage().map_err(io::Error::other),
        _ => {}
    }
    // As Ray 2.46 and before do.
    if agent.is_empty() {
        let response = Response::builder().status(500).body(Full::from("500 Internal Server Error").boxed());
        return response.map_err(io::Error::other);
    }
    let reply = ray.world().answer(session, &request);
    // The route is unknown to `answer`, which has checked the token by then.
    let streamed = ray.world().streamed_run(session, request.uri().path()).filter(|_| reply.code == 404);
    if let Some(run) = streamed {
        tokio::spawn(ray.stream_log(run, upgrade));
        let response = Response::builder().status(101).header("connection", "upgrade").header("upgrade", "websocket");
        return response.body(Full::default().boxed()).map_err(io::Error::other);
    }
    if mood == Dashboard::LosesSubmitReplies && request.method() == Method::POST && request.uri() == "/api/jobs/" {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    let content_type = if reply.json().is_null() { "text/plain; charset=utf-8" } else { "application/json" };
    let response = Response::builder().status(reply.code).header("content-type", content_type);
    response.body(Full::from(reply.body).boxed()).map_err(io::Error::other)
}

/// Plays a head Service: each connection goes to whichever head the cluster has at that moment.
pub async fn forward_to_head(ray: Ray, cluster: String, address: SocketAddr) {
    let listener = listen(address).await;
    let mut connections = JoinSet::new();
    while let Ok((mut caller, _)) = listener.accept().await {
        let head = ray.world().sessions.iter().rfind(|s| s.alive && s.cluster == cluster).map(|s| s.address);
        if let Some(head) = head {
            connections.spawn(async move {
                tokio::io::copy_bidirectional(&mut caller, &mut TcpStream::connect(head).await?).await
            });
        }
        while connections.try_join_next().is_some() {}
    }
}
