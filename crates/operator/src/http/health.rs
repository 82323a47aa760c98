//! Health is the main loop's own answer to a question, so a loop that is stuck cannot look well.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Health(mpsc::Sender<Probe>);
pub(crate) struct Probes(mpsc::Receiver<Probe>);
pub(crate) struct Probe(oneshot::Sender<Option<String>>);

pub(super) fn channel() -> (Health, Probes) {
    let (sender, receiver) = mpsc::channel(8);
    (Health(sender), Probes(receiver))
}

impl Health {
    pub async fn liveness(&self) -> Result<(), String> {
        self.obstacle().await.map(drop)
    }

    pub async fn readiness(&self) -> Result<(), String> {
        self.obstacle().await?.map_or(Ok(()), Err)
    }

    async fn obstacle(&self) -> Result<Option<String>, String> {
        let (sender, answer) = oneshot::channel();
        let asking = async {
            self.0.send(Probe(sender)).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(PATIENCE, asking)
            .await
            .ok()
            .flatten()
            .ok_or_else(|| "the main loop does not answer".into())
    }
}

impl Probes {
    /// Never returns if there is no listener.
    pub async fn next(&mut self) -> Probe {
        match self.0.recv().await {
            Some(probe) => probe,
            None => std::future::pending().await,
        }
    }
}

impl Probe {
    pub fn answer(self, obstacle: Option<String>) {
        // The asker may have given up.
        let _ = self.0.send(obstacle);
    }
}
