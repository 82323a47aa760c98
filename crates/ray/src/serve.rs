//! The Serve API.

use std::collections::BTreeMap;

use http::Method;
use rayward_api::{ApplicationStatus, ServeDeploymentStatus};
use rayward_core::ray::{Endpoint, RayError, ServeStatus};
use rayward_core::text;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::exchange::{DELEGATED, Head, LISTING, READ};
use crate::json::{self, Lossy};
use crate::message;

const APPLICATIONS: &str = "/api/serve/applications/";
/// Those that a user started with `serve.run` are not the operator's concern.
const DECLARED_APPLICATIONS: &str = "/api/serve/applications/?api_type=declarative";
/// A status repeats the names, states and messages of two clusters, and must fit in etcd beside the spec.
const STATE_BYTES: usize = 256 << 10;
const MESSAGE_BYTES: usize = 64 << 10;
/// What a status spends on a part besides its name: its keys and its state.
const BYTES_PER_PART: usize = 64;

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
        let parts = || applications.iter().chain(applications.values().flat_map(|it| it.deployments.iter().flatten()));
        if parts().map(|(name, _)| name.len() + BYTES_PER_PART).sum::<usize>() > STATE_BYTES {
            let limit = STATE_BYTES >> 10;
            let why = format!("Serve lists more applications and deployments than a status can hold ({limit} KiB)");
            return Err(RayError::Unreachable(why));
        }
        let messages = parts().filter(|(_, part)| part.message.as_ref().is_some_and(|it| !it.0.is_empty())).count();
        let share = MESSAGE_BYTES / messages.max(1);
        let applications = applications.into_iter().map(|(name, mut application)| {
            let deployments = application.deployments.take().unwrap_or_default().into_iter();
            let serve_deployment_statuses = deployments.map(|(name, it)| (name, self.state_of(it, share))).collect();
            let ServeDeploymentStatus { status, message } = self.state_of(application, share);
            (name, ApplicationStatus { status, message, serve_deployment_statuses })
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

    fn state_of(self, part: Part, limit: usize) -> ServeDeploymentStatus {
        let message = message::shorten(&part.message.unwrap_or_default().0, self.endpoint.token.as_ref());
        ServeDeploymentStatus { status: text::head(&part.status, 32), message: text::head(&message, limit) }
    }
}
