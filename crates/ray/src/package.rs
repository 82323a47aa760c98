//! Uploads a zipped folder, for a job's `working_dir`.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use rayward_core::ray::{Endpoint, RayError};

use crate::Client;
use crate::exchange::{DELEGATED, Head};

/// A hundred megabytes from a laptop.
const UPLOAD_TIME: Duration = Duration::from_secs(900);

fn path(name: &str) -> String {
    format!("/api/packages/gcs/{name}")
}

impl Client {
    /// Asking also keeps Ray from collecting the package before a job has claimed it.
    pub async fn has_package(&self, endpoint: &Endpoint, name: &str) -> Result<bool, RayError> {
        let head = Head { client: self, endpoint };
        match head.fetch(head.request(Method::GET, &path(name), "")?, DELEGATED, |_| Some(true)).await {
            Err(RayError::Refused { status: 404, .. }) => Ok(false),
            outcome => outcome,
        }
    }

    /// `name` holds a hash of `zip`, so a package that Ray has is not sent again. Its URI is `gcs://{name}`.
    pub async fn upload(&self, endpoint: &Endpoint, name: &str, zip: Bytes) -> Result<(), RayError> {
        if self.has_package(endpoint, name).await? {
            return Ok(());
        }
        let head = Head { client: self, endpoint };
        let request = head.request(Method::PUT, &path(name), "")?.map(|_| zip);
        let outcome = tokio::time::timeout(UPLOAD_TIME, head.open(request)).await;
        outcome.map_err(|_| RayError::Unreachable(format!("no answer within {} s", UPLOAD_TIME.as_secs())))?.map(drop)
    }
}
