//! YuniKorn, which reads a gang from annotations that each of its pods carries.

use serde_json::{Value, json};

use super::gang;
use super::hooks::{SUBMITTER_GROUP, Scheduler, annotate, pass_label, set_scheduler, wants_gang};
use crate::build::pod::{Resources, container};
use crate::{ClusterConfig, keys};

const TASK_GROUPS: &str = "yunikorn.apache.org/task-groups";

pub(super) struct YuniKorn;

impl Scheduler for YuniKorn {
    fn decorate_pod(&self, cluster: ClusterConfig, group: &str, pod: &mut Value) {
        set_scheduler(pod, "yunikorn");
        pass_label(cluster, "yunikorn.apache.org/app-id", pod, "applicationId");
        pass_label(cluster, "yunikorn.apache.org/queue", pod, "queue");
        if wants_gang(cluster) {
            join(pod, group, &task_groups(cluster, None));
        }
    }

    fn decorate_submitter(&self, job: ClusterConfig, template: &mut Value) {
        self.decorate_pod(job, SUBMITTER_GROUP, template);
        if wants_gang(job) {
            let groups = task_groups(job, Some(template));
            join(template, SUBMITTER_GROUP, &groups);
        }
    }

    fn decorate_job_cluster(&self, job: ClusterConfig, submitter: &Value, cluster: &mut Value) {
        if wants_gang(job) {
            annotate(cluster, TASK_GROUPS, &task_groups(job, Some(submitter)));
        }
    }
}

/// The resource's own list if it has one. That is how a job's cluster learns of the submitter.
fn task_groups(cluster: ClusterConfig, submitter: Option<&Value>) -> String {
    if let Some(own) = cluster.meta.annotation(TASK_GROUPS).filter(|own| !own.is_empty()) {
        return own.to_owned();
    }
    let head = &cluster.spec.head_group_spec.template;
    let mut groups = vec![task_group(keys::HEAD_GROUP, 1, gang::resources(cluster, None), head)];
    for group in &cluster.spec.worker_group_specs {
        // One group with no members would have YuniKorn refuse the whole list.
        let members = gang::pods(group, group.min_replicas);
        if members > 0 {
            groups.push(task_group(&group.group_name, members, gang::resources(cluster, Some(group)), &group.template));
        }
    }
    groups.extend(submitter.map(|template| task_group(SUBMITTER_GROUP, 1, Resources::of(template), template)));
    Value::Array(groups).to_string()
}

/// Every pod carries the list, because YuniKorn reads it from whichever it sees first. One whose group is not listed
/// is scheduled alone.
fn join(pod: &mut Value, group: &str, groups: &str) {
    annotate(pod, TASK_GROUPS, groups);
    let listed: Vec<Value> = serde_json::from_str(groups).unwrap_or_default();
    if listed.iter().any(|listed| listed["name"] == group) {
        annotate(pod, "yunikorn.apache.org/task-group-name", group);
    }
}

fn task_group(name: &str, members: i32, each: Resources, template: &Value) -> Value {
    let mut group = json!({"name": name, "minMember": members, "minResource": each});
    container::copy_fields(&template["spec"], &mut group, &["nodeSelector", "tolerations", "affinity"]);
    group
}
