//! What the server holds: the connection, the cache that its watches fill, and what it has read lately.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use rayward_client::watch::{self, Gaps};
use rayward_engine::WatchKey;
use rayward_history::History;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::cache::{Cache, Key, WATCHED};
use super::page::Problem;
use crate::dashboard::Dashboard;
use crate::snapshot::{Item, Snapshot};
use crate::words::Hints;
use crate::{Client, Connection, Scope};

/// A first page waits this long for its content.
const FIRST_LIST: Duration = Duration::from_secs(3);
/// A permission or a CRD may come later.
const DENIAL_RETRY: Duration = Duration::from_secs(30);
const TOKEN_LIFE: Duration = Duration::from_secs(300);

pub struct App {
    client: Client,
    connection: Connection,
    /// `None` for all.
    pub namespace: Option<String>,
    pub history: History,
    pub gaps: Gaps,
    cache: Mutex<Cache>,
    pub readings: Mutex<HashMap<Key, Reading>>,
    /// The addresses of Ray's dashboards, by their resources' UIDs.
    pub dashboards: Mutex<HashMap<String, String>>,
    /// The ways to heads, by their UIDs. Each has cost the reading of a Secret.
    heads: Mutex<HashMap<String, (Instant, Arc<Dashboard>)>>,
}

/// One resource, read as `status` reads it.
#[derive(Clone)]
pub struct Reading {
    pub time: Instant,
    /// See [`Cache::version`].
    pub version: u64,
    pub root: Arc<Item>,
    pub snapshot: Arc<Snapshot>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl App {
    pub async fn start(scope: &Scope) -> Result<Arc<Self>> {
        let client = scope.connect().await?;
        let (namespace, history) = (scope.namespace(&client).map(str::to_owned), History::of(&client)?);
        let (gaps, cache, readings, dashboards, heads) = Default::default();
        let app = Arc::new(Self {
            client,
            connection: scope.connection.clone(),
            namespace,
            history,
            gaps,
            cache,
            readings,
            dashboards,
            heads,
        });
        let (sender, mut updates) = mpsc::channel(256);
        for kind in WATCHED {
            let (app, sender) = (Arc::clone(&app), sender.clone());
            tokio::spawn(async move {
                loop {
                    let key = WatchKey { kind, namespace: app.namespace.clone() };
                    watch::follow(app.client.api.clone(), key, sender.clone(), app.gaps.clone()).await;
                    sleep(DENIAL_RETRY).await;
                }
            });
        }
        let filled = Arc::clone(&app);
        tokio::spawn(async move {
            while let Some(update) = updates.recv().await {
                filled.cache().take(update);
            }
        });
        Ok(app)
    }

    pub async fn head_of(&self, client: &Client, snapshot: &Snapshot, cluster: &Item) -> Option<Arc<Dashboard>> {
        let uid = &snapshot.head(cluster)?.meta().uid;
        lock(&self.heads).retain(|_, (time, _)| time.elapsed() < TOKEN_LIFE);
        if let Some((_, known)) = lock(&self.heads).get(uid) {
            return Some(Arc::clone(known));
        }
        let dashboard = Arc::new(Dashboard::of_cluster(client, snapshot, cluster).await?);
        lock(&self.heads).insert(uid.clone(), (Instant::now(), Arc::clone(&dashboard)));
        Some(dashboard)
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        lock(&self.cache)
    }

    pub async fn await_cache(&self) -> Result<(), Problem> {
        let deadline = Instant::now() + FIRST_LIST;
        while !self.cache().is_loaded() {
            if Instant::now() > deadline {
                let silent =
                    "The API server does not answer, or does not accept your credentials. `rayward status` says why.";
                return Err(if self.gaps.is_any_open() { Problem::disconnected(silent) } else { Problem::loading() });
            }
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    /// For a namespace that this server shows.
    pub fn client(&self, namespace: &str) -> Result<Client, Problem> {
        match &self.namespace {
            Some(only) if only != namespace => {
                Err(Problem::not_found(format!("This page shows only namespace {only}. For all, run `rayward ui -A`.")))
            }
            _ => Ok(Client { api: self.client.api.clone(), namespace: namespace.to_owned() }),
        }
    }

    /// The namespace that a list covers, given the one that its filter names.
    pub fn scope(&self, chosen: &str) -> Option<String> {
        self.namespace.clone().or_else(|| Some(chosen.trim().to_owned()).filter(|it| !it.is_empty()))
    }

    pub fn hints(&self, namespace: &str) -> Hints {
        Hints::new(&Connection { namespace: Some(namespace.to_owned()), ..self.connection.clone() })
    }
}
