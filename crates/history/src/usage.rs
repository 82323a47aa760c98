//! Adds up the resource-seconds of many runs.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::TryStreamExt;
use rayward_core::history::{Figures, Run};
use rayward_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Query, Store};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum By {
    #[default]
    Namespace,
    User,
    Pool,
    Label(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Total {
    /// Empty for the runs that have no user, or not that label.
    pub key: String,
    pub runs: u64,
    pub seconds: Figures,
    /// The runs that got a cluster from a pool, and those that asked in vain.
    pub hits: u64,
    pub misses: u64,
    /// The part of `seconds` in which pools' copies waited for a job.
    pub waiting: Figures,
    /// By their dates, in UTC.
    pub days: BTreeMap<String, Figures>,
}

impl std::str::FromStr for By {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("label:").or(text.strip_prefix("label="))) {
            ("namespace", _) => Ok(Self::Namespace),
            ("pool", _) => Ok(Self::Pool),
            ("user", _) => Ok(Self::User),
            (_, Some(key)) if !key.is_empty() => Ok(Self::Label(key.to_owned())),
            _ => Err("expected namespace, user, pool or label:KEY"),
        }
    }
}

impl By {
    /// What a table's first column is called.
    pub fn title(&self) -> &str {
        match self {
            Self::Namespace => "namespace",
            Self::User => "user",
            Self::Pool => "pool",
            Self::Label(key) => key,
        }
    }

    fn key<'a>(&self, run: &'a Run) -> &'a str {
        match self {
            Self::Namespace => &run.namespace,
            Self::User => &run.user,
            Self::Pool => &run.pool,
            Self::Label(key) => run.labels.get(key).map_or("", String::as_str),
        }
    }
}

impl Store {
    /// The most GPU time first, and then the most CPU time.
    pub(crate) async fn usage(&self, query: &Query, by: &By) -> Result<Vec<Total>> {
        let (since, until) = (query.since.unwrap_or(Timestamp::MIN), query.until.unwrap_or(Timestamp::MAX));
        let (mut runs, mut totals) = (self.runs(query).await?, BTreeMap::<String, Total>::new());
        while let Some(run) = runs.try_next().await? {
            let total = totals.entry(by.key(&run).to_owned()).or_default();
            if !run.is_of_pool() {
                total.runs += 1;
                *(if run.is_warm { &mut total.hits } else { &mut total.misses }) += u64::from(!run.pool.is_empty());
            }
            for span in run.usage.iter().filter(|span| span.end > since && span.start < until) {
                total.seconds += span.within(since, until);
                if run.is_of_pool() {
                    total.waiting += span.within(since, until);
                }
                *total.days.entry(span.start.strftime("%F").to_string()).or_default() += span.within(since, until);
            }
        }
        let mut totals: Vec<_> = totals.into_iter().map(|(key, total)| Total { key, ..total }).collect();
        totals.sort_by(|Total { seconds: one, .. }, Total { seconds: other, .. }| {
            other.gpus_held.total_cmp(&one.gpus_held).then(other.cpus_held.total_cmp(&one.cpus_held))
        });
        Ok(totals)
    }
}
