//! What a RayService's planner must not forget.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Revision;
use crate::Timestamp;
use crate::build::proxies::Proxies;
use crate::takeover::service::HeldEdit;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// Every cluster that has been seen and is not gone, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub clusters: BTreeMap<String, Entry>,
    pub abandoned: Option<Abandoned>,
    /// The hash of `serveService` at a take-over. Until that changes, KubeRay's Services stay as they are.
    #[serde(rename = "inheritedFront")]
    pub inherited_services: Option<String>,
    #[serde(rename = "unseenEdit")]
    pub held_edit: Option<HeldEdit>,
    /// There may be a Gateway and an HTTPRoute. Without this, their kinds are not even watched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gateway: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    /// The digest of the last `serveConfigV2` that its Ray [accepted](super::accepted). An outgoing cluster is given no
    /// other.
    pub accepted: Option<String>,
    /// What that asks of the proxies, for a cluster that is not stamped with them.
    pub proxies: Option<Proxies>,
    /// Cleared before another request is sent, so that it never names one that Ray may no longer run.
    pub deployed: Option<Deployed>,
    /// A request that got no answer, and may yet overwrite a later one. Its body is empty if that is not known.
    pub unanswered: Option<Deployed>,
    /// Counts the times that `deployed` was cleared. Ray's answers hold for one round.
    pub round: u64,
    pub rejected: Option<Rejected>,
    pub inherited: Option<Inherited>,
    /// It was given up before it took any request, so nothing has to drain.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unused: bool,
    /// It was made by KubeRay or an earlier release, and has been seen while `rayClusterConfig.suspend` was off.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub never_suspended: bool,
    /// Its Ray has no application, and there is no configuration to give it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blank: bool,
    /// Since when no new request can reach it.
    pub retired: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployed {
    /// The hash of the request's body.
    pub body: String,
    pub time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejected {
    /// The hash of the `serveConfigV2` that Ray called invalid.
    pub config: String,
    pub message: String,
    #[serde(default)]
    pub time: Timestamp,
}

/// What a cluster from KubeRay is taken to have been made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inherited {
    /// KubeRay's own hash. Another one shows that KubeRay has had the cluster back since.
    pub stamp: String,
    #[serde(rename = "basis")]
    pub revision: Revision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Abandoned {
    /// The hash of what was tried. It is not tried again.
    pub attempt: String,
    pub message: String,
}

pub fn digest(text: &str) -> String {
    format!("{:016x}", crate::hash::of(&[text.as_bytes()]))
}

impl Entry {
    pub fn accept(&mut self, config: &str) {
        self.accepted = Some(digest(config));
        self.proxies = Proxies::asked_by(config);
    }
}
