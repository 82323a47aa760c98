//! The first page: every resource, with what needs attention first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use rayward_core::time::{self, Timestamp};
use rayward_history::Selector;
use serde::Deserialize;

use super::app::App;
use super::cache::Row;
use super::page::{self, Page, Problem, link};
use crate::status::summary::Health;
use crate::words::{self, Hints};

const PAGE_SIZE: usize = 100;
/// Not a state of its own: whatever is blocked, has failed or has a warning.
const ATTENTION: &str = "attention";

/// As in the address.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    pub namespace: String,
    pub state: String,
    pub user: String,
    pub label: String,
    pub q: String,
    pub page: usize,
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct Fleet<'a> {
    filters: &'a Filters,
    scope: String,
    is_everywhere: bool,
    is_behind: bool,
    unread: Vec<&'static str>,
    bad_label: Option<String>,
    namespaces: BTreeSet<&'a str>,
    /// Under the other filters, with the worst health in each.
    states: Vec<(Health, &'a str, usize)>,
    troubled: usize,
    /// Under the other filters, and under all.
    total: usize,
    matching: usize,
    rows: &'a [&'a Row],
    first: usize,
    now: Timestamp,
}

pub async fn page(State(app): State<Arc<App>>, Query(filters): Query<Filters>) -> Page {
    app.await_cache().await?;
    let (mut cache, now, scope) = (app.cache(), Timestamp::now(), words::scope(app.namespace.as_slice()));
    if cache.is_forbidden() {
        return Err(Problem::forbidden(format!(
            "You may not list and watch Ray's resources in {scope}, or this cluster has none. Choose another namespace with -n."
        )));
    }
    let unread = cache.kinds.iter().filter(|(_, is_watched)| !**is_watched).map(|(kind, _)| kind.api().plural);
    let (unread, selector) = (Vec::from_iter(BTreeSet::from_iter(unread)), filters.label.parse::<Selector>());
    let mut rows = cache.rows(&Hints::default(), now);
    let namespaces = rows.iter().map(|row| row.namespace.as_str()).collect();
    let text = filters.q.trim().to_lowercase();
    rows.retain(|row| filters.admit(row, &text) && selector.as_ref().is_ok_and(|it| it.matches(&row.labels)));
    let (states, troubled, total) =
        (count_states(&rows), rows.iter().filter(|row| row.health.is_troubled()).count(), rows.len());
    rows.retain(|row| match filters.state.as_str() {
        "" => true,
        ATTENTION => row.health.is_troubled(),
        state => row.state.eq_ignore_ascii_case(state),
    });
    let first = filters.page.min(rows.len().saturating_sub(1) / PAGE_SIZE) * PAGE_SIZE;
    page::render(&Fleet {
        filters: &filters,
        scope,
        is_everywhere: app.namespace.is_none(),
        is_behind: app.gaps.is_any_open(),
        unread,
        bad_label: selector.err(),
        namespaces,
        states,
        troubled,
        total,
        matching: rows.len(),
        rows: &rows[first..rows.len().min(first + PAGE_SIZE)],
        first,
        now,
    })
}

/// The rows come worst first.
fn count_states<'a>(rows: &[&'a Row]) -> Vec<(Health, &'a str, usize)> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| counts.entry(row.state.as_str()).or_insert((row.health, 0)).1 += 1);
    let mut states: Vec<_> = counts.into_iter().map(|(state, (health, count))| (health, state, count)).collect();
    states.sort();
    states
}

impl Filters {
    fn admit(&self, row: &Row, text: &str) -> bool {
        let is = |wanted: &str, value: &str| wanted.trim().is_empty() || wanted.trim() == value;
        let has_text = || [&row.name, row.kind, &row.gist].iter().any(|it| it.to_lowercase().contains(text));
        is(&self.namespace, &row.namespace) && is(&self.user, &row.user) && (text.is_empty() || has_text())
    }

    fn link(&self, state: &str, page: usize) -> String {
        let page = if page == 0 { String::new() } else { page.to_string() };
        let Self { namespace, user, label, q, .. } = self;
        link(
            "/",
            &[("q", q), ("namespace", namespace), ("user", user), ("label", label), ("state", state), ("page", &page)],
        )
    }

    fn are_set(&self) -> bool {
        self.link(&self.state, 0) != "/"
    }
}

impl Fleet<'_> {
    fn age(&self, row: &Row) -> String {
        words::duration(time::between(row.created, self.now))
    }

    fn here(&self) -> String {
        self.filters.link(&self.filters.state, self.first / PAGE_SIZE)
    }

    fn previous(&self) -> Option<String> {
        Some(self.filters.link(&self.filters.state, (self.first / PAGE_SIZE).checked_sub(1)?))
    }

    fn next(&self) -> Option<String> {
        (self.first + PAGE_SIZE < self.matching)
            .then(|| self.filters.link(&self.filters.state, self.first / PAGE_SIZE + 1))
    }
}
