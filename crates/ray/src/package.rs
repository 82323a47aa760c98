//! Uploads a zipped folder, for a job's `working_dir`.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use rayward_core::ray::{Endpoint, RayError};

use crate::Client;
use crate::exchange::{DELEGATED, Head};

/// A hundred megabytes from a laptop.
const UPLOAD_TIME: Duration = Duration::from_secs(900);

impl Client {
    /// `name` holds a hash of `zip`, so a package that Ray has is not sent again. Its URI is `gcs://{name}`.
    pub async fn upload(&self, endpoint: &Endpoint, name: &str, zip: Bytes) -> Result<(), RayError> {
        let (head, path) = (Head { client: self, endpoint }, format!("/api/packages/gcs/{name}"));
        // Asking also keeps Ray from collecting the package before the job has claimed it.
        match head.fetch(head.request(Method::GET, &path, "")?, DELEGATED, |_| Some(())).await {
            Err(RayError::Refused { status: 404, .. }) => {}
            outcome => return outcome,
        }
        let request = head.request(Method::PUT, &path, "")?.map(|_| zip);
        let outcome = tokio::time::timeout(UPLOAD_TIME, head.open(request)).await;
        outcome.map_err(|_| RayError::Unreachable(format!("no answer within {} s", UPLOAD_TIME.as_secs())))?.map(drop)
    }
}
