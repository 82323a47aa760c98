//! A small HTTP server: one request for each connection, and bounds on their number and their time.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::Address;

const CONNECTIONS: usize = 256;
const CONNECTION_LIFE: Duration = Duration::from_secs(10);

pub(crate) type Reply = Response<Full<Bytes>>;

pub(crate) async fn bind(flag: &str, address: &Address) -> Result<Option<TcpListener>> {
    let listener = match address {
        Address::Off => return Ok(None),
        Address::Host(host, port) => TcpListener::bind((host.as_str(), *port)).await,
        // An IPv6 socket takes IPv4 too, but the machine may have no IPv6.
        Address::AllInterfaces(port) => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, *port)).await {
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).await
            }
            outcome => outcome,
        },
    };
    listener.map(Some).with_context(|| format!("{flag}: cannot listen on {address}"))
}

pub(crate) async fn accept<C>(listener: TcpListener, mut connection: impl FnMut(TcpStream) -> C)
where
    C: Future<Output = ()> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let connection = connection(stream);
        tokio::spawn(async move {
            let _ = tokio::time::timeout(CONNECTION_LIFE, connection).await;
            drop(slot);
        });
    }
}

pub(crate) async fn converse<A: Future<Output = Reply>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request<Incoming>) -> A,
) {
    let service = service_fn(|request| {
        let reply = answer(request);
        async { Ok::<_, Infallible>(reply.await) }
    });
    let _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service).await;
}

pub(crate) fn text(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    // The version is that of Prometheus's text format.
    reply(status, "text/plain; version=0.0.4; charset=utf-8", body)
}

pub(crate) fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
