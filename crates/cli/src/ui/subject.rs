//! What a page is about: a resource in the cluster, or a run in the history.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query};
use http::request::Parts;
use rayward_core::Kind;
use rayward_core::history::Record;
use rayward_history::NoStore;
use rayward_history::redact::Redactor;
use serde::Deserialize;
use tokio::time::Instant;

use super::app::{App, Reading, lock};
use super::page::{self, Problem, link};
use crate::past::{self, Which};
use crate::snapshot::Item;
use crate::target::kind_of;
use crate::{Client, status};

/// A resource is read again when a watch tells of a change to it, and after this long for its events.
const READING_LIFE: Duration = Duration::from_secs(10);

pub struct Subject {
    pub app: Arc<App>,
    pub client: Client,
    pub kind: Kind,
    pub name: String,
    /// The id of the run that the address names, if it names one.
    pub run: String,
    pub found: Found,
}

pub enum Found {
    Live(Reading),
    Past(Box<Record>),
}

#[derive(Deserialize)]
struct Place {
    namespace: String,
    kind: String,
    name: String,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    run: String,
}

impl FromRequestParts<Arc<App>> for Subject {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        Self::find(parts, app)
            .await
            .map_err(|problem| if parts.method.is_safe() { problem } else { problem.for_good() })
    }
}

impl Subject {
    async fn find(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let unknown = || Problem::not_found("There is no such page.");
        let Path(Place { namespace, kind, name }) =
            Path::from_request_parts(parts, app).await.map_err(|_| unknown())?;
        let Query(Choice { run }) = Query::try_from_uri(&parts.uri).map_err(|_| unknown())?;
        let is_name = rayward_api::validate::names::is_dns_subdomain;
        let kind = kind_of(&kind).filter(|_| is_name(&namespace) && is_name(&name)).ok_or_else(unknown)?;
        let client = app.client(&namespace)?;
        // A change must not rest on an old reading.
        let live = if run.is_empty() { read(app, &client, kind, &name, !parts.method.is_safe()).await? } else { None };
        let found = match live {
            Some(reading) => Found::Live(reading),
            None => Found::Past(recall(app, (&namespace, kind, &name), &run).await?.into()),
        };
        Ok(Self { app: Arc::clone(app), client, kind, name, run, found })
    }
}

async fn read(app: &App, client: &Client, kind: Kind, name: &str, is_fresh: bool) -> Result<Option<Reading>, Problem> {
    let key = (client.namespace.clone(), kind, name.to_owned());
    let (version, time) = (app.cache().version(&key), Instant::now());
    lock(&app.readings).retain(|_, reading| reading.time.elapsed() < READING_LIFE);
    if let Some(reading) = lock(&app.readings).get(&key).filter(|it| it.version == version && !is_fresh) {
        return Ok(Some(reading.clone()));
    }
    let json = client.get(&Client::path(kind, &client.namespace, name)).await?;
    let Some(root) = json.and_then(|json| Item::new(kind, json)) else { return Ok(None) };
    let snapshot = status::examine(client, &root).await?.into();
    let reading = Reading { time, version, root: root.into(), snapshot };
    lock(&app.readings).insert(key, reading.clone());
    Ok(Some(reading))
}

async fn recall(app: &App, (namespace, kind, name): (&str, Kind, &str), run: &str) -> Result<Record, Problem> {
    let gone = format!("There is no {kind} {name} in namespace {namespace}");
    let which = Which { run: Some(run.to_owned()).filter(|it| !it.is_empty()), attempt: None };
    match if kind == Kind::RayJob { past::record(&app.history, namespace, name, &which).await } else { Ok(None) } {
        Ok(Some(record)) => Ok(record),
        Ok(None) => Err(Problem::not_found(format!("{gone}, and the history has no such run."))),
        Err(error) if error.is::<NoStore>() => Err(Problem::not_found(format!("{gone}, and {error}."))),
        Err(error) => Err(error.into()),
    }
}

impl Subject {
    pub fn reading(&self) -> Result<&Reading, Problem> {
        match &self.found {
            Found::Live(reading) => Ok(reading),
            Found::Past(_) => Err(Problem::refused(format!("This run of {} is only in the history.", self.name))),
        }
    }

    pub fn uid(&self) -> &str {
        match &self.found {
            Found::Live(reading) => &reading.root.meta().uid,
            Found::Past(record) => &record.run.uid,
        }
    }

    /// The address of its page, or of a part of that.
    pub fn link(&self, part: &str, parameters: &[(&str, &str)]) -> String {
        let path = page::path(&self.client.namespace, self.kind.name(), &self.name) + part;
        link(&path, &[&[("run", self.run.as_str())], parameters].concat())
    }

    /// It knows the secrets of the spec. A record has none left.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        if let Found::Live(Reading { root, snapshot, .. }) = &self.found {
            snapshot.items().map(Item::name).chain([&*self.client.namespace]).for_each(|name| redactor.keep(name));
            redactor.learn(&root.json["spec"]);
        }
        redactor
    }
}
