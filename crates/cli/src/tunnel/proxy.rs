//! Passes a browser's requests, or those of Ray's own tools, on to whichever head a resource has.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::SET_COOKIE;
use http::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use rayward_core::ray::RayCall;
use tokio::sync::Mutex;

use crate::dashboard::{Dashboard, denial};
use crate::guard::{self, Guard};
use crate::loopback::DASHBOARD_HOST;
use crate::snapshot::Item;
use crate::{Client, gather, loopback};

/// What Ray's dashboard takes, and a little more.
const LARGEST_BODY: usize = 128 << 20;
/// Any other header could mean something to the API server, or be a cookie of another page on this machine.
const PASSED: [&str; 7] = ["accept", "content-type", "range", "connection", "upgrade", "sec-websocket-", "sec-fetch-"];

pub struct Proxy {
    client: Client,
    root: Item,
    host: String,
    /// `None` after a failure, since the head may be another by now.
    dashboard: Mutex<Option<Arc<Dashboard>>>,
}

impl Proxy {
    /// Returns its address, once the dashboard has answered. Only a browser can use one that is guarded.
    pub async fn start(client: Client, root: Item, port: u16, is_guarded: bool) -> Result<String> {
        let (listener, port) = loopback::listen(port).await?;
        let host = format!("{DASHBOARD_HOST}:{port}");
        let proxy = Arc::new(Self { client, root, host, dashboard: Mutex::default() });
        if let Err(error) = proxy.dashboard().await?.call(RayCall::Session).await {
            bail!(
                "the dashboard of {}: {}",
                proxy.root.reference(),
                denial(&error).unwrap_or_else(|| error.to_string())
            );
        }
        let (mut routes, mut address) =
            (Router::new().fallback(answer).with_state(proxy), format!("http://{DASHBOARD_HOST}:{port}/"));
        if is_guarded {
            let guard = Arc::new(Guard::new(DASHBOARD_HOST, port)?);
            address = guard.address();
            routes = routes.layer(axum::middleware::from_fn_with_state(guard, guard::check));
        }
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(address)
    }

    async fn dashboard(&self) -> Result<Arc<Dashboard>> {
        let mut known = self.dashboard.lock().await;
        if let Some(dashboard) = &*known {
            return Ok(Arc::clone(dashboard));
        }
        let name = self.root.reference();
        let root =
            gather::refresh(&self.client, &self.root).await?.with_context(|| format!("{name} has been deleted"))?;
        let snapshot = gather::family(&self.client, &root).await?;
        let cluster = gather::cluster_of(&snapshot, &root)?;
        let dashboard = Dashboard::of_cluster(&self.client, &snapshot, cluster).await;
        Ok(Arc::clone(known.insert(dashboard.with_context(|| format!("{name} has no head that runs"))?.into())))
    }

    async fn forward(&self, mut request: Request<Body>) -> Result<Response> {
        let (upgrade, dashboard) = (hyper::upgrade::on(&mut request), self.dashboard().await?);
        let (head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |it| it.as_str());
        // The API server puts its own path in front of a page's links and redirects.
        let path = path
            .split_once("/proxy/")
            .filter(|_| path.starts_with("/api/v1/namespaces/"))
            .map_or(path.to_owned(), |it| format!("/{}", it.1));
        let mut passed = Request::builder().method(head.method).uri(path);
        for (name, value) in
            head.headers.iter().filter(|(name, _)| PASSED.iter().any(|it| name.as_str().starts_with(it)))
        {
            passed = passed.header(name, value);
        }
        let passed = passed.body(axum::body::to_bytes(body, LARGEST_BODY).await?)?;
        let mut response =
            dashboard.ray.forward(&dashboard.endpoint, passed).await.map_err(|error| anyhow!("{error}"))?;
        response.headers_mut().remove(SET_COOKIE);
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let onward = hyper::upgrade::on(&mut response);
            tokio::spawn(async move {
                let (Ok(caller), Ok(ray)) = tokio::join!(upgrade, onward) else { return };
                // Either side may leave at any time.
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(ray)).await;
            });
        }
        Ok(response.map(Body::new))
    }
}

async fn answer(State(proxy): State<Arc<Proxy>>, request: Request<Body>) -> Response {
    // The rest of the API server must stay out of reach.
    let leaves_proxy = request.uri().path().to_lowercase().replace("%2e", ".").contains("..");
    if !loopback::is_own(request.headers(), &proxy.host) || leaves_proxy {
        return (StatusCode::FORBIDDEN, "Only this dashboard's own pages may call it.\n").into_response();
    }
    match proxy.forward(request).await {
        Ok(response) => response,
        Err(error) => {
            proxy.dashboard.lock().await.take();
            (StatusCode::BAD_GATEWAY, format!("{error:#}\n")).into_response()
        }
    }
}
