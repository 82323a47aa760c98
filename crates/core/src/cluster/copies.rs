//! Keeps a [pool](crate::pool) full.

use std::time::Duration;

use rayward_api::RayClusterStatus;
use serde_json::json;

use super::Report;
use super::findings::PROVISIONED;
use crate::build::children;
use crate::pool::{self, Pool, RETIRED};
use crate::{Cause, CauseKind, Kind, Object, Pass, Timestamp, Verb, json, keys, report};

/// A copy that has been ready gets this long to mend itself.
const MENDING: Duration = Duration::from_secs(60);
/// One that cannot start gets this long, in which a cloud can add a node. The pool's last one gets three times as long.
const STARTING: Duration = Duration::from_secs(600);
const A_COPY: &str = "a copy";
const NOUN: &str = "PoolCopy";

struct Copy<'a> {
    object: &'a Object,
    is_ready: bool,
    has_started: bool,
    /// What is wrong with it, and since when it has not been ready.
    trouble: Option<(Cause, Timestamp)>,
}

/// For every cluster, since one that is no pool any more must give up its copies. `pool` is `None` for that.
pub fn plan(pass: &mut Pass, pool: Option<&Pool>, report: &mut Report) {
    let (bar, hash) = (pool.and_then(Pool::bar), pool.map(Pool::hash).unwrap_or_default());
    let size = pool.filter(|_| bar.is_none()).map_or(0, |pool| pool.size);
    let mut copies = Vec::new();
    for object in
        pass.owned(Kind::RayCluster).into_iter().filter(|it| it.meta.deleted.is_none() && pool::is_copy(&it.meta))
    {
        match pool::is_current(object, &hash) {
            true => copies.push(observe(pass, object)),
            false => retire(pass, object, "it is outdated"),
        }
    }
    copies.sort_by_key(|it| (!it.is_ready, it.object.meta.created));
    copies.drain(size.min(copies.len())..).for_each(|it| retire(pass, it.object, "the pool has too many"));
    let ready = copies.iter().filter(|it| it.is_ready).count();
    // While none can start, one is enough to find out when that ends. Its own pods are retried with a back-off.
    let trial = copies.iter().position(|it| ready == 0 && !it.has_started && it.trouble.is_some());
    for (index, copy) in copies.iter().enumerate() {
        let patience = if copy.has_started { MENDING } else { STARTING * if trial == Some(index) { 3 } else { 1 } };
        if copy.trouble.as_ref().is_some_and(|(_, since)| pass.elapsed(*since, patience)) {
            retire(pass, copy.object, "it is not ready");
        }
    }
    (copies.len()..size).filter(|_| trial.is_none()).for_each(|slot| create(pass, slot, &hash));

    let trouble = bar.map(|why| pass.warn(CauseKind::PoolUnusable, why));
    let refusal = pass.refusal(Verb::Create, Kind::RayCluster, A_COPY);
    let trouble = trouble
        .or(refusal.map(|words| Cause::classify("FailedToCreateRayCluster", format!("cannot create a copy: {words}"))));
    let trouble = trouble.or(copies.into_iter().find_map(|it| Some(it.trouble?.0)));
    let count = pool
        .map(|pool| (ready == pool.size && trouble.is_none(), format!("{ready} of {} copies are ready", pool.size)));
    report.pool = count.map(|(is_full, count)| match trouble {
        Some(trouble) => (false, trouble.reword(|why| format!("{count}: {why}"))),
        None if is_full => (true, Cause::plain(pool::FULL, count)),
        None => (false, Cause::starting(count)),
    });
}

fn observe<'a>(pass: &mut Pass, object: &'a Object) -> Copy<'a> {
    let conditions = object.field::<RayClusterStatus>("status").unwrap_or_default().conditions;
    let has_started = conditions.is_true(PROVISIONED);
    let unready = conditions.get(report::READY).filter(|_| !conditions.is_true(report::READY));
    let trouble =
        unready.map(|it| (Cause::from(it), it.last_transition_time)).filter(|(cause, _)| !cause.is_starting());
    let trouble =
        trouble.map(|(cause, since)| (cause.reword(|why| format!("RayCluster {}: {why}", object.meta.name)), since));
    Copy { object, is_ready: pool::is_ready(pass, object), has_started, trouble }
}

/// A delete alone could take a cluster that a job has claimed since the cache showed it.
fn retire(pass: &mut Pass, copy: &Object, why: &str) {
    if copy.meta.annotation(keys::COPY) == Some(RETIRED) {
        pass.delete(copy, "it is retired").event(NOUN);
    } else {
        pass.patch(copy, json!({"metadata": {"annotations": {keys::COPY: RETIRED}}}), format!("retire it: {why}"));
    }
}

fn create(pass: &mut Pass, slot: usize, hash: &str) {
    let (pool, mut tries) = (pass.resource, 0..);
    let name = loop {
        let name = format!("{}-{}", pool.meta.name, pass.name_suffix(&format!("copy {slot} {:?}", tries.next())));
        if pass.get(Kind::RayCluster, &name).is_none() {
            break name;
        }
    };
    let mut copy = children::cluster_with(pool, &name, pool.spec());
    json::remove(&mut copy, &["spec"], &["suspend", "idleSuspend"]);
    json::merge(
        &mut copy,
        json!({"metadata": {"annotations": {keys::COPY: hash, keys::MADE_BY_POOL: pool.meta.name}}}),
    );
    pass.create(Kind::RayCluster, copy, "the pool is short").subject(A_COPY).event(NOUN);
}
