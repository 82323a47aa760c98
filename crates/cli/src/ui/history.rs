//! Past and present runs.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use rayward_core::history::{self, Run};
use rayward_core::time::{self, Timestamp};
use serde::Deserialize;

use super::app::App;
use super::page::{self, Page, link};
use crate::status::past::{gist, health};
use crate::{filter, words};

const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = rayward_history::MOST_RUNS / PAGE_SIZE - 1;

/// As in the address. The page of the usage has the same.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    pub q: String,
    pub name: String,
    pub namespace: String,
    pub state: String,
    pub user: String,
    /// Only the runs that have no user.
    pub nobody: String,
    pub pool: String,
    pub label: String,
    pub since: String,
    pub until: String,
    pub page: usize,
}

#[derive(Template)]
#[template(path = "history.html")]
struct Runs<'a> {
    filters: &'a Filters,
    is_everywhere: bool,
    problem: Option<String>,
    runs: &'a [Run],
    has_more: bool,
    now: Timestamp,
}

impl Filters {
    /// The error names the filter.
    pub fn query(&self, app: &App) -> Result<rayward_history::Query, String> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
        let moment =
            |name, text| given(text).map(|it| filter::moment(&it).map_err(|why| format!("{name}: {why}"))).transpose();
        Ok(rayward_history::Query {
            namespace: app.scope(&self.namespace),
            name: given(&self.name),
            state: given(&self.state)
                .map(|it| crate::history::state(&it))
                .transpose()
                .map_err(|why| format!("State: {why}"))?,
            user: given(&self.user).or(given(&self.nobody).map(|_| String::new())),
            pool: given(&self.pool),
            labels: self.label.parse().map_err(|why| format!("Label: {why}"))?,
            text: self.q.trim().to_lowercase(),
            since: moment("Since", &self.since)?,
            until: moment("Until", &self.until)?,
            ..Default::default()
        })
    }

    pub fn link(&self, page: usize) -> String {
        let Self { q, name, namespace, state, user, nobody, pool, label, since, until, .. } = self;
        let page = if page == 0 { String::new() } else { page.to_string() };
        let who =
            [("q", q), ("name", name), ("namespace", namespace), ("user", user), ("nobody", nobody), ("label", label)];
        let when = [("pool", pool), ("state", state), ("since", since), ("until", until), ("page", &page)];
        link("/history", &Vec::from_iter(who.into_iter().chain(when).map(|(name, value)| (name, value.as_str()))))
    }
}

pub async fn page(State(app): State<Arc<App>>, Query(mut filters): Query<Filters>) -> Page {
    filters.page = filters.page.min(MOST_PAGES - 1);
    let first = filters.page * PAGE_SIZE;
    let (runs, problem) = match filters.query(&app) {
        Ok(query) => (app.history.runs(query, first + PAGE_SIZE + 1).await?, None),
        Err(problem) => (Vec::new(), Some(problem)),
    };
    let shown = &runs[first.min(runs.len())..runs.len().min(first + PAGE_SIZE)];
    let has_more = runs.len() > first + PAGE_SIZE;
    page::render(&Runs {
        filters: &filters,
        is_everywhere: app.namespace.is_none(),
        problem,
        runs: shown,
        has_more,
        now: Timestamp::now(),
    })
}

impl Runs<'_> {
    fn link(&self, run: &Run) -> String {
        link(&page::path(&run.namespace, "rayjob", &run.name), &[("run", &run.id)])
    }

    fn age(&self, run: &Run) -> String {
        words::duration(time::between(run.timeline.began, self.now))
    }

    fn states(&self) -> [String; 9] {
        history::State::ALL.map(|state| state.to_string())
    }

    fn gpu_hours(&self, run: &Run) -> String {
        words::hours(run.seconds().gpus_held / 3600.0)
    }
}
