//! GCS fault tolerance with the cluster's state in Redis.

mod cleanup;
mod storage;

use self::cleanup::FINALIZER;
use self::storage::is_used;
pub use self::storage::{adopt_keys, chosen_namespace};
use super::addon::{Addon, Outcome};
use crate::build::pod::PodBuilder;
use crate::{Cause, CauseKind, ClusterConfig, Kind, Object, Pass, Verb};

pub(super) struct Redis;

impl Addon for Redis {
    fn decorate(&self, cluster: ClusterConfig, builder: &mut PodBuilder) {
        storage::decorate(cluster, builder);
    }

    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, _: &[&Object], outcome: &mut Outcome) {
        if is_used(cluster) && cluster.config.redis_cleanup && !pass.hold_finalizer(FINALIZER) {
            outcome.hold_pods = true;
            outcome.problems.extend(pass.refused(Verb::Update, Kind::RayCluster, &cluster.meta.name));
        }
    }

    fn finalize(&self, pass: &mut Pass, cluster: Option<ClusterConfig>, pods: &[&Object]) -> Option<Cause> {
        let waiting = pass.resource.meta.has_finalizer(FINALIZER).then(|| cleanup::run(pass, cluster, pods))??;
        let message = format!("the cluster is being deleted, after its keys in Redis: {waiting}");
        Some(Cause::new(CauseKind::RedisCleanup, message))
    }
}
