//! Manifests for RayService tests, and a client that keeps a service under load.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use crate::api::Kind;
use crate::json::Json;
use crate::manifest::{Manifest, cluster, object};
use crate::runtime::{block_on, lock};
use crate::test::Test;

pub const GATEWAY: Kind = Kind { api_version: "gateway.networking.k8s.io/v1", name: "Gateway" };
pub const HTTP_ROUTE: Kind = Kind { api_version: "gateway.networking.k8s.io/v1", name: "HTTPRoute" };

const CLIENTS: usize = 2;
const PAUSE: Duration = Duration::from_millis(400);
const TIMEOUT: Duration = Duration::from_secs(30);

/// A RayService on a lone head, whose application answers `one`.
pub fn service(name: &str) -> Manifest {
    let spec = json!({
        "rayClusterConfig": cluster(name).json()["spec"],
        "serveConfigV2": serve_config("one"),
        "rayClusterDeletionDelaySeconds": 0,
    });
    object(Kind::RAY_SERVICE, name).set("/spec", spec)
}

/// One application, which answers every request with `word`.
pub fn serve_config(word: &str) -> String {
    serve_config_with(word, json!({}))
}

/// The same, with options such as `proxy_location`.
pub fn serve_config_with(word: &str, mut options: Value) -> String {
    options["applications"] = applications(word);
    options.to_string()
}

fn applications(word: &str) -> Value {
    let deployment = json!({"name": "Echo", "user_config": {"word": word}});
    json!([{"name": "echo", "import_path": "echo:app", "deployments": [deployment]}])
}

/// A merge patch that needs a new cluster, and gives that cluster another configuration.
pub fn upgrade(version: &str, serve_config: &str) -> Value {
    let head = json!({"template": {"metadata": {"labels": {"version": Some(version).filter(|it| !it.is_empty())}}}});
    json!({"spec": {"serveConfigV2": serve_config, "rayClusterConfig": {"headGroupSpec": head}}})
}

impl Manifest {
    /// Upgrades through a Gateway, with a surge of 50% and steps of 25%.
    pub fn incremental(self, class: &str, interval_seconds: u32) -> Self {
        let steps = json!({
            "gatewayClassName": class, "maxSurgePercent": 50, "stepSizePercent": 25,
            "intervalSeconds": interval_seconds,
        });
        self.set(
            "/spec/upgradeStrategy",
            json!({"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": steps}),
        )
        .in_cluster("/enableInTreeAutoscaling", true)
    }
}

/// A steady stream of requests, each on a new connection and none repeated. It ends when this is dropped.
pub struct Load<'t> {
    test: &'t Test,
    outcomes: Arc<Outcomes>,
}

type Outcomes = Mutex<Vec<Result<String, String>>>;

impl<'t> Load<'t> {
    /// Through a Service's cluster IP.
    pub fn through(test: &'t Test, service: &str) -> Self {
        let service = test.resource(Kind::SERVICE, service).wait_exists();
        let address = format!("{}:{}", service.text("/spec/clusterIP"), service.number("/spec/ports/0/port"));
        Self::to(test, address.parse().expect("the Service has an address"))
    }

    /// Starts counting once a first request has got through.
    pub fn to(test: &'t Test, address: SocketAddr) -> Self {
        test.until(&format!("{address} answers"), || get(address).is_ok());
        let outcomes = Arc::default();
        for _ in 0..CLIENTS {
            let outcomes: Weak<Outcomes> = Arc::downgrade(&outcomes);
            thread::spawn(move || {
                while let (outcome, Some(outcomes)) = (get(address), outcomes.upgrade()) {
                    lock(&outcomes).push(outcome.map_err(|error| format!("{}: {error:?}", jiff::Timestamp::now())));
                    thread::sleep(PAUSE);
                }
            });
        }
        Self { test, outcomes }
    }

    /// Waits for twenty more answers in a row that are `word`. Fails if any request has failed since the start.
    #[track_caller]
    pub fn expect_only(&self, word: &str) {
        let seen = lock(&self.outcomes).len();
        self.test.until(&format!("every answer is {word}"), || {
            self.answers()[seen..].iter().rev().take_while(|answer| *answer == word).count() >= 20
        });
    }

    /// Every answer so far. Fails if any request has failed.
    #[track_caller]
    pub fn answers(&self) -> Vec<String> {
        let outcomes = lock(&self.outcomes).clone();
        let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        assert!(failures.is_empty(), "{} of {} requests failed: {failures:#?}", failures.len(), outcomes.len());
        outcomes.into_iter().flatten().collect()
    }
}

impl Drop for Load<'_> {
    fn drop(&mut self) {
        let outcomes = lock(&self.outcomes);
        println!("{} requests, {} failed", outcomes.len(), outcomes.iter().filter(|outcome| outcome.is_err()).count());
    }
}

fn get(address: SocketAddr) -> Result<String, Box<dyn Error>> {
    let exchange = async {
        let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
        let response = client.get(format!("http://{address}/").parse()?).await?;
        let status = response.status();
        let body = String::from_utf8_lossy(&response.into_body().collect().await?.to_bytes()).into_owned();
        if status.is_success() { Ok(body) } else { Err(format!("{status}: {body}").into()) }
    };
    block_on(async { tokio::time::timeout(TIMEOUT, exchange).await })?
}
