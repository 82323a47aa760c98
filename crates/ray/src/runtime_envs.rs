//! The runtime environments that the nodes are installing.

use std::collections::BTreeMap;

use rayward_core::ray::RayError;
use rayward_core::ray_state::Listed;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::exchange::Head;
use crate::listing::listed;

/// The fields that take time. Their values may hold secrets, and are not read.
const SLOW_FIELDS: [&str; 7] = ["conda", "container", "image_uri", "pip", "py_modules", "uv", "working_dir"];

#[derive(Deserialize)]
struct RuntimeEnv {
    runtime_env: BTreeMap<String, IgnoredAny>,
    /// Set once it has succeeded or failed.
    creation_time_ms: Option<IgnoredAny>,
}

impl Head<'_> {
    pub async fn installing(self) -> Result<Listed<Vec<String>>, RayError> {
        let listing = self.page::<Vec<RuntimeEnv>>("runtime_envs", &[]).await?;
        let unfinished = || listing.result.iter().filter(|env| env.creation_time_ms.is_none());
        let fields =
            SLOW_FIELDS.into_iter().filter(|field| unfinished().any(|env| env.runtime_env.contains_key(*field)));
        Ok(listed(listing.is_whole().then(|| fields.map(Into::into).collect()), [listing.num_after_truncation]))
    }
}
