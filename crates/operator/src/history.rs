//! Runs the history store's work on a thread of its own, so that no log, however fast, delays a pass.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use rayward_client::{Api, Client};
use rayward_core::history::{HistoryCall, HistoryReply};
use rayward_core::{Kind, keys};
use rayward_engine::Index;
use rayward_history::{Archive, Counters};
use tokio::runtime::{Builder, Handle};
use tokio::task::{JoinError, JoinHandle};

use crate::HistorySettings;
use crate::http::server;

/// A folder's files are written on threads of their own.
const FILES_AT_ONCE: usize = 8;

pub(crate) struct History {
    archive: Arc<Archive>,
    runtime: Handle,
    sweep: Option<JoinHandle<()>>,
}

impl History {
    /// A standby serves readers too, and writes nothing.
    pub async fn start(
        settings: HistorySettings,
        namespaces: &[String],
        api: &Api,
        ray: rayward_ray::Client,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let HistorySettings { store, limits, address } = settings;
        let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(FILES_AT_ONCE).build()?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name("history".into());
        thread
            .spawn(move || runtime.block_on(std::future::pending::<()>()))
            .context("cannot start the history's thread")?;
        let bind = async move { server::bind("--history-bind-address", &address).await };
        if let Some(listener) = handle.spawn(bind).await?? {
            handle.spawn(rayward_history::serve(
                listener,
                store.clone(),
                Client { api: api.clone(), namespace: String::new() },
                namespaces.to_vec(),
                Arc::clone(&counters),
            ));
        }
        Ok(Self { archive: Archive::new(store, ray, limits, counters), runtime: handle, sweep: None })
    }

    pub fn answer(&self, call: HistoryCall) -> impl Future<Output = Result<HistoryReply, JoinError>> + use<> {
        let (archive, runtime) = (Arc::clone(&self.archive), self.runtime.clone());
        async move { runtime.spawn(archive.answer(call)).await }
    }

    pub fn sweep_if_due(&mut self, index: &Index) {
        if self.sweep.as_ref().is_none_or(JoinHandle::is_finished) && self.archive.begin_sweep() {
            let resources = [Kind::RayJob, Kind::RayCronJob].into_iter().flat_map(|kind| index.all(kind));
            let folders: HashSet<_> = resources
                .filter_map(|it| Some((it.meta.namespace.clone(), it.meta.annotation(keys::WORKING_DIR)?.to_owned())))
                .collect();
            self.sweep = Some(self.runtime.spawn(Arc::clone(&self.archive).sweep(folders)));
        }
    }
}
