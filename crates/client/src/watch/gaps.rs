//! Which watches are behind because their connection broke.

use tokio::sync::watch;

/// A standby can win the lease sooner after an outage than its watches come back. It must not act on caches that
/// lack the last leader's writes.
#[derive(Clone, Default)]
pub struct Gaps(watch::Sender<()>);

/// Open until it is dropped.
pub(super) type Gap = watch::Receiver<()>;

impl Gaps {
    pub(super) fn open(&self) -> Gap {
        self.0.subscribe()
    }

    pub fn is_any_open(&self) -> bool {
        !self.0.is_closed()
    }

    pub async fn all_closed(&self) {
        self.0.closed().await;
    }
}
