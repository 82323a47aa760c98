//! Serves the store to the commands, so that no laptop needs its credentials.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::anyhow;
use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::routing::{get, put};
use bytes::Bytes;
use futures::TryStreamExt;
use http::{HeaderMap, StatusCode};
use rayward_client::Client;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::call::Call;
use crate::ticket::{self, Access, Gate, Verb};
use crate::{Counters, Store};

/// These bound the server's memory. Further requests wait.
const CALLS_AT_ONCE: usize = 8;
const UPLOADS_AT_ONCE: usize = 2;
const LONGEST_UPLOAD: Duration = Duration::from_secs(300);

struct Server {
    store: Store,
    client: Client,
    /// Empty for all.
    namespaces: Vec<String>,
    counters: Arc<Counters>,
    gate: Gate,
    calls: Semaphore,
    uploads: Semaphore,
}

#[derive(Deserialize)]
struct Parameters {
    call: String,
}

type Reply<T> = Result<T, (StatusCode, String)>;

pub async fn serve(
    listener: TcpListener,
    store: Store,
    client: Client,
    namespaces: Vec<String>,
    counters: Arc<Counters>,
) {
    let (calls, uploads) = (Semaphore::new(CALLS_AT_ONCE), Semaphore::new(UPLOADS_AT_ONCE));
    let server =
        Arc::new(Server { store, client: client.clone(), namespaces, counters, gate: Gate::default(), calls, uploads });
    let routes = Router::new().route("/v1/call", get(call)).route("/v1/folders/{namespace}/{hash}", put(upload));
    tokio::spawn(axum::serve(listener, routes.with_state(server)).into_future());
    loop {
        tokio::time::sleep(ticket::LIFE).await;
        if let Err(error) = ticket::remove_expired(&client).await {
            tracing::warn!("cannot remove the history's old tickets: {error}");
        }
    }
}

async fn call(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    Query(parameters): Query<Parameters>,
) -> Reply<Bytes> {
    let call: Call =
        serde_json::from_str(&parameters.call).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    server.admit(&headers, &call.access()).await?;
    let _turn = server.calls.acquire().await;
    server.store.answer(&call).await.map_err(failed)
}

async fn upload(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    Path((namespace, hash)): Path<(String, String)>,
    body: Body,
) -> Reply<()> {
    server.admit(&headers, &Access { namespace: namespace.clone(), verb: Verb::Create }).await?;
    let _turn = server.uploads.acquire().await;
    let zip = body.into_data_stream().map_err(|error| anyhow!("the upload broke off: {error}"));
    let upload = tokio::time::timeout(LONGEST_UPLOAD, server.store.put_folder(&namespace, &hash, zip)).await;
    let size = upload.unwrap_or_else(|_| Err(anyhow!("the upload has taken too long"))).map_err(failed)?;
    server.counters.bytes.fetch_add(size as u64, Relaxed);
    Ok(())
}

impl Server {
    async fn admit(&self, headers: &HeaderMap, access: &Access) -> Reply<()> {
        // Another operator runs the jobs there, and would not find their folders here.
        if !(self.namespaces.is_empty() || access.namespace.is_empty() || self.namespaces.contains(&access.namespace)) {
            return Err((StatusCode::MISDIRECTED_REQUEST, "this operator does not watch that namespace".into()));
        }
        let refusal = (StatusCode::FORBIDDEN, "this takes a valid ticket for that namespace".to_owned());
        let Some(secret) = headers.get(ticket::HEADER).and_then(|it| it.to_str().ok()) else { return Err(refusal) };
        if self.gate.admits(&self.client, secret, access).await.map_err(failed)? { Ok(()) } else { Err(refusal) }
    }
}

fn failed(error: anyhow::Error) -> (StatusCode, String) {
    (StatusCode::BAD_GATEWAY, format!("{error:#}"))
}
