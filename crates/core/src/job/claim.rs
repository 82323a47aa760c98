//! `rayward/pool`: an attempt takes a ready copy in place of making its cluster.
//!
//! The claim comes first, and makes the copy the job's own. The attempt that follows is named after it. So a status never
//! names another job's cluster, and a claim that nothing comes of is a stray like any other.

use rayward_api::RayJobSpec;
use serde_json::{Value, json};

use super::{Failure, Job, Phase, bad_nodes};
use crate::build::children;
use crate::pool::{self, MISSED, Pool, Request};
use crate::{Kind, Object, Pass, Verb, hash, json, keys, report};

const A_COPY: &str = "a copy of its pool";

/// What the next attempt gets, with its cluster if that is a copy. `None` while a claim is on its way.
pub fn plan(pass: &mut Pass, job: &Job, spec: &RayJobSpec, name: &str) -> Option<(Request, Option<String>)> {
    let request = |miss| Request { pool: name.to_owned(), miss };
    match take(pass, job, spec, name) {
        Ok(copy) => Some((request(None), Some(copy?))),
        Err(why) => Some((request(Some(why)), None)),
    }
}

fn take(pass: &mut Pass, job: &Job, spec: &RayJobSpec, name: &str) -> Result<Option<String>, String> {
    let (meta, config) = (&pass.resource.meta, pass.config);
    pool::bar_to_job(meta, spec, config).map_or(Ok(()), Err)?;
    let claimed = pass.owned(Kind::RayCluster).into_iter().find(|it| is_unused(pass, job, it));
    if let Some(claimed) = claimed {
        return Ok(Some(claimed.meta.name.clone()));
    }
    let object = pass.get(Kind::RayCluster, name).ok_or("there is no RayCluster of that name")?;
    let pool = Pool::of(object, config).ok_or("that RayCluster lacks suspend: true or rayward/pool-size")?;
    spec.ray_cluster_spec.as_ref().and_then(|own| pool.mismatch(meta, own)).map_or(Ok(()), Err)?;
    let mut copies = pass.children_of(Kind::RayCluster, Kind::RayCluster, name);
    copies.retain(|it| {
        it.meta.owner.as_ref().is_some_and(|owner| owner.uid == object.meta.uid) && it.meta.deleted.is_none()
    });
    // Jobs that come at once seldom try the same one.
    copies.sort_by_cached_key(|it| hash::of(&[meta.uid.as_bytes(), it.meta.uid.as_bytes()]));
    copies.retain(|it| pool.is_current(it) && pool::is_ready(pass, it));
    let why = if copies.is_empty() { "no copy was ready" } else { "each copy has a worker on a node that it avoids" };
    let copy = copies
        .into_iter()
        .find(|it| bad_nodes::under(pass, job, &job.record.node_deaths, &it.meta).is_none())
        .ok_or(why)?;
    let patch = claim(pass.resource, job, spec, copy);
    pass.patch(copy, patch, format!("claim it from pool {name}")).subject(A_COPY);
    // A refusal is remembered only while its write is planned. Should that succeed after all, the copy is a stray.
    pass.refusal(Verb::Update, Kind::RayCluster, A_COPY)
        .map_or(Ok(None), |words| Err(format!("its claim was refused: {words}")))
}

/// It leaves the copy with the metadata that the job's own cluster would have.
fn claim(owner: &Object, job: &Job, spec: &RayJobSpec, copy: &Object) -> Value {
    let mut own = children::cluster(owner, &copy.meta.name, "rayClusterSpec");
    bad_nodes::hand_on(job, &mut own);
    let mut metadata = own["metadata"].take();
    for (field, entries) in [("labels", &copy.meta.labels), ("annotations", &copy.meta.annotations)] {
        for key in entries.keys().filter(|key| !key.starts_with(keys::STATE_PREFIX)) {
            json::object_at(&mut metadata, &[field]).entry(key).or_insert(Value::Null);
        }
    }
    metadata["labels"][keys::SUBMISSION_MODE] = spec.submission_mode.as_str().into();
    metadata["annotations"][keys::COPY] = Value::Null;
    metadata["annotations"][keys::CLAIM] = stamp(owner).into();
    metadata["ownerReferences"] = json!([owner.as_controller()]);
    json!({"metadata": metadata})
}

/// A claim does not outlast an edit of the spec.
fn stamp(job: &Object) -> String {
    format!("{} {}", job.meta.uid, job.meta.generation)
}

pub fn is_by(job: &Object, cluster: &Object) -> bool {
    cluster.meta.annotation(keys::CLAIM).is_some_and(|claim| claim.split(' ').next() == Some(&job.meta.uid))
}

/// Whether the job has claimed this cluster for the attempt that it is about to begin. An earlier attempt's is gone by then.
pub fn is_unused(pass: &Pass, job: &Job, cluster: &Object) -> bool {
    let is_beginning =
        matches!(job.phase(), Phase::AtRest | Phase::TearingDown) && job.valid_spec().is_some_and(|it| !it.suspend);
    cluster.meta.annotation(keys::CLAIM).is_some_and(|claim| claim == stamp(pass.resource))
        && cluster.meta.deleted.is_none()
        && cluster.meta.name != job.stored.ray_cluster_name
        && is_beginning
        && job.options.pool.is_some()
}

pub fn report(pass: &mut Pass, job: &mut Job) {
    let request = job.attempt().and_then(|attempt| attempt.pool.as_ref());
    let cause = request.and_then(Request::cause);
    report::alert(pass, &mut job.status.added.conditions, MISSED, cause.as_ref());
}

/// Whatever a job left on a copy would be there for the one that claims it. Waiting would lead to that one's cluster.
pub fn forbid_sharing(cluster: &Object) -> Option<Failure> {
    let (name, option) = (&cluster.meta.name, keys::POOL);
    let message = || format!("clusterSelector: RayCluster {name} is a pool's copy, which is not shared; use {option}");
    pool::is_copy(&cluster.meta).then(|| Failure::submission(message()).for_good())
}
