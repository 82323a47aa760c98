//! What the buttons do. Each change has a page that asks first, whose form posts to the same address.

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::Path;
use axum::response::Redirect;
use serde::Deserialize;

use super::app::lock;
use super::page::{self, Page, Problem};
use super::subject::{Found, Subject};
use crate::control::{self, Change};
use crate::rerun::manifest::Again;
use crate::submit;
use crate::tunnel::proxy::Proxy;

/// The field that names what the user was asked about. No variable can have this name.
const IDENTITY: &str = "=identity";

#[derive(Deserialize)]
pub struct Wanted {
    change: Change,
}

#[derive(Template)]
#[template(path = "ask.html")]
struct Question<'a> {
    subject: &'a Subject,
    verb: &'static str,
    effect: &'static str,
    identity: &'a str,
    blanks: BTreeMap<String, String>,
}

impl Change {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Stop => "Stop",
            Self::Delete => "Delete",
            Self::Suspend => "Suspend",
            Self::Resume => "Resume",
        }
    }

    fn effect(self) -> &'static str {
        match self {
            Self::Stop => "Its driver is stopped and not retried, and its clean-up runs. The RayJob stays.",
            Self::Delete => "It goes with all that belongs to it, and whatever runs there ends. This cannot be undone.",
            Self::Suspend => {
                "It gives up its pods, and whatever runs on them ends. A cron job only starts no further jobs."
            }
            Self::Resume => "It gets new pods. A job's driver starts again from its beginning.",
        }
    }
}

/// Another resource may have taken the name since the user was asked.
fn fields(subject: &Subject, form: &str) -> Result<BTreeMap<String, String>, Problem> {
    let fields: BTreeMap<String, String> = serde_urlencoded::from_str(form).unwrap_or_default();
    match fields.get(IDENTITY).is_some_and(|asked| asked == subject.uid()) {
        true => Ok(fields),
        false => Err(Problem::refused(format!(
            "{} is not the one that you were asked about. Look at it again.",
            subject.name
        ))),
    }
}

fn refused(error: anyhow::Error) -> Problem {
    if error.is::<crate::ApiError>() { Problem::from(error).for_good() } else { Problem::refused(format!("{error:#}")) }
}

pub async fn ask(subject: Subject, Path(Wanted { change }): Path<Wanted>) -> Page {
    change.step(&subject.reading()?.root).map_err(refused)?;
    let (verb, effect, blanks) = (change.verb(), change.effect(), BTreeMap::new());
    page::render(&Question { subject: &subject, verb, effect, identity: subject.uid(), blanks })
}

pub async fn change(
    subject: Subject,
    Path(Wanted { change }): Path<Wanted>,
    form: String,
) -> Result<Redirect, Problem> {
    fields(&subject, &form)?;
    control::apply(&subject.client, change, &subject.reading()?.root).await.map_err(refused)?;
    Ok(Redirect::to(&if change == Change::Delete { "/".into() } else { subject.link("", &[]) }))
}

fn again(subject: &Subject) -> Result<Again, Problem> {
    match &subject.found {
        _ if subject.kind != rayward_core::Kind::RayJob => Err(Problem::refused("Only a job can be run again.")),
        Found::Live(reading) => Again::of_job(&reading.root).map_err(refused),
        Found::Past(record) => Again::of_record(record).map_err(refused),
    }
}

pub async fn ask_rerun(subject: Subject) -> Page {
    let (effect, blanks) = ("A new RayJob with the same spec is made, in your name.", again(&subject)?.blanks());
    page::render(&Question { subject: &subject, verb: "Rerun", effect, identity: subject.uid(), blanks })
}

pub async fn rerun(subject: Subject, form: String) -> Result<Redirect, Problem> {
    let manifest = again(&subject)?.manifest(None, &fields(&subject, &form)?).map_err(refused)?;
    let job = submit::create_own(&subject.client, manifest).await.map_err(refused)?;
    Ok(Redirect::to(&page::path(&subject.client.namespace, job.kind().name(), job.name())))
}

/// Each dashboard has an origin of its own, since its content is whatever its cluster's users make it.
pub async fn dashboard(subject: Subject) -> Result<Redirect, Problem> {
    let root = &subject.reading()?.root;
    let known = lock(&subject.app.dashboards).get(&root.meta().uid).cloned();
    let address = match known {
        Some(address) => address,
        None => Proxy::start(subject.client.clone(), (**root).clone(), 0, true).await.map_err(refused)?,
    };
    Ok(Redirect::to(lock(&subject.app.dashboards).entry(root.meta().uid.clone()).or_insert(address)))
}
