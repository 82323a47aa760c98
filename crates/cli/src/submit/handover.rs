//! In InteractiveMode: waits for the cluster, uploads the folder, gives Ray the job and tells the operator its id.

use anyhow::{Result, anyhow, bail};
use rayward_api::{DeploymentStatus, RayJobSpec};
use rayward_core::ray::{RayCall, RayError, RayReply};
use rayward_core::{Kind, json, submission};
use rayward_engine::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::package::Package;
use crate::Client;
use crate::dashboard::{Dashboard, denial};
use crate::follow::progress::step;
use crate::follow::{Follower, PACE};
use crate::snapshot::Item;
use crate::status::summary::{Health, has_ended};

/// The dashboard answers a little before the head can take a job.
const MOST_REFUSALS: usize = 10;

/// Every step may be repeated: the package is named by its content, and Ray takes an id only once.
pub async fn run(
    client: &Client,
    follower: &mut Follower<'_>,
    spec: &RayJobSpec,
    package: Option<&Package>,
) -> Result<()> {
    let mut refusals = 0;
    loop {
        let look = follower.look().await?;
        // A job whose file names an id goes on from `Waiting` by itself.
        let is_waiting =
            matches!(look.status.job_deployment_status, DeploymentStatus::Waiting | DeploymentStatus::Running);
        if has_ended(&look.status) {
            return Ok(());
        }
        if is_waiting && let Some(dashboard) = Dashboard::of(client, &look.snapshot, &look.job).await {
            let id = id_of(&look.job);
            if let Some(package) = package {
                follower.progress.doing("upload", &package.describe());
            }
            let body = submission(spec, &id).map_err(|cause| anyhow!(cause.message))?;
            match deliver(&dashboard, body, package).await {
                Ok(()) => match set_id(client, &look.job, &id).await {
                    Err(error) if error.is_passing() => follower.progress.warn_once(&format!("{error}; trying again")),
                    outcome => {
                        let done = package.map(|it| step(Health::Done, "upload", &it.describe()));
                        follower.progress.say(done.as_slice());
                        return Ok(outcome?);
                    }
                },
                Err(error) => {
                    refusals += usize::from(matches!(error, RayError::Refused { .. }));
                    if let Some(why) = denial(&error) {
                        bail!(why);
                    } else if matches!(error, RayError::Refused { status: 400 | 413, .. }) || refusals > MOST_REFUSALS {
                        bail!("Ray rejects the job: {error}");
                    }
                    // A refusal is a long traceback, so it is shown only if it lasts. No answer is retried without a
                    // limit.
                    let why = if let RayError::Unreachable(why) = &error { format!(" ({why})") } else { String::new() };
                    follower.progress.warn_once(&format!("Ray has not taken the job yet{why}; trying again"));
                }
            }
        }
        sleep(PACE).await;
    }
}

/// Depends only on the RayJob, so that running `submit` again cannot start a second driver.
fn id_of(job: &Item) -> String {
    match job.text("/spec/jobId") {
        "" => format!("{}-{}", job.name(), job.meta().uid.split('-').next().unwrap_or_default()),
        id => id.to_owned(),
    }
}

async fn deliver(dashboard: &Dashboard, mut body: Value, package: Option<&Package>) -> Result<(), RayError> {
    let changed = || RayError::Unreachable("the head has changed".into());
    let RayReply::Session(session) = dashboard.call(RayCall::Session).await? else { return Err(changed()) };
    if let Some(package) = package {
        let name = package.name();
        dashboard.ray.upload(&dashboard.endpoint, &name, package.zip.clone()).await?;
        json::set(&mut body, &["runtime_env", "working_dir"], format!("gcs://{name}").into());
    }
    match dashboard.call(RayCall::Submit { session, body: body.to_string().into() }).await? {
        RayReply::Done => Ok(()),
        _ => Err(changed()),
    }
}

async fn set_id(client: &Client, job: &Item, id: &str) -> Result<(), crate::ApiError> {
    let patch = json!({"metadata": {"uid": job.meta().uid}, "spec": {"jobId": id}});
    let path = Client::path(Kind::RayJob, &client.namespace, job.name());
    client.call(Method::MergePatch, &path, Some(&patch)).await.map(drop)
}
