//! A harness that judges the `rayward` binary from outside, through a real Kubernetes API server.
//!
//! Start at [`Test`]. Each one has a namespace and an operator of its own, so tests run side by side.
//! In the control-plane tier a stand-in [`Node`] runs the pods and a stand-in [`Ray`] answers for each head.
//! In the end-to-end tier both are real, the operator is a pod of the Helm chart, and a [`Script`] is the driver.
//!
//! ```ignore
//! let t = Test::control_plane();
//! let job = t.create(job("demo").clean_up_after(0));
//! t.driver(1).succeed();
//! job.wait_for_state("Complete");
//! t.wait_for_no_ray_pods();
//! ```
//!
//! Every call blocks and panics on failure. A test that panics prints its resources, pods, events, drivers and the
//! end of the operator's log.

mod addon;
mod api;
mod backup;
mod browser;
mod command;
mod history;
mod install;
mod json;
mod ledger;
mod manifest;
mod node;
mod operator;
mod outage;
mod peer;
pub mod pod;
mod policy;
mod ray;
mod real;
mod release;
mod replica;
mod report;
mod resource;
mod runtime;
mod serving;
mod tasks;
mod test;
mod wait;

pub use api::{Api, ApiError, Kind, MERGE_PATCH};
pub use backup::Backup;
pub use browser::Browser;
pub use command::{Output, rayward_binary, run};
pub use history::{Change, History};
pub use install::{CHART, kuberay_rules, objects_in, operator_image};
pub use json::Json;
pub use ledger::{Ledger, Life};
pub use manifest::{
    Manifest, cluster, cron_job, job, object, pod_template, pool, ray_image, ray_version, submitter_template,
};
pub use node::{Fault, Hold, Node, Pods};
pub use operator::{Operator, Request};
pub use outage::{Cut, FIRST_NODE, FrozenApiServer, KilledApiServer, KilledNode, Link, Throttle};
pub use peer::{Peer, Witness};
pub use policy::Policy;
pub use ray::{Dashboard, DashboardClient, Driver, Head, Ray, Reply, ServeMood, StateApi};
pub use real::{DroppedPackets, Script};
pub use replica::{Replica, Scrape};
pub use resource::Resource;
pub use runtime::{Task, block_on, lock};
pub use serde_json::{Value, json};
pub use serving::{GATEWAY, HTTP_ROUTE, Load, serve_config, serve_config_with, service, upgrade};
pub use tasks::Tasks;
pub use test::{Setup, Test};
