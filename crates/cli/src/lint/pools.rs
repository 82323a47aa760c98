//! Why a job would start cold, or a pool stay empty. A job is compared with a pool that is in the same run of `lint`.

use rayward_api::RayJobSpec;
use rayward_core::options::Options;
use rayward_core::pool::{self, Pool};
use rayward_core::{Config, Kind, Object, keys};

use super::findings::Notes;
use super::{Resource, envelope, field};
use crate::input::Document;

const RULE: &str = "pool";

fn decode(resource: &Resource) -> Option<Object> {
    Object::decode(resource.kind, &resource.value.to_string()).ok()
}

pub fn among<'a>(documents: impl Iterator<Item = &'a Document>) -> Vec<Object> {
    let pools = documents.filter(|it| {
        it.value["metadata"]["annotations"][keys::POOL_SIZE].is_string() && envelope::is_meant_for_us(&it.value)
    });
    pools.filter_map(|it| decode(&envelope::admit(&it.value, &mut Notes::default())?)).collect()
}

pub fn check(resource: &Resource, pools: &[Object], config: &Config, notes: &mut Notes) -> Option<()> {
    let (object, at) = (decode(resource)?, |key| field::join("metadata.annotations", key));
    let (meta, options) = (&object.meta, Options::read(&config.default_options, &object.meta.annotations).0);
    if resource.kind == Kind::RayCluster {
        options.pool_size.filter(|_| meta.annotation(keys::POOL_SIZE).is_some())?;
        let why = Pool::of(&object, config).map_or(Some("spec.suspend is not true".into()), |pool| pool.bar())?;
        notes.warn(
            RULE,
            &at(keys::POOL_SIZE),
            format!("this pool gets no copies: {why}"),
            "change that, or remove the annotation",
        );
        return None;
    }
    let (name, spec) = (options.pool?, serde_json::from_value::<RayJobSpec>(resource.job()?.value.clone()).ok()?);
    let pool = pools.iter().find(|it| it.meta.name == name && it.meta.namespace == meta.namespace);
    let why = pool::bar_to_job(meta, &spec, config)
        .or_else(|| Pool::of(pool?, config)?.mismatch(meta, spec.ray_cluster_spec.as_ref()?))?;
    notes.warn(
        RULE,
        &at(keys::POOL),
        format!("the job would start cold: {why}"),
        "change that, or remove the annotation",
    );
    None
}
