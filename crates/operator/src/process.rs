//! The process from its start to its exit.

use std::convert::Infallible;
use std::future::pending;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rayward_client::{Api, PodProxy};
use rayward_core::time::Timestamp;
use rayward_engine::Engine;
use rayward_ray::Direct;
use tokio::signal::unix::{SignalKind, signal};

use crate::event_loop::EventLoop;
use crate::history::History;
use crate::http::{self, Probes};
use crate::lease::{Elector, Leadership};
use crate::metrics::Exporter;
use crate::{Settings, VERSION, discovery, webhook};

/// Runs the operator until it is told to stop, or loses its lease.
pub fn run(settings: Settings) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(operate(settings));
    // A DNS look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn operate(mut settings: Settings) -> Result<()> {
    let mut stop = std::pin::pin!(stop_signal()?);
    let kubeconfig = rayward_client::Config::load(settings.kubeconfig.as_deref(), None).await?;
    let api = Api::new(&kubeconfig)?;
    let instance = format!("{}_{:016x}", host_name(), u64::from_le_bytes(random_bytes()?));
    let (mut elector, leadership) = match &settings.election {
        // The lease has its own connections, so that a renewal never waits behind a hung request.
        Some(election) => {
            let namespace = election.namespace.as_deref().unwrap_or(kubeconfig.namespace());
            let elector = Elector::new(Api::new(&kubeconfig)?, namespace, &election.lease, instance.clone());
            let leadership = elector.leadership();
            (Some(elector), leadership)
        }
        None => (None, Leadership::unlimited()),
    };
    if let Some(webhook) = &settings.webhook {
        webhook::listen(webhook, &settings.config).await?;
    }
    let exporter = Exporter::new(&settings, kubeconfig.server(), leadership.clone());
    let counters = exporter.history.clone();
    let mut probes = http::listen(&settings, exporter).await?;
    let namespaces = if settings.namespaces.is_empty() { "all".into() } else { settings.namespaces.join(",") };
    tracing::info!(version = VERSION, server = %kubeconfig.server(), namespaces, "starting");

    tokio::select! {
        adapted = discovery::adapt_to_cluster(&api, &mut settings.config) => adapted?,
        never = answer_unready(&mut probes) => match never {},
        () = &mut stop => return Ok(()),
    }
    let ray = || match settings.use_kubernetes_proxy {
        true => rayward_ray::Client::new(PodProxy(api.clone())),
        false => rayward_ray::Client::new(Direct::default()),
    };
    let history = match settings.history.clone().zip(counters) {
        Some((history, counters)) => Some(History::start(history, &settings.namespaces, &api, ray(), counters).await?),
        None => None,
    };
    let ray = ray();
    let event_loop = EventLoop::new(engine(settings, instance), (api, ray, history), leadership, probes);
    let writes_have_ended = tokio::select! {
        biased;
        lost = campaign(elector.as_mut()) => return Err(lost),
        outcome = event_loop.run(stop) => outcome?,
    };
    match elector {
        Some(elector) if writes_have_ended => elector.release().await,
        Some(_) => tracing::warn!("some writes are unanswered, so the lease is left to expire"),
        None => {}
    }
    tracing::info!("stopped");
    Ok(())
}

fn engine(settings: Settings, instance: String) -> Engine {
    let Settings { config, namespaces, qps, burst, concurrency, .. } = settings;
    let (new_token, planner) = (Box::new(new_token), Box::new(rayward_core::plan));
    let settings =
        rayward_engine::Settings { config, namespaces, qps, burst, concurrency, instance, new_token, planner };
    let mut engine = Engine::new(settings);
    engine.keep_metrics();
    engine
}

/// Returns only when the lease is lost.
async fn campaign(elector: Option<&mut Elector>) -> anyhow::Error {
    match elector {
        Some(elector) => {
            elector.acquire().await;
            elector.hold().await
        }
        None => pending().await,
    }
}

async fn answer_unready(probes: &mut Probes) -> Infallible {
    loop {
        let probe = probes.next().await;
        probes.answer(probe, Some("the API server has not answered yet".into()), None, Timestamp::now());
    }
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot handle SIGINT")?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").ok().or_else(|| std::env::var("HOSTNAME").ok());
    rayward_core::text::head(name.as_deref().map_or("rayward", str::trim), 100)
}

fn new_token() -> String {
    // Start-up has shown that the generator works. Without it, no token is better than a weak one.
    BASE64_STANDARD.encode(random_bytes::<32>().expect("the random generator keeps working"))
}

fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::getrandom(&mut bytes).map_err(|error| anyhow!("the system's random generator failed: {error}"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_32_fresh_bytes() {
        assert_eq!(BASE64_STANDARD.decode(new_token()).unwrap().len(), 32);
        assert_ne!(new_token(), new_token());
    }
}
