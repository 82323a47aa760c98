//! GPU time, held and idle. Each figure leads to the runs behind it.

use std::collections::BTreeSet;
use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use rayward_history::{By, Total};
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::App;
use super::history::Filters;
use super::page::{self, Page};
use crate::usage::Row;
use crate::words;

/// The table has the rest.
const CHARTED: usize = 12;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Grouping {
    by: String,
    /// The label's.
    key: String,
}

#[derive(Template)]
#[template(path = "usage.html")]
struct Usage<'a> {
    filters: &'a Filters,
    grouping: &'a Grouping,
    by: By,
    is_everywhere: bool,
    problem: Option<String>,
    totals: Vec<Total>,
}

pub async fn page(
    State(app): State<Arc<App>>,
    Query(mut filters): Query<Filters>,
    Query(grouping): Query<Grouping>,
) -> Page {
    if filters.since.is_empty() {
        filters.since = "7d".into();
    }
    let by = match (grouping.by.as_str(), grouping.key.trim()) {
        ("pool", _) => Ok(By::Pool),
        ("user", _) => Ok(By::User),
        ("label", "") => Err("Name the label to add up by.".to_owned()),
        ("label", key) => Ok(By::Label(key.to_owned())),
        _ => Ok(By::Namespace),
    };
    let (totals, problem) = match by.clone().and_then(|by| Ok((filters.query(&app)?, by))) {
        Ok((query, by)) => (app.history.usage(query, by).await?, None),
        Err(problem) => (Vec::new(), Some(problem)),
    };
    page::render(&Usage {
        filters: &filters,
        grouping: &grouping,
        by: by.unwrap_or_default(),
        is_everywhere: app.namespace.is_none(),
        problem,
        totals,
    })
}

impl Usage<'_> {
    fn name<'t>(&self, total: &'t Total) -> &'t str {
        if total.key.is_empty() { "(none)" } else { &total.key }
    }

    fn runs_of(&self, total: &Total) -> String {
        let (mut filters, value) = (self.filters.clone(), total.key.clone());
        match &self.by {
            By::Namespace => filters.namespace = value,
            By::User if value.is_empty() => filters.nobody = "true".into(),
            By::Pool => filters.pool = value,
            By::User => filters.user = value,
            By::Label(key) => {
                let term = if value.is_empty() { format!("!{key}") } else { format!("{key}={value}") };
                filters.label = format!("{term},{}", filters.label).trim_end_matches(',').to_owned();
            }
        }
        filters.link(0)
    }

    fn hours(&self, total: &Total) -> [String; 4] {
        Row::of(total).hours().map(words::hours)
    }

    fn pools(&self, total: &Total) -> String {
        Row::of(total).pools()
    }

    /// A fleet with no GPUs has its CPUs charted.
    fn unit(&self) -> &'static str {
        if self.totals.iter().any(|it| it.seconds.gpus_held > 0.0) { "GPU" } else { "CPU" }
    }

    /// One bar for a chart, in hours.
    fn bar(&self, label: &str, link: String, totals: impl Iterator<Item = rayward_core::history::Figures>) -> Value {
        let pairs = totals
            .map(|it| if self.unit() == "GPU" { (it.gpus_held, it.gpus_idle) } else { (it.cpus_held, it.cpus_idle) });
        let (held, idle) = pairs.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        json!({"label": label, "link": link, "reserved": (held - idle) / 3600.0, "idle": idle / 3600.0})
    }

    fn bars_by_key(&self) -> Value {
        let bar = |total| self.bar(self.name(total), self.runs_of(total), [total.seconds].into_iter());
        self.totals.iter().take(CHARTED).map(bar).collect()
    }

    fn bars_by_day(&self) -> Value {
        let days: BTreeSet<jiff::civil::Date> =
            self.totals.iter().flat_map(|it| it.days.keys()).filter_map(|day| day.parse().ok()).collect();
        let all = days
            .first()
            .into_iter()
            .flat_map(|first| first.series(jiff::Span::new().days(1)))
            .take_while(|day| Some(day) <= days.last());
        let bar = |day: jiff::civil::Date| {
            let (since, until) = (day.to_string(), day.tomorrow().unwrap_or(day).to_string());
            let link = Filters { since: since.clone(), until, ..self.filters.clone() }.link(0);
            self.bar(&since, link, self.totals.iter().filter_map(|total| total.days.get(&since).copied()))
        };
        all.map(bar).collect()
    }
}
