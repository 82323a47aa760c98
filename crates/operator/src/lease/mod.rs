//! Leader election on a Lease, by client-go's rules, so that it also excludes a running KubeRay.
//!
//! No clocks are compared. A standby takes the lease when it has seen it unchanged for the lease's duration, and a
//! leader stops writing sooner than that after it *sent* its last successful renewal.

mod leadership;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::anyhow;
use rayward_client::Api;
use rayward_core::json;
use rayward_core::time::Timestamp;
use rayward_engine::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub(crate) use self::leadership::Leadership;
use self::leadership::Term;
use rayward_client::backoff::Backoff;

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_PERIOD: Duration = Duration::from_secs(2);
/// KubeRay's role does not allow watching leases.
const POLL_PERIOD: Duration = Duration::from_secs(1);
/// Leaves time for a second try within the renew deadline.
const REQUEST_DEADLINE: Duration = Duration::from_secs(4);
const RELEASE_DEADLINE: Duration = Duration::from_secs(3);

pub(crate) struct Elector {
    api: Api,
    collection: String,
    name: String,
    identity: String,
    /// The lease as last seen, and since when its `spec` has been so.
    seen: Option<(Value, Instant)>,
    term: watch::Sender<Term>,
    complaints: Backoff,
}

enum Claim {
    /// With the time at which the winning write was sent.
    Won(Instant),
    HeldBy(String),
}

impl Elector {
    pub fn new(api: Api, namespace: &str, name: &str, identity: String) -> Self {
        let collection =
            format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", rayward_client::escape(namespace));
        let (term, complaints) = (watch::Sender::new(Term::Standby), Backoff::default());
        Self { api, collection, name: name.to_owned(), identity, seen: None, term, complaints }
    }

    pub fn leadership(&self) -> Leadership {
        Leadership(self.term.subscribe())
    }

    pub async fn acquire(&mut self) {
        let mut has_failed = false;
        loop {
            let claim = self.claim().await;
            // One failure may be a race that another replica has won.
            let lasting = claim.as_ref().err().filter(|_| has_failed);
            self.term.send_replace(lasting.cloned().map_or(Term::Standby, Term::Barred));
            has_failed = claim.is_err();
            match claim {
                Ok(Claim::Won(sent)) => {
                    self.extend_term(sent);
                    return tracing::info!(lease = self.name, identity = self.identity, "leading");
                }
                Ok(Claim::HeldBy(holder)) if self.complaints.is_news(&holder) => {
                    tracing::info!(lease = self.name, holder, "standing by");
                }
                Ok(Claim::HeldBy(_)) => {}
                Err(why) => self.complain("acquire", &why),
            }
            sleep(POLL_PERIOD.mul_f64(0.8 + fastrand::f64() * 0.2)).await;
        }
    }

    /// Renews the lease until it is lost, and says how.
    pub async fn hold(&mut self) -> anyhow::Error {
        let how = loop {
            let Term::Until(end) = *self.term.borrow() else { break "it was never held".into() };
            // A request without an answer times out before the lease does, and its error replaces this.
            let mut setback = "this process was held up".to_owned();
            match timeout_at(end, self.renew(&mut setback)).await {
                // A process that was frozen may read the reply long after the lease has expired.
                Ok(Claim::Won(sent)) if Instant::now() < end => self.extend_term(sent),
                Ok(Claim::HeldBy(holder)) => break format!("{holder} holds it now"),
                _ => break format!("it could not be renewed for {} s: {setback}", RENEW_DEADLINE.as_secs()),
            }
        };
        self.term.send_replace(Term::Standby);
        anyhow!("lost the lease {}: {how}", self.name)
    }

    /// Lets a standby take over at once.
    pub async fn release(mut self) {
        self.term.send_replace(Term::Standby);
        let mut outcome = Ok(());
        // A renewal that was cut short may still land, and cause one conflict.
        for _ in 0..2 {
            outcome = timeout(RELEASE_DEADLINE, self.vacate()).await.unwrap_or_else(|_| Err("no answer".into()));
            if outcome.is_ok() {
                break;
            }
        }
        if let Err(why) = outcome {
            self.complain("release", &why);
        }
    }

