//! Which life of its job records a head is in.

use http::Method;
use rayward_core::ray::RayError;
use serde::Deserialize;

use crate::exchange::{Head, READ, not_rays};

/// Ray's own are about 40 bytes. A session is stored in an annotation.
const LONGEST_SESSION: usize = 256;

#[derive(Deserialize)]
struct Version {
    ray_version: String,
    session_name: Option<String>,
}

impl Head<'_> {
    pub async fn healthy_session(self) -> Result<String, RayError> {
        self.fetch(self.request(Method::GET, "/api/gcs_healthz", "")?, READ, |_| Some(())).await?;
        self.session().await
    }

    pub async fn session(self) -> Result<String, RayError> {
        let version: Version = self.get("/api/version", READ).await?;
        let session = match version.session_name.filter(|name| !name.is_empty()) {
            Some(name) => name,
            None => self.head_node_id().await?,
        };
        let is_plausible = !version.ray_version.is_empty() && (1..=LONGEST_SESSION).contains(&session.len());
        is_plausible.then_some(session).ok_or_else(not_rays)
    }

    /// The head's session, if it is not the expected one.
    pub async fn other_session(self, expected: &str) -> Result<Option<String>, RayError> {
        Ok(Some(self.session().await?).filter(|session| session != expected))
    }
}
