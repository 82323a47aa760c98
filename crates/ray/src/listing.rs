//! The state API's listings, and how to tell that one is whole.
//!
//! The GCS gives the dashboard at most 10,000 records. It filters actors, nodes and, in later releases, tasks by `=` on
//! their state and job. The dashboard decodes all that it gets, which is the cost, and only then filters and limits.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rayward_core::ray::RayError;
use rayward_core::ray_state::{Amounts, Listed};
use rayward_core::text;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::exchange::{Head, PAGE};

/// The most records that one reply may hold.
pub(crate) const PAGE_SIZE: usize = 1000;
/// The most records that the GCS gives the dashboard.
pub(crate) const GCS_LIMIT: usize = 10_000;
const LONGEST_NAME: usize = 200;

#[derive(Deserialize)]
pub(crate) struct Envelope<T> {
    pub data: Data<T>,
}

#[derive(Deserialize)]
pub(crate) struct Data<T> {
    pub result: Listing<T>,
}

#[derive(Deserialize)]
pub(crate) struct Listing<T> {
    pub result: T,
    pub total: usize,
    /// For actors, it includes those that the GCS has filtered out.
    pub num_after_truncation: usize,
    pub num_filtered: usize,
    partial_failure_warning: Option<String>,
    warnings: Option<Vec<IgnoredAny>>,
}

pub(crate) type RawAmounts = Option<BTreeMap<String, f64>>;

impl Head<'_> {
    /// The records of `route` whose fields have these values, or for a key that ends in `!`, another value.
    pub(crate) async fn page<T: DeserializeOwned>(
        self,
        route: &str,
        filters: &[(&str, &str)],
    ) -> Result<Listing<T>, RayError> {
        let mut path = format!("/api/v0/{route}?limit={PAGE_SIZE}&detail=true&timeout=8");
        for (key, value) in filters {
            let (key, predicate) = key.strip_suffix('!').map_or((*key, "%3D"), |key| (key, "%21%3D"));
            path += &format!("&filter_keys={key}&filter_predicates={predicate}&filter_values={}", text::escape(value));
        }
        Ok(self.get::<Envelope<T>>(&path, PAGE).await?.data.result)
    }
}

impl<T> Listing<T> {
    /// Whether the dashboard saw every record, whichever of them it has sent.
    pub fn is_unbroken(&self) -> bool {
        self.num_after_truncation >= self.total && self.has_no_warning()
    }

    pub fn has_no_warning(&self) -> bool {
        self.partial_failure_warning.as_deref().is_none_or(str::is_empty)
            && self.warnings.as_deref().is_none_or(<[_]>::is_empty)
    }
}

impl<T> Listing<Vec<T>> {
    pub fn is_whole(&self) -> bool {
        self.is_unbroken() && self.result.len() >= self.num_filtered
    }
}

pub(crate) fn listed<T>(facts: Option<T>, rows: impl IntoIterator<Item = usize>) -> Listed<T> {
    let rows = rows.into_iter().fold(0, usize::saturating_add).try_into().unwrap_or(u32::MAX);
    Listed { facts, rows, took: Duration::ZERO }
}

pub(crate) async fn timed<T>(call: impl Future<Output = Result<Listed<T>, RayError>>) -> Result<Listed<T>, RayError> {
    let began = Instant::now();
    call.await.map(|listed| Listed { took: began.elapsed(), ..listed })
}

/// A user's name for something, fit for one line of a status.
pub(crate) fn name(text: &str) -> String {
    text::head(text, LONGEST_NAME).replace(char::is_control, " ")
}

pub(crate) fn amounts(raw: RawAmounts) -> Amounts {
    let amounts = raw.into_iter().flatten().filter(|(_, amount)| *amount > 0.0);
    Amounts(amounts.map(|(resource, amount)| (name(&resource), amount)).collect())
}
