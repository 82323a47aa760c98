//! The Serve API.

use std::collections::BTreeMap;

use http::Method;
use rayward_core::ray::{Endpoint, RayError, ServeApplication, ServeStatus};
use rayward_core::text;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::exchange::{DELEGATED, Head, LISTING, READ};
use crate::json::{self, Lossy};
use crate::message;

const APPLICATIONS: &str = "/api/serve/applications/";
/// Those that a user started with `serve.run` are not the operator's concern.
const DECLARED_APPLICATIONS: &str = "/api/serve/applications/?api_type=declarative";

#[derive(Deserialize)]
struct Instance {
    applications: BTreeMap<String, Part>,
    target_capacity: Option<f64>,
}

/// An application or a deployment.
#[derive(Deserialize)]
struct Part {
    status: String,
    message: Option<Lossy>,
    deployments: Option<BTreeMap<String, Part>>,
}

impl Head<'_> {
    pub async fn serve_status(self) -> Result<ServeStatus, RayError> {
        let Instance { applications, target_capacity } = self.get(DECLARED_APPLICATIONS, LISTING).await?;
        let applications = applications.into_iter().map(|(name, mut application)| {
            let deployments = application.deployments.take().unwrap_or_default();
            let deployments = deployments.into_iter().map(|(name, it)| (name, self.status_and_message(it))).collect();
            let (status, message) = self.status_and_message(application);
            (name, ServeApplication { status, message, deployments })
        });
        Ok(ServeStatus { applications: applications.collect(), target_capacity })
    }

    pub async fn serve_deploy(self, config: &str) -> Result<(), RayError> {
        let is_rays = |reply: &[u8]| (reply.is_empty() || json::parse::<IgnoredAny>(reply).is_some()).then_some(());
        self.fetch(self.request(Method::PUT, APPLICATIONS, config)?, DELEGATED, is_rays).await
    }

    pub async fn serve_proxy_health(self) -> Result<(), RayError> {
        // The route is open, and the port belongs to the user's application.
        let endpoint = Endpoint { token: None, ..self.endpoint.clone() };
        let proxy = Head { client: self.client, endpoint: &endpoint };
        proxy.fetch(proxy.request(Method::GET, "/-/healthz", "")?, READ, |_| Some(())).await
    }

    fn status_and_message(self, part: Part) -> (String, String) {
        let message = message::shorten(&part.message.unwrap_or_default().0, self.endpoint.token.as_ref());
        (text::head(&part.status, 128), message)
    }
}
