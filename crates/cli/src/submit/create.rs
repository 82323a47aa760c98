//! Puts the manifests in the cluster.

use anyhow::{Context, Result, bail};
use rayward_client::escape;
use rayward_core::{Kind, json};
use rayward_engine::Method;
use serde_json::Value;

use super::manifest::Manifests;
use crate::snapshot::Item;
use crate::status::summary::has_ended;
use crate::terminal::note;
use crate::words::Hints;
use crate::{ApiError, Client, Tone};

/// As with kubectl, a misspelt field is an error, and is not dropped in silence.
const WRITE: &str = "fieldValidation=Strict&fieldManager=rayward";

/// Asks whether the job would be taken, so that a bad one leaves nothing behind. Returns a job that an earlier
/// `submit` left waiting for its upload.
pub async fn rehearse(client: &Client, hints: &Hints, manifests: &Manifests) -> Result<Option<Item>> {
    let path = format!("{}?{WRITE}&dryRun=All", rayward_engine::collection(Kind::RayJob, Some(&client.namespace)));
    let is_its_namespace = |it: &Value| it["kind"] == "Namespace" && it["metadata"]["name"] == client.namespace;
    match client.call(Method::Post, &path, Some(&manifests.job)).await {
        Ok(_) => return Ok(None),
        Err(ApiError { code: Some(409), .. }) => {}
        Err(ApiError { code: Some(404), .. }) if manifests.others.iter().any(is_its_namespace) => return Ok(None),
        Err(ApiError { code: Some(404), message }) if !message.starts_with("namespaces") => {
            bail!("this cluster has no RayJob resource type: install Rayward, or check --context")
        }
        Err(ApiError { code: Some(400 | 422), message }) if !manifests.objections.is_empty() => {
            bail!("{message}\n{}", manifests.objections.join("\n"))
        }
        Err(error) => return Err(error.into()),
    }
    let name = json::text(&manifests.job, "/metadata/name");
    let existing = client.get(&Client::path(Kind::RayJob, &client.namespace, name)).await?;
    let awaits_us = |job: &Item| {
        let is_same = json::contains(&job.json["spec"], &manifests.job["spec"]) && job.meta().deleted.is_none();
        let is_unsubmitted = job.text("/spec/jobId").is_empty() && !has_ended(&job.status());
        manifests.is_ours_to_submit() && is_same && is_unsubmitted
    };
    let waiting = existing.and_then(|json| Item::new(Kind::RayJob, json)).filter(awaits_us);
    waiting.map(Some).with_context(|| {
        let (follow, delete) =
            (hints.rayward(&format!("logs -f {name}")), hints.rayward(&format!("delete rayjob/{name}")));
        format!("rayjob/{name} exists already. Pass another --name, follow it with `{follow}`, or `{delete}`")
    })
}

pub async fn job(client: &Client, manifest: &Value) -> Result<Item> {
    let path = format!("{}?{WRITE}", rayward_engine::collection(Kind::RayJob, Some(&client.namespace)));
    let created = client.call(Method::Post, &path, Some(manifest)).await.map_err(|error| match error.code {
        None => anyhow::anyhow!("{error}; the RayJob may have been created all the same"),
        _ => error.into(),
    })?;
    Item::new(Kind::RayJob, created).context("the API server's reply is not a RayJob")
}

/// Creates each object, or merges it into the one that is there.
pub async fn others(client: &Client, objects: &[Value]) -> Result<()> {
    for object in objects {
        let (kind, name) = (json::text(object, "/kind"), json::text(object, "/metadata/name"));
        let title = format!("{}/{name}", kind.to_lowercase());
        let collection = collection(client, object).await.with_context(|| title.clone())?;
        let outcome = match client.call(Method::Post, &format!("{collection}?{WRITE}"), Some(object)).await {
            Err(ApiError { code: Some(409), .. }) => {
                let path = format!("{collection}/{}?{WRITE}", escape(name));
                client.call(Method::MergePatch, &path, Some(object)).await.map(|_| "configured")
            }
            outcome => outcome.map(|_| "created"),
        };
        note(Tone::Dim.of(format!("{title} {}", outcome.with_context(|| title.clone())?)));
    }
    Ok(())
}

async fn collection(client: &Client, object: &Value) -> Result<String> {
    let version = json::text(object, "/apiVersion");
    let root = match version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(version)),
    };
    let types = client.get(&root).await?.unwrap_or_default();
    let is_its = |it: &&Value| it["kind"] == object["kind"] && !json::text(it, "/name").contains('/');
    let found = json::items(&types, "/resources").iter().find(is_its);
    let found = found.with_context(|| format!("this cluster has no such kind in {version}"))?;
    let namespace = Some(json::text(object, "/metadata/namespace")).filter(|it| !it.is_empty());
    let scope = format!("/namespaces/{}", escape(namespace.unwrap_or(&client.namespace)));
    Ok(format!("{root}{}/{}", if found["namespaced"] == true { &scope } else { "" }, json::text(found, "/name")))
}
