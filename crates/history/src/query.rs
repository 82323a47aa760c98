//! Finds runs, newest first. It reads the store hour by hour, and stops when it has enough.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use rayward_core::history::{Run, State};
use rayward_core::time::{self, Timestamp};
use serde::{Deserialize, Serialize};

use crate::layout::{self, Key, ROOT, RUNS};
use crate::{Selector, Store};

pub const MOST_RUNS: usize = 10_000;
const LISTS_AT_ONCE: usize = 8;
const READS_AT_ONCE: usize = 32;
/// The record of a run that goes on is written every minute.
const STALE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// `None` for all.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub id: Option<String>,
    pub attempt: Option<u32>,
    pub state: Option<State>,
    pub user: Option<String>,
    pub pool: Option<String>,
    pub labels: Selector,
    /// A part of the name.
    pub text: String,
    /// The run, or its pods, lasted into this period.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Query {
    fn may_match(&self, file: &str, modified: i64) -> bool {
        layout::name_and_id(file).is_some_and(|(name, id)| {
            is(self.name.as_deref(), name) && is(self.id.as_deref(), id) && name.contains(&self.text)
        }) && self.since.is_none_or(|since| modified >= since.as_second())
    }

    fn matches(&self, run: &Run) -> bool {
        let last = run.usage.last().map(|span| span.end).max(run.timeline.ended).filter(|_| run.state.is_over());
        is(self.attempt, run.attempt)
            && is(self.state, run.state)
            && is(self.user.as_deref(), &run.user)
            && is(self.pool.as_deref(), &run.pool)
            && self.labels.matches(&run.labels)
            && self.since.is_none_or(|since| last.unwrap_or(run.updated) >= since)
            && self.until.is_none_or(|until| run.timeline.began < until)
    }
}

fn is<T: PartialEq>(wanted: Option<T>, value: T) -> bool {
    wanted.is_none_or(|wanted| wanted == value)
}

/// The operator can no longer tell how a run ended whose RayJob went while it, or the store, was away.
pub(crate) fn note_staleness(run: &mut Run) {
    if !run.state.is_over() && is_stale(run) {
        run.state = State::Unknown;
    }
}

pub(crate) fn is_stale(run: &Run) -> bool {
    time::between(run.updated, Timestamp::now()) > STALE
}

impl Store {
    pub(crate) async fn runs(&self, query: &Query) -> Result<BoxStream<'static, Result<Run>>> {
        let (store, filter) = (self.clone(), query.clone());
        let hours = stream::iter(self.hours(query).await?.into_iter().rev());
        let lists = hours.map(move |(hour, namespaces)| store.clone().keys(filter.clone(), hour, namespaces));
        let keys = lists.buffered(LISTS_AT_ONCE / 2).map_ok(|keys| stream::iter(keys).map(Ok)).try_flatten();
        let (store, query) = (self.clone(), query.clone());
        let runs = keys.map_ok(move |key| store.clone().run(key)).try_buffered(READS_AT_ONCE);
        Ok(runs.try_filter_map(move |run| future::ok(run.filter(|run| query.matches(run)))).boxed())
    }

    /// With the namespaces that have runs in each.
    async fn hours(&self, query: &Query) -> Result<BTreeMap<String, Vec<String>>> {
        let namespaces = match &query.namespace {
            Some(namespace) => vec![namespace.clone()],
            None => self.folders(&self.path(&[ROOT])).await?,
        };
        let store = self.clone();
        let list = move |namespace: String| {
            let store = store.clone();
            async move { store.folders(&store.path(&[ROOT, &namespace, RUNS])).await.map(|hours| (namespace, hours)) }
        };
        let mut lists = stream::iter(namespaces).map(list).buffered(LISTS_AT_ONCE).boxed();
        let (mut found, last) = (BTreeMap::<_, Vec<_>>::new(), query.until.map(layout::hour));
        while let Some((namespace, hours)) = lists.try_next().await? {
            for hour in hours.into_iter().filter(|hour| last.as_ref().is_none_or(|last| hour <= last)) {
                found.entry(hour).or_default().push(namespace.clone());
            }
        }
        Ok(found)
    }

    async fn keys(self, query: Query, hour: String, namespaces: Vec<String>) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for namespace in namespaces {
            for object in self.children(&self.path(&[ROOT, &namespace, RUNS, &hour])).await?.objects {
                let file = object.location.filename().unwrap_or_default();
                if query.may_match(file, object.last_modified.timestamp()) {
                    keys.push(Key { hour: hour.clone(), file: file.to_owned(), namespace: namespace.clone() });
                }
            }
        }
        keys.sort_unstable_by(|one, other| other.cmp(one));
        Ok(keys)
    }

    /// `None` if retention has just taken it, or it is no record of this namespace.
    async fn run(self, key: Key) -> Result<Option<Run>> {
        let json = self.get(&self.record_path(&key)).await?.unwrap_or_default();
        let mut run = serde_json::from_slice::<Run>(&json).ok().filter(|run| Key::of(run) == key);
        run.iter_mut().for_each(note_staleness);
        Ok(run)
    }
}
