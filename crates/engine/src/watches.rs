//! Which lists and watches run, and how far each has come.
//!
//! The essential kinds are watched from the start, and any other from when a planner first reads it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rayward_core::Kind;
use rayward_core::time::{self, Timestamp};

use crate::io::WatchKey;
use crate::queue::Timers;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// A lagging API server catches up. After this many old lists in a row, assume etcd was restored, and accept them.
const OLD_LISTS_REFUSED: u32 = 8;

#[derive(Default)]
pub(crate) struct Watches {
    /// Empty for all.
    namespaces: Vec<String>,
    states: BTreeMap<Kind, Vec<State>>,
    to_start: VecDeque<WatchKey>,
    retries: Timers<WatchKey>,
    first_list_deadlines: Timers<WatchKey>,
}

#[derive(Default)]
pub(crate) struct State {
    pub progress: Progress,
    /// The cache holds everything up to this version.
    pub version: u64,
    running: bool,
    failures: u32,
    failed_at: Timestamp,
    old_lists: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    #[default]
    Loading,
    Current,
    Unavailable(String),
}

pub(crate) enum ListAge {
    Current,
    Old,
    Restored,
}

impl Watches {
    pub fn new(namespaces: Vec<String>) -> Self {
        Self { namespaces, ..Self::default() }
    }

    pub fn start(&mut self, kind: Kind) {
        if !self.states.contains_key(&kind) {
            let namespaces = self.namespaces_of(kind).to_vec();
            let scopes = 0..namespaces.len().max(1);
            self.to_start.extend(scopes.clone().map(|at| WatchKey { kind, namespace: namespaces.get(at).cloned() }));
            self.states.insert(kind, scopes.map(|_| State { running: true, ..State::default() }).collect());
        }
    }

    pub fn state(&self, kind: Kind, namespace: &str) -> Option<&State> {
        self.states.get(&kind)?.get(self.scope(kind, namespace)?)
    }

    pub fn state_mut(&mut self, watch: &WatchKey) -> Option<&mut State> {
        let scope = self.scope(watch.kind, watch.namespace.as_deref().unwrap_or_default())?;
        self.states.get_mut(&watch.kind)?.get_mut(scope)
    }

    /// Whether a plan that read this kind can be trusted.
    pub fn is_readable(&self, kind: Kind, namespace: &str) -> bool {
        match self.state(kind, namespace).map(|state| &state.progress) {
            Some(Progress::Current) => true,
            Some(Progress::Unavailable(_)) => !kind.is_essential() && !kind.is_resource(),
            Some(Progress::Loading) | None => false,
        }
    }

    pub fn is_loading(&self, kind: Kind, namespace: &str) -> bool {
        self.state(kind, namespace).is_some_and(|state| state.progress == Progress::Loading)
    }

    /// Why a kind cannot be watched.
    pub fn unavailable(&self, kind: Kind, namespace: &str) -> Option<&str> {
        match &self.state(kind, namespace)?.progress {
            Progress::Unavailable(why) => Some(why),
            Progress::Loading | Progress::Current => None,
        }
    }

    /// What keeps the operator from working, if anything.
    pub fn obstacle(&self) -> Option<String> {
        let mut states = self.states.iter().flat_map(|(kind, states)| states.iter().map(move |state| (kind, state)));
        states.find_map(|(kind, state)| match &state.progress {
            Progress::Loading if kind.is_essential() || kind.is_resource() => Some(format!("still listing {kind}")),
            Progress::Unavailable(why) if kind.is_essential() => Some(why.clone()),
            _ => None,
        })
    }

    /// Tries a failed watch again after a while. Nothing retries a kind that nobody needs, so it costs no request.
    /// Returns whether the watch is unavailable.
    pub fn retry(&mut self, kind: Kind, namespace: &str) -> bool {
        if self.unavailable(kind, namespace).is_none() {
            return false;
        }
        let watch = WatchKey { kind, namespace: (!self.namespaces_of(kind).is_empty()).then(|| namespace.to_owned()) };
        if let Some(state) = self.state_mut(&watch).filter(|state| !state.running) {
            let due = time::after(state.failed_at, time::doubling(FIRST_RETRY, LONGEST_RETRY, state.failures));
            state.running = true;
            self.retries.set(&watch, Some(due));
        }
        true
    }

    pub fn next_to_start(&mut self, now: Timestamp) -> Option<WatchKey> {
        let Some(watch) = self.to_start.pop_front() else { return self.retries.pop_due(now) };
        if !watch.kind.is_essential() && !watch.kind.is_resource() {
            self.first_list_deadlines.set(&watch, Some(time::after(now, FIRST_LIST_PATIENCE)));
        }
        Some(watch)
    }

    /// Stops waiting for an optional kind whose first list does not come. Its watch goes on trying.
    pub fn next_overdue(&mut self, now: Timestamp) -> Option<WatchKey> {
        loop {
            let watch = self.first_list_deadlines.pop_due(now)?;
            if let Some(state) = self.state_mut(&watch).filter(|state| state.progress == Progress::Loading) {
                state.progress =
                    Progress::Unavailable(format!("the API server does not list {}", watch.kind.api().plural));
                return Some(watch);
            }
        }
    }

    pub fn has_unstarted(&self) -> bool {
        !self.to_start.is_empty()
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.retries.next().into_iter().chain(self.first_list_deadlines.next()).min()
    }

    fn namespaces_of(&self, kind: Kind) -> &[String] {
        if kind == Kind::Node { &[] } else { &self.namespaces }
    }

    fn scope(&self, kind: Kind, namespace: &str) -> Option<usize> {
        let namespaces = self.namespaces_of(kind);
        if namespaces.is_empty() { Some(0) } else { namespaces.iter().position(|it| it == namespace) }
    }
}

impl State {
    pub fn judge_list(&mut self, version: u64) -> ListAge {
        let is_old = version < self.version;
        if is_old && self.old_lists < OLD_LISTS_REFUSED {
            self.old_lists += 1;
            return ListAge::Old;
        }
        (self.version, self.old_lists, self.failures) = (version, 0, 0);
        if is_old { ListAge::Restored } else { ListAge::Current }
    }

    /// Returns the progress before.
    pub fn fail(&mut self, why: String, now: Timestamp) -> Progress {
        (self.running, self.failed_at, self.failures) = (false, now, self.failures.saturating_add(1));
        std::mem::replace(&mut self.progress, Progress::Unavailable(why))
    }
}
