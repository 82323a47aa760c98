//! Keeps a cache of one kind current: a list, then one watch after another.

#[cfg(test)]
mod fuzz;
mod gaps;
mod list;
mod request;
mod stream;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::Api;
use rayward_core::Object;
use rayward_engine::{WatchEvent, WatchKey};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use self::gaps::Gap;
pub use self::gaps::Gaps;
use self::request::Fault;
use self::stream::Watch;
use crate::backoff::Backoff;

/// An API server that has just started denies what it has not loaded yet: roles and CRDs.
const DENIAL_PATIENCE: Duration = Duration::from_secs(30);
/// The time given to a resumed watch to replay what was missed.
const CATCH_UP: Duration = Duration::from_secs(1);
/// A watch that ends sooner without any event counts as failed, so the next one backs off.
const STEADY_WATCH: Duration = Duration::from_secs(10);
/// A busy API server cuts off watches that it cannot write to fast enough. Backing off would leave them far behind.
const RESUME_PAUSE: Duration = Duration::from_millis(20);

#[expect(clippy::large_enum_variant, reason = "nearly every update is an event, so a box would save nothing")]
pub enum Update {
    List { key: WatchKey, objects: Vec<Object>, version: u64, accepted: oneshot::Sender<bool> },
    Event(WatchKey, WatchEvent),
    Unavailable(WatchKey, String),
}

struct Reflector {
    api: Api,
    key: WatchKey,
    updates: mpsc::Sender<Update>,
    /// How far the engine has been told. `None` when it needs a list.
    version: Option<u64>,
    has_worked: bool,
    denied_since: Option<Instant>,
    backoff: Backoff,
    gap: Option<Gap>,
}

/// Returns when the kind is unavailable.
pub async fn follow(api: Api, key: WatchKey, updates: mpsc::Sender<Update>, gaps: Gaps) {
    let backoff = Backoff::default();
    let mut reflector =
        Reflector { api, key, updates, version: None, has_worked: false, denied_since: None, backoff, gap: None };
    let why = reflector.run(&gaps).await;
    reflector.send(Update::Unavailable(reflector.key.clone(), why)).await;
}

impl Reflector {
    async fn run(&mut self, gaps: &Gaps) -> String {
        loop {
            let from = self.version;
            match self.watch_once().await {
                Ok(()) => continue,
                Err(Fault::Passing(_)) if from.is_some() && self.version > from => {
                    self.gap = Some(gaps.open());
                    tokio::time::sleep(RESUME_PAUSE).await;
                    continue;
                }
                Err(Fault::Expired) => self.version = None,
                Err(Fault::Passing(why)) => self.report(&why),
                Err(Fault::Denied(why)) => {
                    let denied_for = self.denied_since.get_or_insert_with(Instant::now).elapsed();
                    if !self.has_worked || denied_for >= DENIAL_PATIENCE {
                        return why;
                    }
                    self.report(&why);
                }
            }
            self.gap = Some(gaps.open());
            self.backoff.wait().await;
        }
    }

    async fn watch_once(&mut self) -> Result<(), Fault> {
        let mut watch = match self.version {
            Some(version) => Watch::open(&self.api, &self.key, version).await?,
            None => self.list_and_open().await?,
        };
        (self.has_worked, self.denied_since) = (true, None);
        self.relay_for(CATCH_UP, &mut watch).await?;
        self.gap = None;
        self.relay_for(STEADY_WATCH, &mut watch).await?;
        if self.backoff.reset() {
            tracing::info!(kind = %self.key.kind, namespace = self.key.namespace, "watching again");
        }
        self.relay(&mut watch).await
    }

    async fn relay_for(&mut self, time: Duration, watch: &mut Watch) -> Result<(), Fault> {
        match tokio::time::timeout(time, self.relay(watch)).await {
            Ok(ended) => ended.and(Err(Fault::Passing("the watch was closed at once".into()))),
            Err(_) => Ok(()),
        }
    }

    /// The list is handed over only once the watch is known to be allowed, since alone it would go stale.
    async fn list_and_open(&mut self) -> Result<Watch, Fault> {
        let (objects, version) = list::list(&self.api, &self.key).await?;
        let watch = Watch::open(&self.api, &self.key, version).await;
        if matches!(watch, Err(Fault::Denied(_))) {
            return watch;
        }
        let (accepted, verdict) = oneshot::channel();
        self.send(Update::List { key: self.key.clone(), objects, version, accepted }).await;
        if verdict.await != Ok(true) {
            return Err(Fault::Passing("the list is older than what was seen before".into()));
        }
        self.version = Some(version);
        watch
    }

    /// May be cancelled without losing an event, which is taken only once there is room for it.
    async fn relay(&mut self, watch: &mut Watch) -> Result<(), Fault> {
        while watch.ready().await? {
            let Ok(room) = self.updates.reserve().await else { return std::future::pending().await };
            let Some(event) = watch.take()? else { continue };
            self.version = self.version.max(Some(match &event {
                WatchEvent::Changed(object) | WatchEvent::Deleted(object) => object.meta.version,
                WatchEvent::Bookmark(version) => *version,
            }));
            room.send(Update::Event(self.key.clone(), event));
        }
        Ok(())
    }

    async fn send(&self, update: Update) {
        // The receiver goes only as the process exits.
        let _ = self.updates.send(update).await;
    }

    fn report(&mut self, why: &str) {
        if self.backoff.is_news(why) {
            tracing::warn!(kind = %self.key.kind, namespace = self.key.namespace, "cannot watch, retrying: {why}");
        }
    }
}
