//! The main loop: it tells the engine what has happened, and starts what the engine asks for.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rayward_client::Api;
use rayward_core::history::HistoryReply;
use rayward_core::ray::{RayError, RayReply};
use rayward_core::time;
use rayward_engine::{ApiResponse, Engine, Method, Output, RequestId};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};

use crate::clock::Clock;
use crate::history::History;
use crate::http::Probes;
use crate::lease::Leadership;
use rayward_client::watch::{self, Gaps, Update};

/// Beyond this, watches stop reading, and the backlog stays with the API server.
const QUEUED_UPDATES: usize = 256;
/// Bounds how late a deadline is noticed after the system's clock jumps ahead.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// One kind that stays broken must not keep a new leader from all its work.
const BROKEN_WATCHES_WAIT: Duration = Duration::from_secs(30);
/// Well within the default grace period of a pod.
const LAST_WRITES_WAIT: Duration = Duration::from_secs(5);
/// How often the history is asked whether its retention is due.
const SWEEP_CHECK: Duration = Duration::from_secs(20);

pub(crate) struct EventLoop {
    engine: Engine,
    clock: Clock,
    api: Api,
    ray: Arc<rayward_ray::Client>,
    history: Option<History>,
    leadership: Leadership,
    gaps: Gaps,
    probes: Probes,
    updates: mpsc::Receiver<Update>,
    update_sender: mpsc::Sender<Update>,
    watches: JoinSet<()>,
    /// Apart from the other requests, because a clean exit waits for them.
    writes: JoinSet<Reply>,
    requests: JoinSet<Reply>,
}

enum Reply {
    Api(RequestId, ApiResponse),
    Ray(RequestId, Result<RayReply, RayError>),
    History(RequestId, Result<HistoryReply, JoinError>),
}

impl EventLoop {
    pub fn new(
        engine: Engine,
        (api, ray, history): (Api, rayward_ray::Client, Option<History>),
        leadership: Leadership,
        probes: Probes,
    ) -> Self {
        let (update_sender, updates) = mpsc::channel(QUEUED_UPDATES);
        Self {
            engine,
            clock: Clock::new(),
            api,
            ray: Arc::new(ray),
            history,
            leadership,
            gaps: Gaps::default(),
            probes,
            updates,
            update_sender,
            watches: JoinSet::new(),
            writes: JoinSet::new(),
            requests: JoinSet::new(),
        }
    }

    /// Runs until `stop`. Returns whether every write to Kubernetes has been answered.
    pub async fn run(mut self, mut stop: Pin<&mut impl Future<Output = ()>>) -> Result<bool> {
        let mut turn = pin!(turn_to_lead(self.leadership.clone(), self.gaps.clone()));
        let mut leading = false;
        let mut alarm = pin!(sleep(Duration::ZERO));
        let mut sweeps = interval_at(Instant::now() + SWEEP_CHECK, SWEEP_CHECK);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.take_ready_inputs()?;
            self.start_outputs();
            let due = self.engine.next_wake().map(|wake| time::between(self.clock.now(), wake));
            alarm.as_mut().reset(Instant::now() + due.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP));
            tokio::select! {
                biased;
                () = &mut stop => return self.finish_writes().await,
                () = &mut turn, if !leading => {
                    leading = true;
                    self.engine.lead();
                }
                probe = self.probes.next() => self.probes.answer(probe, self.obstacle(), Some(&self.engine), self.clock.now()),
                Some(update) = self.updates.recv() => self.take_update(update),
                Some(reply) = self.writes.join_next() => self.take_reply(reply)?,
                Some(reply) = self.requests.join_next() => self.take_reply(reply)?,
                Some(ended) = self.watches.join_next() => ended.context("a watch crashed")?,
                _ = sweeps.tick(), if leading && self.history.is_some() => self.sweep(),
                () = &mut alarm => {}
            }
        }
    }

    /// Only a whole index tells which folders are in use.
    fn sweep(&mut self) {
        if let Some(history) = self.history.as_mut().filter(|_| self.engine.obstacle().is_none()) {
            history.sweep_if_due(self.engine.index());
        }
    }

    /// Why this process could not work now if it became the leader.
    fn obstacle(&self) -> Option<String> {
        // Either alone may be one kind's trouble, or one request's.
        let is_cut_off = self.gaps.is_any_open() && rayward_client::calls::calls().latest_failed;
        let cut_off = is_cut_off.then(|| "the API server does not answer, or rejects the credentials".to_owned());
        cut_off.or_else(|| self.engine.obstacle()).or_else(|| self.leadership.obstacle())
    }

    /// One pass then covers a burst of changes.
    fn take_ready_inputs(&mut self) -> Result<()> {
        while let Some(reply) = self.writes.try_join_next().or_else(|| self.requests.try_join_next()) {
            self.take_reply(reply)?;
        }
        while let Ok(update) = self.updates.try_recv() {
            self.take_update(update);
        }
        Ok(())
    }

    fn take_update(&mut self, update: Update) {
        let now = self.clock.now();
        match update {
            Update::List { key, objects, version, accepted } => {
                let _ = accepted.send(self.engine.handle_list(&key, objects, version, now));
            }
            Update::Event(key, event) => self.engine.handle_event(&key, event, now),
            Update::Unavailable(key, why) => self.engine.handle_unavailable(&key, why, now),
        }
    }

    /// A request that crashed would never be answered, so the process must start afresh.
    fn take_reply(&mut self, reply: Result<Reply, JoinError>) -> Result<()> {
        let now = self.clock.now();
        match reply.context("a request crashed")? {
            Reply::Api(id, response) => self.engine.handle_response(id, response, now),
            Reply::Ray(id, reply) => self.engine.handle_ray_reply(id, reply, now),
            Reply::History(id, reply) => {
                self.engine.handle_history_reply(id, reply.context("a call to the history crashed")?, now)
            }
        }
        Ok(())
    }

    fn start_outputs(&mut self) {
        while let Some(output) = self.engine.poll(self.clock.now()) {
            match output {
                Output::Watch(key) => {
                    let (api, updates, gaps) = (self.api.clone(), self.update_sender.clone(), self.gaps.clone());
                    self.watches.spawn(watch::follow(api, key, updates, gaps));
                }
                Output::Api(id, request) => {
                    let tasks = if request.method == Method::Get { &mut self.requests } else { &mut self.writes };
                    let api = self.api.clone();
                    tasks.spawn(self.leadership.guard(async move { Reply::Api(id, api.execute(request).await) }));
                }
                Output::Ray(id, request) => {
                    let ray = Arc::clone(&self.ray);
                    self.requests.spawn(self.leadership.guard(async move { Reply::Ray(id, ray.call(&request).await) }));
                }
                Output::History(id, call) => {
                    if let Some(answer) = self.history.as_ref().map(|history| history.answer(call)) {
                        self.requests.spawn(self.leadership.guard(async move { Reply::History(id, answer.await) }));
                    }
                }
            }
        }
    }

    async fn finish_writes(mut self) -> Result<bool> {
        // Calls to Ray can be repeated, and a hung dashboard must not delay the next leader.
        self.requests.abort_all();
        self.watches.abort_all();
        let answered = timeout(LAST_WRITES_WAIT, async {
            while let Some(reply) = self.writes.join_next().await {
                self.take_reply(reply)?;
            }
            Ok(true)
        });
        answered.await.unwrap_or(Ok(false))
    }
}

async fn turn_to_lead(mut leadership: Leadership, gaps: Gaps) {
    leadership.granted().await;
    let _ = timeout(BROKEN_WATCHES_WAIT, gaps.all_closed()).await;
}
