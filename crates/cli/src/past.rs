//! Finds a job in the cluster or, once it has gone from there, in the history.

use anyhow::{Result, anyhow, bail};
use clap::Args;
use rayward_core::Kind;
use rayward_core::history::{Record, Run};
use rayward_history::{History, NoStore, Query};

use crate::snapshot::Item;
use crate::target::{NotFound, Target};
use crate::{ApiError, Client, Connection};

/// Chooses one of the runs of a name. Without these, a name means the RayJob that has it, or else its newest run.
#[derive(Args, Clone, Debug, Default)]
pub struct Which {
    /// An earlier attempt of the job, from the history
    #[arg(long, value_name = "NUMBER", conflicts_with = "run")]
    pub attempt: Option<u32>,
    /// One run of a job of this name, by the id that `history` shows
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
}

pub enum Found {
    Live(Client, Box<Item>),
    Past(History, Box<Record>),
}

/// With a store of one's own, no cluster is needed.
pub struct Reader {
    pub history: History,
    pub namespace: String,
    pub client: Option<Client>,
}

impl Reader {
    pub async fn open(connection: &Connection) -> Result<Self> {
        let (history, client) = match (History::from_environment()?, connection.connect().await) {
            (Some(history), client) => (history, client.ok()),
            (None, client) => client.and_then(|client| Ok((History::of(&client)?, Some(client))))?,
        };
        let namespace = client.as_ref().map(|it| it.namespace.as_str()).or(connection.chosen_namespace());
        Ok(Self { history, namespace: namespace.unwrap_or("default").to_owned(), client })
    }
}

impl Which {
    pub fn is_given(&self) -> bool {
        self.attempt.is_some() || self.run.is_some()
    }
}

/// `live` looks in the cluster.
pub async fn find(
    connection: &Connection,
    target: &Target,
    which: &Which,
    live: impl AsyncFnOnce(&Client) -> Result<Item>,
) -> Result<Found> {
    let name = target.name.as_ref().filter(|_| matches!(target.kind, None | Some(Kind::RayJob)));
    if which.is_given() {
        let Some(name) = name else { bail!("--attempt and --run need the name of a job") };
        let Reader { history, namespace, .. } = Reader::open(connection).await?;
        let record = record(&history, &namespace, name, which).await?;
        let missing = || {
            anyhow!(
                "the history of namespace {namespace} has no such run of {name:?}; `rayward history {name}` lists them"
            )
        };
        return Ok(Found::Past(history, record.ok_or_else(missing)?.into()));
    }
    let (error, is_cut_off) = match connection.connect().await {
        Ok(client) => match live(&client).await {
            Ok(item) => return Ok(Found::Live(client, item.into())),
            Err(error) => {
                let is_cut_off = error.is::<ApiError>();
                (error, is_cut_off)
            }
        },
        Err(error) => (error, true),
    };
    let has_own_store = History::from_environment()?.is_some();
    let Some(name) = name.filter(|_| error.is::<NotFound>() || (is_cut_off && has_own_store)) else {
        return Err(error);
    };
    let Reader { history, namespace, .. } = Reader::open(connection).await?;
    match record(&history, &namespace, name, which).await {
        Ok(Some(record)) => Ok(Found::Past(history, record.into())),
        Ok(None) => Err(error),
        Err(why) if why.is::<NoStore>() => bail!("{error:#}\nIf it was deleted, nothing of it is left: {why}"),
        Err(why) => bail!("{error:#}\nThe history cannot be read: {why:#}"),
    }
}

pub async fn record(history: &History, namespace: &str, name: &str, which: &Which) -> Result<Option<Record>> {
    let mut query = Query {
        namespace: Some(namespace.to_owned()),
        name: Some(name.to_owned()),
        id: which.run.clone(),
        ..Query::default()
    };
    let mut run = history.runs(query.clone(), 1).await?.pop();
    if let Some((newest, attempt)) = run.take_if(|_| which.attempt.is_some()).zip(which.attempt) {
        // An earlier job of this name may have had more attempts.
        query.attempt = Some(attempt);
        run = history.runs(query, 1).await?.pop().filter(|run| run.uid == newest.uid);
    }
    match run {
        Some(run) => history.record(&run).await.map(Some),
        None => Ok(None),
    }
}

/// The runs of one RayJob, oldest first.
pub async fn runs_of(
    history: &History,
    (namespace, name, uid): (&str, &str, &str),
    created: jiff::Timestamp,
) -> Result<Vec<Run>> {
    const MOST: usize = 100;
    let query =
        Query { namespace: Some(namespace.into()), name: Some(name.into()), since: Some(created), ..Query::default() };
    Ok(history.runs(query, MOST).await?.into_iter().rev().filter(|run| run.uid == uid).collect())
}

/// The newest run of a RayJob whose driver had this id, or any id.
pub async fn run_of(history: &History, job: &Item, id: &str) -> Result<Option<Run>> {
    let meta = job.meta();
    let runs = runs_of(history, (&meta.namespace, &meta.name, &meta.uid), meta.created).await?;
    Ok(runs.into_iter().rfind(|run| id.is_empty() || run.job_id == id))
}