    /// Keeps the latest failure in `setback`, for the caller who gives up on it.
    async fn renew(&mut self, setback: &mut String) -> Claim {
        sleep(RENEW_PERIOD).await;
        // Usually nobody else has touched the lease, and reading it first would be wasted.
        match self.write(self.seen.as_ref().map(|(lease, _)| lease.clone())).await {
            Ok(sent) => return Claim::Won(sent),
            Err(why) => *setback = why,
        }
        loop {
            match self.claim().await {
                Ok(claim) => return claim,
                Err(why) => {
                    self.complain("renew", &why);
                    *setback = why;
                }
            }
            sleep(POLL_PERIOD / 2).await;
        }
    }

    async fn claim(&mut self) -> Result<Claim, String> {
        let lease = self.request(Method::Get, None).await?;
        // Respect a deleted lease until it would have expired, since its holder may still be writing.
        if let Some((seen, since)) = &self.seen {
            let seconds = seen.pointer("/spec/leaseDurationSeconds").and_then(Value::as_u64);
            let is_current = since.elapsed() < seconds.map_or(LEASE_DURATION, Duration::from_secs);
            if is_current && !holder(seen).is_empty() && holder(seen) != self.identity {
                return Ok(Claim::HeldBy(holder(seen).to_owned()));
            }
        }
        self.write(lease).await.map(Claim::Won)
    }

    /// Keep the duration: its field manager is what shows that the lease was once KubeRay's.
    async fn vacate(&mut self) -> Result<(), String> {
        if let Some(mut lease) = self.request(Method::Get, None).await?.filter(|lease| holder(lease) == self.identity) {
            json::set(&mut lease, &["spec", "holderIdentity"], "".into());
            self.request(Method::Put, Some(&lease)).await?;
        }
        Ok(())
    }

    /// Writes this process in as the holder. The lease's `resourceVersion` makes that fail if another was first.
    async fn write(&mut self, lease: Option<Value>) -> Result<Instant, String> {
        let method = if lease.is_some() { Method::Put } else { Method::Post };
        let new = || json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}});
        let mut lease = lease.unwrap_or_else(new);
        let now = format!("{:.6}", Timestamp::now());
        if holder(&lease) != self.identity {
            let transitions = lease.pointer("/spec/leaseTransitions").and_then(Value::as_i64);
            let transitions = transitions.map_or(0, |count| count.saturating_add(1).min(i32::MAX.into()));
            json::set(&mut lease, &["spec", "leaseTransitions"], transitions.into());
            json::set(&mut lease, &["spec", "holderIdentity"], self.identity.as_str().into());
            json::set(&mut lease, &["spec", "acquireTime"], now.as_str().into());
        }
        json::set(&mut lease, &["spec", "renewTime"], now.into());
        json::set(&mut lease, &["spec", "leaseDurationSeconds"], LEASE_DURATION.as_secs().into());
        let sent = Instant::now();
        self.request(method, Some(&lease)).await?;
        Ok(sent)
    }

    /// The lease as the reply shows it. `None` if a read finds none.
    async fn request(&mut self, method: Method, body: Option<&Value>) -> Result<Option<Value>, String> {
        let path = match method {
            Method::Post => self.collection.clone(),
            _ => format!("{}/{}", self.collection, rayward_client::escape(&self.name)),
        };
        let response = timeout(REQUEST_DEADLINE, self.api.call(method, &path, body)).await;
        let lease: Value = match response.unwrap_or_else(|_| Err("the API server did not answer in time".into())) {
            Ok((200 | 201, body)) => serde_json::from_str(&body).map_err(|_| "the reply is not a lease")?,
            Ok((404, _)) if method == Method::Get => return Ok(None),
            refusal => return Err(rayward_client::complaint(&refusal)),
        };
        let unchanged = self.seen.take().filter(|(seen, _)| seen.get("spec") == lease.get("spec"));
        self.seen = Some((lease.clone(), unchanged.map_or_else(Instant::now, |(_, since)| since)));
        Ok(Some(lease))
    }

    fn extend_term(&mut self, sent: Instant) {
        self.complaints.reset();
        self.term.send_replace(Term::Until(sent + RENEW_DEADLINE));
    }

    fn complain(&mut self, verb: &str, why: &str) {
        if self.complaints.is_news(why) {
            tracing::warn!(lease = self.name, "cannot {verb} the lease: {why}");
        }
    }
}

fn holder(lease: &Value) -> &str {
    json::text(lease, "/spec/holderIdentity")
}
