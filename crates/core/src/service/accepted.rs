//! A copy of the Serve configuration that a cluster runs. After the spec has changed, it is needed to deploy to a new
//! head or to change the capacity.
//!
//! It may hold secrets and be large, so it is a Secret. The cluster owns that, and its name ends in the text's digest.

use serde_json::json;

use super::record::digest;
use super::{Clusters, ServeCluster, Service, migration};
use crate::pass::{Key, record};
use crate::{Child, Found, Kind, Lookup, Object, OnChange, Pass, Presence, Timestamp, keys};

const KEY: &str = "serveConfigV2";

/// Its Secret is being read.
pub struct Pending;

fn prefix(cluster: &str) -> String {
    format!("{cluster}-serve-config-")
}

/// The cluster's copies, each with its digest.
fn copies<'a>(pass: &mut Pass<'a>, cluster: &Object) -> Vec<(&'a str, &'a Object)> {
    let (prefix, secrets) =
        (prefix(&cluster.meta.name), pass.children_of(Kind::Secret, Kind::RayCluster, &cluster.meta.name));
    let own = secrets.into_iter().filter(|it| it.meta.is_owned_by(&cluster.meta) && it.meta.deleted.is_none());
    own.filter_map(|secret| Some((secret.meta.name.strip_prefix(&prefix)?, secret))).collect()
}

/// The digest of the oldest copy. A newer one is of a configuration that was being tried, which Ray may have rejected.
pub fn oldest<'a>(pass: &mut Pass<'a>, cluster: &Object) -> Option<&'a str> {
    let made = |copy: &Object| copy.meta.annotation(keys::MADE_AT)?.parse::<Timestamp>().ok();
    copies(pass, cluster).into_iter().min_by_key(|(_, copy)| (made(copy), copy.meta.version)).map(|(digest, _)| digest)
}

/// The last configuration that the cluster's Ray accepted, if it is known.
pub fn read(pass: &mut Pass, service: &Service, cluster: &ServeCluster) -> Result<Option<String>, Pending> {
    let Some(accepted) = cluster.entry.accepted.as_deref() else { return Ok(None) };
    let is_it = |text: &String| digest(text) == accepted;
    let at_hand = Some(&service.spec.serve_config_v2).filter(|it| is_it(it)).cloned();
    if let Some(text) = at_hand.or_else(|| migration::config(&pass.resource.meta, cluster.name()).filter(is_it)) {
        return Ok(Some(text));
    }
    let Some((_, secret)) = copies(pass, cluster.object).into_iter().find(|(digest, _)| *digest == accepted) else {
        return Ok(None);
    };
    let key = Key { kind: Kind::Secret, object: secret.meta.name.clone(), key: KEY.into() };
    match pass.look_up(&format!("config {}", secret.meta.uid), Lookup::Text(key), |_| None) {
        Some(Found::Text(text)) => Ok(Some(text).filter(|it| is_it(it)).cloned()),
        None | Some(Found::Error(_)) => Err(Pending),
        Some(_) => Ok(None),
    }
}

/// Keeps a copy of `config` beside that of the accepted one. Returns whether that is done, or cannot be.
pub fn keep(pass: &mut Pass, cluster: &ServeCluster, config: &str) -> bool {
    let (wanted, copies) = (digest(config), copies(pass, cluster.object));
    for (_, secret) in copies.iter().filter(|(it, _)| *it != wanted && Some(*it) != cluster.entry.accepted.as_deref()) {
        pass.delete(secret, "Serve runs another configuration");
    }
    if copies.iter().any(|(digest, _)| *digest == wanted) || !pass.is_watchable(Kind::Secret) {
        return true;
    }
    let metadata = json!({
        "name": prefix(cluster.name()) + &wanted,
        "labels": {keys::CLUSTER: cluster.name()},
        "annotations": {keys::MADE_AT: pass.now()},
        "ownerReferences": [cluster.object.as_controller()],
    });
    let object = json!({"metadata": metadata, "immutable": true, "stringData": {KEY: config}});
    !matches!(pass.ensure(Child::new(Kind::Secret, object, OnChange::Keep)), Presence::Pending)
}

/// Whether the accepted configuration, if there is one, has its copy.
fn is_kept(pass: &mut Pass, cluster: &ServeCluster) -> bool {
    let accepted = cluster.entry.accepted.as_deref();
    accepted.is_none_or(|accepted| copies(pass, cluster.object).iter().any(|(it, _)| *it == accepted))
}

/// Removes the first release's record, once each configuration in it has its Secret.
pub fn drop_annotation(pass: &mut Pass, service: &Service, clusters: &Clusters) {
    let has_annotation = pass.resource.meta.annotation(keys::RECORD).is_some();
    if service.acts && has_annotation && clusters.iter().all(|cluster| is_kept(pass, cluster)) {
        record::drop_annotation(pass);
    }
}
