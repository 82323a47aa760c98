//! The store as the commands see it: directly, or through the operator.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use futures::stream;
use http::{Method, Request};
use rayward_client::{Client, complaint, escape};
use rayward_core::history::{FORMAT, LogEnd, Record, Run};
use serde::de::DeserializeOwned;

use crate::call::Call;
use crate::layout::Key;
use crate::query::{is_stale, note_staleness};
use crate::ticket::{self, Access, Wallet};
use crate::{By, Query, Store, Total, VARIABLE};

#[derive(Clone)]
pub struct History(Source);

#[derive(Clone)]
enum Source {
    Direct(Store),
    Served(Client, Arc<Wallet>),
}

#[derive(Debug)]
pub struct NoStore;

impl std::error::Error for NoStore {}

impl std::fmt::Display for NoStore {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "there is no history store here; to keep runs and their logs, set the chart's \
             history.persistence.enabled or history.store, and to read a store directly, set {VARIABLE}"
        )
    }
}

impl History {
    /// `None` unless the environment names a store.
    pub fn from_environment() -> Result<Option<Self>> {
        let url = std::env::var(VARIABLE).ok().filter(|url| !url.is_empty());
        url.map(|url| Store::open(&url).map(Self::direct).context(VARIABLE)).transpose()
    }

    pub fn direct(store: Store) -> Self {
        Self(Source::Direct(store))
    }

    /// Sends nothing yet. If it turns out that there is no store, each call fails with [`NoStore`].
    pub fn of(client: &Client) -> Result<Self> {
        Ok(Self::from_environment()?.unwrap_or_else(|| Self(Source::Served(client.clone(), Arc::default()))))
    }

    /// Newest first.
    pub async fn runs(&self, query: Query, limit: usize) -> Result<Vec<Run>> {
        self.ask(Call::Runs { query, limit }).await
    }

    pub async fn usage(&self, query: Query, by: By) -> Result<Vec<Total>> {
        self.ask(Call::Usage { query, by }).await
    }

    pub async fn record(&self, run: &Run) -> Result<Record> {
        if run.version > FORMAT {
            bail!("run {} is in format {}, which takes a later rayward", run.id, run.version);
        }
        let mut record: Record = self.ask(Call::Record(Key::of(run))).await?;
        note_staleness(&mut record.run);
        if record.log_end == LogEnd::Open && is_stale(&record.run) {
            record.log_end = LogEnd::Cut;
        }
        Ok(record)
    }

    /// Returns whether it had to be sent.
    pub async fn keep_folder(&self, namespace: &str, zip: Bytes) -> Result<bool> {
        let hash = crate::folder_hash(&zip);
        if self.has_folder(namespace, &hash).await? {
            return Ok(false);
        }
        match &self.0 {
            Source::Direct(store) => _ = store.put_folder(namespace, &hash, stream::iter([Ok(zip)])).await?,
            Source::Served(client, wallet) => {
                let path = format!("folders/{}/{hash}", escape(namespace));
                let access = Call::Folder { namespace: namespace.to_owned(), hash }.access();
                send(client, wallet, access, (Method::PUT, path), zip).await?;
            }
        }
        Ok(true)
    }

    pub async fn has_folder(&self, namespace: &str, hash: &str) -> Result<bool> {
        self.ask(Call::Folder { namespace: namespace.to_owned(), hash: hash.to_owned() }).await
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        serde_json::from_slice(&self.call(call).await?).context("the history store's answer cannot be read")
    }

    pub(crate) async fn call(&self, call: Call) -> Result<Bytes> {
        match &self.0 {
            Source::Direct(store) => store.answer(&call).await.context("the history store"),
            Source::Served(client, wallet) => {
                let path = format!("call?call={}", escape(&serde_json::to_string(&call)?));
                send(client, wallet, call.access(), (Method::GET, path), Bytes::new()).await
            }
        }
    }
}

async fn send(
    client: &Client,
    wallet: &Wallet,
    access: Access,
    (method, path): (Method, String),
    body: Bytes,
) -> Result<Bytes> {
    let ticket = wallet.ticket(client, access).await?.ok_or(NoStore)?;
    let request = Request::builder().method(method).uri(format!("{}/v1/{path}", ticket.service));
    let reply = client.api.transfer(request.header(ticket::HEADER, ticket.secret).body(body)?).await;
    match reply.map_err(|why| anyhow!(why))? {
        (200, body) => Ok(body),
        (421, _) => Err(NoStore.into()),
        (code, body) => {
            bail!("the operator's history store: {}", complaint(&Ok((code, String::from_utf8_lossy(&body).into()))))
        }
    }
}
