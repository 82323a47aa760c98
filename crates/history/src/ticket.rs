//! How the operator learns what a reader may do, without ever seeing their credentials.
//!
//! The reader creates a `Ticket` that names a namespace and a verb, and is named after the hash of a secret. An admission
//! policy of the chart lets the API server take it only from whoever may use that verb on the RayJobs there. The reader
//! then shows the secret, through the API server's proxy.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rayward_client::{ApiError, Client};
use rayward_core::json;
use rayward_core::time::{self, Timestamp};
use rayward_engine::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::layout::hex;

pub(crate) const HEADER: &str = "x-rayward-ticket";
const TICKETS: &str = "/apis/history.rayward/v1/tickets";
pub(crate) const LIFE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Access {
    /// Empty for all.
    pub namespace: String,
    pub verb: Verb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verb {
    List,
    Create,
}

#[derive(Clone)]
pub(crate) struct Ticket {
    pub secret: String,
    /// The path of the proxy to the operator, which the CRD fills in.
    pub service: String,
    made: Instant,
}

/// A reader's tickets.
#[derive(Default)]
pub(crate) struct Wallet(Mutex<HashMap<Access, Ticket>>);

/// The tickets that the operator has checked, by name, and when each was made.
#[derive(Default)]
pub(crate) struct Gate(Mutex<HashMap<String, (Access, Timestamp)>>);

fn name_of(secret: &str) -> String {
    hex(Sha256::new_with_prefix(secret))
}

fn manifest(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "history.rayward/v1", "kind": "Ticket", "metadata": {"name": name}, "spec": spec})
}

fn created(ticket: &Value) -> Timestamp {
    json::text(ticket, "/metadata/creationTimestamp").parse().unwrap_or_default()
}

impl Wallet {
    /// `None` if the cluster has no tickets, and so serves no history.
    pub async fn ticket(&self, client: &Client, access: Access) -> Result<Option<Ticket>> {
        let mut tickets = self.0.lock().await;
        if let Some(ticket) = tickets.get(&access).filter(|ticket| ticket.made.elapsed() < LIFE / 2) {
            return Ok(Some(ticket.clone()));
        }
        let mut bytes = [0; 32];
        getrandom::getrandom(&mut bytes).map_err(|error| anyhow!("the system's random generator failed: {error}"))?;
        let secret = hex(Sha256::new_with_prefix(bytes));
        let made = match client.call(Method::Post, TICKETS, Some(&manifest(&name_of(&secret), json!(access)))).await {
            // Without the chart's role, the API server refuses before it looks for the CRD.
            Err(ApiError { code: Some(403 | 404), .. }) => return Ok(None),
            Err(ApiError { code: Some(422), .. }) => {
                let verb = if access.verb == Verb::List { "list" } else { "create" };
                let place = if access.namespace.is_empty() {
                    "all namespaces".into()
                } else {
                    format!("namespace {}", access.namespace)
                };
                let message = format!("you may not {verb} RayJobs in {place}, and so may not use the history there");
                return Err(ApiError { code: Some(403), message }.into());
            }
            outcome => outcome?,
        };
        let ticket = Ticket { secret, service: json::text(&made, "/spec/service").to_owned(), made: Instant::now() };
        tickets.insert(access, ticket.clone());
        Ok(Some(ticket))
    }
}

impl Gate {
    pub async fn admits(&self, client: &Client, secret: &str, wanted: &Access) -> Result<bool> {
        let (name, mut checked) = (name_of(secret), self.0.lock().await);
        checked.retain(|_, (_, made)| time::between(*made, Timestamp::now()) < LIFE);
        if !checked.contains_key(&name) {
            let Some(ticket) = client.get(&format!("{TICKETS}/{name}")).await? else { return Ok(false) };
            check_policy(client).await?;
            let access = Access::deserialize(&ticket["spec"]).context("the ticket cannot be read")?;
            checked.insert(name.clone(), (access, created(&ticket)));
        }
        Ok(checked
            .get(&name)
            .is_some_and(|(access, made)| access == wanted && time::between(*made, Timestamp::now()) < LIFE))
    }
}

/// A ticket proves nothing while the policy is missing, so this asks for one that it must refuse.
async fn check_policy(client: &Client) -> Result<()> {
    let probe = manifest("probe", json!({"namespace": "", "verb": "probe"}));
    match client.call(Method::Post, &format!("{TICKETS}?dryRun=All"), Some(&probe)).await {
        Err(ApiError { code: Some(422), .. }) => Ok(()),
        Err(error) => Err(error.into()),
        Ok(_) => bail!("the ValidatingAdmissionPolicy rayward-history is not in force, so no ticket counts"),
    }
}

pub(crate) async fn remove_expired(client: &Client) -> Result<(), ApiError> {
    for ticket in client.list(TICKETS, &[]).await? {
        if time::between(created(&ticket), Timestamp::now()) > LIFE {
            let path = format!("{TICKETS}/{}", json::text(&ticket, "/metadata/name"));
            // Another replica may have been first.
            let _ = client.call(Method::Delete, &path, None).await;
        }
    }
    Ok(())
}
