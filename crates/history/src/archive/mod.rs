//! The operator's side of the store: it answers the planners' calls, and does the writing between them.
//!
//! Each run has a [`Job`] in memory and three tasks: one stores its record, one reads its log from Ray, and one stores
//! that. Each starts from what the store has, so a restart repeats and loses nothing.

mod follow;
mod job;
mod keep;
mod shared;
mod ship;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rayward_core::history::{HistoryCall, HistoryReply, Keep, Kept, folder_name};
use rayward_core::ray::Endpoint;
use rayward_core::time::Timestamp;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use self::job::Job;
use self::shared::Shared;
pub use self::shared::{Counters, Limits};
use crate::Store;
use crate::call::LARGEST_FOLDER;
use crate::sweep::unit;

/// A planner that still has the run calls far more often.
const ABANDONED: Duration = Duration::from_secs(60);
/// A planner may yet ask whether the run is settled.
const LINGER: Duration = Duration::from_secs(12);
/// So many runs wait in memory for a store that is away, after their RayJobs have gone or moved on.
const MOST_ORPHANS: usize = 500;
const SWEEP_EVERY: Duration = Duration::from_secs(3600);

pub struct Archive {
    shared: Arc<Shared>,
    /// By their units.
    jobs: Mutex<HashMap<String, Arc<Job>>>,
    orphans: Semaphore,
    /// In bytes: a folder is in memory on its way to a head.
    deliveries: Semaphore,
    /// When the last sweep began, and how many bytes had been written by then.
    swept: Mutex<Option<(Instant, u64)>>,
}

impl Archive {
    pub fn new(store: Store, ray: rayward_ray::Client, limits: Limits, counters: Arc<Counters>) -> Arc<Self> {
        Arc::new(Self {
            shared: Arc::new(Shared::new(store, ray, limits, counters)),
            jobs: Mutex::default(),
            orphans: Semaphore::new(MOST_ORPHANS),
            deliveries: Semaphore::new(LARGEST_FOLDER),
            swept: Mutex::default(),
        })
    }

    pub async fn answer(self: Arc<Self>, call: HistoryCall) -> HistoryReply {
        match call {
            HistoryCall::Keep(keep) => HistoryReply::Kept(self.keep(&keep).await),
            HistoryCall::Deliver { folder, endpoint } => self
                .deliver(&folder, &endpoint)
                .await
                .unwrap_or_else(|error| HistoryReply::Failed(shared::steady(&error))),
        }
    }

    async fn keep(self: Arc<Self>, keep: &Keep) -> Kept {
        let name = unit(&keep.record.run.namespace, &keep.record.run.id);
        let job = Arc::clone(lock(&self.jobs).entry(name.clone()).or_insert_with(|| {
            let job = Arc::new(Job::new(Arc::clone(&self.shared), keep));
            tokio::spawn(Arc::clone(&self).tend(name, Arc::clone(&job)));
            job
        }));
        job.observe(keep).await
    }

    async fn tend(self: Arc<Self>, name: String, job: Arc<Job>) {
        let work =
            async { tokio::join!(keep::run(&job), follow::run(&job), ship::run(&job), std::future::pending::<()>()) };
        let end = async {
            let mut place = None;
            loop {
                sleep(Duration::from_secs(3)).await;
                let (silence, is_done) = (job.silence(), job.is_done());
                if silence < ABANDONED {
                    place = None;
                } else if place.is_none() {
                    job.abandon();
                    place = self.orphans.try_acquire().ok();
                    if place.is_none() && !is_done {
                        return tracing::error!(
                            run = name,
                            "the history store is too far behind, so the rest of this run is dropped"
                        );
                    }
                }
                if is_done && silence >= LINGER {
                    return;
                }
            }
        };
        tokio::select! {
            _ = work => {}
            () = end => {}
        }
        lock(&self.jobs).remove(&name);
    }

    async fn deliver(&self, hash: &str, endpoint: &Endpoint) -> Result<HistoryReply> {
        let (Shared { store, ray, .. }, name) = (&*self.shared, folder_name(hash));
        let path = store.folder_path(&endpoint.namespace, hash);
        if ray.has_package(endpoint, &name).await? {
            return Ok(HistoryReply::Delivered);
        }
        let Some(size) = store.size(&path).await? else { return Ok(HistoryReply::NoSuchFolder) };
        let _room = self.deliveries.acquire_many(size.min(LARGEST_FOLDER as u64) as u32).await;
        let zip = store.get(&path).await?.ok_or_else(|| anyhow!("it has just been deleted"))?;
        ray.upload(endpoint, &name, zip).await?;
        // A store that is full must not fail the job.
        let _ = store.note_use(&endpoint.namespace, hash).await;
        Ok(HistoryReply::Delivered)
    }

    /// Every hour, and sooner if much has been written or a write has failed.
    pub fn begin_sweep(&self) -> bool {
        let Shared { limits, counters, .. } = &*self.shared;
        let (written, mut swept) = (counters.bytes.load(Relaxed), lock(&self.swept));
        let is_due = swept.is_none_or(|(time, before)| {
            let is_filling =
                limits.size.is_some_and(|size| written - before > size / 16 || counters.behind.load(Relaxed) > 0);
            is_filling || time.elapsed() > SWEEP_EVERY.min(limits.retention)
        });
        if is_due {
            *swept = Some((Instant::now(), written));
        }
        is_due
    }

    /// `folders` are the namespaces and hashes that resources name now.
    pub async fn sweep(self: Arc<Self>, folders: HashSet<(String, String)>) {
        let Shared { store, limits, counters, .. } = &*self.shared;
        let mut spared: HashSet<_> = lock(&self.jobs).keys().cloned().collect();
        for (namespace, hash) in folders {
            spared.insert(unit(&namespace, &hash));
            // So that it lasts as long as the job's record. A full store needs its sweep all the more.
            let _ = store.note_use(&namespace, &hash).await;
        }
        match store.sweep(limits, &spared, Timestamp::now()).await {
            Ok(size) => counters.size.store(size, Relaxed),
            Err(error) => {
                counters.errors.fetch_add(1, Relaxed);
                tracing::warn!("cannot apply the history's retention: {error:#}");
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
