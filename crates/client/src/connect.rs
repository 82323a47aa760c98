//! Builds the HTTP client: TCP, the proxy, TLS and authentication.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result};
use http::header::{PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Uri};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use rayward_ray::root_cause;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::proxy::{Proxy, is_plain};
use crate::tls::Tls;
use crate::{Api, Config};

const AGENT: &str = concat!("rayward/", env!("CARGO_PKG_VERSION"));
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A connection keeps the largest buffer that it ever needed, and TLS gives no more than this at a time.
const LARGEST_BUFFER: usize = 16 << 10;

impl Api {
    /// Sends nothing yet. kube's own stack would retry writes, log each failure, and leave Nagle's algorithm on.
    pub fn new(config: &Config) -> Result<Self> {
        let Config { kube, proxy } = config;
        let tls = Tls::new(config).context("cannot set up TLS")?;
        let route = (proxy.clone(), tls.clone());
        let connector = tower::service_fn(move |server| Box::pin(dial(server, route.0.clone(), route.1.clone())));
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .http1_max_buf_size(LARGEST_BUFFER)
            .build::<_, Body>(tls.over(connector));
        // In a tunnel, this header would give the proxy's password to the API server.
        let forwarder = proxy.as_ref().filter(|proxy| forwards(proxy, config.server()));
        let proxy_credentials = forwarder.and_then(|proxy| proxy.intercept.basic_auth().cloned());
        let service = ServiceBuilder::new()
            .layer(kube.base_uri_layer())
            .option_layer(kube.auth_layer().context("cannot load the credentials for the API server")?)
            .layer(kube.extra_headers_layer()?)
            .map_request(move |mut request: http::Request<Body>| {
                request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
                request.headers_mut().extend(proxy_credentials.clone().map(|value| (PROXY_AUTHORIZATION, value)));
                request
            })
            .map_err(BoxError::from)
            .service(client);
        Ok(Self(kube::Client::new(service, config.namespace())))
    }
}

/// Whether the proxy takes each request, in place of opening a tunnel. Many allow no tunnel for plain HTTP.
fn forwards(proxy: &Proxy, server: &Uri) -> bool {
    is_plain(server) && !proxy.is_socks()
}

async fn dial(server: Uri, proxy: Option<Proxy>, tls: Tls) -> Result<Stream, BoxError> {
    let Some(proxy) = proxy else {
        return Ok(Stream { io: MaybeHttpsStream::Http(tcp().oneshot(server).await?), is_forwarded: false });
    };
    let is_forwarded = forwards(&proxy, &server);
    match dial_through(&proxy, server, &tls).await {
        Ok(io) => Ok(Stream { io, is_forwarded }),
        Err(error) => Err(format!("{proxy}: {}", root_cause(&*error)).into()),
    }
}

async fn dial_through(proxy: &Proxy, server: Uri, tls: &Tls) -> Result<Io, BoxError> {
    let address = proxy.intercept.uri().clone();
    if proxy.is_socks() {
        let mut socks = SocksV5::new(address, tcp());
        if let Some((user, password)) = proxy.intercept.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        Ok(MaybeHttpsStream::Http(socks.oneshot(server).await?))
    } else if forwards(proxy, &server) {
        tls.over(tcp()).oneshot(address).await
    } else {
        let mut tunnel = Tunnel::new(address, tls.over(tcp()));
        if let Some(credentials) = proxy.intercept.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(tunnel.oneshot(server).await?)
    }
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_DEADLINE));
    // A quiet watch whose server has vanished is noticed in half a minute.
    connector.set_keepalive(Some(Duration::from_secs(15)));
    connector.set_keepalive_interval(Some(Duration::from_secs(5)));
    connector.set_keepalive_retries(Some(3));
    connector
}

type Io = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Tells hyper when requests need the whole URL.
struct Stream {
    io: Io,
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.io.connected().proxy(self.is_forwarded)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
