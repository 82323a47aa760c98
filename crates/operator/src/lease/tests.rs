use std::sync::{Arc, Mutex};

use rayward_client::mock;

use super::*;

/// One stored lease, with the API server's check of versions.
#[derive(Clone, Default)]
struct Store(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    lease: Option<Value>,
    version: u64,
    /// Whose requests go unanswered.
    cut_off: &'static str,
}

impl Store {
    fn elector(&self, identity: &'static str) -> Elector {
        let ((api, mut server), store) = (mock::server(), self.clone());
        tokio::spawn(async move {
            let mut unanswered = Vec::new();
            while let Some(call) = server.try_next().await {
                let mut state = store.0.lock().unwrap();
                if state.cut_off == identity {
                    unanswered.push(call);
                    continue;
                }
                let (status, body) = state.answer(call.line.split(' ').next().unwrap(), call.body.clone());
                call.reply(status, body);
            }
        });
        Elector::new(api, "ray", "leader", identity.into())
    }

    /// Returns its leadership and, in the end, how it lost.
    async fn leader(&self, identity: &'static str) -> (Leadership, tokio::task::JoinHandle<anyhow::Error>) {
        let mut elector = self.elector(identity);
        elector.acquire().await;
        (elector.leadership(), tokio::spawn(async move { elector.hold().await }))
    }

    fn spec(&self) -> Value {
        self.0.lock().unwrap().lease.as_ref().unwrap()["spec"].clone()
    }

    fn put(&self, spec: Value) {
        self.0.lock().unwrap().store(json!({"spec": spec}));
    }
}

impl State {
    fn answer(&mut self, method: &str, body: Value) -> (u16, Value) {
        match (method, &self.lease) {
            ("GET" | "PUT", None) => (404, Value::Null),
            ("GET", Some(lease)) => (200, lease.clone()),
            ("POST", None) => (201, self.store(body)),
            ("PUT", Some(lease)) if lease["metadata"] == body["metadata"] => (200, self.store(body)),
            ("POST" | "PUT", Some(_)) => (409, Value::Null),
            _ => (403, Value::Null),
        }
    }

    fn store(&mut self, mut lease: Value) -> Value {
        self.version += 1;
        lease["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.lease.insert(lease).clone()
    }
}

const LONG: Duration = Duration::from_secs(120);

#[tokio::test(start_paused = true)]
async fn of_two_that_start_together_one_leads_until_it_releases() {
    let store = Store::default();
    let (mut first, mut second) = (store.elector("a"), store.elector("b"));
    let first_won = tokio::select! { () = first.acquire() => true, () = second.acquire() => false };
    let (mut leader, mut standby) = if first_won { (first, second) } else { (second, first) };
    let leadership = leader.leadership();
    let waiting = tokio::spawn(async move { standby.acquire().await });
    assert!(timeout(LONG, leader.hold()).await.is_err());
    assert!(leadership.is_valid() && !waiting.is_finished());

    leader.release().await;
    assert!(!leadership.is_valid());
    timeout(Duration::from_secs(2), waiting).await.unwrap().unwrap();
    assert_eq!(store.spec()["holderIdentity"], if first_won { "b" } else { "a" });
    assert_eq!(store.spec()["leaseTransitions"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_well_before_its_successor_starts() {
    let store = Store::default();
    let (leadership, leader) = store.leader("a").await;
    let mut standby = store.elector("b");
    let waiting = tokio::spawn(async move { standby.acquire().await });
    sleep(LONG).await;
    store.0.lock().unwrap().cut_off = "a";
    assert_eq!(
        leader.await.unwrap().to_string(),
        "lost the lease leader: it could not be renewed for 10 s: the API server did not answer in time"
    );
    let stopped = Instant::now();
    assert!(timeout(Duration::from_secs(1), leadership.guard(async {})).await.is_err());
    waiting.await.unwrap();
    assert!((5..8).contains(&stopped.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_was_frozen_does_not_blame_the_api_server() {
    let store = Store::default();
    let (_, leader) = store.leader("a").await;
    sleep(RENEW_PERIOD / 2).await;
    tokio::time::advance(LONG).await;
    assert!(leader.await.unwrap().to_string().ends_with("for 10 s: this process was held up"));
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_costs_no_leadership() {
    let store = Store::default();
    let (leadership, leader) = store.leader("a").await;
    store.0.lock().unwrap().cut_off = "a";
    sleep(Duration::from_secs(5)).await;
    store.0.lock().unwrap().cut_off = "";
    sleep(LONG).await;
    assert!(leadership.is_valid() && !leader.is_finished());
}

#[tokio::test(start_paused = true)]
async fn expiry_follows_what_was_observed_and_not_the_holders_clock() {
    for renewed in ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"] {
        let (store, start) = (Store::default(), Instant::now());
        store.put(json!({"holderIdentity": "kuberay", "leaseDurationSeconds": 40, "renewTime": renewed}));
        store.elector("a").acquire().await;
        assert!((40..42).contains(&start.elapsed().as_secs()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_yields_to_another_holder_and_leaves_its_lease_alone() {
    let store = Store::default();
    let mut leader = store.elector("a");
    leader.acquire().await;
    store.put(json!({"holderIdentity": "b", "leaseDurationSeconds": 15}));
    assert_eq!(leader.hold().await.to_string(), "lost the lease leader: b holds it now");
    assert!(!leader.leadership().is_valid());
    leader.release().await;
    assert_eq!(store.spec()["holderIdentity"], "b");
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_makes_no_second_leader() {
    let store = Store::default();
    let (leadership, _leader) = store.leader("a").await;
    let mut standby = store.elector("b");
    let waiting = tokio::spawn(async move { standby.acquire().await });
    sleep(Duration::from_millis(4100)).await;
    store.0.lock().unwrap().lease = None;
    sleep(LONG).await;
    assert!(leadership.is_valid() && !waiting.is_finished());
    assert_eq!(store.spec()["holderIdentity"], "a");
}
