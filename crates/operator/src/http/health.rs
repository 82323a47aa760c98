//! Health and metrics are the main loop's own answers, so a loop that is stuck cannot look well.

use std::time::Duration;

use rayward_core::time::Timestamp;
use rayward_engine::Engine;
use tokio::sync::{mpsc, oneshot};

use crate::metrics::Exporter;

const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Probes {
    pub(super) receiver: mpsc::Receiver<Probe>,
    pub(super) exporter: Exporter,
}

pub(crate) struct Probe(Question, oneshot::Sender<Result<String, String>>);

pub(super) enum Question {
    Liveness,
    Readiness,
    Metrics,
}

pub(super) async fn ask(main_loop: &mpsc::Sender<Probe>, question: Question) -> Result<String, String> {
    let (sender, answer) = oneshot::channel();
    let asking = async {
        main_loop.send(Probe(question, sender)).await.ok()?;
        answer.await.ok()
    };
    let answer = tokio::time::timeout(PATIENCE, asking).await.ok().flatten();
    answer.unwrap_or_else(|| Err("the main loop does not answer".into()))
}

impl Probes {
    /// Never returns if there is no listener.
    pub async fn next(&mut self) -> Probe {
        if let Some(probe) = self.receiver.recv().await { probe } else { std::future::pending().await }
    }

    pub fn answer(&self, probe: Probe, obstacle: Option<String>, engine: Option<&Engine>, now: Timestamp) {
        let Probe(question, asker) = probe;
        // The asker may have given up.
        let _ = asker.send(match (question, obstacle) {
            (Question::Liveness, _) | (Question::Readiness, None) => Ok("ok".into()),
            (Question::Readiness, Some(obstacle)) => Err(obstacle),
            (Question::Metrics, obstacle) => Ok(self.exporter.render(obstacle.is_none(), engine, now)),
        });
    }
}
