//! KubeRay's series for each resource. They are read from the cache at each scrape, so they cost no memory, go with
//! their resource and survive a restart.

use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Meta};
use rayward_engine::Index;
use serde::Deserialize;

use super::Text;

/// The few fields that the series need, of any kind's status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    job_deployment_status: &'a str,
    start_time: Option<Timestamp>,
    end_time: Option<Timestamp>,
    failed: i64,
    conditions: Vec<Condition<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition<'a> {
    r#type: &'a str,
    status: &'a str,
    last_transition_time: Timestamp,
}

struct Resource<'a> {
    meta: &'a Meta,
    status: Status<'a>,
}

pub(super) fn write(text: &mut Text, index: &Index) {
    let read = |kind| {
        let resources = index.all(kind).map(|object| Resource {
            meta: &object.meta,
            status: object.raw("status").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
        });
        resources.collect::<Vec<_>>()
    };
    clusters(text, &read(Kind::RayCluster));
    jobs(text, &read(Kind::RayJob));
    services(text, &read(Kind::RayService));
}

fn clusters(text: &mut Text, clusters: &[Resource]) {
    const PROVISIONED: &str = "RayClusterProvisioned";
    let mut family = text.gauge("kuberay_cluster_info", "1 for each RayCluster, with its owner_kind.");
    for cluster in clusters {
        let owner = cluster.meta.label("ray.io/originated-from-crd").unwrap_or("None");
        family.sample_of(&cluster.labels(), &[("owner_kind", owner)], 1);
    }
    condition(text, "kuberay_cluster_condition_provisioned", PROVISIONED, clusters);
    let mut family = text.gauge("kuberay_cluster_provisioned_duration_seconds", "From creation until provisioned.");
    for cluster in clusters {
        if let Some(since) = cluster.true_since(PROVISIONED) {
            family.sample(&cluster.labels(), time::between(cluster.meta.created, since).as_secs());
        }
    }
}

fn jobs(text: &mut Text, jobs: &[Resource]) {
    let mut family = text.gauge("kuberay_job_info", "1 for each RayJob.");
    jobs.iter().for_each(|job| family.sample(&job.labels(), 1));
    let mut family = text.gauge("kuberay_job_deployment_status", "1, with the job's deployment_status.");
    for job in jobs {
        family.sample_of(&job.labels(), &[("deployment_status", job.status.job_deployment_status)], 1);
    }
    let mut family = text.gauge(
        "kuberay_job_execution_duration_seconds",
        "From a job's start to its end, by job_deployment_status and retry_count.",
    );
    for job in jobs {
        let Status { job_deployment_status: state, start_time: Some(start), end_time: Some(end), .. } = job.status
        else {
            continue;
        };
        let retries = job.status.failed.saturating_sub((state == "Failed").into()).max(0).to_string();
        let labels = [("job_deployment_status", state), ("retry_count", &retries)];
        family.sample_of(&job.labels(), &labels, time::between(start, end).as_secs());
    }
}

fn services(text: &mut Text, services: &[Resource]) {
    let mut family = text.gauge("kuberay_service_info", "1 for each RayService.");
    services.iter().for_each(|service| family.sample(&service.labels(), 1));
    condition(text, "kuberay_service_condition_ready", "Ready", services);
    condition(text, "kuberay_service_condition_upgrade_in_progress", "UpgradeInProgress", services);
}

fn condition(text: &mut Text, name: &str, kind: &str, resources: &[Resource]) {
    let mut family = text.gauge(name, &format!("1, with whether {kind} is true as the label condition."));
    for resource in resources {
        let holds = if resource.true_since(kind).is_some() { "true" } else { "false" };
        family.sample_of(&resource.labels(), &[("condition", holds)], 1);
    }
}

impl Resource<'_> {
    fn labels(&self) -> [(&str, &str); 3] {
        [("name", &self.meta.name), ("namespace", &self.meta.namespace), ("uid", &self.meta.uid)]
    }

    fn true_since(&self, kind: &str) -> Option<Timestamp> {
        let holding = self.status.conditions.iter().find(|it| it.r#type == kind && it.status == "True");
        holding.map(|condition| condition.last_transition_time)
    }
}
