use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rayward_core::ray::{Endpoint, RayCall, RayError, RayReply, RayRequest, Token};
use rayward_ray::{Client, Direct};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub const TOKEN: &str = "s3cret+token=";
pub const VERSION: (&str, u16, &str) = ("GET /api/version", 200, r#"{"ray_version": "2.55.0", "session_name": "s1"}"#);

pub struct Seen {
    pub line: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Dashboard {
    pub client: Client,
    pub endpoint: Endpoint,
    pub seen: Arc<Mutex<Vec<Seen>>>,
    /// How many were opened, and how many have been closed.
    pub connections: watch::Sender<(usize, usize)>,
}

impl Dashboard {
    /// Each route is a method and a path, perhaps with a part of its query, then the reply's status and body.
    pub async fn with(routes: &[(&str, u16, &str)]) -> Self {
        let routes: Arc<[_]> = routes.iter().map(|it| (it.0.to_owned(), it.1, Bytes::from(it.2.to_owned()))).collect();
        let (dashboard, listener) = Self::bind().await;
        let (seen, connections) = (dashboard.seen.clone(), dashboard.connections.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (routes, seen, connections) = (routes.clone(), seen.clone(), connections.clone());
                connections.send_modify(|(opened, _)| *opened += 1);
                tokio::spawn(async move {
                    let service = service_fn(|request| answer(request, &routes, &seen));
                    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
                    connections.send_modify(|(_, closed)| *closed += 1);
                });
            }
        });
        dashboard
    }

    /// Answers each connection with these bytes, then with `filler` without end. An empty filler closes it.
    pub async fn raw(reply: &'static str, filler: &'static [u8]) -> Self {
        let (dashboard, listener) = Self::bind().await;
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let _ = stream.read(&mut [0; 4096]).await;
                let _ = stream.write_all(reply.as_bytes()).await;
                while !filler.is_empty() && stream.write_all(filler).await.is_ok() {}
            }
        });
        dashboard
    }

    pub async fn bind() -> (Self, TcpListener) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let endpoint = Endpoint {
            namespace: "ml".into(),
            pod: "head".into(),
            host: "head-svc.ml.svc.cluster.local".into(),
            ip: Ipv4Addr::LOCALHOST.into(),
            port: listener.local_addr().unwrap().port(),
            pod_port: 8265,
            token: Some(Token::new(TOKEN)),
        };
        let client = Client::new(Direct::default());
        (Self { client, endpoint, seen: Arc::default(), connections: watch::Sender::default() }, listener)
    }

    pub async fn call(&self, call: RayCall) -> Result<RayReply, RayError> {
        self.client.call(&RayRequest { endpoint: self.endpoint.clone(), call }).await
    }

    pub fn lines(&self) -> Vec<String> {
        self.seen.lock().unwrap().iter().map(|seen| seen.line.clone()).collect()
    }
}

async fn answer(
    request: Request<Incoming>,
    routes: &[(String, u16, Bytes)],
    seen: &Mutex<Vec<Seen>>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let (line, body) = (format!("{} {}", head.method, head.uri.path()), body.collect().await.unwrap().to_bytes());
    let route = routes.iter().find(|(route, ..)| {
        let (path, part) = route.split_once('?').unwrap_or((route, ""));
        path == line && head.uri.query().unwrap_or_default().contains(part)
    });
    assert!(head.headers.contains_key("user-agent"), "an old Ray would answer {line} with 500");
    let (status, reply) = route.map_or((404, "404: Not Found".into()), |(_, status, reply)| (*status, reply.clone()));
    seen.lock().unwrap().push(Seen { line, headers: head.headers, body });
    Ok(Response::builder().status(status).header("location", "/elsewhere").body(Full::new(reply)).unwrap())
}

pub fn job() -> RayCall {
    RayCall::Job { id: "j".into() }
}

pub fn unreachable(why: &str) -> Result<RayReply, RayError> {
    Err(RayError::Unreachable(why.into()))
}
