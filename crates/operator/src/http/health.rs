//! Health and metrics are the main loop's own answers, so a loop that is stuck cannot look well.

use std::time::Duration;

use rayward_core::time::Timestamp;
use rayward_engine::Engine;
use tokio::sync::{mpsc, oneshot};

use crate::metrics::Exporter;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Health(mpsc::Sender<Probe>);

pub(crate) struct Probes {
    receiver: mpsc::Receiver<Probe>,
    exporter: Exporter,
}

pub(crate) struct Probe(Question, oneshot::Sender<Result<String, String>>);

pub(super) enum Question {
    Liveness,
    Readiness,
    Metrics,
}

pub(super) fn channel(exporter: Exporter) -> (Health, Probes) {
    let (sender, receiver) = mpsc::channel(8);
    (Health(sender), Probes { receiver, exporter })
}

impl Health {
    pub async fn ask(&self, question: Question) -> Result<String, String> {
        let (sender, answer) = oneshot::channel();
        let asking = async {
            self.0.send(Probe(question, sender)).await.ok()?;
            answer.await.ok()
        };
        let answer = tokio::time::timeout(PATIENCE, asking).await.ok().flatten();
        answer.unwrap_or_else(|| Err("the main loop does not answer".into()))
    }
}

impl Probes {
    /// Never returns if there is no listener.
    pub async fn next(&mut self) -> Probe {
        match self.receiver.recv().await {
            Some(probe) => probe,
            None => std::future::pending().await,
        }
    }

    pub fn answer(
        &self,
        Probe(question, asker): Probe,
        obstacle: Option<String>,
        engine: Option<&Engine>,
        now: Timestamp,
    ) {
        // The asker may have given up.
        let _ = asker.send(match (question, obstacle) {
            (Question::Liveness, _) | (Question::Readiness, None) => Ok("ok".into()),
            (Question::Readiness, Some(obstacle)) => Err(obstacle),
            (Question::Metrics, obstacle) => Ok(self.exporter.render(obstacle.is_none(), engine, now)),
        });
    }
}
