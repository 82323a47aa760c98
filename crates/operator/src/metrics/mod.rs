//! What `/metrics` serves.

mod client;
mod fleet;
mod history;
mod process;
mod resources;
mod text;
mod work;

use std::sync::Arc;

use rayward_core::time::Timestamp;
use rayward_engine::Engine;
use rayward_history::Counters;

pub(crate) use self::text::Text;
use crate::lease::Leadership;
use crate::{Settings, VERSION};

pub(crate) struct Exporter {
    started: Timestamp,
    leadership: Leadership,
    lease: Option<String>,
    server: String,
    concurrency: usize,
    resource_metrics: bool,
    pub history: Option<Arc<Counters>>,
}

impl Exporter {
    pub fn new(settings: &Settings, server: &http::Uri, leadership: Leadership) -> Self {
        let port = server.port().map(|port| format!(":{port}")).unwrap_or_default();
        Self {
            started: Timestamp::now(),
            leadership,
            lease: settings.election.as_ref().map(|election| election.lease.clone()),
            server: format!("{}{port}", server.host().unwrap_or_default()),
            concurrency: settings.concurrency,
            resource_metrics: settings.resource_metrics,
            history: settings.history.as_ref().map(|_| Arc::default()),
        }
    }

    /// Without an engine, only the process is described.
    pub fn render(&self, is_ready: bool, engine: Option<&Engine>, now: Timestamp) -> String {
        let (mut text, is_leading) = (Text::default(), self.leadership.is_valid());
        text.gauge("rayward_build_info", "1, with the operator's version.").sample(&[("version", VERSION)], 1);
        text.gauge("rayward_ready", "1 if /readyz passes.").sample(&[], u8::from(is_ready));
        text.gauge("rayward_leader", "1 if this process acts on resources, 0 if it stands by.")
            .sample(&[], u8::from(is_leading));
        if let Some(lease) = &self.lease {
            text.gauge("leader_election_master_status", "1 if this process holds the Lease.")
                .sample(&[("name", lease)], u8::from(is_leading));
        }
        process::write(&mut text, self.started);
        client::write(&mut text, &self.server);
        self.history.iter().for_each(|counters| history::write(&mut text, counters));
        if let Some((engine, metrics)) = engine.and_then(|engine| Some((engine, engine.metrics()?))) {
            work::write(&mut text, metrics, self.concurrency, now);
            fleet::write(&mut text, metrics, now);
            let mut contested = text.gauge(
                "rayward_rival_operator",
                "1 for a namespace that is left alone because KubeRay also watches it.",
            );
            for namespace in engine.contested() {
                contested.sample(&[("namespace", namespace)], 1);
            }
            // A standby's copies would double every sum.
            if self.resource_metrics && is_leading {
                resources::write(&mut text, engine.index());
            }
        }
        text.0
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
